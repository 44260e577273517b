"""The commands for someone on call."""

import asyncio
import contextlib
from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from typing import Annotated

import typer

from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected, seconds_of
from kubebus.commands.flags.options import DataFormat, Namespace
from kubebus.commands.flags.targets import Target, resolve_key, resolve_kind
from kubebus.errors import CommandError
from kubebus.output.console import note, print_data
from kubebus_engine import Client, ConnectionOptions, GroupKind


class ChangeType(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"


class LineFormat(StrEnum):
    JSON = "json"


def _duration(description: str) -> object:
    return typer.Option(parser=seconds_of, metavar="DURATION", help=description)


def status(
    every_root: Annotated[bool, typer.Option("--all", "-a", help="List what is healthy too.")] = False,
    output: DataFormat = None,
) -> None:
    """Show each service, its queue and what is failing.

    A root is an object that a worker reconciles, such as an Application or a Tenant. This lists the failing ones, and
    the kinds that are watched. It reads NATS at KUBEBUS_NATS_URL.

    Examples:
        kubebus status
        kubebus status --all -o json
    """
    from kubebus.insight import text
    from kubebus.insight.overview import Overview, overview
    from kubebus.insight.records import open_bus, read_reports

    async def read() -> Overview:
        async with open_bus("status") as bus:
            return await overview(bus, await read_reports(bus))

    found = asyncio.run(read())
    if output:
        print_data(found.model_dump(mode="json"), output)
    else:
        text.print_overview(found, every_root=every_root)


def explain(
    target: Target,
    namespace: Namespace = None,
    output: DataFormat = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Show why an object is in its state, and what depends on it.

    For an object that a worker reconciles (a root), it shows what the last pass read and wrote. For any other, it shows
    the roots that a change to it would wake. It reads the cluster, and NATS at KUBEBUS_NATS_URL.

    Examples:
        kubebus explain application/shop -n argocd
        kubebus explain secret/registry -n shop
    """
    from kubebus.insight import text
    from kubebus.insight.explanation import Explanation, explanation
    from kubebus.insight.records import open_bus, read_replicas, read_reports

    async def read(client: Client) -> Explanation:
        key = await resolve_key(client, target, namespace)
        async with open_bus("explain") as bus:
            return await explanation(client, key, await read_reports(bus), await read_replicas(bus))

    found = connected(connection, read)
    if not (found.exists or found.passes or found.wakes):
        raise CommandError(f"{found.object} does not exist, and no root looks for it; check the name and -n")
    if output:
        print_data(found.model_dump(mode="json"), output)
    else:
        text.print_explanation(found)


def events(
    target: Annotated[str | None, typer.Argument(metavar="KIND[/NAME]", help="Only this kind, or object.")] = None,
    kinds: Annotated[list[str] | None, typer.Option("--kind", metavar="KIND", help="Only this kind.")] = None,
    namespace: Annotated[str, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace.")] = "",
    types: Annotated[list[ChangeType] | None, typer.Option("--type", help="Only such changes.")] = None,
    since: Annotated[float, _duration("Start this far back.")] = "1m",  # type: ignore[assignment]
    follow: Annotated[bool, typer.Option(help="Go on until interrupted.")] = True,
    output: Annotated[LineFormat | None, typer.Option("--output", "-o", help="Print one object on each line.")] = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Follow the changes that the watcher sees.

    It reads NATS at KUBEBUS_NATS_URL.

    Examples:
        kubebus events application/shop -n argocd
        kubebus events --since 10m --type deleted --no-follow
    """
    from kubebus.insight.explanation import Cause
    from kubebus.insight.feed import Filter, changes
    from kubebus.insight.records import open_bus
    from kubebus.insight.text import change_line
    from kubebus_runtime.bus.messages import now

    kind, _, name = (target or "").partition("/")
    start = now() - timedelta(seconds=since)

    async def resolved(words: list[str]) -> frozenset[GroupKind]:
        if not words:
            return frozenset()  # and no cluster is needed
        async with Client(connection) as client:
            return frozenset([(await resolve_kind(client, word)).kind.group_kind for word in words])

    async def print_changes() -> None:
        words = [word for word in (kind, *(kinds or ())) if word]
        wanted = Filter(await resolved(words), namespace, name, frozenset(types or ()))
        async with open_bus("events", lasting=follow) as bus:
            async for change in changes(bus, start, follow=follow):
                if wanted.matches(change):
                    print(Cause.of(change).model_dump_json() if output else change_line(change), flush=True)

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(print_changes())


def reconcile(
    target: Target,
    namespace: Namespace = None,
    wait: Annotated[bool, typer.Option(help="Wait for the pass, and print how it ended.")] = True,
    timeout: Annotated[float, _duration("How long to wait.")] = "1m",  # type: ignore[assignment]
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Have an object's worker reconcile it now.

    It asks through NATS at KUBEBUS_NATS_URL. Exits 1 if the pass is not seen to end in time.

    Examples:
        kubebus reconcile cdpipeline/shop -n shop
    """
    from kubebus.insight import text
    from kubebus.insight.explanation import workers_of
    from kubebus.insight.overview import RootState
    from kubebus.insight.records import open_bus, read_replicas, read_reports
    from kubebus.insight.request import await_pass, request_pass

    async def ask() -> bool:
        async with Client(connection) as client:
            key = await resolve_key(client, target, namespace)
            if await client.get(key.group_kind, key.name, key.namespace, metadata_only=True) is None:
                raise CommandError(f"{key} does not exist; check the name and -n")
        async with open_bus("reconcile") as bus:
            replicas, done = await read_replicas(bus), True
            workers = workers_of(key, [], replicas) or workers_of(key, await read_reports(bus), [])
            if not workers:
                raise CommandError(
                    f"no worker has {key.kind} as a root; `kubebus explain` shows the roots that read it"
                )
            for worker, request in [(each, await request_pass(bus, each, key)) for each in workers]:
                if not wait:
                    print(f"{key} is queued for {worker}")
                elif not any(replica.service == worker for replica in replicas):
                    note(f"{key} is queued, but no replica of {worker} is running")
                    done = False
                elif report := await await_pass(bus, worker, request, timeout):
                    text.print_state(RootState.of(report))
                else:
                    note(f"{key} is queued, but {worker} has not reported on it in {timeout:g} s; see `kubebus status`")
                    done = False
            return done

    if not asyncio.run(ask()):
        raise typer.Exit(1)


def ui(
    port: Annotated[int, typer.Option(min=0, max=65_535, metavar="N", help="On 127.0.0.1. Default: a free one.")] = 0,
    prometheus: Annotated[
        str | None, typer.Option(envvar="KUBEBUS_PROMETHEUS_URL", metavar="URL", help="Where the charts come from.")
    ] = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Serve a read-only status page on loopback.

    It prints the page's address. It reads the cluster, and NATS at KUBEBUS_NATS_URL.

    Examples:
        kubebus ui --port 8080
    """
    from kubebus.ui import serve

    asyncio.run(serve(Client(connection), port, prometheus))


COMMANDS: list[Callable[..., None]] = [status, explain, events, reconcile, ui]
