"""The `Helm` feature: deploys one summary's releases in order, checks their health, and retries failures."""

from collections.abc import Sequence

from kubebus_engine.core.wording import listed
from kubebus_helm_template.helm.releases import Action
from kubebus_helm_template.records import configuration
from kubebus_helm_template.releases import extras
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.wanted.desired import Desired, known_releases
from kubebus_runtime import Condition, Halt, Steps, timestamp

_SHORTEST_REFRESH_SECONDS = 20.0


async def deploy(reconciler: ReleaseReconciler, inputs_hash: str) -> Steps:
    status, spec, wanted = reconciler.status, reconciler.scope.spec, reconciler.wanted
    same_inputs = status.entry("Helm").get("hash") == inputs_hash
    was_provisioned = same_inputs and status.is_provisioned("Helm")
    if same_inputs:
        status.wait_for_backoff("Helm")
    else:
        await reconciler.run_checks("preDeployChecks")
        status.set_feature("Helm", consecutiveFailures=None)
    yield _converge_in_order(reconciler, wanted)
    # A release that was dropped or renamed is uninstalled only after all the wanted ones are deployed.
    may_uninstall = not (_must_stop(reconciler) or reconciler.failures)
    for release in sorted(status.entries.keys() - {each.id for each in wanted}):
        yield reconciler.relinquish(release, None, may_uninstall=may_uninstall)
    if reconciler.ran_helm or not same_inputs:
        status.set_state("Provisioning", hash=inputs_hash, lastAppliedTime=timestamp())
    if reconciler.failures:
        raise _failure(reconciler, limit=spec.max_consecutive_failures)
    status.set_feature("Helm", consecutiveFailures=None)
    recheck = _recheck_after(reconciler)
    if reconciler.conflicts:
        raise Halt(Condition.stalled("Conflict", listed(reconciler.conflicts, 5, "; ")), recheck)
    if reconciler.ran_helm or not was_provisioned:
        yield _add_extra_metadata(reconciler)
        yield configuration.record_charts(reconciler.scope.reader, status)
        await reconciler.run_checks("validateHealths")
    status.set_state("Provisioned")
    if recheck:
        raise Halt(Condition.ready(), recheck)


async def withdraw(reconciler: ReleaseReconciler, awaited_dependent: str) -> Steps:
    """While a profile that depends on this one is still there, releases are only handed over."""
    status = reconciler.status
    if status.entry("Helm").get("hash") is None:  # a failed removal clears the hash; a failed deployment does not
        status.wait_for_backoff("Helm")
    options = await known_releases(reconciler.scope)
    for release in reversed(status.entries):
        yield reconciler.relinquish(release, options.get(release), may_uninstall=not awaited_dependent)
    if reconciler.failures:
        status.set_feature("Helm", hash=None)
        raise _failure(reconciler, limit=None)
    if status.entries:
        status.set_state("Removing")
        raise Halt(Condition.progressing("Removing", reconciler.awaited or awaited_dependent))
    await reconciler.run_checks("postDeleteChecks")


async def _add_extra_metadata(reconciler: ReleaseReconciler) -> Steps:
    spec, cluster = reconciler.scope.spec, reconciler.cluster
    is_needed = (extras.extras_of(spec) or reconciler.had_extras) and not reconciler.scope.reader.offline
    for each in reconciler.wanted if is_needed else ():
        if each.chart and (release := await cluster.release(each.id)):
            yield extras.apply_extras(cluster.client, each.id, release, spec)


def _recheck_after(reconciler: ReleaseReconciler) -> float | None:
    """In case a watch fails. And without drift detection, status still has to follow a rollback by hand."""
    seconds = reconciler.cluster.clusters.settings.recheck_seconds
    intervals = {"ContinuousWithDriftDetection": seconds, "Continuous": max(seconds, _SHORTEST_REFRESH_SECONDS)}
    return intervals.get(reconciler.scope.spec.sync_mode)


async def _converge_in_order(reconciler: ReleaseReconciler, wanted: Sequence[Desired]) -> Steps:
    try:
        for index, desired in enumerate(wanted):
            yield reconciler.reserve(wanted[index:])
            yield reconciler.converge(desired)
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
    status, wanted, cluster = reconciler.status, reconciler.wanted, reconciler.cluster
    for desired in wanted:
        if reconciler.action(desired, await cluster.release(desired.id)) is not Action.NONE:
            return True
    return any(map(status.manages, status.entries.keys() - {desired.id for desired in wanted}))


def _failure(reconciler: ReleaseReconciler, limit: int | None) -> Halt:
    failures = [f"release {release}: {text}" for release, text in reconciler.failures.items()]
    return reconciler.status.count_failure("Helm", listed(failures, 5, "; "), limit)
