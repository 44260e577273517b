"""`up` in the foreground and in the background, and `down`."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from kubebus.blocking import wait_for
from kubebus.errors import CommandError
from kubebus.output.console import note
from kubebus.stack.programs import KUBEBUS
from kubebus.stack.stack import Stack, StackOptions
from kubebus.stack.state import write_private

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STOP_SECONDS = 60


@contextlib.contextmanager
def interrupted_once() -> Iterator[None]:
    """The first stop signal raises KeyboardInterrupt. Later ones are ignored, so that cleaning up finishes."""

    def interrupt(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    previous = [signal.signal(number, interrupt) for number in _STOP_SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_STOP_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


def run_in_foreground(folder: Path, options: StackOptions) -> None:
    with interrupted_once(), contextlib.suppress(KeyboardInterrupt), Stack(folder, options, note):
        _print_ready(folder, "Press Ctrl-C to stop.")
        while (folder / "lock").exists():  # stop if the folder is deleted, as `down` could no longer find us
            time.sleep(1)


def run_detached(folder: Path, options: StackOptions) -> None:
    if _running_process(_read_description(folder).get("supervisor", {})):
        raise CommandError(f"a stack is running in {folder}; stop it with `kubebus down --dir {folder}`")
    Stack(folder, options).prepare()  # before detaching, so that the user sees downloads and errors
    command = [*KUBEBUS, "up", f"--dir={folder}", f"--replicas={options.replicas}"]
    command += [f"--only={','.join(options.workers) or 'none'}", f"--managed-clusters={options.managed_clusters}"]
    command += [f"--crds={options.crds}"] if options.crds else []
    try:
        log = write_private(folder / "logs" / "up.log", "")
    except OSError as error:
        raise CommandError(f"cannot use the folder {folder}: {error.strerror}") from None
    with log.open("ab") as output:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    note("Starting the stack")
    try:
        with interrupted_once():
            while not ((state := _read_description(folder)).get("ready") and state["supervisor"]["pid"] == child.pid):
                if child.poll() is not None:
                    raise CommandError(log.read_text().partition("error: ")[2].strip() or f"it failed; see {log}")
                time.sleep(0.05)
    except KeyboardInterrupt:
        child.terminate()
        child.wait()
        raise
    _print_ready(folder, f"Stop it with: kubebus down --dir {shlex.quote(str(folder))}")


def shut_down(folder: Path) -> bool:
    """Returns whether anything was running. Only processes that `up` recorded are signalled."""
    state = _read_description(folder)
    found = False
    # The supervisor stops the rest in order. They are signalled only if it was killed, or is stuck.
    for records in ([state.get("supervisor", {})], state.get("processes", [])):
        processes = [process for record in records if (process := _running_process(record))]
        found |= bool(processes)
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    stop(process)
            wait_for(lambda: not any(map(_is_alive, processes)), _STOP_SECONDS)  # noqa: B023
    return found


def _print_ready(folder: Path, last_line: str) -> None:
    # The NATS URL holds a password, so it goes into a file and not onto the terminal.
    state = _read_description(folder)
    exports = [f"export {name}={shlex.quote(value)}" for name, value in state["env"].items()]
    script = write_private(
        folder / "env", "\n".join([*exports, f'export PATH={shlex.quote(state["bin"])}:"$PATH"', ""])
    )
    note(f"Ready. To use kubectl and kubebus with it: . {shlex.quote(str(script))}\n{last_line}")


def _read_description(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "stack.json").read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def _running_process(record: dict[str, Any]) -> psutil.Process | None:
    """The process that an entry of stack.json describes, unless it has ended."""
    with contextlib.suppress(psutil.Error, KeyError):
        process = psutil.Process(record["pid"])
        if abs(process.create_time() - record["created"]) < 2 and _is_alive(process) and process.pid != os.getpid():
            return process
    return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
