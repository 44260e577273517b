"""The real managed clusters: takes one summary's features through a deployment, a dry run or a withdrawal."""

import contextlib
import math
from collections.abc import AsyncIterator, Mapping
from functools import partial

from kubebus_engine import Client, ConnectionFailed, Key, UnknownKind, key_of
from kubebus_helm_template.checks.health import require_checks
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, Cluster
from kubebus_helm_template.clusters.watches import Subscription, release_key
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.unsupported import refusal
from kubebus_helm_template.inputs.wanted import Wanted, read_wanted
from kubebus_helm_template.manifests import manifest_feature
from kubebus_helm_template.manifests.applying import Action, Change, settled
from kubebus_helm_template.manifests.heirs import Heirs
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterSummary, Feature
from kubebus_helm_template.records import configuration, tokens
from kubebus_helm_template.records.ownership import Ownership
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.releases import helm_feature
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.summaries import restores, sharding
from kubebus_helm_template.summaries.leftovers import require_no_leftovers
from kubebus_helm_template.summaries.report import write_report
from kubebus_runtime import Condition, Halt, Outcome, Reader, Stalled, State, Steps

_WORST_FIRST = (State.FAILED, State.STALLED, State.WAITING, State.PAUSED, State.PROGRESSING, State.READY)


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
            wanted = await read_wanted(scope, status.features, self._clusters.downloads)
            wanted.require_complete()
            hashes = await self._hashes(scope, status, wanted)
        except (Halt, UnknownKind):
            return False  # the summary's own pass says why
        return all(status.entry(feature).get("hash") == current for feature, current in hashes.items())

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        _require_available(cluster, status)
        if refused := refusal(status.summary, status.raw_spec):
            raise Stalled("Unsupported", refused)
        if status.spec.deploys_locally and not self._may_deploy_locally(status):
            needed = "all" if naming.profile_of(status.summary).namespace else "cluster-profiles"
            message = "deploymentType: Local writes to the management cluster with the worker's rights"
            raise Stalled("LocalNotAllowed", f"{message}; to allow that, set KUBEBUS_HELM_TEMPLATE_LOCAL={needed}")

    async def deploy(self, scope: Scope, status: SummaryStatus) -> Steps:
        wanted = await read_wanted(scope, status.features, self._clusters.downloads)
        if len(wanted.problems) == len(status.features):
            raise _ending(status, wanted.problems, scope.refetch_after)
        hashes = await self._hashes(scope, status, wanted)
        watch = self._subscribe(scope, status)
        if watch and watch.vouches_for(_state_of(status, hashes)):
            raise Halt(Condition.ready(), min(self._settings.recheck_seconds, scope.refetch_after or math.inf))
        was_settled = status.provisioned and all(
            status.entry(each).get("hash") == hashes.get(each) for each in status.features
        )
        reconciler = ReleaseReconciler(scope, status, self._clusters, wanted.releases)
        async with self._connect(scope) as client:
            if watch and client:
                watch.begin_check(is_deploying=not was_settled)
                await self._follow(scope, wanted, client)
            sets = {each: self._set(scope.reader, scope, status, each, wanted, client) for each in wanted.objects}
            grace_seconds = self._settings.restore_grace_seconds
            await restores.wait_for_late_manifests(scope, status, sets.values(), grace_seconds)
            if "Helm" in hashes:
                async for step in restores.wait_for_late_inputs(reconciler, wanted.releases, grace_seconds):
                    yield step
            yield await self._confirmation(scope, status)
            await self._require_place_in_rollout(reconciler, sets, hashes)
            halts = dict(wanted.problems)
            for feature, inputs_hash in hashes.items():
                if status.spec.sync_mode == "OneTime" and status.is_provisioned(feature):
                    continue
                if feature == "Helm":
                    steps = helm_feature.deploy(reconciler, wanted.releases, inputs_hash)
                else:
                    run_checks = partial(self._run_checks, scope, status, feature)
                    steps = manifest_feature.deploy(
                        sets[feature], inputs_hash, run_checks, self._settings.recheck_seconds
                    )
                try:
                    async for step in steps:
                        yield step
                except Halt as halt:  # a policy may need a chart's CRD, so one feature never holds up another
                    halts[feature] = halt
                    status.show(feature, halt.condition)
        ending = _ending(status, halts, scope.refetch_after)
        if watch and ending.condition.state is State.READY:
            if watch.problem:
                scope.reader.note_unwatched(reason := scope.redact(watch.problem))
                ending.condition = Condition.ready(f"drift is only found by polling, because {reason}")
            elif watch.end_check(
                _state_of(status, hashes), has_deployed=not was_settled, has_repaired=reconciler.ran_helm
            ):
                ending.requeue_after = 0
        raise ending

    async def predict(self, scope: Scope, status: SummaryStatus) -> Steps:
        is_unmatched = naming.UNMATCHED in status.annotations
        wanted = Wanted() if is_unmatched else await read_wanted(scope, status.features, self._clusters.downloads)
        wanted.require_complete()
        yield await self._confirmation(scope, status)
        leaving = is_unmatched and scope.spec.stop_matching_behavior == "LeavePolicies"
        changes: dict[Feature, list[Change]] = {}
        async with self._connect(scope) as client:
            for feature in () if leaving else (each for each in status.features if each != "Helm"):
                changes[feature] = await self._set(scope.reader, scope, status, feature, wanted, client).predict()
        reconciler = ReleaseReconciler(scope, status, self._clusters, wanted.releases)
        async for step in write_report(reconciler, wanted.releases, changes, leaving=leaving):
            yield step
        status.clear_features()
        condition = Condition.ready("nothing is changed; see the ClusterReport", "DryRun")
        raise Halt(condition, self._settings.recheck_seconds)

    async def withdraw(self, reader: Reader, scope: Scope | None, status: SummaryStatus) -> Steps:
        self._clusters.watches.forget(reader.root)
        features = [each for each in MANIFEST_FEATURES if status.kinds(each)]
        has_charts = bool(scope and (status.entries or (status.entry("Helm") and status.spec.post_delete_checks)))
        require_no_leftovers(
            status, cluster_exists=scope is not None, may_deploy_locally=self._may_deploy_locally(status)
        )
        dependents: list[Key] = []
        if scope and (features or has_charts):
            _require_available(scope.cluster, status)
            dependents = await self._dependents(scope, status)
        waiting = f"waiting for {dependents[0]}, which depends on {key_of(status.summary)}, to go" if dependents else ""
        if scope and has_charts:
            ready = [] if waiting else features
            async for step in self._withdraw_manifests(reader, scope, status, ready, before_helm=True):
                yield step
            async for step in helm_feature.withdraw(ReleaseReconciler(scope, status, self._clusters), waiting):
                yield step
        if features and waiting:
            raise Halt(Condition.progressing("Removing", waiting))
        async for step in self._withdraw_manifests(reader, scope, status, features, before_helm=False):
            yield step
        async for step in configuration.forget(reader, status):
            yield step

    async def leave(self, reader: Reader, scope: Scope | None, status: SummaryStatus) -> Steps:
        features = [each for each in MANIFEST_FEATURES if status.kinds(each)]
        # LeavePolicies is also the way to get rid of a summary whose cluster is down, so that must not hold it.
        with contextlib.suppress(Halt, ConnectionFailed):
            is_usable = scope and features and scope.cluster.ready and not scope.cluster.paused
            async with self._connect(scope if is_usable else None) as client:
                for feature in features:
                    async for step in self._set(reader, scope, status, feature, Wanted(), client).leave():
                        yield step
        async for step in configuration.forget(reader, status):
            yield step

    def _subscribe(self, scope: Scope, status: SummaryStatus) -> Subscription | None:
        """`Local` objects are the watcher's to watch, which it does only while each pass reads them."""
        reader, spec = scope.reader, status.spec
        if spec.sync_mode == "ContinuousWithDriftDetection" and reader.wake and not spec.deploys_locally:
            return self._clusters.watches.subscribe(reader.root, reader.wake)
        self._clusters.watches.forget(reader.root)
        return None

    async def _follow(self, scope: Scope, wanted: Wanted, client: Client) -> None:
        """A release's own objects are added when it is checked."""
        keys = [release_key(each.id) for each in wanted.releases]
        keys += [key_of(await settled(client, each.manifest)) for each in wanted.all_objects]
        await self._clusters.watches.follow(scope.reader.root, (await self._clusters.cluster(scope)).kubeconfig, keys)

    async def _withdraw_manifests(
        self, reader: Reader, scope: Scope | None, status: SummaryStatus, features: list[Feature], *, before_helm: bool
    ) -> Steps:
        async with self._connect(scope if features else None) as client:
            for feature in features:
                objects = self._set(reader, scope, status, feature, Wanted(), client)
                run_checks = partial(self._run_checks, scope, status, feature)
                async for step in manifest_feature.withdraw(objects, run_checks, before_helm=before_helm):
                    yield step

    async def _require_place_in_rollout(
        self, reconciler: ReleaseReconciler, sets: Mapping[Feature, ManifestSet], hashes: Mapping[Feature, str]
    ) -> None:
        """New credentials, for example, change the inputs but nothing on the cluster, and need no place."""
        status = reconciler.status
        if self._settings.shard_key or not tokens.needs_token(status):  # Sveltos gives no tokens
            return
        for feature in (each for each, current in hashes.items() if status.entry(each).get("hash") != current):
            if feature == "Helm":
                would_change = await helm_feature.would_change(reconciler)
            else:
                changes = await sets[feature].predict()
                would_change = status.spec.deploys_locally or any(each.action is not Action.NONE for each in changes)
            if would_change:
                raise tokens.ask_for_token(status, feature)

    async def _hashes(self, scope: Scope, status: SummaryStatus, wanted: Wanted) -> dict[Feature, str]:
        """Of each readable feature's inputs, in the order in which they deploy."""
        kubeconfig = (await self._clusters.cluster(scope)).kubeconfig
        return {
            feature: naming.spec_hash(scope.spec) + naming.status_hash([wanted.inputs_of(feature), kubeconfig])
            for feature in status.features
            if feature not in wanted.problems
        }

    def _set(
        self,
        reader: Reader,
        scope: Scope | None,
        status: SummaryStatus,
        feature: Feature,
        wanted: Wanted,
        client: Client | None,
    ) -> ManifestSet:
        heirs = Heirs(reader, status, self._clusters.downloads)
        return ManifestSet(feature, wanted, heirs, scope, client, self._may_deploy_locally(status))

    def _may_deploy_locally(self, status: SummaryStatus) -> bool:
        is_namespaced = bool(naming.profile_of(status.summary).namespace)
        return self._settings.local == "all" or (self._settings.local == "cluster-profiles" and not is_namespaced)

    @contextlib.asynccontextmanager
    async def _connect(self, scope: Scope | None) -> AsyncIterator[Client | None]:
        if scope is None:
            yield None
            return
        cluster = await self._clusters.cluster(scope)
        async with self._clusters.connections.to(cluster.kubeconfig, probe=True) as client:
            yield client

    async def _run_checks(self, scope: Scope | None, status: SummaryStatus, feature: Feature, field: str) -> None:
        if scope:
            await require_checks(await self._clusters.cluster(scope), scope, field, feature, status.entry(feature))

    async def _confirmation(self, scope: Scope, status: SummaryStatus) -> Outcome:
        return Outcome([] if self._settings.shard_key else await restores.confirmation(scope, status))

    async def _dependents(self, scope: Scope, status: SummaryStatus) -> list[Key]:
        if self._settings.shard_key:
            return sharding.dependents(scope, await Ownership(scope, status).all())
        return await scope.reader.names(ClusterSummary.KIND, naming.dependents_on(scope.profile, scope.cluster.id))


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


def _require_available(cluster: Cluster, status: SummaryStatus) -> None:
    if cluster.paused or PAUSED in status.annotations:
        raise Halt(Condition(State.PAUSED, "Paused", "Cluster is paused"))
    if not cluster.ready:
        raise Halt(Condition.failed("ClusterNotReady", "cluster is not ready"))
