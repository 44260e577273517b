"""Runs other programs: each in a private folder, with a deadline, and never for longer than the worker."""

import asyncio
import atexit
import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from kubebus_engine.core.errors import RunFailed
from kubebus_engine.sources.confinement import die_with_parent

_PREFIX = "kubebus-helm-"
_GRACE_SECONDS = 8
_ERROR_BYTES = 2**16


@cache
def workspace() -> Path:
    """This process's folder. It holds credentials, so those that killed workers left behind are removed."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        with contextlib.suppress(OSError), lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    fcntl.flock(os.open(folder / "locking", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
    (folder / "locking").rename(folder / "lock")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=workspace(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


async def run_process(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
    *,
    on_our_death: signal.Signals = signal.SIGTERM,
) -> Path:
    """Returns the file that holds its output."""
    # Files, not pipes: a helm that cannot write dies before it has marked its release as failed.
    output, errors, empty = folder / "stdout", folder / "stderr", folder / "empty"
    empty.mkdir(exist_ok=True)
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=empty,
            env=env,
            start_new_session=True,
            preexec_fn=die_with_parent(on_our_death),
        )
    try:
        async with asyncio.timeout(seconds):
            await process.wait()
    except TimeoutError:
        raise RunFailed(f"it did not finish within {seconds:.0f} s") from None
    finally:
        await _stop(process)
    if process.returncode:
        raise RunFailed(_complaint(errors) or f"it ended with status {process.returncode}")
    return output


async def _stop(process: asyncio.subprocess.Process) -> None:
    for sig in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                os.killpg(process.pid, sig)
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)


def _complaint(errors: Path) -> str:
    with errors.open("rb") as file:
        file.seek(max(0, errors.stat().st_size - _ERROR_BYTES))
        text = file.read().decode(errors="replace")
    # The folder's name is new each time, and would make the same error look like another.
    text = text.replace(f"{errors.parent}/", "")
    return text.partition("Error: ")[2].strip() or text.strip()
