"""An Application's pass: go on with its operation, compare, and sync by itself if it should."""

import random
import time

from kubebus_application.inputs.clusters import UnknownCluster
from kubebus_application.inputs.setup import Setup, read_setup
from kubebus_application.metrics import RECONCILES, app_info
from kubebus_application.models import PREFIX, Application, InvalidSpec, epoch, revisions_in
from kubebus_application.reconcile import automation
from kubebus_application.reconcile.deletion import FINALIZERS, Deletion, DeletionFailed, follow_delete_hooks
from kubebus_application.reconcile.deployment import FIELD_MANAGER, REFRESH, Deployment
from kubebus_application.reconcile.operation_state import OperationState
from kubebus_application.reconcile.status import COMPARISON_CONDITIONS, Draft
from kubebus_application.reconcile.sync import Sync
from kubebus_application.replica import Replica
from kubebus_engine import (
    ApiError,
    Cluster,
    Comparison,
    ConnectionFailed,
    HealthStatus,
    InputError,
    Phase,
    Rendered,
    SourceError,
    StillConnecting,
    SyncStatus,
    UnsupportedSource,
    annotation,
    dig,
    finalizers_of,
    is_terminating,
)
from kubebus_runtime import Condition, Drive, Halt, Outcome, Reader, State, Steps, Update

_REMOTE_POLL_SECONDS = (1.0, 15.0)
_ERROR_POLL_SECONDS = 20.0
_CANNOT_COMPARE = (InvalidSpec, SourceError, InputError)


async def reconcile(_: Application, reader: Reader, *, replica: Replica) -> Steps:
    manifest = reader.root_manifest
    if annotation(manifest, f"{PREFIX}skip-reconcile") == "true":
        raise Halt(Condition(State.PAUSED, "Paused", f"remove the annotation {PREFIX}skip-reconcile to resume"))
    if is_terminating(manifest) and not set(finalizers_of(manifest)).intersection(FINALIZERS):
        raise Halt(Condition.progressing("Deleting", "other finalizers hold it"))
    await replica.require_no_argo_cd(reader)
    one = _Pass(replica, Draft(manifest))
    try:
        one.setup = await read_setup(manifest, reader, replica.settings)
        async with replica.connect(reader, one.setup.cluster) as remote:
            with RECONCILES.labels(reader.root.namespace, one.setup.cluster.server).time():
                yield Drive(f"compare and sync {reader.root}", one.run, cluster=remote, manager=FIELD_MANAGER)
            one.must_poll = remote is not None and not remote.is_watched
    except StillConnecting as connecting:
        raise Halt(Condition.progressing("Connecting", "waiting for the cluster"), connecting.retry_after) from None
    except (InvalidSpec, ConnectionFailed) as error:
        if isinstance(error, ConnectionFailed) and (one.setup is None or one.setup.cluster.is_local):
            raise
        one.give_up(error)
        yield Update(one.draft.manifest)
    yield one.outcome()


class _Pass:
    def __init__(self, replica: Replica, draft: Draft) -> None:
        self.draft = draft
        self.setup: Setup | None = None
        self.must_poll = False  # its cluster is another one, and cannot be watched
        self._replica, self._poll = replica, replica.settings.poll_seconds
        self._operation = OperationState(draft)
        self._waits: list[float] = []
        self._deleting = ""

    async def run(self, home: Cluster, cluster: Cluster) -> None:
        assert self.setup
        deployment, was_refreshed = (
            Deployment(self._replica, self.setup, cluster, self.draft.stored),
            self._is_refreshing,
        )
        try:
            if is_terminating(self.draft.manifest):
                await self._delete(deployment, home)
            else:
                rendered = await self._follow(deployment, home)
                self.draft.conclude(self._poll)
                await self.draft.store(home)
                # A refresh that was asked for during this one changed nothing that we could have seen.
                if was_refreshed and rendered and await self._has_moved(deployment, rendered):
                    self._waits.append(0)
        except ConnectionFailed as error:
            if self.setup.cluster.is_local:
                raise
            self.give_up(error)
        await self.draft.store(home)

    def give_up(self, error: Exception) -> None:
        """For a fault that leaves nothing to compare with."""
        if is_terminating(self.draft.manifest):
            if isinstance(error, UnknownCluster):  # as in Argo CD, or removing a cluster would strand its Applications
                self.draft.set_finalizers(remove=FINALIZERS)
            else:
                self.draft.set_conditions({"DeletionError": [f"nothing was deleted: {error}"]})
            return
        self.draft.set_unknown(_condition_type(error), str(error))
        self.draft.set_health(HealthStatus.UNKNOWN)
        # An operation outlasts a cluster that does not answer, unless it is to be terminated.
        if self._operation.is_due and (isinstance(error, InvalidSpec) or self._operation.is_terminating):
            self._operation.start()
            self._operation.end(Phase.ERROR, str(error), may_retry=False)
        self.draft.conclude(self._poll)

    @property
    def _is_refreshing(self) -> bool:
        return bool(annotation(self.draft.manifest, REFRESH))

    async def _follow(self, deployment: Deployment, home: Cluster) -> Rendered | None:
        rendered = await self._render(deployment)
        if self._operation.is_due:
            await self._step(deployment, home, rendered)
            if not self._operation.is_running:  # it may have synced a commit that is newer than the one we knew
                rendered = await self._render(deployment, fresh=True)
        comparison = await self._compare(deployment, rendered)
        verdict = self._decide(deployment, comparison)
        if verdict.operation and comparison and any(pair.prunable for pair in comparison.pairs):
            rendered = await self._render(deployment, fresh=True)  # nothing is pruned on an old look
            verdict = self._decide(deployment, await self._compare(deployment, rendered))
        if verdict.operation:
            self.draft.manifest["operation"] = verdict.operation
            await self._step(deployment, home, rendered)
            verdict = self._decide(deployment, await self._compare(deployment, rendered))
        self.draft.set_conditions({"SyncError": [verdict.error] * bool(verdict.error)})
        self._waits += [0] if verdict.operation else [verdict.wait] if verdict.wait else []
        return rendered

    async def _step(self, deployment: Deployment, home: Cluster, rendered: Rendered | None) -> None:
        sync = Sync(deployment, self.draft, home)
        await sync.step(rendered)
        self._waits += [] if sync.wait is None else [sync.wait]

    async def _render(self, deployment: Deployment, *, fresh: bool = False) -> Rendered | None:
        try:
            return await deployment.render_spec(fresh=fresh)
        except _CANNOT_COMPARE as error:
            self.draft.set_unknown(_condition_type(error), str(error))
            return None

    async def _has_moved(self, deployment: Deployment, rendered: Rendered) -> bool:
        try:
            return (await deployment.render(deployment.setup.spec)).revisions != rendered.revisions
        except _CANNOT_COMPARE:
            return False

    async def _compare(self, deployment: Deployment, rendered: Rendered | None) -> Comparison | None:
        setup = deployment.setup
        try:
            comparison = rendered and await deployment.compare(rendered.manifests, deployment.options())
        except _CANNOT_COMPARE as error:
            self.draft.set_unknown(_condition_type(error), str(error))
            comparison = None
        if not (rendered and comparison):
            found = await deployment.live.fetch(deployment.inventory)
            self.draft.set_live_health(
                setup, {key: each for key, each in found.items() if not isinstance(each, ApiError)}
            )
            return None
        self.draft.set_compared(setup, rendered, comparison, self._replica.settings.namespace)
        messages = {
            "ComparisonError": [f"{pair.key}: {pair.problem}" for pair in comparison.pairs if pair.problem],
            "SharedResourceWarning": [
                f"{pair.key} is also part of the app {pair.shared_with}"
                for pair in comparison.pairs
                if pair.shared_with
            ],
            "RepeatedResourceWarning": rendered.repeated,
            "ExcludedResourceWarning": [f"{key} is excluded by argocd-cm" for key in sorted(deployment.excluded)],
        }
        self.draft.set_conditions(messages, among=set(COMPARISON_CONDITIONS) - {"SyncError"})
        follow_delete_hooks(self.draft, rendered.manifests)
        return comparison

    def _decide(self, deployment: Deployment, comparison: Comparison | None) -> automation.Verdict:
        if comparison is None or self._operation.is_due:
            return automation.Verdict()
        verdict = automation.decide(self.draft.manifest, deployment.setup.spec, comparison, time.time())
        if verdict.operation and deployment.setup.blocking_window(is_manual=False):
            return automation.Verdict(wait=_ERROR_POLL_SECONDS)
        return verdict

    async def _delete(self, deployment: Deployment, home: Cluster) -> None:
        if self._operation.is_due:
            self._operation.start()
            self._operation.fields["phase"] = str(Phase.TERMINATING)
            await self._step(deployment, home, None)
        try:
            self._deleting = await Deletion(deployment, self.draft, home).step() or ""
            self.draft.set_conditions({"DeletionError": []})
        except (DeletionFailed, InvalidSpec, InputError) as error:
            self.draft.set_conditions({"DeletionError": [str(error)]})
        self.draft.set_health(HealthStatus.PROGRESSING)

    def outcome(self) -> Outcome:
        condition, cluster = self._condition(), self.setup and self.setup.cluster
        waits = [*self._waits, self._poll * random.uniform(0.9, 1)]
        if condition.reason in ("ComparisonError", "DeletionError"):
            waits.append(_ERROR_POLL_SECONDS)
        elif self.must_poll and condition.reason in ("Syncing", "Deleting", HealthStatus.PROGRESSING):
            # Most things come up soon, so the first looks are close together.
            shortest, longest = _REMOTE_POLL_SECONDS
            since = dig(self.draft.manifest, "metadata", "deletionTimestamp") or self._operation.fields.get("startedAt")
            waits.append(min(max(shortest, (time.time() - epoch(since)) / 4), longest))
        info = app_info(self.draft.manifest, cluster.server if cluster else "")
        children = self.draft.children if cluster and cluster.is_local else []
        return Outcome((), condition, requeue_after=min(waits), children=children, info=info)

    def _condition(self) -> Condition:
        status = self.draft.status
        for each in status.get("conditions", ()):
            if each["type"].endswith("Error"):
                return Condition.stalled(each["type"], each["message"])
        if is_terminating(self.draft.manifest):
            return Condition.progressing("Deleting", self._deleting)
        if self._operation.is_running:
            return Condition.progressing("Syncing", self._operation.fields.get("message", ""))
        sync, health = dig(status, "sync", "status"), dig(status, "health", "status")
        revisions = ", ".join(each[:12] for each in revisions_in(status.get("sync")))
        message = f"{sync} at {revisions}, and {health}"
        if health == HealthStatus.DEGRADED:
            return Condition.stalled(health, message)
        if sync != SyncStatus.SYNCED:
            return Condition.progressing(str(sync), message)
        return (
            Condition.ready(message, sync) if health == HealthStatus.HEALTHY else Condition.progressing(health, message)
        )


def _condition_type(error: Exception) -> str:
    return "InvalidSpecError" if isinstance(error, InvalidSpec | UnsupportedSource) else "ComparisonError"
