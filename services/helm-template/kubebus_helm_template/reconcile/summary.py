"""A ClusterSummary's pass: one profile on one cluster."""

from kubebus_engine import Manifest, StillConnecting, dig
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import find_cluster
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import ClusterReport, ClusterSummary, kind_of_profile
from kubebus_helm_template.records.dependencies import require_prerequisites
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.summaries import restores
from kubebus_helm_template.summaries.fleet import Fleet
from kubebus_runtime import Condition, Delete, Halt, Outcome, Reader, Steps


def reconcile(_: ClusterSummary, reader: Reader, fleet: Fleet) -> Steps:
    status = SummaryStatus(reader.root_manifest)
    return _with_status(_deploy(reader, status, fleet), status)


def finalize(summary: Manifest, reader: Reader, fleet: Fleet) -> Steps:
    status = SummaryStatus(summary)
    return _with_status(_withdraw(reader, status, fleet), status)


async def _deploy(reader: Reader, status: SummaryStatus, fleet: Fleet) -> Steps:
    spec, cluster_id = status.spec, naming.cluster_of(status.summary)
    is_finished = spec.sync_mode == "OneTime" and status.provisioned
    if is_finished and not restores.is_restored(status):
        return
    if (cluster := await find_cluster(reader, cluster_id)) is None:
        raise Halt(Condition.progressing("ClusterGone", f"{cluster_id} does not exist, or is being deleted"))
    scope = Scope(reader, naming.profile_of(status.summary), cluster, spec)
    if is_finished:
        yield Outcome(await restores.confirmation(scope, status))
        return
    fleet.require_deployable(cluster, status)
    if spec.sync_mode == "DryRun":
        steps = fleet.predict(scope, status)
    else:
        if report := await _report_of(reader, status):
            yield Delete(report)
        await require_prerequisites(scope, status, fleet.is_deployed)
        steps = fleet.deploy(scope, status)
    async for step in steps:
        yield step


async def _withdraw(reader: Reader, status: SummaryStatus, fleet: Fleet) -> Steps:
    key = naming.profile_of(status.summary)
    profile = await reader.get(kind_of_profile(key), key.name, key.namespace)
    if restores.has_stale_owner(status, profile):
        # The garbage collector deleted this summary. No profile asked for its releases to go.
        async for step in restores.recreate_if_restored(reader, status):
            yield step
        return
    if report := await _report_of(reader, status):
        yield Delete(report)
    # The profile's spec is the newer one: stopMatchingBehavior may have changed together with the selector.
    spec = dig(profile, "spec", default={}) if profile else status.raw_spec
    withdraws = dig(spec, "stopMatchingBehavior", default="WithdrawPolicies") == "WithdrawPolicies"
    if dig(spec, "syncMode") == "DryRun":
        return
    cluster = await find_cluster(reader, naming.cluster_of(status.summary))
    scope = Scope(reader, key, cluster, status.spec) if cluster else None
    async for step in (fleet.withdraw if withdraws else fleet.leave)(reader, scope, status):
        yield step


async def _with_status(steps: Steps, status: SummaryStatus) -> Steps:
    """Hands the status to the runtime before each step and at the end, so that a failed pass still stores it."""
    condition, requeue_after = Condition.ready(), None
    try:
        async for step in steps:
            yield Outcome(status=dict(status.fields))
            yield step
    except Halt as halt:
        condition, requeue_after = halt.condition, halt.requeue_after
        status.show_in_all(condition)
    except StillConnecting as connecting:
        condition = Condition.progressing("Connecting", "waiting for the cluster to answer")
        requeue_after = connecting.retry_after
    yield Outcome((), condition, status=dict(status.fields), requeue_after=requeue_after)


async def _report_of(reader: Reader, status: SummaryStatus) -> Manifest | None:
    name = naming.report_name(naming.profile_of(status.summary), naming.cluster_of(status.summary))
    return await reader.get(ClusterReport.KIND, name) if await reader.serves(ClusterReport) else None
