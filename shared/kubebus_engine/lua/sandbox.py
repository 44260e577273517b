"""Runs a Lua script in another process.

Lua's own hooks cannot stop a loop inside a library call, such as a pattern that backtracks, and `pcall` catches the
error that a hook raises. So the kernel ends the process when its processor time is used up. A process is kept for
the next script, which gets a fresh Lua state.
"""

import atexit
import contextlib
import json
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from queue import Empty, Full, LifoQueue
from typing import IO, Any, NamedTuple, cast

from kubebus_engine.core.errors import EngineError

# Lua source that returns the module, or the module's functions.
LuaModule = str | Mapping[str, Callable[..., Any]]

# A script cannot sleep, so only a suspended or starved process is silent for this much longer than its limit.
_SILENCE_SECONDS = 60
_MOST_IDLE = 2


class LuaError(EngineError):
    """A script failed. The text is partly the script's, so it can quote whatever the script was given."""


class LuaTimeout(LuaError):
    pass


class LuaLimits(NamedTuple):
    seconds: float = 1.0  # of processor time, so a busy machine does not fail a script
    memory_bytes: int = 64 * 2**20  # on top of its inputs
    output_bytes: int = 4 * 2**20  # its result, as JSON


_DEFAULT_LIMITS = LuaLimits()


def run_lua(
    source: str,
    *,
    name: str = "script",
    globals: Mapping[str, Any] | None = None,
    call: str | None = None,
    args: Sequence[Any] = (),
    modules: Mapping[str, LuaModule] | None = None,
    open_libs: bool = True,
    limits: LuaLimits = _DEFAULT_LIMITS,
) -> Any:
    """What the script returns or, with `call`, what its global function of that name returns for `args`.

    Values are JSON's. A null is dropped on the way in, and an empty table comes back as `{}`. Globals and modules may
    also hold Python functions. Those are imported by name and run within the limits, so they must be top-level ones.
    Without `open_libs` there is no `string`, `math` or `coroutine`.

    It blocks, usually for about a millisecond, and may be called from several threads at once.
    """
    request = {
        "source": source,
        "name": name,
        "variables": dict(globals or {}),
        "call": call,
        "args": list(args),
        "modules": {key: each if isinstance(each, str) else dict(each) for key, each in (modules or {}).items()},
        "open_libs": open_libs,
    }
    message = pickle.dumps((limits._asdict(), request))
    process = _take_process()
    try:
        answer = process.ask(message, name, limits)
    except BaseException:
        process.close()
        raise
    try:
        _idle.put_nowait(process)
    except Full:
        process.close()
    if "error" in answer:
        raise LuaError(answer["error"])
    return answer["value"]


class _Process:
    def __init__(self) -> None:
        self._popen = subprocess.Popen(
            [sys.executable, "-I", str(Path(__file__).with_name("interpreter.py")), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"TZ": "UTC"},
            start_new_session=True,  # Ctrl-C is for the caller; the process ends when its input is closed
        )
        self._requests, self._answers = cast(IO[bytes], self._popen.stdin), cast(IO[bytes], self._popen.stdout)

    @property
    def is_running(self) -> bool:
        return self._popen.poll() is None

    def ask(self, message: bytes, name: str, limits: LuaLimits) -> dict[str, Any]:
        with contextlib.suppress(BrokenPipeError):  # its exit status says why
            self._requests.write(message)
            self._requests.flush()
        waiting = select.poll()
        waiting.register(self._answers, select.POLLIN)
        if not waiting.poll((limits.seconds + _SILENCE_SECONDS) * 1000):
            raise LuaTimeout(f"{name}: the Lua process does not answer")
        if (line := self._answers.readline()).endswith(b"\n"):
            return cast(dict[str, Any], json.loads(line))
        if (status := self._popen.wait()) == -signal.SIGPROF:
            raise LuaTimeout(f"{name}: it ran for more than {limits.seconds:g} s")
        raise LuaError(f"{name}: the Lua process ended with status {status}")

    def close(self) -> None:
        self._popen.kill()
        self._popen.wait()
        self._answers.close()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()


_idle: LifoQueue[_Process] = LifoQueue(_MOST_IDLE)


def _take_process() -> _Process:
    with contextlib.suppress(Empty):
        while not (process := _idle.get_nowait()).is_running:
            process.close()
        return process
    return _Process()


@atexit.register
def _close_idle() -> None:
    while not _idle.empty():
        _idle.get_nowait().close()
