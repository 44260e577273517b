"""Reads the profiles and their summaries, and works out how far each profile has got."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from kubebus.insight.fleet.entries import FAILURES, Entry, Versions, entries_of, severity
from kubebus_engine import ApiError, Client, Key, Kind, Manifest, UnknownKind, dig, key_of
from kubebus_engine.core.objects import without_empties
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.models import ClusterProfile, ClusterSummary, Profile
from kubebus_runtime.reconcile.status import ready_condition

_CONFIGURATION = Kind(ClusterSummary.KIND.api_version, "ClusterConfiguration")


class Placement(NamedTuple):
    """One profile on one cluster."""

    profile: Key
    cluster: ClusterId
    entries: list[Entry]

    @property
    def worst(self) -> Entry:
        return min(self.entries, key=lambda entry: severity(entry.status))


class Progress(BaseModel):
    """A profile's clusters, each counted by the worst of its entries."""

    profile: str
    profile_kind: str
    profile_namespace: str
    clusters: int
    done: int
    updating: int
    waiting: int
    failed: int
    message: str


class Fleet(NamedTuple):
    placements: list[Placement]
    progress: list[Progress]
    warnings: Sequence[str] = ()


async def read_fleet(client: Client, namespace: str = "") -> Fleet:
    """Needs the summaries. Someone who may not list the other kinds gets the rest, and a warning."""
    warnings = []

    async def optional(kind: Kind, within: str) -> list[Manifest]:
        try:
            return await client.list(kind, within)
        except UnknownKind:
            return []
        except ApiError as error:
            if error.status != 403:
                raise
            warnings.append(f"listing {kind.kind}s is forbidden, so what only they record is left out")
            return []

    summaries = await client.list(ClusterSummary.KIND, namespace)
    cluster_profiles, profiles, configurations = await asyncio.gather(
        optional(ClusterProfile.KIND, ""), optional(Profile.KIND, namespace), optional(_CONFIGURATION, namespace)
    )
    found = fleet_of([*cluster_profiles, *profiles], summaries, configurations, namespace)
    return found._replace(warnings=sorted(warnings))


def fleet_of(
    profiles: Sequence[Manifest], summaries: Sequence[Manifest], configurations: Sequence[Manifest], namespace: str = ""
) -> Fleet:
    by_key, versions = {key_of(profile): profile for profile in profiles}, _deployed_versions(configurations)
    found: dict[tuple[ClusterId, Key], Iterator[Entry]] = {}
    for summary in summaries:
        key, cluster = naming.profile_of(summary), naming.cluster_of(summary)
        pending = "has an earlier spec, and waits for its turn" if _is_behind(summary, by_key.get(key)) else None
        its_versions = versions.get((cluster.namespace, f"{cluster.type.lower()}--{cluster.name}"), {})
        found[cluster, key] = entries_of(key, cluster, summary, its_versions, pending)
    for key, profile in by_key.items():
        for cluster in map(ClusterId.from_reference, dig(profile, "status", "matchingClusters", default=())):
            if (cluster, key) not in found and namespace in ("", cluster.namespace):
                found[cluster, key] = entries_of(key, cluster, _unwritten(profile), {}, _why_absent(profile, cluster))
    in_order = sorted(found, key=lambda pair: (pair[0].namespace, pair[0].name, pair[0].type, pair[1].name, pair[1]))
    placements = [Placement(key, cluster, list(found[cluster, key])) for cluster, key in in_order]
    placements = [placement for placement in placements if placement.entries]
    statuses: dict[Key, Counter[str]] = defaultdict(Counter, {key: Counter() for key in by_key})
    for placement in placements:
        statuses[placement.profile][placement.worst.status] += 1
    keys = sorted(statuses, key=lambda key: (key.name, key))
    return Fleet(placements, [_progress(key, statuses[key], by_key.get(key)) for key in keys])


def _is_behind(summary: Manifest, profile: Manifest | None) -> bool:
    spec = dig(profile, "spec", default={})
    if profile is None or spec.get("syncMode") in ("OneTime", "DryRun"):
        return False
    return bool(without_empties(spec) != without_empties(dig(summary, "spec", "clusterProfileSpec")))


def _unwritten(profile: Manifest) -> Manifest:
    """Stands for a summary that does not exist yet."""
    return ClusterSummary.KIND.manifest("unwritten") | {"spec": {"clusterProfileSpec": profile.get("spec")}}


def _why_absent(profile: Manifest, cluster: ClusterId) -> str:
    for failure in dig(profile, "status", "failedClusters", default=()):
        if ClusterId.from_reference(dig(failure, "clusterRef", default={})) == cluster:
            return f"has no ClusterSummary: {failure.get('failureMessage')}"
    return "has no ClusterSummary yet: the cluster is not ready, or waits for its turn"


def _deployed_versions(configurations: Sequence[Manifest]) -> dict[tuple[str, str], Versions]:
    """By each ClusterConfiguration's namespace and name. Sveltos does not always keep a version in the summary."""
    return {
        (key_of(configuration).namespace, key_of(configuration).name): {
            (chart.get("namespace", ""), chart.get("releaseName", "")): chart.get("chartVersion", "")
            for field in ("clusterProfileResources", "profileResources")
            for section in dig(configuration, "status", field, default=())
            for feature in section.get("Features") or ()
            for chart in feature.get("charts") or ()
        }
        for configuration in configurations
    }


def _progress(key: Key, statuses: Counter[str], profile: Manifest | None) -> Progress:
    done, waiting = statuses["Provisioned"] + statuses["DryRun"], statuses["Pending"] + statuses["Paused"]
    failed = sum(statuses[status] for status in FAILURES)
    ready = ready_condition(profile) if profile else None
    message = dig(ready, "message", default="") if dig(ready, "status") != "True" else ""
    return Progress(
        profile=key.name,
        profile_kind=key.kind,
        profile_namespace=key.namespace,
        clusters=statuses.total(),
        done=done,
        updating=statuses.total() - done - waiting - failed,
        waiting=waiting,
        failed=failed,
        message=dig(profile, "status", "suspensionReason") or message,
    )
