"""`kubebus app`: Argo CD Applications by name. It asks for a sync as Argo CD's own clients do, through `operation`."""

import asyncio
import getpass
import os
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import typer

from kubebus.commands import app_flags as flags
from kubebus.commands.connection import CONNECTION_FLAGS
from kubebus.commands.options import Repos
from kubebus.errors import CommandError
from kubebus.output import applications as shown
from kubebus.output.console import Style, note, print_json
from kubebus.output.display import one_line
from kubebus.output.sync_report import print_comparison
from kubebus_engine import Client, Conflict, ConnectionOptions, Kind, Manifest, dig

T = TypeVar("T")
_APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
_POLL_SECONDS = 0.2

Name = Annotated[str, typer.Argument(metavar="NAME", help="The Application.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Default: KUBEBUS_APPLICATION_NAMESPACE, or else argocd.")
]
Prune = Annotated[bool, typer.Option("--prune", help="Delete the objects that have left the source.")]
Detach = Annotated[bool, typer.Option("--async", help="Return once the sync has been asked for.")]


def list_applications(
    namespace: Namespace = None,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")] = False,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """List Applications, with their sync status and health."""
    found = _run(connection, lambda client: client.list(_APPLICATION, "" if everywhere else _home(namespace)))
    if output is Style.JSON:
        print_json(found)
    elif found:
        shown.print_list(found)
    else:
        note("there is no Application" + ("" if everywhere else f" in the namespace {_home(namespace)}"))


def get(
    name: Name,
    namespace: Namespace = None,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Show an Application, its conditions and its objects."""
    _show(_run(connection, lambda client: _read(client, name, namespace)), output)


def history(
    name: Name,
    namespace: Namespace = None,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """List the revisions that an Application has been synced to."""
    entries = dig(_run(connection, lambda client: _read(client, name, namespace)), "status", "history", default=[])
    (print_json if output is Style.JSON else shown.print_history)(entries)


def diff(
    name: Name,
    namespace: Namespace = None,
    repos: Repos = None,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Render an Application here, and compare it with the cluster. Exits 1 if a sync would change anything."""
    from kubebus_application import compare_application, source_settings
    from kubebus_engine import Sources

    async def compare(client: Client) -> bool:
        application, sources = await _read(client, name, namespace), Sources(source_settings(repos or ()))
        return print_comparison(await compare_application(application, client, sources), output)

    if _run(connection, compare):
        raise typer.Exit(1)


def sync(
    name: Name,
    namespace: Namespace = None,
    revision: Annotated[str, typer.Option(help="In place of the spec's targetRevision.")] = "",
    prune: Prune = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    detach: Detach = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Sync an Application, and wait for the end. Exits 1 if the sync fails."""

    def request(application: Manifest) -> Manifest:
        if revision and dig(application, "spec", "sources"):
            raise CommandError("--revision needs an Application that has one source")
        if revision and not dry_run:
            _require_manual(application)
        return {"revision": revision, "prune": prune, "dryRun": dry_run}

    _operate(connection, name, namespace, request, None if detach else timeout, output)


def rollback(
    name: Name,
    entry: Annotated[int | None, typer.Argument(metavar="[ID]", help="From history. Default: the one before.")] = None,
    namespace: Namespace = None,
    prune: Prune = False,
    detach: Detach = False,
    timeout: flags.Timeout = 300,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Sync an Application to an entry of its history, without hooks. Its spec stays."""

    def request(application: Manifest) -> Manifest:
        _require_manual(application)
        entries = dig(application, "status", "history", default=[])
        found = entries[-2:-1] if entry is None else [each for each in entries if each["id"] == entry]
        if not found:
            raise CommandError(f"{name} has no {'earlier entry' if entry is None else f'entry {entry}'} in its history")
        synced = {field: found[0].get(field) for field in ("revision", "revisions", "source", "sources")}
        return synced | {"prune": prune, "syncStrategy": {"apply": {}}}

    _operate(connection, name, namespace, request, None if detach else timeout, output)


def terminate(name: Name, namespace: Namespace = None, connection: ConnectionOptions = CONNECTION_FLAGS) -> None:
    """End an Application's running sync, and delete the hooks that it is waiting for."""

    def patch(application: Manifest) -> Manifest:
        if dig(application, "status", "operationState", "phase") not in ("Running", "Terminating"):
            raise CommandError(f"{name} has no operation under way")
        return {"status": {"operationState": {"phase": "Terminating"}}}

    _run(connection, lambda client: _edit(client, name, namespace, patch))


def _operate(
    connection: ConnectionOptions,
    name: str,
    namespace: str | None,
    request: Callable[[Manifest], Manifest],
    timeout: float | None,
    output: Style,
) -> None:
    def patch(application: Manifest) -> Manifest:
        if application.get("operation"):
            raise CommandError(f"{name} has an operation under way; wait, or end it with `kubebus app terminate`")
        fields = {field: value for field, value in request(application).items() if value}
        operation = {"sync": fields, "initiatedBy": {"username": getpass.getuser()}}
        return {"operation": operation}

    async def run(client: Client) -> Manifest:
        application, deadline = await _edit(client, name, namespace, patch), time.monotonic() + (timeout or 0)
        asked = application["operation"]
        while application.get("operation") == asked and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            application = await _read(client, name, namespace)
        return application

    application = _run(connection, run)
    _show(application, output)
    state = dig(application, "status", "operationState")
    if application.get("operation") and dig(state, "phase") not in ("Running", "Terminating"):
        state = None  # it is that of an earlier operation
    if timeout is not None and dig(state, "phase") != "Succeeded":
        unseen = f"nothing took the sync up within {timeout:g} s; is the application worker running?"
        note(f"error: {state['phase']}: {one_line(state.get('message', ''))}" if state else f"error: {unseen}")
        raise typer.Exit(1)


def _require_manual(application: Manifest) -> None:
    automated = dig(application, "spec", "syncPolicy", "automated")
    if automated is not None and dig(automated, "enabled") is not False:
        raise CommandError("automated sync would undo this at once; turn it off first, or revert the commit")


async def _edit(client: Client, name: str, namespace: str | None, patch: Callable[[Manifest], Manifest]) -> Manifest:
    while True:
        live = await _read(client, name, namespace)
        version = {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}}
        try:
            return await client.patch(live, patch(live) | version)
        except Conflict:
            await asyncio.sleep(_POLL_SECONDS)


async def _read(client: Client, name: str, namespace: str | None) -> Manifest:
    if (found := await client.get(_APPLICATION, name, _home(namespace))) is None:
        raise CommandError(f"there is no Application {name} in the namespace {_home(namespace)}; check its name and -n")
    return found


def _show(application: Manifest, output: Style) -> None:
    (print_json if output is Style.JSON else shown.print_application)(application)


def _home(namespace: str | None) -> str:
    return namespace or os.environ.get("KUBEBUS_APPLICATION_NAMESPACE") or "argocd"


def _run(connection: ConnectionOptions, work: Callable[[Client], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Client(connection) as client:
            return await work(client)

    return asyncio.run(run())


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_applications,
    **{command.__name__: command for command in (get, diff, sync, history, rollback, terminate)},
}
