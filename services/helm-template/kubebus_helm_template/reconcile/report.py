"""What would be done: the ClusterReport of a DryRun, and the previews of `kubebus render`."""

from kubebus_engine import Manifest, dig, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.helm.releases import Action, action_for
from kubebus_helm_template.inputs.desired import Desired
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import changed_paths
from kubebus_helm_template.models import ClusterReport, ReleaseId
from kubebus_helm_template.reconcile.release import ReleaseReconciler
from kubebus_runtime import Create, Effect, Patch, Steps, owner_reference

_MOST_PATHS = 20


async def write_report(reconciler: ReleaseReconciler, wanted: list[Desired], *, leaving: bool) -> Steps:
    scope, status = reconciler.scope, reconciler.status
    lines = [await _predict(reconciler, each) for each in wanted]
    for release in sorted(status.entries.keys() - {each.id for each in wanted}):
        if status.manages(release):
            lines.append(await _predict_removal(reconciler, release, leaving))
    cluster = scope.cluster.id
    report = {
        "apiVersion": ClusterReport.KIND.api_version,
        "kind": ClusterReport.KIND.kind,
        "metadata": {
            "name": naming.report_name(scope.profile, cluster),
            "namespace": cluster.namespace,
            "labels": naming.profile_labels(scope.profile) | naming.cluster_labels(cluster),
            "ownerReferences": [owner_reference(status.summary)],
        },
        "spec": {"clusterNamespace": cluster.namespace, "clusterName": cluster.name},
    }
    yield Create(report)
    yield Patch(report, {"status": {"releaseReports": lines or None}}, "status")


async def _predict(reconciler: ReleaseReconciler, desired: Desired) -> Manifest:
    version = reconciler.scope.shown(desired.chart.source.version) if desired.chart else ""
    if owner := await reconciler.ownership.blocking_owner(desired.id):
        return _line(desired.id, version, "Conflict", f"ClusterSummary {owner.name} managing it")
    release = await (await reconciler.cluster()).release(desired.id)
    action, message = action_for(desired, release, reconciler.status.entries.get(desired.id, {})), ""
    if release and desired.chart and action is Action.UPDATE_VALUES:
        # Only where they differ: either side may have come from a Secret.
        paths = changed_paths(release.values, desired.chart.values)
        message = reconciler.scope.redact(f"these values change: {', '.join(paths[:_MOST_PATHS])}")
        message += f" and {len(paths) - _MOST_PATHS} more" if len(paths) > _MOST_PATHS else ""
    elif release and action is Action.UPGRADE:
        message = f"the release is {release.status} at version {reconciler.scope.shown(release.version)}"
    return _line(desired.id, version or (release.version if release else ""), action.value, message)


async def _predict_removal(reconciler: ReleaseReconciler, release: ReleaseId, leaving: bool) -> Manifest:
    version = dig(reconciler.status.entries[release], "chartVersion", default="")
    if leaving:
        return _line(release, version, Action.NONE.value, "stopMatchingBehavior is LeavePolicies")
    if next_owner := await reconciler.ownership.next_owner(release):
        return _line(release, version, Action.NONE.value, f"ClusterSummary {next_owner.name} would take it over")
    return _line(release, version, Action.DELETE.value)


def _line(release: ReleaseId, version: str, action: str, message: str = "") -> Manifest:
    line = {"chartName": release.name, "releaseNamespace": release.namespace, "chartVersion": version, "action": action}
    return line | {"message": message} if message else line


def preview(scope: Scope, summary: Manifest, desired: Desired) -> Effect:
    """Printed like an object, although no cluster has such a kind."""
    spec: Manifest = {
        "cluster": scope.cluster.reference,
        "releaseName": desired.id.name,
        "releaseNamespace": desired.id.namespace,
        "helmChartAction": "Install" if desired.chart else "Uninstall",
    }
    if chart := desired.chart:
        spec |= {
            "repositoryURL": scope.shown(chart.source.url),
            "chartName": scope.shown(chart.source.name),
            "chartVersion": scope.shown(chart.source.version),
            "values": chart.shown_values,
        }
        if chart.patches:
            spec["patches"] = chart.shown_patches
    key = key_of(summary)
    metadata = {"name": ".".join((key.name, *desired.id)), "namespace": key.namespace}
    manifest = {"apiVersion": "kubebus.dev/v1", "kind": "RenderedChart", "metadata": metadata, "spec": spec}

    async def nothing() -> None:
        pass

    return Effect(f"the release {desired.id} on {scope.cluster.id}", nothing, manifest)
