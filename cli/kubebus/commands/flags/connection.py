"""kubectl's connection flags, and a client for the length of a command."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import durationpy
import typer

from kubebus.commands.flags.groups import flags_of
from kubebus_engine import Client, ConnectionOptions

T = TypeVar("T")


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


CONNECTION_FLAGS = flags_of(_from_flags)


def connected(connection: ConnectionOptions, work: Callable[[Client], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Client(connection) as client:
            return await work(client)

    return asyncio.run(run())
