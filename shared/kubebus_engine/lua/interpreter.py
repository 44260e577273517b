"""The program behind `run_lua`. It reads pickled requests and answers each with a line of JSON.

It imports nothing of the engine, so it starts quickly and stays small.
"""

import importlib
import json
import pickle
import resource
import signal
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

_MOST_DEPTH = 200
_MOST_ERROR_CHARACTERS = 1000
_SETUP_SECONDS = 10  # to compile a script and convert its inputs, which it is not charged for
_PYTHON_BYTES = 512 * 2**20  # for this program, the inputs and the caller's functions


class ScriptError(Exception):
    pass


@cache
def _prelude() -> bytes:
    return Path(__file__).with_name("prelude.lua").read_bytes()


def _end_after(seconds: float) -> None:
    """Of processor time, and 0 for never. The timer's signal is not handled, and so ends the process."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _refuse(*_: object) -> None:
    raise AttributeError("Python's attributes are not open to Lua")


class State:
    """One Lua state, and the conversion of values to and from it."""

    def __init__(self, dialect: str, memory_bytes: int) -> None:
        self._lupa = importlib.import_module(f"lupa.{dialect}")
        self._memory_bytes = memory_bytes
        self._lua = self._lupa.LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_filter=_refuse,
            max_memory=0,
        )
        self._compile, self._wrap, self._run = self._lua.execute(_prelude())

    def compile(self, source: str, name: str) -> tuple[Any, str]:
        """The script as a function, or else its syntax error."""
        chunk, error = self._compile(self._to_lua(source), self._to_lua(name))
        return chunk, error.decode(errors="replace")

    def run(self, chunk: Any, request: dict[str, Any], seconds: float) -> Any:
        table = self._to_lua({key: request[key] for key in ("variables", "call", "args", "modules", "open_libs")})
        _end_after(seconds)
        self._lua.set_max_memory(self._lua.get_memory_used() + self._memory_bytes)
        succeeded, value = self._run(chunk, table)
        self._lua.set_max_memory(0)
        if not succeeded:
            raise MemoryError if value == b"not enough memory" else ScriptError(value.decode(errors="replace"))
        return self._from_lua(value, "replace")

    def close(self) -> None:
        """Frees the state now. The functions in it refer back to this object."""
        del self._lua, self._compile, self._wrap, self._run

    def _to_lua(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.encode(errors="surrogateescape")
        if value is None or isinstance(value, bool | bytes):
            return value
        if isinstance(value, int | float):
            return float(value)
        if isinstance(value, dict):
            return self._lua.table_from({self._to_lua(key): self._to_lua(each) for key, each in value.items()})
        if isinstance(value, list | tuple):
            return self._lua.table_from([self._to_lua(each) for each in value if each is not None])
        if callable(value):
            return self._wrap(partial(self._call_python, value))
        raise ScriptError(f"a {type(value).__name__} cannot be given to Lua")

    def _from_lua(self, value: Any, errors: str, depth: int = 0) -> Any:
        if isinstance(value, bytes):
            return value.decode(errors=errors)
        if value is None or isinstance(value, bool | int | float):
            return value
        if (kind := self._lupa.lua_type(value)) != "table":
            raise ScriptError(f"a {kind} is not data")
        if depth > _MOST_DEPTH:
            raise ScriptError(f"a table holds itself, or is nested more than {_MOST_DEPTH} deep")
        items = {key: self._from_lua(each, errors, depth + 1) for key, each in value.items()}
        if items and items.keys() == set(range(1, len(items) + 1)):
            return [items[index] for index in sorted(items)]
        names = {str(self._from_lua(key, errors, depth + 1)): each for key, each in items.items()}
        return {name: names[name] for name in sorted(names)}

    def _call_python(self, function: Callable[..., Any], *args: Any) -> tuple[Any, ...]:
        """Answers as `pcall` does, so that no Python exception reaches the script."""
        # Lua would abort the process if it ran out of memory under one of our own calls.
        limit = self._lua.get_max_memory()
        self._lua.set_max_memory(0)
        try:
            result = function(*(self._from_lua(each, "surrogateescape") for each in args))
            return True, *map(self._to_lua, result if isinstance(result, tuple) else (result,))
        except Exception as error:
            return False, (str(error) or type(error).__name__).encode(errors="replace")
        finally:
            self._lua.set_max_memory(limit)


def evaluate(request: dict[str, Any], seconds: float, memory_bytes: int) -> Any:
    """Argo CD and Sveltos run gopher-lua, which is Lua 5.1 with `goto`.

    Lua 5.2 has `goto`, and the prelude gives it 5.1's functions. But only 5.1 reads an unknown escape, such as "\\.".
    """
    errors = []
    for dialect in ("lua52", "lua51"):
        state = State(dialect, memory_bytes)
        try:
            chunk, error = state.compile(request["source"], request["name"])
            if chunk:
                return state.run(chunk, request, seconds)
            errors.append(error)
        finally:
            state.close()
    raise ScriptError(errors[0])


def answer(request: dict[str, Any], seconds: float, memory_bytes: int, output_bytes: int) -> str:
    if sys.platform == "linux":
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = _PYTHON_BYTES + memory_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if hard < 0 else min(wanted, hard), hard))
    _end_after(_SETUP_SECONDS)
    try:
        text = json.dumps({"value": evaluate(request, seconds, memory_bytes)})
        if len(text) <= output_bytes:
            return text
        problem = f"its result is larger than {output_bytes:,} bytes"
    except MemoryError:
        problem = f"it needs more than {memory_bytes / 2**20:g} MiB of memory"
    except Exception as error:
        problem = str(error)[:_MOST_ERROR_CHARACTERS]
    finally:
        _end_after(0)
    place = f"{request['name']}:"
    return json.dumps({"error": problem if problem.startswith(place) else f"{place} {problem}"})


def serve() -> None:
    sys.path[:] = sys.argv[1:]
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    answers, sys.stdout = sys.stdout, sys.stderr  # in case one of the caller's functions prints
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        limits, request = pickle.load(sys.stdin.buffer)
        print(answer(request, **limits), file=answers, flush=True)


if __name__ == "__main__":
    serve()
