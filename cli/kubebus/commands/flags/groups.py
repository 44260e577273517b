"""Flags that several commands share are declared once, as the parameters of a function or a class.

A command takes the whole group through one parameter, and is given what that function or class makes of them.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")


class _Group(NamedTuple):
    build: Callable[..., Any]


def flags_of(build: Callable[..., T]) -> T:
    """The default for such a parameter. `build` may have one itself."""
    return cast(T, _Group(build))


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's flags from its signature, so this puts each group's flags there."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        _call(command, given)

    flags = list(_flags(command))
    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flags}
    return run


def _flags(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for each in inspect.signature(function).parameters.values():
        if isinstance(each.default, _Group):
            yield from _flags(each.default.build)
        else:
            yield each.replace(kind=each.KEYWORD_ONLY)


def _call(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    arguments = {
        name: _call(each.default.build, given) if isinstance(each.default, _Group) else given[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)
