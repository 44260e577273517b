"""kubectl's connection flags, and a client for the length of a command."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Annotated, Any, TypeVar

import durationpy
import typer

from kubebus.commands.flags.groups import flags_of
from kubebus_engine import Client, ConnectionOptions

T = TypeVar("T")
_MAX_DURATION = timedelta(days=365_000)  # so that counting back from today still gives a date


def seconds_of(text: str) -> float:
    """From a duration as kubectl takes it, such as 90s or 1h30m. A bare number is seconds."""
    with contextlib.suppress(ValueError, OverflowError):
        duration: timedelta = durationpy.from_str(f"{text}s" if text.isdecimal() else text)
        if timedelta(0) <= duration <= _MAX_DURATION:
            return duration.total_seconds()
    raise typer.BadParameter(f"{text!r} must be a duration such as 30s, 5m or 1h")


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
        _flag(
            "--request-timeout", "DURATION", "The limit for each request; 0 is none. Default: 30s.", parser=seconds_of
        ),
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


CONNECTION_FLAGS = flags_of(_from_flags)


def connected(connection: ConnectionOptions, work: Callable[[Client], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Client(connection) as client:
            return await work(client)

    return asyncio.run(run())
