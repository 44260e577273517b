"""A ClusterSummary's pass: one profile's charts on one cluster."""

import time
from datetime import UTC, datetime
from typing import NoReturn

from kubebus_engine import Manifest, backoff, dig, key_of
from kubebus_helm_template.checks.health import first_unhealthy
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, Cluster, find_cluster
from kubebus_helm_template.clusters.connections import StillConnecting
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.desired import Desired, desired_releases, known_releases
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import ClusterReport, ClusterSummary, Options, refusal
from kubebus_helm_template.reconcile.dependencies import await_prerequisites, kind_of_profile
from kubebus_helm_template.reconcile.release import ReleaseReconciler
from kubebus_helm_template.reconcile.report import preview, write_report
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import Condition, Delete, Halt, Outcome, Reader, Stalled, State, Steps, timestamp

_RETRY_SECONDS = (2.0, 300.0)
_HELM_FAILED, _GAVE_UP = "HelmFailed", "TooManyFailures"


async def reconcile(summary: ClusterSummary, reader: Reader, *, clusters: ManagedClusters) -> Steps:
    status = SummaryStatus(await reader.require(summary.KIND, summary.metadata.name))
    async for step in _with_status(_steps(reader, status, clusters), status):
        yield step


async def finalize(summary: Manifest, reader: Reader, *, clusters: ManagedClusters) -> Steps:
    if reader.offline:
        return
    status = SummaryStatus(summary)
    async for step in _with_status(_withdraw(reader, status, clusters), status):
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
    except StillConnecting:
        condition, requeue_after = Condition.progressing("Connecting", "waiting for the cluster to answer"), 1.0
    yield Outcome((), condition, status=dict(status.fields), requeue_after=requeue_after)


async def _steps(reader: Reader, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    spec, profile = status.spec, naming.profile_of(status.summary)
    if spec.sync_mode == "OneTime" and status.provisioned and not reader.offline:
        return
    if (cluster := await find_cluster(reader, naming.cluster_of(status.summary))) is None:
        raise Halt(Condition.progressing("ClusterGone", f"{naming.cluster_of(status.summary)} is gone"))
    scope = Scope(reader, profile, cluster, spec)
    if reader.offline:
        for desired in await desired_releases(scope):
            yield preview(scope, status.summary, desired)
        return
    _require_available(cluster, status)
    if refused := refusal(spec):
        raise Stalled("Unsupported", refused)
    reconciler = ReleaseReconciler(scope, status, clusters)
    if spec.sync_mode == "DryRun":
        unmatched = naming.UNMATCHED in dig(status.summary, "metadata", "annotations", default={})
        leaving = unmatched and spec.stop_matching_behavior == "LeavePolicies"
        async for step in write_report(reconciler, [] if unmatched else await desired_releases(scope), leaving=leaving):
            yield step
        status.fields |= {"featureSummaries": None, "nextReconcileTime": None}
        raise Halt(
            Condition.ready("nothing is changed; see the ClusterReport", "DryRun"), clusters.settings.recheck_seconds
        )
    if report := await _report_of(reader, status):
        yield Delete(report)
    if not await await_prerequisites(reader, profile, cluster.id, status):
        if not status.provisioned:
            status.set_state("Provisioning")
        raise Halt(Condition.progressing("DependencyNotReady", status.fields["dependencies"]))
    async for step in _deploy(reconciler, await desired_releases(scope)):
        yield step


async def _deploy(reconciler: ReleaseReconciler, wanted: list[Desired]) -> Steps:
    status, spec = reconciler.status, reconciler.scope.spec
    inputs = [
        (each.id, each.options.model_dump(), each.chart and (each.chart.fingerprint, each.chart.origin))
        for each in wanted
    ]
    kubeconfig = (await reconciler.cluster()).kubeconfig
    inputs_hash = naming.spec_hash(spec) + naming.status_hash([inputs, kubeconfig])
    same_inputs = status.feature.get("hash") == inputs_hash
    was_provisioned = same_inputs and status.provisioned
    if same_inputs:
        _wait_for_backoff(status)
    else:
        status.set_feature(consecutiveFailures=None)
    async for step in _converge_in_order(reconciler, wanted):
        yield step
    # What replaces a release must stand before the old one goes.
    may_uninstall = not (_must_stop(reconciler) or reconciler.failures)
    for release in sorted(status.entries.keys() - {each.id for each in wanted}):
        async for step in reconciler.relinquish(release, Options(), may_uninstall=may_uninstall):
            yield step
    if reconciler.ran_helm or not same_inputs:
        status.set_state("Provisioning", hash=inputs_hash, lastAppliedTime=timestamp())
    if reconciler.failures:
        _fail(reconciler, limit=spec.max_consecutive_failures)
    status.set_feature(consecutiveFailures=None)
    drift_check = (
        reconciler.clusters.settings.recheck_seconds if spec.sync_mode == "ContinuousWithDriftDetection" else None
    )
    if reconciler.conflicts:
        raise Halt(Condition.stalled("Conflict", "; ".join(reconciler.conflicts)), drift_check)
    if spec.validate_healths and (reconciler.ran_helm or not was_provisioned):
        await _require_health(reconciler)
    status.set_state("Provisioned")
    if drift_check:
        raise Halt(Condition.ready(), drift_check)


async def _converge_in_order(reconciler: ReleaseReconciler, wanted: list[Desired]) -> Steps:
    try:
        for index, desired in enumerate(wanted):
            async for step in reconciler.reserve(wanted[index:]):
                yield step
            async for step in reconciler.converge(desired):
                yield step
            if _must_stop(reconciler):
                break
    finally:
        reconciler.cancel_reservations()


def _must_stop(reconciler: ReleaseReconciler) -> bool:
    spec = reconciler.scope.spec
    return bool(
        (reconciler.failures and not spec.continue_on_error) or (reconciler.conflicts and not spec.continue_on_conflict)
    )


async def _withdraw(reader: Reader, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    key = naming.profile_of(status.summary)
    cluster = await find_cluster(reader, naming.cluster_of(status.summary))
    if report := await _report_of(reader, status):
        yield Delete(report)
    # The profile's word is the newer one: it may have changed together with the selector.
    profile = await reader.get(kind_of_profile(key), key.name, key.namespace)
    spec = dig(profile, "spec", default={}) if profile else dig(status.summary, "spec", "clusterProfileSpec")
    withdraws = dig(spec, "stopMatchingBehavior", default="WithdrawPolicies") == "WithdrawPolicies"
    if cluster is None or not status.entries or not withdraws or dig(spec, "syncMode") == "DryRun":
        return
    _require_available(cluster, status)
    reconciler = ReleaseReconciler(Scope(reader, key, cluster, status.spec), status, clusters)
    if status.feature.get("hash") is None:  # so it was a removal that failed last, if anything did
        _wait_for_backoff(status)
    dependents = await reader.names(ClusterSummary.KIND, naming.dependents_on(key, cluster.id))
    options = await known_releases(reconciler.scope)
    for release in reversed(status.entries):
        async for step in reconciler.relinquish(
            release, options.get(release) or Options(), may_uninstall=not dependents
        ):
            yield step
    if reconciler.failures:
        status.set_feature(hash=None)
        _fail(reconciler, limit=None)
    if status.entries:
        status.set_state("Removing")
        waiting = reconciler.awaited or f"waiting for {dependents[0]}, which depends on {key_of(status.summary)}, to go"
        raise Halt(Condition.progressing("Removing", waiting))


def _require_available(cluster: Cluster, status: SummaryStatus) -> None:
    if cluster.paused or PAUSED in dig(status.summary, "metadata", "annotations", default={}):
        raise Halt(Condition(State.PAUSED, "Paused", "Cluster is paused"))
    if not cluster.ready:
        raise Halt(Condition.failed("ClusterNotReady", "cluster is not ready"))


async def _report_of(reader: Reader, status: SummaryStatus) -> Manifest | None:
    name = naming.report_name(naming.profile_of(status.summary), naming.cluster_of(status.summary))
    return await reader.get(ClusterReport.KIND, name) if await reader.serves(ClusterReport) else None


def _wait_for_backoff(status: SummaryStatus) -> None:
    """helm failed on these very inputs. A neighbour's change wakes us too, and must not hurry the next try."""
    reason, message = status.feature.get("failureReason"), status.feature.get("failureMessage", "")
    if reason == _GAVE_UP:
        raise Stalled(reason, message)
    if reason == _HELM_FAILED and (left := _epoch(status.fields["nextReconcileTime"]) - time.time()) > 0:
        raise Halt(Condition.failed(reason, message), left)


def _fail(reconciler: ReleaseReconciler, limit: int | None) -> NoReturn:
    count = reconciler.status.feature.get("consecutiveFailures", 0) + 1
    reconciler.status.set_feature(consecutiveFailures=count)
    message = "; ".join(f"release {release}: {text}" for release, text in reconciler.failures.items())
    if limit and count >= limit:
        raise Stalled(_GAVE_UP, f"the maximum number of consecutive errors has been reached: {message}")
    delay = backoff(count, *_RETRY_SECONDS)
    reconciler.status.fields["nextReconcileTime"] = (
        f"{datetime.fromtimestamp(time.time() + delay, UTC):%Y-%m-%dT%H:%M:%SZ}"
    )
    raise Halt(Condition.failed(_HELM_FAILED, message), delay)


async def _require_health(reconciler: ReleaseReconciler) -> None:
    async with (await reconciler.cluster()).client() as client:
        problem = await first_unhealthy(client, reconciler.scope.spec.validate_healths)
    if problem:
        # Most things come up soon after they are installed, so the first checks are close together.
        age = time.time() - _epoch(reconciler.status.feature.get("lastAppliedTime"))
        raise Halt(
            Condition.failed("Unhealthy", problem), min(max(2.0, age / 2), reconciler.clusters.settings.recheck_seconds)
        )


def _epoch(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0.0
