"""A cluster's ClusterConfiguration, which lists what each profile has deployed there.

Only `sveltosctl show addons` reads it, so it is kept only where Sveltos's CRD is installed.
"""

import contextlib
from collections.abc import Callable

from kubebus_engine import Cluster, Conflict, Kind, Manifest, dig, kind_of, with_metadata
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.models import ClusterSummary, Feature
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Drive, Reader, Steps, timestamp

KIND = Kind(ClusterSummary.KIND.api_version, "ClusterConfiguration")
_ATTEMPTS = 8  # every profile of the cluster writes it
_Edit = Callable[[list[Manifest]], list[Manifest] | None]


def record_objects(
    reader: Reader, status: SummaryStatus, feature: Feature, objects: list[tuple[Manifest, str]]
) -> Steps:
    """Each object comes with its `deploymentType`."""
    resources = [group_version_kind(manifest) | {"deploymentType": place} for manifest, place in objects]
    return _record(reader, status, feature, "resources", resources)


def record_charts(reader: Reader, status: SummaryStatus) -> Steps:
    charts = [
        {"repoURL": entry.get("repoURL", ""), "releaseName": release.name, "namespace": release.namespace}
        | {"chartVersion": entry["chartVersion"]}
        for release, entry in status.entries.items()
        if entry.get("chartVersion")
    ]
    return _record(reader, status, "Helm", "charts", charts)


def forget(reader: Reader, status: SummaryStatus) -> Steps:
    return _edit(reader, status, lambda _: None)


def group_version_kind(manifest: Manifest) -> Manifest:
    """How Sveltos's status fields name an object."""
    kind, metadata = kind_of(manifest), manifest["metadata"]
    named = {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": kind.kind}
    return named | {part: metadata[part] for part in ("namespace", "name") if metadata.get(part)}


def _record(reader: Reader, status: SummaryStatus, feature: Feature, field: str, items: list[Manifest]) -> Steps:
    applied = status.entry(feature).get("lastAppliedTime") or timestamp()
    entry = {"featureID": feature, field: [each | {"lastAppliedTime": applied} for each in items]}

    def edit(features: list[Manifest]) -> list[Manifest]:
        others = [each for each in features if each.get("featureID") != feature]
        return sorted([*others, entry] if items else others, key=lambda each: str(each.get("featureID")))

    return _edit(reader, status, edit)


async def _edit(reader: Reader, status: SummaryStatus, edit: _Edit) -> Steps:
    """`edit` gets this profile's features, and returns None to remove its section."""

    async def run(cluster: Cluster, _: Cluster) -> None:
        for _attempt in range(_ATTEMPTS - 1):
            with contextlib.suppress(Conflict):
                await _write(cluster, status, edit)
                return
        await _write(cluster, status, edit)

    if await reader.serves(KIND):
        yield Drive(f"Update the ClusterConfiguration of {naming.cluster_of(status.summary)}", run)


async def _write(cluster: Cluster, status: SummaryStatus, edit: _Edit) -> None:
    profile, cluster_id = naming.profile_of(status.summary), naming.cluster_of(status.summary)
    field, key = (
        ("profileResources", "profileName") if profile.namespace else ("clusterProfileResources", "clusterProfileName")
    )
    name = naming.configuration_name(cluster_id)
    live = await cluster.get(KIND, name, cluster_id.namespace)
    sections = dig(live, "status", field, default=[])
    ours: Manifest = next((each for each in sections if each.get(key) == profile.name), {})
    features = edit(ours.get("Features") or [])
    listed = dig(live, "metadata", "ownerReferences", default=[])
    owners = [each for each in listed if (each["kind"], each["name"]) != (profile.kind, profile.name)]
    if features is not None:
        owners += [{part: each[part] for part in ("apiVersion", "kind", "name", "uid")} for each in status.owners]
    if live is None:
        if not features:
            return
        metadata = {"name": name, "namespace": cluster_id.namespace, "labels": naming.cluster_labels(cluster_id)}
        manifest = {"apiVersion": KIND.api_version, "kind": KIND.kind, "metadata": metadata}
        live = await cluster.create(with_metadata(manifest, ownerReferences=owners))
    elif listed and not owners:
        await cluster.delete(live, if_unchanged=True)
        return
    elif {each["uid"] for each in owners} != {each["uid"] for each in listed}:
        live = await cluster.replace(with_metadata(live, ownerReferences=owners))
    if features != ours.get("Features"):
        sections = [each for each in sections if each is not ours]
        sections += [] if features is None else [{key: profile.name, "Features": features}]
        version = {"resourceVersion": live["metadata"]["resourceVersion"]}
        await cluster.patch(live, {"metadata": version, "status": {field: sections or None}}, subresource="status")
