"""The status of `Resources` or `Kustomize`: when their manifests are applied, retried, pruned and checked."""

import time
from collections.abc import Awaitable, Callable

from kubebus_engine import backoff, dig, is_terminating, key_of
from kubebus_helm_template.helm.drift import listed
from kubebus_helm_template.inputs.fields import epoch
from kubebus_helm_template.manifests.applying import Action
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.records import configuration
from kubebus_helm_template.records.summary_status import GAVE_UP, RETRY_SECONDS, SummaryStatus
from kubebus_runtime import Condition, Emit, Halt, Stalled, Steps, timestamp

RunChecks = Callable[[str], Awaitable[None]]  # given a list's field in the spec; raises Halt unless they all pass
_APPLY_FAILED = "ApplyFailed"
_POLL_SECONDS = 2.0
_FINALIZER_SECONDS = 60


async def deploy(objects: ManifestSet, inputs_hash: str, run_checks: RunChecks, recheck_seconds: float) -> Steps:
    status, feature = objects.status, objects.feature
    same_inputs = status.entry(feature).get("hash") == inputs_hash
    was_provisioned = same_inputs and status.is_provisioned(feature)
    detects_drift = status.spec.sync_mode == "ContinuousWithDriftDetection"
    if was_provisioned and not detects_drift:
        return
    if same_inputs:
        _wait_for_backoff(objects)
    else:
        await run_checks("preDeployChecks")
        status.set_state(
            "Provisioning", feature, hash=inputs_hash, consecutiveFailures=None, lastAppliedTime=timestamp()
        )
    async for step in objects.apply(only_drift=was_provisioned):
        yield step
    written = objects.with_action(Action.CREATE) + objects.with_action(Action.UPDATE)
    if was_provisioned and written:
        yield Emit("DriftRepaired", f"put back {listed(written, 5, '; ')}")
    if failures := objects.with_action(Action.ERROR):
        raise _failure(status, objects, listed(failures, 3, "; "))
    status.set_feature(feature, consecutiveFailures=None)
    if conflicts := objects.with_action(Action.CONFLICT):
        raise Halt(Condition.stalled("Conflict", f"cannot deploy {listed(conflicts, 5, '; ')}"), recheck_seconds)
    if not was_provisioned:
        async for step in objects.prune():
            yield step
        deployed = [(change.identity, desired.entry.deployment_type) for desired, change in objects.changes]
        async for step in configuration.record_objects(objects.heirs.reader, status, feature, deployed):
            yield step
        if objects.awaited:
            status.set_state("Provisioning", feature)
            raise Halt(Condition.progressing("Provisioning", objects.awaited), recheck_seconds)
    if written or not was_provisioned:
        await run_checks("validateHealths")
    status.set_state("Provisioned", feature)
    if detects_drift:
        raise Halt(Condition.ready(), recheck_seconds)


async def withdraw(objects: ManifestSet, run_checks: RunChecks, *, before_helm: bool) -> Steps:
    """`before_helm` leaves the Namespaces and CRDs, which an uninstall may need."""
    status, feature = objects.status, objects.feature
    if status.entry(feature).get("status") == "Removed":
        return
    if any(not is_terminating(each) for each in await objects.remaining()):
        await run_checks("preDeleteChecks")
    status.set_state("Removing", feature)
    async for step in objects.prune(foundations=not before_helm):
        yield step
    if objects.awaited:
        raise Halt(Condition.progressing("Removing", objects.awaited), _POLL_SECONDS)
    if not before_helm:
        await run_checks("postDeleteChecks")
        status.set_state("Removed", feature)
        return
    # A chart's operator may have finalizers to run. But its Pods may also be what holds an object, such as a volume.
    for live in filter(is_terminating, await objects.remaining()):
        if time.time() - epoch(dig(live, "metadata", "deletionTimestamp")) < _FINALIZER_SECONDS:
            raise Halt(Condition.progressing("Removing", f"waiting for {key_of(live)} to go"), _POLL_SECONDS)


def _wait_for_backoff(objects: ManifestSet) -> None:
    entry = objects.status.entry(objects.feature)
    reason, message = entry.get("failureReason"), entry.get("failureMessage", "")
    if reason == GAVE_UP:
        raise Stalled(reason, message)
    due = epoch(entry.get("lastAppliedTime")) + backoff(entry.get("consecutiveFailures", 1), *RETRY_SECONDS)
    if reason == _APPLY_FAILED and due > time.time():
        raise Halt(Condition.failed(reason, message), due - time.time())


def _failure(status: SummaryStatus, objects: ManifestSet, message: str) -> Halt:
    count = status.entry(objects.feature).get("consecutiveFailures", 0) + 1
    status.set_feature(objects.feature, consecutiveFailures=count, lastAppliedTime=timestamp())
    if (limit := status.spec.max_consecutive_failures) and count >= limit:
        return Stalled(GAVE_UP, f"the maximum number of consecutive errors has been reached: {message}")
    return Halt(Condition.failed(_APPLY_FAILED, message), backoff(count, *RETRY_SECONDS))
