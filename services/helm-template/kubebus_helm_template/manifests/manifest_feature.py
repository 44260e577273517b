"""The status of `Resources` or `Kustomize`: when their manifests are applied, retried, pruned and checked."""

import time

from kubebus_engine import dig, is_terminating, key_of
from kubebus_engine.core.objects import epoch
from kubebus_engine.core.wording import listed
from kubebus_helm_template.checks.health import require_checks
from kubebus_helm_template.manifests.applying import Action
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.records import configuration
from kubebus_runtime import Condition, Emit, Halt, Steps, Waiting, timestamp

_POLL_SECONDS = 2.0
_FINALIZER_SECONDS = 60


async def deploy(objects: ManifestSet, inputs_hash: str, recheck_seconds: float) -> Steps:
    status, feature = objects.status, objects.feature
    same_inputs = status.entry(feature).get("hash") == inputs_hash
    was_provisioned = same_inputs and status.is_provisioned(feature)
    detects_drift = status.spec.sync_mode == "ContinuousWithDriftDetection"
    if was_provisioned and not detects_drift:
        return
    if same_inputs:
        status.wait_for_backoff(feature)
    else:
        await _run_checks(objects, "preDeployChecks")
        status.set_state(
            "Provisioning", feature, hash=inputs_hash, consecutiveFailures=None, lastAppliedTime=timestamp()
        )
    yield objects.apply(only_drift=was_provisioned)
    written = objects.with_action(Action.CREATE) + objects.with_action(Action.UPDATE)
    if was_provisioned and written:
        yield Emit("DriftRepaired", f"put back {listed(written, 5, '; ')}")
    if failures := objects.with_action(Action.ERROR):
        raise status.count_failure(feature, listed(failures, 3, "; "), status.spec.max_consecutive_failures)
    status.set_feature(feature, consecutiveFailures=None)
    if conflicts := objects.with_action(Action.CONFLICT):
        raise Halt(Condition.stalled("Conflict", f"cannot deploy {listed(conflicts, 5, '; ')}"), recheck_seconds)
    if not was_provisioned:
        for pruning in (prunings := await objects.prunings()):
            yield pruning.remove(foundations=True)
        deployed = [(change.identity, desired.entry.deployment_type) for desired, change in objects.changes]
        yield configuration.record_objects(objects.reader, status, feature, deployed)
        for pruning in prunings:
            if pruning.doubt:
                raise Waiting("SourceMissing", f"{pruning.doubt}; mend the source, or remove its entry")
            if pruning.awaited:
                status.set_state("Provisioning", feature)
                raise Halt(Condition.progressing("Provisioning", pruning.awaited), recheck_seconds)
    if written or not was_provisioned:
        await _run_checks(objects, "validateHealths")
    status.set_state("Provisioned", feature)
    if detects_drift:
        raise Halt(Condition.ready(), recheck_seconds)


async def withdraw(objects: ManifestSet, *, before_helm: bool) -> Steps:
    """`before_helm` leaves the Namespaces and CRDs, which an uninstall may need."""
    status, feature = objects.status, objects.feature
    if status.entry(feature).get("status") == "Removed":
        return
    prunings = await objects.prunings()
    if any(not is_terminating(live) for each in prunings if each.place.remote for live in each.outgoing):
        await _run_checks(objects, "preDeleteChecks")
    status.set_state("Removing", feature)
    for pruning in prunings:
        yield pruning.remove(foundations=not before_helm)
    if awaited := next((each.awaited for each in prunings if each.awaited), None):
        raise Halt(Condition.progressing("Removing", awaited), _POLL_SECONDS)
    if not before_helm:
        await _run_checks(objects, "postDeleteChecks")
        status.set_state("Removed", feature)
        return
    # A chart's operator may have finalizers to run. But its Pods may also be what holds an object, such as a volume.
    remaining = [live for each in await objects.prunings(find_heirs=False) for live in each.outgoing]
    for live in filter(is_terminating, remaining):
        if time.time() - epoch(dig(live, "metadata", "deletionTimestamp")) < _FINALIZER_SECONDS:
            raise Halt(Condition.progressing("Removing", f"waiting for {key_of(live)} to go"), _POLL_SECONDS)


async def _run_checks(objects: ManifestSet, field: str) -> None:
    if objects.cluster:
        await require_checks(objects.cluster, field, objects.feature, objects.status.entry(objects.feature))
