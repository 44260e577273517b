"""`kubebus fleet`: which version runs where, and what is failing."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.commands.flags.connection import CONNECTION_FLAGS, connected
from kubebus.commands.flags.options import DataFormat
from kubebus.errors import CommandError
from kubebus.output.console import note, print_data, warn
from kubebus.output.display import print_table
from kubebus_engine import Client, ConnectionOptions, UnknownKind

if TYPE_CHECKING:
    from kubebus.insight.fleet.entries import Entry
    from kubebus.insight.fleet.progress import Fleet, Progress

Patterns = list[str] | None


def _filter(description: str) -> object:
    return typer.Option(metavar="PATTERN", help=description, rich_help_panel="Filters, which may have * and ?")


def fleet(
    cluster: Annotated[Patterns, _filter("A cluster's name, or NAMESPACE/NAME.")] = None,
    profile: Annotated[Patterns, _filter("A profile's name.")] = None,
    name: Annotated[Patterns, _filter("A release's name, or a source of manifests such as ConfigMap/rules.")] = None,
    chart: Annotated[Patterns, _filter("A chart's name.")] = None,
    version: Annotated[Patterns, _filter("The deployed version.")] = None,
    status: Annotated[Patterns, _filter("Such as Provisioned, Pending or 'Failed*'.")] = None,
    message: Annotated[Patterns, _filter("Text within the message.")] = None,
    failing: Annotated[bool, typer.Option("--failing", help="Only what has failed, or is in conflict.")] = False,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="Only the clusters in this namespace.")
    ] = "",
    rollouts: Annotated[bool, typer.Option("--rollouts", help="Show only how far each profile has got.")] = False,
    output: DataFormat = None,
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Show which version of each chart runs on which cluster.

    It reads what the ClusterProfiles and Profiles have deployed, and how far their rollouts have got.

    Examples:
        kubebus fleet --failing
        kubebus fleet --chart cert-manager --cluster 'prod-*'
    """
    from kubebus.insight.fleet.entries import FAILURES

    found = connected(connection, lambda client: _read(client, namespace))
    warn(found.warnings)
    everything = [entry for placement in found.placements for entry in placement.entries]
    entries = [
        entry
        for entry in everything
        if _matches(cluster, entry.cluster, f"{entry.cluster_namespace}/{entry.cluster}")
        and _matches(profile, entry.profile)
        and _matches(name, entry.name, f"{entry.namespace}/{entry.name}")
        and _matches(chart, entry.chart)
        and _matches([each.removeprefix("v") for each in version or ()], entry.version.removeprefix("v"))
        and _matches(status, entry.status)
        and _matches([f"*{text}*" for text in message or ()], entry.message)
        and (entry.status in FAILURES or not failing)
    ]
    shown = {(entry.profile_kind, entry.profile) for entry in entries}
    is_narrowed = any((cluster, name, chart, version, status, message, failing))
    progress = [
        each
        for each in found.progress
        if _matches(profile, each.profile) and (not is_narrowed or (each.profile_kind, each.profile) in shown)
    ]
    if output:
        print_data([each.model_dump() for each in (progress if rollouts else entries)], output)
        return
    unfinished = progress if rollouts else [each for each in progress if each.done < each.clusters or each.message]
    if entries and not rollouts:
        print_table(("CLUSTER", "PROFILE", "NAME", "CHART", "VERSION", "STATUS", "MESSAGE"), map(_entry_row, entries))
        print(end="\n" if unfinished else "")
    elif not (rollouts and progress):
        note("nothing matches the filters" if everything else "no profile has anything on a cluster")
    if unfinished:
        print_table(("PROFILE", "DONE", "UPDATING", "WAITING", "FAILED", "MESSAGE"), map(_progress_row, unfinished))


async def _read(client: Client, namespace: str) -> "Fleet":
    from kubebus.insight.fleet.progress import read_fleet

    try:
        return await read_fleet(client, namespace)
    except UnknownKind:
        raise CommandError(f"{client.server} has no ClusterSummary CRD; use the management cluster") from None


def _matches(patterns: Patterns, *spellings: str) -> bool:
    return not patterns or any(fnmatchcase(text.lower(), each.lower()) for each in patterns for text in spellings)


def _entry_row(entry: "Entry") -> Sequence[object]:
    cluster, name = f"{entry.cluster_namespace}/{entry.cluster}", _qualified(entry.namespace, entry.name)
    profile = _qualified(entry.cluster_namespace if entry.profile_kind == "Profile" else "", entry.profile)
    return cluster, profile, name, entry.chart or "-", entry.version or "-", entry.status, entry.message


def _progress_row(each: "Progress") -> Sequence[object]:
    profile = _qualified(each.profile_namespace, each.profile)
    return profile, f"{each.done}/{each.clusters}", each.updating, each.waiting, each.failed, each.message


def _qualified(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name
