"""Starts processes, restarts any that dies, and stops them all."""

import contextlib
import http.client
import signal
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from kubebus.errors import CommandError
from kubebus_engine import die_with_parent
from kubebus_engine.core.backoff import backoff

_READY_SECONDS = 120.0
_STABLE_SECONDS = 5.0
_POLL_SECONDS = 0.05
_LOG_TAIL_LINES = 15


@dataclass(eq=False)
class Process:
    name: str
    command: Sequence[str | Path]
    log: Path
    is_ready: Callable[[], bool]
    env: Mapping[str, str] | None = None
    metrics_url: str | None = None
    stop_seconds: float = 10.0
    popen: subprocess.Popen[bytes] | None = field(default=None, init=False)
    started_at: float = field(default=0.0, init=False)
    early_exits: int = field(default=0, init=False)
    restart_at: float | None = field(default=None, init=False)

    @property
    def pid(self) -> int:
        assert self.popen is not None
        return self.popen.pid

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINES:])


class Supervisor:
    """`on_change` is called whenever a process has started or stopped."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.processes: list[Process] = []
        self._on_change = on_change
        self._lock = threading.RLock()
        self._closed = threading.Event()
        # The kernel kills a child when the thread that started it ends, so one long-lived thread starts them all.
        self._spawner = ThreadPoolExecutor(1)
        self._monitor = threading.Thread(target=self._restart_exited, daemon=True)
        self._monitor.start()

    def start(self, *processes: Process) -> None:
        """Returns once all of them are ready."""
        for process in processes:
            with self._lock:
                self.processes.append(process)
                process.early_exits = 0
                self._spawn(process)
        self.wait_until_ready(*processes)

    def wait_until_ready(self, *processes: Process) -> None:
        deadline = time.monotonic() + _READY_SECONDS
        for process in processes:
            while not process.is_ready():
                if process.early_exits > 1 or time.monotonic() > deadline:
                    what = "keeps exiting" if process.early_exits > 1 else "did not become ready"
                    raise CommandError(f"{process.name} {what}. The end of {process.log}:\n{process.log_tail()}")
                time.sleep(_POLL_SECONDS)

    def stop(self, *processes: Process, sig: signal.Signals = signal.SIGTERM) -> None:
        """They stay stopped until they are started again."""
        with self._lock:
            self.processes = [each for each in self.processes if each not in processes]
        running = [(each, each.popen) for each in processes if each.popen]
        for _, popen in running:
            popen.send_signal(sig)
            popen.send_signal(signal.SIGCONT)
        for process, popen in running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                popen.wait(process.stop_seconds)
            popen.kill()
            popen.wait()
        with self._lock:
            self._on_change()

    def close(self) -> None:
        self._closed.set()
        self._monitor.join()
        for process in reversed(list(self.processes)):
            self.stop(process)
        self._spawner.shutdown()

    def _spawn(self, process: Process) -> None:
        def popen() -> None:
            process.log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with process.log.open("ab") as log:
                # In its own session, so that Ctrl-C reaches only us, and we stop things in order.
                process.popen = subprocess.Popen(
                    process.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=process.env,
                    start_new_session=True,
                    preexec_fn=die_with_parent(),
                )

        process.started_at, process.restart_at = time.monotonic(), None
        try:
            self._spawner.submit(popen).result()
        except OSError as error:
            raise CommandError(f"cannot start {process.name}: {error}") from None
        self._on_change()

    def _restart_exited(self) -> None:
        while not self._closed.wait(_POLL_SECONDS * 2):
            with self._lock:
                for process in self.processes:
                    now = time.monotonic()
                    if process.popen is None or process.popen.poll() is None:
                        continue
                    if process.restart_at is None:
                        early = now - process.started_at < _STABLE_SECONDS
                        process.early_exits = process.early_exits + 1 if early else 0
                        process.restart_at = now + backoff(process.early_exits, 0.25, 4.0)
                    elif now > process.restart_at:
                        with contextlib.suppress(CommandError):
                            self._spawn(process)


def answers(url: str, tls: ssl.SSLContext | None = None, token: str | None = None) -> Callable[[], bool]:
    """A readiness check that wants HTTP 200."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})

    def check() -> bool:
        try:
            with opener.open(request, timeout=2):
                return True
        except (OSError, http.client.HTTPException):
            return False

    return check


def listens(port: int) -> Callable[[], bool]:
    def check() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    return check
