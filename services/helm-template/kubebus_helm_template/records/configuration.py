"""A cluster's ClusterConfiguration, which lists what each profile has deployed there.

Only `sveltosctl show addons` reads it, so it is kept only where Sveltos's CRD is installed.
"""

import json
from collections.abc import Callable, Sequence

from kubebus_engine import Cause, Evidence, Kind, Manifest, dig, key_of, kind_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.models import ClusterSummary, Feature
from kubebus_helm_template.records.conflicts import retry_on_conflict
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Attempt, Create, Delete, Emit, On, Patch, Reader, Steps, timestamp

KIND = Kind(ClusterSummary.KIND.api_version, "ClusterConfiguration")
_ATTEMPTS = 8  # every profile of the cluster writes it
_MOST_BYTES = 2**19  # etcd takes three times that
_Edit = Callable[[list[Manifest]], list[Manifest] | None]


def record_objects(
    reader: Reader, status: SummaryStatus, feature: Feature, objects: Sequence[tuple[Manifest, str]]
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
    named = {"group": kind.group, "version": kind.version, "kind": kind.kind}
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
    if reader.is_preview or not await reader.serves(KIND):
        return
    problem = "other profiles keep changing the ClusterConfiguration"
    yield retry_on_conflict(lambda: _write(reader, status, edit), _ATTEMPTS, problem)


async def _write(reader: Reader, status: SummaryStatus, edit: _Edit) -> Steps:
    profile, cluster_id = status.profile, status.cluster
    field, key = (
        ("profileResources", "profileName") if profile.namespace else ("clusterProfileResources", "clusterProfileName")
    )
    name = naming.configuration_name(cluster_id)
    live = await reader.cluster.get(KIND, name, cluster_id.namespace)
    sections = dig(live, "status", field, default=[])
    ours: Manifest = next((each for each in sections if each.get(key) == profile.name), {})
    features = edit(ours.get("Features") or [])
    listed = dig(live, "metadata", "ownerReferences", default=[])
    owners = [each for each in listed if (each["kind"], each["name"]) != (profile.kind, profile.name)]
    if features is not None:
        owners += [{part: each[part] for part in ("apiVersion", "kind", "name", "uid")} for each in status.owners]
    if live is None and features:
        marks = {"labels": naming.cluster_labels(cluster_id), "ownerReferences": owners}
        live = yield Attempt(On(None, Create(KIND.manifest(name, cluster_id.namespace, **marks))))
    elif live and listed and not owners:
        live = yield Attempt(On(None, Delete(live, Evidence.naming(live, Cause.SPENT))))
    elif live and {each["uid"] for each in owners} != {each["uid"] for each in listed}:
        live = yield Attempt(On(None, Patch(live, {"metadata": {"ownerReferences": owners}})))
    if live and features != ours.get("Features"):
        sections = [each for each in sections if each is not ours]
        if features and len(json.dumps([live.get("status"), features])) - len(json.dumps(ours)) > _MOST_BYTES:
            yield Emit("NotListed", f"{key_of(live)} is full, so it leaves out this profile's objects", warning=True)
            features = [each for each in features if "resources" not in each]
        sections += [] if features is None else [{key: profile.name, "Features": features}]
        yield Attempt(On(None, Patch(live, {"status": {field: sections or None}}, "status")))
