"""A ClusterSummary's pass: one profile on one cluster."""

import math

from kubebus_engine import Cause, Evidence, Manifest, dig, is_terminating
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, find_cluster
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.unsupported import refusal, require_unpaused
from kubebus_helm_template.manifests.heirs import Heirs
from kubebus_helm_template.models import (
    FIELD_OF_FEATURE,
    ClusterProfile,
    ClusterReport,
    ClusterSummary,
    Profile,
    kind_of_profile,
)
from kubebus_helm_template.records import configuration
from kubebus_helm_template.records.dependencies import require_prerequisites
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.summaries import deployment, restores, withdrawal
from kubebus_helm_template.wanted.wanted import read_wanted
from kubebus_runtime import Condition, Delete, Halt, Outcome, Reader, Stalled, State, Steps


def reconcile(_: ClusterSummary, reader: Reader, *, clusters: ManagedClusters) -> Steps:
    status = SummaryStatus(reader.root_manifest)
    return _with_status(_deploy(reader, status, clusters), status)


def finalize(summary: Manifest, reader: Reader, *, clusters: ManagedClusters) -> Steps:
    status = SummaryStatus(summary)
    return _with_status(_withdraw(reader, status, clusters), status)


async def _deploy(reader: Reader, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    spec, cluster_id = status.spec, status.cluster
    is_finished = spec.sync_mode == "OneTime" and status.provisioned and not reader.is_preview
    if is_finished and not restores.is_restored(status):
        return
    if (cluster := await find_cluster(reader, cluster_id)) is None:
        raise Halt(Condition.progressing("ClusterGone", f"{cluster_id} does not exist, or is being deleted"))
    scope = Scope(reader, status.profile, cluster, spec)
    if is_finished:
        yield Outcome(await restores.confirmation(scope, status, clusters.settings))
        return
    _require_available(scope, status)
    if refused := refusal(status.summary, status.raw_spec):
        raise Stalled("Unsupported", refused)
    if spec.deploys_locally and not clusters.settings.allows_local(scope.profile):
        needed = "all" if scope.profile.namespace else "cluster-profiles"
        message = "deploymentType: Local writes to the management cluster with the worker's rights"
        raise Stalled("LocalNotAllowed", f"{message}; to allow that, set KUBEBUS_HELM_TEMPLATE_LOCAL={needed}")
    if spec.sync_mode != "DryRun":
        if report := await _report_of(reader, status):
            yield Delete(report, Evidence.naming(report, Cause.SPENT))
        if not reader.is_preview:  # a prerequisite may be in another file
            await require_prerequisites(scope, status)
        yield _recover_records(scope, status, clusters)
        yield deployment.deploy(scope, status, clusters)
    else:
        yield deployment.predict(scope, status, clusters)


async def _withdraw(reader: Reader, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    key = status.profile
    profile = await reader.get(kind_of_profile(key), key.name, key.namespace)
    if restores.has_stale_owner(status, profile):
        # The garbage collector deleted this summary. No profile asked for its releases to go.
        yield restores.recreate_if_restored(reader, status)
        return
    if report := await _report_of(reader, status):
        yield Delete(report, Evidence.naming(report, Cause.SPENT))
    # The profile's spec is the newer one: stopMatchingBehavior may have changed together with the selector.
    spec = dig(profile, "spec", default={}) if profile else status.raw_spec
    if dig(spec, "syncMode") == "DryRun":
        return
    found = await find_cluster(reader, status.cluster)
    scope, heirs = Scope(reader, key, found, status.spec) if found else None, Heirs(reader, status, clusters)
    if dig(spec, "stopMatchingBehavior", default="WithdrawPolicies") != "WithdrawPolicies":
        yield withdrawal.leave(heirs, scope)
    elif scope and (withdrawal.has_work(status) or restores.has_lost_its_records(status)):
        _require_available(scope, status)
        await _require_whole_profile(scope, profile, clusters)
        yield _recover_records(scope, status, clusters)
        async with clusters.connect(scope) as cluster:
            yield withdrawal.withdraw(heirs, cluster)
    else:
        yield withdrawal.withdraw(heirs, None)
    yield configuration.forget(reader, status)


def _require_available(scope: Scope, status: SummaryStatus) -> None:
    cluster = scope.cluster
    if cluster.opens_in == math.inf:
        raise Stalled("InvalidSpec", f"{cluster.id}: spec.activeWindow needs a cron schedule in both from and to")
    if scope.reader.is_preview:
        return
    if cluster.paused or PAUSED in status.annotations:
        message = "Cluster is paused" + " until its activeWindow opens" * (cluster.opens_in is not None)
        raise Halt(Condition(State.PAUSED, "Paused", message), cluster.opens_in)
    if not cluster.is_ready_for(scope.reader):
        raise Halt(Condition.failed("ClusterNotReady", "cluster is not ready"))


async def _require_whole_profile(scope: Scope, manifest: Manifest | None, clusters: ManagedClusters) -> None:
    """A summary may be deleted by hand. What its profile still wants stays, so the profile has to be able to say."""
    if manifest is None or is_terminating(manifest):
        return
    spec = (Profile if scope.profile.namespace else ClusterProfile).parse(manifest, reason="InvalidSpec").spec
    require_unpaused(manifest)
    if refused := refusal(manifest, dig(manifest, "spec", default={})):
        raise Stalled("Unsupported", refused)
    if scope.cluster.is_chosen_by(scope.profile, spec):
        its_scope = Scope(scope.reader, scope.profile, scope.cluster, spec)
        (await read_wanted(its_scope, FIELD_OF_FEATURE, clusters.downloads)).require_complete()


async def _recover_records(scope: Scope, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    if restores.has_lost_its_records(status) and not scope.reader.is_preview:
        async with clusters.connect(scope) as cluster:
            yield restores.find_by_marks(cluster, status)


async def _with_status(steps: Steps, status: SummaryStatus) -> Steps:
    """Hands the working copy to the runtime first, so that a failed pass still stores it."""
    yield Outcome(status=status.fields)
    try:
        yield steps
    except Halt as halt:
        status.show_in_all(halt.condition)
        yield Outcome((), halt.condition, requeue_after=halt.requeue_after)


async def _report_of(reader: Reader, status: SummaryStatus) -> Manifest | None:
    name = naming.report_name(status.profile, status.cluster)
    return await reader.get(ClusterReport.KIND, name) if await reader.serves(ClusterReport) else None
