"""Runs other programs: each in a private folder, with a deadline, and never for longer than the worker."""

import asyncio
import atexit
import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from kubebus_engine.core.errors import OverLimit, RunFailed
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.confinement import Limits, confined

_PREFIX = "kubebus-work-"
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_OUT_OF_MEMORY = ("out of memory", "cannot allocate memory", "bad_alloc", "memory allocation error", "MemoryError")
# The time and process id with which klog starts a line, and kustomize's notes on deprecated fields.
_NOT_THE_CAUSE = re.compile(r"^(?:[IWEF]\d{4} [\d:.]+ +\d+ \S+\] |# Warning: .*\n)", re.MULTILINE)
_GRACE_SECONDS = 8
_ERROR_BYTES = 2**16


def workspace() -> Path:
    """This process's folder. It is made again if something that cleans temporary files has removed it."""
    if not _claim_workspace()[0].exists():
        _claim_workspace.cache_clear()
    return _claim_workspace()[0]


@cache
def _claim_workspace() -> tuple[Path, object]:
    """A workspace holds credentials, so those that killed processes left behind are removed."""
    from filelock import FileLock  # slow to load, and most commands run no other program

    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        with contextlib.suppress(OSError), FileLock(left, blocking=False):
            shutil.rmtree(left.parent)
    # The folder gets its name once it is locked, so that no other process takes it for a leftover.
    unnamed = Path(tempfile.mkdtemp(prefix="")).resolve()
    (lock := FileLock(unnamed / "lock", thread_local=False)).acquire()
    folder = unnamed.rename(unnamed.with_name(_PREFIX + unnamed.name))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder, lock


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=workspace(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def clean_environment(folder: Path) -> dict[str, str]:
    """Enough to find programs and reach the network, and nothing else of this process's."""
    inherited = {name: value for name, value in os.environ.items() if name in _INHERITED}
    return inherited | proxy_variables(Access()) | {"HOME": str(folder), "TMPDIR": str(folder)}


def proxy_variables(access: Access) -> dict[str, str]:
    if access.proxy:
        values = zip(_PROXIES, (access.proxy, access.proxy, access.no_proxy), strict=True)
        return {spelling: value for name, value in values for spelling in (name, name.lower())}
    return {name: value for name, value in os.environ.items() if name.upper() in _PROXIES}


async def run_process(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
    *,
    memory_mib: int | None = None,
    output_mib: int | None = None,
    readable: Sequence[Path] | None = None,
    home: Path | None = None,
    cwd: Path | None = None,
    on_our_death: signal.Signals = signal.SIGTERM,
) -> Path:
    """Returns the file that holds its output.

    `output_mib` bounds each file that it writes. With `readable`, it can open only those paths, `folder` and the
    system's programs, where the kernel has Landlock. With `home`, it can open only that part of `folder`, and so cannot
    put a link to one of our files in the place of its output.
    """
    # Files, not pipes: a helm that cannot write dies before it has marked its release as failed.
    output, errors, empty = folder / "stdout", folder / "stderr", folder / "empty"
    empty.mkdir(exist_ok=True)
    writable = [home, output, errors] if home else [folder]
    with (
        output.open("wb") as stdout,
        errors.open("wb") as stderr,
        confined(Limits(memory_mib, output_mib, readable), writable, on_our_death) as in_child,
    ):
        process = await asyncio.create_subprocess_exec(
            *(each.encode(errors="surrogateescape") for each in command),  # whatever the locale
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd or empty,
            env=env,
            start_new_session=True,
            preexec_fn=in_child,
        )
    try:
        async with asyncio.timeout(seconds):
            await process.wait()
    except TimeoutError:
        raise OverLimit(f"it did not finish within {seconds:.0f} s") from None
    finally:
        await _stop(process)
    # Not every program notices that a write failed.
    if output_mib and output.stat().st_size >= output_mib * 2**20:
        raise OverLimit(f"its output is larger than the limit of {output_mib} MiB")
    if process.returncode:
        complaint = _complaint(errors)
        if memory_mib and any(sign in complaint for sign in _OUT_OF_MEMORY):
            raise OverLimit(f"it needs more than the limit of {memory_mib} MiB of memory")
        raise RunFailed(complaint or f"it ended with status {process.returncode}")
    return output


async def _stop(process: asyncio.subprocess.Process) -> None:
    for sig in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                os.killpg(process.pid, sig)
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)  # whatever it started and left behind


def _complaint(errors: Path) -> str:
    with errors.open("rb") as file:
        file.seek(max(0, errors.stat().st_size - _ERROR_BYTES))
        text = file.read().decode(errors="replace")
    # What is new in each run, as the folder's name is, would make the same error look like another.
    text = _NOT_THE_CAUSE.sub("", text.replace(f"{errors.parent}/", ""))
    text = text.partition("\ngoroutine ")[0]  # after a panic, Go prints every stack
    return f"\n{text}".partition("\nError: ")[2].strip() or text.strip()  # helm prints its warnings before that line
