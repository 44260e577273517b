"""The `Helm` feature: deploys one summary's releases in order, checks their health, and retries failures."""

import time
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from kubebus_engine import Cluster, backoff
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.helm import extras
from kubebus_helm_template.helm.releases import Action
from kubebus_helm_template.inputs.desired import Desired, known_releases
from kubebus_helm_template.inputs.fields import epoch
from kubebus_helm_template.records import configuration
from kubebus_helm_template.records.summary_status import GAVE_UP, RETRY_SECONDS, SummaryStatus
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_runtime import Condition, Drive, Halt, Stalled, Steps, timestamp

_SHORTEST_REFRESH_SECONDS = 20.0
_HELM_FAILED = "HelmFailed"


async def deploy(reconciler: ReleaseReconciler, wanted: list[Desired], inputs_hash: str) -> Steps:
    status, spec = reconciler.status, reconciler.scope.spec
    same_inputs = status.entry("Helm").get("hash") == inputs_hash
    was_provisioned = same_inputs and status.is_provisioned("Helm")
    if same_inputs:
        _wait_for_backoff(status)
    else:
        await reconciler.run_checks("preDeployChecks")
        status.set_feature("Helm", consecutiveFailures=None)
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
    status.set_feature("Helm", consecutiveFailures=None)
    recheck = _recheck_after(reconciler)
    if reconciler.conflicts:
        raise Halt(Condition.stalled("Conflict", "; ".join(reconciler.conflicts)), recheck)
    if reconciler.ran_helm or not was_provisioned:
        async for step in _add_extra_metadata(reconciler):
            yield step
        async for step in configuration.record_charts(reconciler.scope.reader, status):
            yield step
        await reconciler.run_checks("validateHealths")
    status.set_state("Provisioned")
    if recheck:
        raise Halt(Condition.ready(), recheck)


async def withdraw(reconciler: ReleaseReconciler, awaited_dependent: str) -> Steps:
    """While a profile that depends on this one is still there, releases are only handed over."""
    status = reconciler.status
    if status.entry("Helm").get("hash") is None:  # a failed removal clears the hash; a failed deployment does not
        _wait_for_backoff(status)
    options = await known_releases(reconciler.scope)
    for release in reversed(status.entries):
        its_options = options.get(release) or Options()
        async for step in reconciler.relinquish(release, its_options, may_uninstall=not awaited_dependent):
            yield step
    if reconciler.failures:
        status.set_feature("Helm", hash=None)
        _fail(reconciler, limit=None)
    if status.entries:
        status.set_state("Removing")
        raise Halt(Condition.progressing("Removing", reconciler.awaited or awaited_dependent))
    await reconciler.run_checks("postDeleteChecks")


async def _add_extra_metadata(reconciler: ReleaseReconciler) -> Steps:
    spec, cluster = reconciler.scope.spec, await reconciler.cluster()

    async def run(release_id: ReleaseId, _: Cluster, managed: Cluster) -> None:
        if release := await cluster.release(release_id):
            await extras.apply_extras(managed, release_id, release, spec)

    for each in (each.id for each in reconciler.wanted if each.chart and extras.extras_of(spec)):
        async with cluster.client() as client:
            yield Drive(f"Label the release {each}", partial(run, each), cluster=client, manager=extras.MANAGER)


def _recheck_after(reconciler: ReleaseReconciler) -> float | None:
    """In case a watch fails. And without drift detection, status still has to follow a rollback by hand."""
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


async def would_change(reconciler: ReleaseReconciler) -> bool:
    """Whether helm has anything to do."""
    status, wanted, cluster = reconciler.status, reconciler.wanted, await reconciler.cluster()
    for desired in wanted:
        if reconciler.action(desired, await cluster.release(desired.id)) is not Action.NONE:
            return True
    return any(map(status.manages, status.entries.keys() - {desired.id for desired in wanted}))


def _wait_for_backoff(status: SummaryStatus) -> None:
    """Keeps the delay after a helm failure, although a change to another summary also starts a pass."""
    reason, message = status.entry("Helm").get("failureReason"), status.entry("Helm").get("failureMessage", "")
    if reason == GAVE_UP:
        raise Stalled(reason, message)
    if reason == _HELM_FAILED and (left := epoch(status.fields["nextReconcileTime"]) - time.time()) > 0:
        raise Halt(Condition.failed(reason, message), left)


def _fail(reconciler: ReleaseReconciler, limit: int | None) -> NoReturn:
    count = reconciler.status.entry("Helm").get("consecutiveFailures", 0) + 1
    reconciler.status.set_feature("Helm", consecutiveFailures=count)
    message = "; ".join(f"release {release}: {text}" for release, text in reconciler.failures.items())
    if limit and count >= limit:
        raise Stalled(GAVE_UP, f"the maximum number of consecutive errors has been reached: {message}")
    delay = backoff(count, *RETRY_SECONDS)
    reconciler.status.fields["nextReconcileTime"] = (
        f"{datetime.fromtimestamp(time.time() + delay, UTC):%Y-%m-%dT%H:%M:%SZ}"
    )
    raise Halt(Condition.failed(_HELM_FAILED, message), delay)
