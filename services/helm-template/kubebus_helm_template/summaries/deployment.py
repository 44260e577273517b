"""Takes one summary's features through a deployment or a dry run."""

import math
from collections.abc import Mapping

from kubebus_engine import Manifest, Selector, UnknownKind, dig
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.manifests import manifest_feature
from kubebus_helm_template.manifests.applying import Action
from kubebus_helm_template.manifests.heirs import Heirs
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterSummary, Feature
from kubebus_helm_template.records import tokens
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.releases import helm_feature
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.summaries import restores
from kubebus_helm_template.summaries.previews import previews
from kubebus_helm_template.summaries.report import write_report
from kubebus_helm_template.wanted.wanted import Wanted, read_wanted
from kubebus_runtime import Condition, Halt, Outcome, Patch, Reader, State, Steps, Watch

_BEHIND = "WaitingForTier"
_WORST_FIRST = (State.FAILED, State.STALLED, State.WAITING, State.PAUSED, State.PROGRESSING, State.READY)


async def deploy(scope: Scope, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    """Brings the summary's releases and objects in line with its spec. It always ends with a Halt."""
    reader, spec, settings = scope.reader, status.spec, clusters.settings
    wanted = await read_wanted(scope, status.features, clusters.downloads)
    if len(wanted.problems) == len(status.features):
        raise _ending(status, wanted.problems, scope.refetch_after)
    if reader.is_preview:
        yield Outcome(previews(scope, status.summary, wanted))
    # A preview adds up all that each profile deploys. So the lower tiers go first, and nothing changes hands.
    stronger = await _lower_tiers(scope) if reader.is_preview else []
    if not all(_has_had_its_turn(each, reader) for each in stronger):
        raise Halt(Condition.progressing(_BEHIND, "waiting for a profile of a lower tier"))
    hashes = await _hashes(scope, wanted, status, clusters)
    if reader.is_unchanged(scope.cluster.id.path, _state_of(status, hashes)):
        raise Halt(Condition.ready(), min(settings.recheck_seconds, scope.refetch_after or math.inf))
    was_settled = status.provisioned and all(status.entry(each).get("hash") == hashes.get(each) for each in hashes)
    watches = spec.sync_mode == "ContinuousWithDriftDetection" and not reader.offline
    async with clusters.connect(scope, Watch.EDITS if watches else Watch.NOTHING) as cluster:
        reconciler = ReleaseReconciler(cluster, status, await cluster.with_live_values(wanted.releases))
        sets = {each: ManifestSet(each, wanted, Heirs(reader, status, clusters), cluster) for each in wanted.objects}
        await restores.wait_for_late_manifests(scope, status, sets.values(), settings.restore_grace_seconds)
        if "Helm" in hashes:
            yield restores.wait_for_late_inputs(reconciler, settings.restore_grace_seconds)
        yield Outcome(await restores.confirmation(scope, status, settings))
        if tokens.needs_token(status) and not (settings.shard_key or reader.is_preview):  # Sveltos gives no tokens
            await _require_place_in_rollout(reconciler, sets, hashes)
        halts = dict(wanted.problems)
        for feature, inputs_hash in hashes.items():
            if spec.sync_mode == "OneTime" and status.is_provisioned(feature):
                continue
            try:
                if feature == "Helm":
                    yield helm_feature.deploy(reconciler, inputs_hash)
                else:
                    yield manifest_feature.deploy(sets[feature], inputs_hash, settings.recheck_seconds)
            except Halt as halt:  # a policy may need a chart's CRD, so one feature never holds up another
                status.show(feature, halt.condition)
                if stronger and halt.condition.reason == "Conflict":  # that is what tiers are for
                    yield Outcome(notes=[halt.condition.message])
                else:
                    halts[feature] = halt
    ending = _ending(status, halts, scope.refetch_after)
    if ending.condition.state is not State.READY:
        raise ending
    absent = ",".join(sorted(wanted.absent)) or None
    if absent != status.annotations.get(naming.ABSENT_SOURCES) and not (settings.shard_key or reader.is_preview):
        yield Patch(status.summary, {"metadata": {"annotations": {naming.ABSENT_SOURCES: absent}}}, shown=False)
    if watches and (problem := cluster.followed.problem):
        ending.condition = Condition.ready(f"drift is only found by polling, because {scope.redact(problem)}")
    elif watches and not was_settled:
        ending.requeue_after = 0  # only a check of what is now deployed reads, and so watches, all of it
    # `Local` objects are the watcher's to watch, which it does only while each pass reads them.
    elif watches and not (reconciler.ran_helm or reconciler.must_recheck or spec.deploys_locally):
        cluster.followed.vouch(_state_of(status, hashes))
    raise ending


async def predict(scope: Scope, status: SummaryStatus, clusters: ManagedClusters) -> Steps:
    """Says what `deploy` would do."""
    is_unmatched = naming.UNMATCHED in status.annotations
    wanted = Wanted() if is_unmatched else await read_wanted(scope, status.features, clusters.downloads)
    wanted.require_complete()
    if scope.reader.is_preview:
        notes = ["its syncMode is DryRun, so it has no workloads"] * scope.reader.may_download
        yield Outcome(previews(scope, status.summary, wanted), notes=notes)
        return
    yield Outcome(await restores.confirmation(scope, status, clusters.settings))
    leaving = is_unmatched and scope.spec.stop_matching_behavior == "LeavePolicies"
    async with clusters.connect(scope) as cluster:
        heirs = Heirs(scope.reader, status, clusters)
        features = [each for each in status.features if each in MANIFEST_FEATURES]
        changes = {each: await ManifestSet(each, wanted, heirs, cluster).predict() for each in features if not leaving}
        reconciler = ReleaseReconciler(cluster, status, await cluster.with_live_values(wanted.releases))
        yield write_report(reconciler, changes, leaving=leaving)
    status.clear_features()
    condition = Condition.ready("nothing is changed; see the ClusterReport", "DryRun")
    raise Halt(condition, clusters.settings.recheck_seconds)


async def has_current_inputs(scope: Scope, status: SummaryStatus, clusters: ManagedClusters) -> bool:
    """Whether what a summary tried last is what its inputs give now. It connects to no managed cluster."""
    try:
        wanted = await read_wanted(scope, status.features, clusters.downloads)
        wanted.require_complete()
        hashes = await _hashes(scope, wanted, status, clusters)
    except (Halt, UnknownKind):
        return False  # the summary's own pass says why
    return all(status.entry(feature).get("hash") == current for feature, current in hashes.items())


async def _lower_tiers(scope: Scope) -> list[Manifest]:
    found = await scope.reader.list(ClusterSummary.KIND, Selector.of(naming.cluster_labels(scope.cluster.id)))
    specs = ((each, dig(each, "spec", "clusterProfileSpec", default={})) for each in found)
    return [each for each, its in specs if its.get("tier", 100) < scope.spec.tier and its.get("syncMode") != "DryRun"]


def _has_had_its_turn(summary: Manifest, reader: Reader) -> bool:
    """A live one has had it, although Sveltos's CRD keeps no conditions."""
    reasons = [each.get("reason") for each in dig(summary, "status", "conditions", default=())]
    return _BEHIND not in reasons and bool(reasons or reader.sees_live_cluster)


async def _require_place_in_rollout(
    reconciler: ReleaseReconciler, sets: Mapping[Feature, ManifestSet], hashes: Mapping[Feature, str]
) -> None:
    """New credentials, for example, change the inputs but nothing on the cluster, and need no place."""
    status = reconciler.status
    for feature in (each for each, current in hashes.items() if status.entry(each).get("hash") != current):
        if feature == "Helm":
            would_change = await helm_feature.would_change(reconciler)
        else:
            changes = await sets[feature].predict()
            would_change = status.spec.deploys_locally or any(each.action is not Action.NONE for each in changes)
        if would_change:
            raise tokens.ask_for_token(status, feature)


async def _hashes(scope: Scope, wanted: Wanted, status: SummaryStatus, clusters: ManagedClusters) -> dict[Feature, str]:
    """Of each readable feature's inputs, in the order in which they deploy."""
    kubeconfig: object = await clusters.kubeconfig(scope)
    if scope.reader.is_preview:  # its cluster starts empty, whatever a live summary has deployed
        kubeconfig = "preview"
    return {
        feature: naming.spec_hash(scope.spec) + naming.status_hash([wanted.inputs_of(feature), kubeconfig])
        for feature in status.features
        if feature not in wanted.problems
    }


def _state_of(status: SummaryStatus, hashes: Mapping[Feature, str]) -> bytes:
    """Everything on our side that a drift check rests on."""
    return naming.digest([status.uid, status.annotations, status.fields, hashes])


def _ending(status: SummaryStatus, halts: Mapping[Feature, Halt], refetch_after: float | None) -> Halt:
    """Each feature shows its own trouble. The summary shows the worst, and runs again when the first one asks."""
    for feature, halt in halts.items():
        status.show(feature, halt.condition)
    conditions = [each.condition for each in halts.values()] or [Condition.ready()]
    delays = filter(None, [refetch_after, *(each.requeue_after for each in halts.values())])
    return Halt(min(conditions, key=lambda each: _WORST_FIRST.index(each.state)), min(delays, default=None))
