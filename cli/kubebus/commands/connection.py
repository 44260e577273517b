"""kubectl's connection flags, declared once. A command gets them all by having a `connection` parameter."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import durationpy
import typer

from kubebus_engine import ConnectionOptions

CONNECTION_FLAGS = ConnectionOptions()
"""The default of a command's `connection` parameter, which `with_connection_flags` replaces with the real flags."""


def _seconds(text: str) -> float:
    try:
        seconds = durationpy.from_str(f"{text}s" if text.isdecimal() else text).total_seconds()
    except ValueError:
        seconds = -1
    if seconds < 0:
        raise typer.BadParameter("must be a duration such as 30s or 2m, or 0 for no limit")
    return seconds


def _flag(name: str, metavar: str, description: str, **rest: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=description, rich_help_panel="Connection", **rest)


def _from_flags(
    *,
    kubeconfig: Annotated[
        str | None, _flag("--kubeconfig", "FILE", "Default: $KUBECONFIG, or else ~/.kube/config.")
    ] = None,
    context: Annotated[str | None, _flag("--context", "NAME", "The kubeconfig's context to use.")] = None,
    as_user: Annotated[str | None, _flag("--as", "USER", "A user or service account to impersonate.")] = None,
    as_groups: Annotated[list[str] | None, _flag("--as-group", "GROUP", "A group to impersonate.")] = None,
    as_uid: Annotated[str | None, _flag("--as-uid", "UID", "A UID to impersonate.")] = None,
    request_timeout: Annotated[
        float | None,
        _flag("--request-timeout", "DURATION", "The limit for each request. Default: 30s.", parser=_seconds),
    ] = None,
) -> ConnectionOptions:
    return ConnectionOptions(
        kubeconfig=kubeconfig,
        context=context,
        as_user=as_user,
        as_groups=tuple(as_groups or ()),
        as_uid=as_uid,
        request_timeout=request_timeout,
        interactive=True,
    )


def with_connection_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's flags from its signature, so this puts the flags there in place of `connection`."""
    own = dict(inspect.signature(command).parameters)
    if own.pop("connection", None) is None:
        return command
    flags = inspect.signature(_from_flags).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        connection = _from_flags(**{name: given.pop(name) for name in flags})
        command(**given, connection=connection)

    parameters = [*own.values(), *flags.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
