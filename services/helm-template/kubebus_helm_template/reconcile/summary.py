"""A ClusterSummary's pass: one profile's charts on one cluster."""

import time
from datetime import UTC, datetime
from typing import NoReturn

from kubebus_engine import Manifest, backoff, dig, key_of
from kubebus_helm_template.checks.health import first_unhealthy
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, Cluster, find_cluster
from kubebus_helm_template.helm.managed import Fleet
from kubebus_helm_template.inputs.desired import Desired, desired_releases, known_releases
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import ClusterReport, ClusterSummary, Options, refusal
from kubebus_helm_template.reconcile.dependencies import await_prerequisites, kind_of_profile
from kubebus_helm_template.reconcile.ledger import Ledger
from kubebus_helm_template.reconcile.report import preview, write_report
from kubebus_helm_template.reconcile.steps import Later, Steps, carry_out
from kubebus_helm_template.reconcile.work import Work
from kubebus_runtime import Condition, Delete, Halt, Outcome, Reader, Stalled, State, timestamp

_RETRY_SECONDS = (2.0, 300.0)
_HELM_FAILED, _GAVE_UP = "HelmFailed", "TooManyFailures"


async def reconcile(summary: ClusterSummary, reader: Reader, *, fleet: Fleet) -> Outcome:
    ledger = Ledger(await reader.require(summary.KIND, summary.metadata.name))
    return await carry_out(_steps(reader, ledger, fleet), ledger)


async def finalize(summary: Manifest, reader: Reader, *, fleet: Fleet) -> Outcome:
    if reader.offline:
        return Outcome()
    ledger = Ledger(summary)
    return await carry_out(_withdraw(reader, ledger, fleet), ledger)


async def _steps(reader: Reader, ledger: Ledger, fleet: Fleet) -> Steps:
    spec, profile = ledger.spec, naming.profile_of(ledger.summary)
    if spec.sync_mode == "OneTime" and ledger.provisioned and not reader.offline:
        return
    if (cluster := await find_cluster(reader, naming.cluster_of(ledger.summary))) is None:
        raise Halt(Condition.progressing("ClusterGone", f"{naming.cluster_of(ledger.summary)} is gone"))
    scope = Scope(reader, profile, cluster, spec)
    if reader.offline:
        for desired in await desired_releases(scope):
            yield preview(scope, ledger.summary, desired)
        return
    _require_available(cluster, ledger)
    if refused := refusal(spec):
        raise Stalled("Unsupported", refused)
    work = Work(scope, ledger, fleet)
    if spec.sync_mode == "DryRun":
        unmatched = naming.UNMATCHED in dig(ledger.summary, "metadata", "annotations", default={})
        leaving = unmatched and spec.stop_matching_behavior == "LeavePolicies"
        async for step in write_report(work, [] if unmatched else await desired_releases(scope), leaving=leaving):
            yield step
        ledger.fields |= {"featureSummaries": None, "nextReconcileTime": None}
        raise Later(
            Condition.ready("nothing is changed; see the ClusterReport", "DryRun"), fleet.settings.recheck_seconds
        )
    if report := await _report_of(reader, ledger):
        yield Delete(report)
    if not await await_prerequisites(reader, profile, cluster.id, ledger):
        if not ledger.provisioned:
            ledger.set_state("Provisioning")
        raise Halt(Condition.progressing("DependencyNotReady", ledger.fields["dependencies"]))
    async for step in _deploy(work, await desired_releases(scope)):
        yield step


async def _deploy(work: Work, wanted: list[Desired]) -> Steps:
    ledger, spec = work.ledger, work.scope.spec
    inputs = [
        (each.id, each.options.model_dump(), each.chart and (each.chart.fingerprint, each.chart.source))
        for each in wanted
    ]
    kubeconfig = (await work.cluster()).kubeconfig
    inputs_hash = naming.spec_hash(spec) + naming.status_hash([inputs, kubeconfig])
    same_inputs = ledger.feature.get("hash") == inputs_hash
    was_provisioned = same_inputs and ledger.provisioned
    if same_inputs:
        _hold_back(ledger)
    else:
        ledger.set_feature(consecutiveFailures=None)
    async for step in _converge_in_order(work, wanted):
        yield step
    # What replaces a release must stand before the old one goes.
    may_uninstall = not (_must_stop(work) or work.failures)
    for release in sorted(ledger.entries.keys() - {each.id for each in wanted}):
        async for step in work.let_go(release, Options(), may_uninstall=may_uninstall):
            yield step
    if work.ran_helm or not same_inputs:
        ledger.set_state("Provisioning", hash=inputs_hash, lastAppliedTime=timestamp())
    if work.failures:
        _fail(work, limit=spec.max_consecutive_failures)
    ledger.set_feature(consecutiveFailures=None)
    drift_check = work.fleet.settings.recheck_seconds if spec.sync_mode == "ContinuousWithDriftDetection" else None
    if work.conflicts:
        raise Later(Condition.stalled("Conflict", "; ".join(work.conflicts)), drift_check)
    if spec.validate_healths and (work.ran_helm or not was_provisioned):
        await _require_health(work)
    ledger.set_state("Provisioned")
    if drift_check:
        raise Later(Condition.ready(), drift_check)


async def _converge_in_order(work: Work, wanted: list[Desired]) -> Steps:
    try:
        for index, desired in enumerate(wanted):
            async for step in work.reserve(wanted[index:]):
                yield step
            async for step in work.converge(desired):
                yield step
            if _must_stop(work):
                break
    finally:
        work.cancel_reservations()


def _must_stop(work: Work) -> bool:
    spec = work.scope.spec
    return bool((work.failures and not spec.continue_on_error) or (work.conflicts and not spec.continue_on_conflict))


async def _withdraw(reader: Reader, ledger: Ledger, fleet: Fleet) -> Steps:
    key = naming.profile_of(ledger.summary)
    cluster = await find_cluster(reader, naming.cluster_of(ledger.summary))
    if report := await _report_of(reader, ledger):
        yield Delete(report)
    # The profile's word is the newer one: it may have changed together with the selector.
    profile = await reader.get(kind_of_profile(key), key.name, key.namespace)
    spec = dig(profile, "spec", default={}) if profile else dig(ledger.summary, "spec", "clusterProfileSpec")
    withdraws = dig(spec, "stopMatchingBehavior", default="WithdrawPolicies") == "WithdrawPolicies"
    if cluster is None or not ledger.entries or not withdraws or dig(spec, "syncMode") == "DryRun":
        return
    _require_available(cluster, ledger)
    work = Work(Scope(reader, key, cluster, ledger.spec), ledger, fleet)
    if ledger.feature.get("hash") is None:  # so it was a removal that failed last, if anything did
        _hold_back(ledger)
    dependents = await reader.names(ClusterSummary.KIND, naming.dependents_on(key, cluster.id))
    options = await known_releases(work.scope)
    for release in reversed(ledger.entries):
        async for step in work.let_go(release, options.get(release) or Options(), may_uninstall=not dependents):
            yield step
    if work.failures:
        ledger.set_feature(hash=None)
        _fail(work, limit=None)
    if ledger.entries:
        ledger.set_state("Removing")
        waiting = work.awaited or f"waiting for {dependents[0]}, which depends on {key_of(ledger.summary)}, to go"
        raise Halt(Condition.progressing("Removing", waiting))


def _require_available(cluster: Cluster, ledger: Ledger) -> None:
    if cluster.paused or PAUSED in dig(ledger.summary, "metadata", "annotations", default={}):
        raise Halt(Condition(State.PAUSED, "Paused", "Cluster is paused"))
    if not cluster.ready:
        raise Halt(Condition.failed("ClusterNotReady", "cluster is not ready"))


async def _report_of(reader: Reader, ledger: Ledger) -> Manifest | None:
    name = naming.report_name(naming.profile_of(ledger.summary), naming.cluster_of(ledger.summary))
    return await reader.get(ClusterReport.KIND, name) if await reader.serves(ClusterReport) else None


def _hold_back(ledger: Ledger) -> None:
    """helm failed on these very inputs. A neighbour's change wakes us too, and must not hurry the next try."""
    reason, message = ledger.feature.get("failureReason"), ledger.feature.get("failureMessage", "")
    if reason == _GAVE_UP:
        raise Stalled(reason, message)
    if reason == _HELM_FAILED and (left := _epoch(ledger.fields["nextReconcileTime"]) - time.time()) > 0:
        raise Later(Condition.failed(reason, message), left)


def _fail(work: Work, limit: int | None) -> NoReturn:
    count = work.ledger.feature.get("consecutiveFailures", 0) + 1
    work.ledger.set_feature(consecutiveFailures=count)
    message = "; ".join(f"release {release}: {text}" for release, text in work.failures.items())
    if limit and count >= limit:
        raise Stalled(_GAVE_UP, f"the maximum number of consecutive errors has been reached: {message}")
    delay = backoff(count, *_RETRY_SECONDS)
    work.ledger.fields["nextReconcileTime"] = f"{datetime.fromtimestamp(time.time() + delay, UTC):%Y-%m-%dT%H:%M:%SZ}"
    raise Later(Condition.failed(_HELM_FAILED, message), delay)


async def _require_health(work: Work) -> None:
    async with (await work.cluster()).client() as client:
        problem = await first_unhealthy(client, work.scope.spec.validate_healths)
    if problem:
        # Most things come up soon after they are installed, so the first checks are close together.
        age = time.time() - _epoch(work.ledger.feature.get("lastAppliedTime"))
        raise Later(Condition.failed("Unhealthy", problem), min(max(2.0, age / 2), work.fleet.settings.recheck_seconds))


def _epoch(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0.0
