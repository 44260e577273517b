"""The engine's commands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import typer

from kubebus.commands.flags import app as flags
from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.options import Namespace, Paths
from kubebus.commands.flags.targets import Target, resolve_key
from kubebus.errors import CommandError
from kubebus.output.console import Style, note, print_json, warn
from kubebus.output.display import one_line, print_table, print_tree
from kubebus.output.sync_report import Progress, print_comparison, print_sync
from kubebus_engine import (
    App,
    Client,
    ConnectionOptions,
    Engine,
    SyncOptions,
    SyncState,
    health_of,
    key_of,
    read_tree,
)
from kubebus_engine.gitops.tree import Node
from kubebus_engine.manifests.files import read_documents


def _watch_flag(*names: str, **rest: Any) -> Any:
    return typer.Option(*names, rich_help_panel="With --watch", **rest)


def health(
    paths: Paths,
    reports_status: flags.ReportsStatus = None,
    scripts: flags.Scripts = None,
    output: flags.Output = Style.TEXT,
) -> None:
    """Judge the health of objects in files, without a cluster.

    Examples:
        kubectl get deployments -o yaml | kubebus health -
    """
    overrides, rows = flags.health_overrides(scripts, reports_status), []
    for document in read_documents(paths, need_names=False):
        key, (status, message) = key_of(document.manifest), health_of(document.manifest, overrides) or (None, "")
        rows.append(
            {"kind": key.kind, "namespace": key.namespace, "name": key.name, "status": status, "message": message}
        )
    if output is Style.JSON:
        print_json(rows)
    else:
        cells = ([value or ("" if name == "message" else "-") for name, value in row.items()] for row in rows)
        print_table(("KIND", "NAMESPACE", "NAME", "HEALTH", "MESSAGE"), cells)


def diff(
    paths: Paths,
    given: flags.AppFlags = flags.APP_FLAGS,
    ignore: flags.IgnoreFile = None,
    take_over: flags.TakeOver = None,
    mask: flags.SecretAnnotations = None,
    scripts: flags.Scripts = None,
) -> None:
    """Compare files with the cluster.

    PATH may be manifests, a chart or a kustomization. Exits 1 if a sync would change or prune anything.

    Examples:
        kubebus diff deploy/ --app shop -n shop
    """
    rules, overrides = flags.load_ignore_rules(ignore), flags.health_overrides(scripts)
    _, targets, app = given.read(paths, ignore=rules, health=overrides, secret_annotations=tuple(mask or ()))
    if not targets:
        warn(["the files hold no objects"])
    options = SyncOptions(take_over=tuple(take_over or ()), settings=flags.pairs(given.settings))
    comparison = given.run(lambda engine, app: engine.compare(targets, app, options), app)
    if comparison is None or print_comparison(comparison, given.output):
        raise typer.Exit(1)


def sync(
    paths: Paths,
    given: flags.AppFlags = flags.APP_FLAGS,
    prune: Annotated[bool, typer.Option("--prune", help="Delete the app's objects that left the files.")] = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Accept files that hold no objects.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Succeed only once every object is healthy.")] = False,
    run_hooks: Annotated[bool, typer.Option("--run-hooks", help="Run the hooks even if nothing differs.")] = False,
    timeout: flags.Timeout = SyncOptions.timeout,
    wave_delay: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, envvar="KUBEBUS_SYNC_WAVE_DELAY", help="Pause after each wave.")
    ] = 0,
    confirm: flags.Confirm = False,
    ignore: flags.IgnoreFile = None,
    take_over: flags.TakeOver = None,
    reports_status: flags.ReportsStatus = None,
    ignore_health: flags.IgnoreHealth = None,
    scripts: flags.Scripts = None,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, follow the files and repair drift.")] = False,
    resync_seconds: Annotated[float, _watch_flag(min=1, metavar="N", help="Time between rounds.")] = 300,
    host: Annotated[str, _watch_flag(metavar="ADDRESS", help="Where /metrics and /api/v1/sync listen.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        _watch_flag(min=0, max=65535, metavar="N", help="Their port. Default: 9001, or any if that is taken."),
    ] = None,
    namespaced: Annotated[bool, _watch_flag("--namespaced", help="Watch only the app's namespace.")] = False,
    cluster_label: Annotated[
        list[str] | None, _watch_flag(metavar="NAME=VALUE", help="A label for the metric argocd_cluster_labels.")
    ] = None,
) -> None:
    """Apply files to the cluster, with Argo CD's hooks and waves.

    PATH may be manifests, a chart or a kustomization. It needs no Application and no worker; to sync an Application,
    use `kubebus app sync`. Exits 1 if the sync fails.

    Examples:
        kubebus sync deploy/ --app shop -n shop --prune --wait
        kubebus sync chart/ --app shop --values prod.yaml --dry-run
    """
    if watch and ("-" in paths or dry_run):
        raise CommandError("--watch cannot follow standard input or a dry run; give it files or folders")
    given.connection, output = replace(given.connection, interactive=not watch), given.output
    rules, overrides = flags.load_ignore_rules(ignore), flags.health_overrides(scripts, reports_status, ignore_health)
    source, targets, app = given.read(paths, ignore=rules, health=overrides)
    options = SyncOptions(
        prune=prune,
        allow_empty=allow_empty,
        dry_run=dry_run,
        wait=wait,
        run_hooks=run_hooks,
        timeout=timeout,
        wave_delay=wave_delay,
        confirmed=confirm,
        take_over=tuple(take_over or ()),
        settings=flags.pairs(given.settings),
    )

    async def once(engine: Engine, app: App) -> SyncState:
        return await engine.sync(targets, app, options, revision=source.revision(), on_progress=Progress())

    async def keep_syncing(engine: Engine, app: App) -> None:
        from kubebus.agent.server import run_agent

        await run_agent(engine, app, options, source, output, resync_seconds, (host, port), flags.pairs(cluster_label))

    if watch:
        given.run(keep_syncing, app, namespaced=namespaced)
        return
    if (state := given.run(once, app)) is None:
        note("error: Sync Failed: Operation terminated")
    else:
        print_sync(state, output)
    if not (state and state.succeeded):
        raise typer.Exit(1)


def delete(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="The app's files, for their delete hooks.")
    ] = None,
    given: flags.AppFlags = flags.APP_FLAGS,
    timeout: flags.Timeout = SyncOptions.timeout,
    confirm: flags.Confirm = False,
) -> None:
    """Delete the objects that `sync` made for an app.

    It lists what it deleted, and what it kept and why. To delete an Application, use `kubebus app delete`.

    Examples:
        kubebus delete --app shop -n shop
    """
    _, targets, app = given.read(paths or [])
    options = SyncOptions(timeout=timeout, confirmed=confirm, settings=flags.pairs(given.settings))
    if (report := given.run(lambda engine, app: engine.delete(app, options, targets=targets), app)) is None:
        note("error: the deletion was interrupted; run it again to finish")
        raise typer.Exit(1)
    remaining = set(report.remaining)
    rows = [(key, "Deleted", "") for key in report.deleted if key not in remaining]
    rows += [(key, "Kept", reason) for key, reason in report.kept.items()]
    rows += [(key, "Remaining", "") for key in report.remaining]
    if given.output is Style.JSON:
        print_json(report.as_json())
    elif rows:
        print_table(("RESOURCE", "RESULT", "REASON"), rows)
    else:
        note(f"the app {app.name} has no objects")
    warn(report.warnings)
    overdue = [f"objects remain after {timeout:g} s; look at their finalizers"] if remaining else []
    for error in report.errors or overdue:
        note(f"error: {one_line(error)}")
    if not report.complete:
        raise typer.Exit(1)


def tree(
    target: Target,
    namespace: Namespace = None,
    scripts: flags.Scripts = None,
    output: flags.Output = Style.TEXT,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Draw an object and all that it owns, with their health.

    Examples:
        kubebus tree deployment/web -n shop
    """
    overrides = flags.health_overrides(scripts)

    async def read(client: Client) -> Node:
        key = await resolve_key(client, target, namespace)
        if (root := await read_tree(client, key, overrides)) is None:
            raise CommandError(f"there is no {key}; check its name and -n")
        return root

    root = connected(connection, read)
    if output is Style.JSON:
        print_json(root.as_json())
    else:
        print_tree(root)


COMMANDS: list[Callable[..., None]] = [health, diff, sync, delete, tree]
