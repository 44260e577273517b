"""Runs a Lua script in another process.

Lua's own hooks cannot stop a loop inside a library call, such as a pattern that backtracks, and `pcall` catches the
error that a hook raises. So the kernel ends the process when its processor time is used up. A process is kept for
the next script, which gets a fresh Lua state.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kubebus_engine.core.errors import EngineError
from kubebus_engine.core.sandboxes import Ended, Sandboxes

# Lua source that returns the module, or the module's functions.
LuaModule = str | Mapping[str, Callable[..., Any]]

_interpreters = Sandboxes(str(Path(__file__).with_name("interpreter.py")), most_idle=2)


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
    try:
        answer = _interpreters.ask(pickle.dumps((limits._asdict(), request)))
    except Ended as ended:
        if ended.is_out_of_time:
            raise LuaTimeout(f"{name}: it ran for more than {limits.seconds:g} s") from None
        raise LuaError(f"{name}: {ended}") from None
    if "error" in answer:
        raise LuaError(answer["error"])
    return answer["value"]
