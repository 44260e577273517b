"""The real managed clusters: deploys one summary's releases in order, checks their health, and retries failures."""

import time
from datetime import UTC, datetime
from typing import NoReturn

from kubebus_engine import Access, Key, UnknownKind, backoff, key_of
from kubebus_helm_template.checks.health import first_unhealthy
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, Cluster
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.helm.releases import Action
from kubebus_helm_template.inputs.desired import Desired, desired_releases, known_releases
from kubebus_helm_template.inputs.fields import epoch
from kubebus_helm_template.inputs.repository import read_access
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import ClusterSummary, HelmChart, Options, refusal
from kubebus_helm_template.reconcile import restores, rollout, sharding
from kubebus_helm_template.reconcile.release import ReleaseReconciler
from kubebus_helm_template.reconcile.report import write_report
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import Condition, Halt, Outcome, Stalled, State, Steps, timestamp

_RETRY_SECONDS = (2.0, 300.0)
_SHORTEST_REFRESH_SECONDS = 20.0
_HELM_FAILED, _GAVE_UP = "HelmFailed", "TooManyFailures"


class LiveFleet:
    """See `Fleet` for what each method does."""

    deploys_at_once = False

    def __init__(self, clusters: ManagedClusters) -> None:
        self._clusters = clusters
        self._settings = clusters.settings

    def is_ready(self, cluster: Cluster) -> bool:
        return cluster.ready

    def is_deployed(self, status: SummaryStatus | None) -> bool:
        return status is not None and status.provisioned

    async def has_current_inputs(self, scope: Scope, status: SummaryStatus) -> bool:
        try:
            wanted = await desired_releases(scope, read_access)
            current = await _inputs_hash(ReleaseReconciler(scope, status, self._clusters), wanted)
        except (Halt, UnknownKind):
            return False  # the summary's own pass says why
        return bool(status.feature.get("hash") == current)

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        _require_available(cluster, status)
        if refused := refusal(status.spec):
            raise Stalled("Unsupported", refused)

    async def read_access(self, scope: Scope, chart: HelmChart, url: str, path: str) -> Access:
        return await read_access(scope, chart, url, path)

    async def deploy(self, scope: Scope, status: SummaryStatus, wanted: list[Desired]) -> Steps:
        reconciler = ReleaseReconciler(scope, status, self._clusters, wanted)
        async for step in restores.wait_for_late_inputs(reconciler, wanted, self._settings.restore_grace_seconds):
            yield step
        yield await self._confirmation(scope, status)
        async for step in _deploy(reconciler, wanted):
            yield step

    async def predict(self, scope: Scope, status: SummaryStatus, wanted: list[Desired]) -> Steps:
        yield await self._confirmation(scope, status)
        leaving = naming.UNMATCHED in status.annotations and scope.spec.stop_matching_behavior == "LeavePolicies"
        reconciler = ReleaseReconciler(scope, status, self._clusters, wanted)
        async for step in write_report(reconciler, wanted, leaving=leaving):
            yield step
        status.clear_feature()
        condition = Condition.ready("nothing is changed; see the ClusterReport", "DryRun")
        raise Halt(condition, self._settings.recheck_seconds)

    async def withdraw(self, scope: Scope, status: SummaryStatus) -> Steps:
        _require_available(scope.cluster, status)
        reconciler = ReleaseReconciler(scope, status, self._clusters)
        if status.feature.get("hash") is None:  # a failed removal clears the hash; a failed deployment does not
            _wait_for_backoff(status)
        dependents = await self._dependents(reconciler)
        options = await known_releases(scope)
        for release in reversed(status.entries):
            its_options = options.get(release) or Options()
            async for step in reconciler.relinquish(release, its_options, may_uninstall=not dependents):
                yield step
        if reconciler.failures:
            status.set_feature(hash=None)
            _fail(reconciler, limit=None)
        if status.entries:
            status.set_state("Removing")
            waiting = (
                reconciler.awaited or f"waiting for {dependents[0]}, which depends on {key_of(status.summary)}, to go"
            )
            raise Halt(Condition.progressing("Removing", waiting))

    async def _confirmation(self, scope: Scope, status: SummaryStatus) -> Outcome:
        return Outcome([] if self._settings.shard_key else await restores.confirmation(scope, status))

    async def _dependents(self, reconciler: ReleaseReconciler) -> list[Key]:
        scope = reconciler.scope
        if self._settings.shard_key:
            return sharding.dependents(scope, await reconciler.ownership.all())
        return await scope.reader.names(ClusterSummary.KIND, naming.dependents_on(scope.profile, scope.cluster.id))


async def _inputs_hash(reconciler: ReleaseReconciler, wanted: list[Desired]) -> str:
    inputs = [
        (each.id, each.options.model_dump(), each.chart and (each.chart.fingerprint, each.chart.origin))
        for each in wanted
    ]
    kubeconfig = (await reconciler.cluster()).kubeconfig
    return naming.spec_hash(reconciler.scope.spec) + naming.status_hash([inputs, kubeconfig])


async def _deploy(reconciler: ReleaseReconciler, wanted: list[Desired]) -> Steps:
    status, spec = reconciler.status, reconciler.scope.spec
    inputs_hash = await _inputs_hash(reconciler, wanted)
    same_inputs = status.feature.get("hash") == inputs_hash
    was_provisioned = same_inputs and status.provisioned
    gets_tokens = not reconciler.clusters.settings.shard_key  # Sveltos gives none
    if same_inputs:
        _wait_for_backoff(status)
    elif gets_tokens and rollout.needs_token(status) and await _would_change(reconciler, wanted):
        raise rollout.ask_for_token(status)
    else:
        status.set_feature(consecutiveFailures=None)
    async for step in _converge_in_order(reconciler, wanted):
        yield step
    # A release that was dropped or renamed is uninstalled only after all the wanted ones are deployed.
    may_uninstall = not (_must_stop(reconciler) or reconciler.failures)
    for release in sorted(status.entries.keys() - {each.id for each in wanted}):
        async for step in reconciler.relinquish(release, Options(), may_uninstall=may_uninstall):
            yield step
    if reconciler.ran_helm or not same_inputs:
        status.set_state("Provisioning", hash=inputs_hash, lastAppliedTime=timestamp())
    if reconciler.failures:
        _fail(reconciler, limit=spec.max_consecutive_failures)
    status.set_feature(consecutiveFailures=None)
    recheck = _recheck_after(reconciler)
    if reconciler.conflicts:
        raise Halt(Condition.stalled("Conflict", "; ".join(reconciler.conflicts)), recheck)
    if spec.validate_healths and (reconciler.ran_helm or not was_provisioned):
        await _require_health(reconciler)
    status.set_state("Provisioned")
    if recheck:
        raise Halt(Condition.ready(), recheck)


def _recheck_after(reconciler: ReleaseReconciler) -> float | None:
    """Nothing watches a managed cluster. Even without drift detection, status has to follow a rollback by hand."""
    seconds = reconciler.clusters.settings.recheck_seconds
    intervals = {"ContinuousWithDriftDetection": seconds, "Continuous": max(seconds, _SHORTEST_REFRESH_SECONDS)}
    return intervals.get(reconciler.scope.spec.sync_mode)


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


async def _would_change(reconciler: ReleaseReconciler, wanted: list[Desired]) -> bool:
    """Whether helm has anything to do. New credentials, for example, change the inputs but no release."""
    status, cluster = reconciler.status, await reconciler.cluster()
    for desired in wanted:
        if reconciler.action(desired, await cluster.release(desired.id)) is not Action.NONE:
            return True
    return any(map(status.manages, status.entries.keys() - {desired.id for desired in wanted}))


def _require_available(cluster: Cluster, status: SummaryStatus) -> None:
    if cluster.paused or PAUSED in status.annotations:
        raise Halt(Condition(State.PAUSED, "Paused", "Cluster is paused"))
    if not cluster.ready:
        raise Halt(Condition.failed("ClusterNotReady", "cluster is not ready"))


def _wait_for_backoff(status: SummaryStatus) -> None:
    """Keeps the delay after a helm failure, although a change to another summary also starts a pass."""
    reason, message = status.feature.get("failureReason"), status.feature.get("failureMessage", "")
    if reason == _GAVE_UP:
        raise Stalled(reason, message)
    if reason == _HELM_FAILED and (left := epoch(status.fields["nextReconcileTime"]) - time.time()) > 0:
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
        age = time.time() - epoch(reconciler.status.feature.get("lastAppliedTime"))
        raise Halt(
            Condition.failed("Unhealthy", problem), min(max(2.0, age / 2), reconciler.clusters.settings.recheck_seconds)
        )
