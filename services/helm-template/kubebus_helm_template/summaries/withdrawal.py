"""What becomes of a summary's releases and objects when it is deleted: they are removed, or left in place."""

import contextlib

from kubebus_engine import ConnectionFailed, Key, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.helm import releases
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.manifests import manifest_feature
from kubebus_helm_template.manifests.heirs import Heirs
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterProfile, ClusterSummary
from kubebus_helm_template.records.ownership import Ownership
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.releases import helm_feature
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.wanted.wanted import Wanted
from kubebus_runtime import Condition, Halt, On, Patch, Stalled, Steps


def has_work(status: SummaryStatus) -> bool:
    """Whether a withdrawal needs the managed cluster."""
    return _has_charts(status) or any(map(status.kinds, MANIFEST_FEATURES))


async def withdraw(heirs: Heirs, cluster: ManagedCluster | None) -> Steps:
    """Manifests go first, then charts, and Namespaces last. Without a `cluster`, only `Local` objects are left."""
    status, sets, waiting = heirs.own, _sets(heirs, cluster), ""
    _require_removable(status, cluster, heirs.clusters.settings.allows_local(status.profile))
    if cluster and (dependents := await _dependents(cluster, status)):
        waiting = f"waiting for {dependents[0]}, which depends on {key_of(status.summary)}, to go"
    if cluster and _has_charts(status):
        for objects in () if waiting else sets:
            yield manifest_feature.withdraw(objects, before_helm=True)
        yield helm_feature.withdraw(ReleaseReconciler(cluster, status), waiting)
    if sets and waiting:
        raise Halt(Condition.progressing("Removing", waiting))
    for objects in sets:
        yield manifest_feature.withdraw(objects, before_helm=False)


async def leave(heirs: Heirs, scope: Scope | None) -> Steps:
    """Takes the profile's marks off everything, so that any profile may take it and none prunes it."""
    status = heirs.own
    is_usable = scope and has_work(status) and scope.cluster.is_ready_for(scope.reader) and not scope.cluster.paused
    # LeavePolicies is also the way to get rid of a summary whose cluster is down, so that must not hold it.
    with contextlib.suppress(Halt, ConnectionFailed):
        async with heirs.clusters.connect(scope) if scope and is_usable else contextlib.nullcontext() as cluster:
            for objects in _sets(heirs, cluster):
                for pruning in await objects.prunings(find_heirs=False):
                    yield pruning.leave()
            for each in filter(status.manages, status.entries):
                if cluster and (found := await cluster.release(each)) and found.label(releases.PROFILE):
                    yield On(cluster.client, Patch(found.secret, {"metadata": {"labels": {releases.PROFILE: None}}}))


def _has_charts(status: SummaryStatus) -> bool:
    return bool(status.entries or (status.entry("Helm") and status.spec.post_delete_checks))


def _sets(heirs: Heirs, cluster: ManagedCluster | None) -> list[ManifestSet]:
    return [ManifestSet(each, Wanted(), heirs, cluster) for each in MANIFEST_FEATURES if heirs.own.kinds(each)]


def _require_removable(status: SummaryStatus, cluster: ManagedCluster | None, may_deploy_locally: bool) -> None:
    """Sveltos may have done work that this worker cannot undo. The summary keeps its finalizer while there is any."""
    spec, problems = status.spec, []
    deployed = [each for each in MANIFEST_FEATURES if status.kinds(each)]
    if not may_deploy_locally and any(entry.is_local for each in deployed for entry in spec.references(each)):
        problems.append("remove Local objects without KUBEBUS_HELM_TEMPLATE_LOCAL")
    if cluster and (deployed or any(map(status.manages, status.entries))):
        checks = {field: status.raw_spec.get(field) for field in ("preDeleteChecks", "postDeleteChecks")}
        problems += [f"run a check ({each})" for each in ClusterProfile.refusals({"spec": checks})]
    if problems:
        raise Stalled(
            "CannotWithdraw",
            f"this worker cannot {' or '.join(problems)}; let Sveltos finish the deletion, "
            "or set stopMatchingBehavior: LeavePolicies on the profile to leave everything in place",
        )


async def _dependents(cluster: ManagedCluster, status: SummaryStatus) -> list[Key]:
    scope = cluster.scope
    if cluster.clusters.settings.shard_key:  # the summaries that Sveltos writes have no label for a prerequisite
        return [
            key_of(each.summary)
            for each in await Ownership(scope, status).all()
            if each.profile.kind == scope.profile.kind
            and scope.profile.name in each.spec.depends_on
            and each.spec.sync_mode != "DryRun"
        ]
    return await scope.reader.names(ClusterSummary.KIND, naming.dependents_on(scope.profile, scope.cluster.id))
