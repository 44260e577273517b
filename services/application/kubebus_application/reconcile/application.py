"""An Application's pass: go on with its operation, compare, and sync by itself if it should."""

import time
from collections.abc import Sequence

from kubebus_application.inputs.setup import Setup, read_setup, require_not_skipped
from kubebus_application.metrics import RECONCILES, app_info
from kubebus_application.models import Application, InvalidSpec, revisions_in
from kubebus_application.reconcile import automation, deletion
from kubebus_application.reconcile.dependencies import ERROR, WARNING, Dependencies, read_dependencies
from kubebus_application.reconcile.deployment import FIELD_MANAGER, REFRESH, Deployment
from kubebus_application.reconcile.operation import OperationStep
from kubebus_application.reconcile.operation_state import OperationState
from kubebus_application.reconcile.polling import Resting, content_of, summary_of
from kubebus_application.reconcile.status import Draft
from kubebus_application.replica import Replica
from kubebus_engine import (
    ApiError,
    Comparison,
    ConnectionFailed,
    Deletion,
    HealthStatus,
    InputError,
    Manifest,
    Phase,
    SourceError,
    SyncState,
    SyncStatus,
    annotation,
    dig,
    is_terminating,
)
from kubebus_engine.core.errors import UnsupportedSource
from kubebus_engine.core.objects import epoch
from kubebus_engine.sources.rendered import Rendered
from kubebus_runtime import Cascade, Condition, Halt, Journal, Outcome, Reader, Steps, Sync

_REMOTE_POLL_SECONDS = (1.0, 15.0)
_ERROR_POLL_SECONDS = 20.0
_CANNOT_COMPARE = (InvalidSpec, SourceError, InputError)


async def reconcile(_: Application, reader: Reader, *, replica: Replica) -> Steps:
    manifest = reader.root_manifest
    if is_terminating(manifest) and not deletion.is_held(manifest, *deletion.FINALIZERS):
        raise Halt(Condition.progressing("Deleting", "other finalizers hold it"))
    if reader.is_preview and not reader.may_download:  # `render --expand` stops at the Applications
        return
    require_not_skipped(manifest)
    await replica.require_no_argo_cd(reader)
    one = _Pass(replica, reader)
    if not is_terminating(manifest):
        yield deletion.ensure_orphan_marker(one.draft, reader)
    elif await deletion.read_cascade(one.draft, reader) is Cascade.ORPHAN:
        yield deletion.release(one.draft, reader)
        yield Outcome((), Condition.progressing("Deleting", "its objects stay, as --cascade=orphan asks"))
        return
    try:
        one.setup = setup = await read_setup(manifest, reader, replica.settings)
        async with replica.connect(reader, setup.cluster) as remote:
            with RECONCILES.labels(reader.root.namespace, setup.cluster.server).time():
                yield one.run(Deployment(replica, setup, reader, remote))
            one.must_poll = remote is not None and not remote.is_watched
    except (InvalidSpec, ConnectionFailed) as error:
        if isinstance(error, ConnectionFailed) and (one.setup is None or one.setup.cluster.is_local):
            raise
        cause = error
        if isinstance(error, ConnectionFailed) and one.setup:
            cause = ConnectionFailed(f"{error}; its address and login are in {one.setup.cluster.secret}")
        if is_terminating(manifest):
            yield deletion.without_cluster(one.draft, cause)
        else:
            one.give_up(cause)
    yield one.draft.save()
    yield one.outcome()


class _Pass:
    def __init__(self, replica: Replica, reader: Reader) -> None:
        self.draft = Draft(reader)
        self.setup: Setup | None = None
        self.must_poll = False  # its cluster is another one, and cannot be watched
        self._replica, self._reader, self._poll = replica, reader, replica.settings.poll_seconds
        self._operation = OperationState(self.draft)
        self._waits: list[float] = []
        self._deletion = Deletion()
        self._dependencies = Dependencies()
        self._notes: list[str] = []
        self._waiting = ""  # for the dependencies that hold a sync back
        self._compared: tuple[Deployment, Rendered] | None = None

    def run(self, deployment: Deployment) -> Steps:
        if is_terminating(self.draft.manifest):
            return self._delete(deployment)
        return self._preview(deployment) if self._reader.is_preview else self._follow(deployment)

    def give_up(self, error: Exception) -> None:
        """For a fault that leaves nothing to compare with."""
        self.draft.set_unknown(_condition_type(error), str(error))
        self.draft.set_health(HealthStatus.UNKNOWN)
        self._note_dependencies()
        # An operation outlasts a cluster that does not answer, unless it is to be terminated.
        if self._operation.is_due and (isinstance(error, InvalidSpec) or self._operation.is_terminating):
            self._operation.start()
            self._operation.end(Phase.ERROR, str(error), may_retry=False)
        self.draft.conclude()

    async def _follow(self, deployment: Deployment) -> Steps:
        refresh = annotation(self.draft.manifest, REFRESH)
        if left := deletion.left_by_move(self.draft, deployment.setup.cluster):
            yield left
        self._dependencies = await read_dependencies(self.draft.manifest, self._reader)
        if self.draft.may_lack_objects or refresh == "hard":
            found, _ = await deployment.find_by_marks(since=self.draft.unrecorded_until)
            self.draft.list_found(found, self._replica.settings.namespace)
        rendered = await self._render(deployment)
        if self._operation.is_due:
            yield self._step(deployment, rendered)
            if not self._operation.is_running:  # it may have synced a commit that is newer than the one we knew
                rendered = await self._render(deployment, fresh=True)
            elif deployment.may_look_up:
                rendered = await self._render(deployment)
        comparison = await self._compare(deployment, rendered)
        verdict = self._decide(deployment, comparison)
        if verdict.operation and comparison and any(pair.prunable for pair in comparison.pairs):
            rendered = await self._render(deployment, fresh=True)  # nothing is pruned on an old look
            verdict = self._decide(deployment, await self._compare(deployment, rendered))
        if verdict.operation:
            self.draft.manifest["operation"] = verdict.operation
            yield self._step(deployment, rendered)
            if deployment.may_look_up:  # it may have looked up what it has just written
                rendered = await self._render(deployment)
            verdict = self._decide(deployment, await self._compare(deployment, rendered))
        self.draft.set_conditions({"SyncError": [verdict.error] * bool(verdict.error)})
        self._note_dependencies()
        self._waits += [0] if verdict.operation else [verdict.wait] if verdict.wait else []
        self.draft.conclude()
        yield self.draft.save()
        # A refresh that was asked for during this one changed nothing that we could have seen.
        if refresh and rendered and await self._has_moved(deployment, rendered):
            self._waits.append(0)

    async def _preview(self, deployment: Deployment) -> Steps:
        """`render` and `plan` show what a sync would deploy, whether or not one is due, and keep no history."""
        if error := (await read_dependencies(self.draft.manifest, self._reader)).error:
            self._notes.append(error)  # a failed root's workloads would not be shown
        rendered = await self._render(deployment)
        comparison = await self._compare(deployment, rendered)
        if not (rendered and comparison) or comparison.status == SyncStatus.UNKNOWN:
            return
        policy, state = deployment.setup.spec.automated, SyncState(rendered.revisions[0])
        error = automation.emptiness(policy, comparison)
        if not error:
            options = deployment.setup.sync_options(prune=bool(policy and policy.prune))
            journal = Journal(state, deployment.objects, _store_nothing)
            targets, app = await deployment.targets(rendered), deployment.app(rendered)
            yield Sync(targets, app, options, cluster=deployment.remote, manager=FIELD_MANAGER, journal=journal)
            error = str(journal.error or ("" if state.succeeded else state.message))
        self.draft.set_conditions({"SyncError": [error] * bool(error)})

    async def _delete(self, deployment: Deployment) -> Steps:
        self._note_dependencies()  # it has none
        if self._operation.is_due:
            self._operation.start()
            self._operation.fields["phase"] = str(Phase.TERMINATING)
            yield self._step(deployment, None)
        self.draft.set_health(HealthStatus.PROGRESSING)
        yield deletion.undeploy(deployment, self.draft, self._deletion, self._reader)

    async def _step(self, deployment: Deployment, rendered: Rendered | None) -> Steps:
        step = OperationStep(deployment, self.draft)
        obstacle = self._dependencies.obstacle(deployment.setup.spec, rendered.revisions if rendered else ())
        yield step.take(rendered, obstacle)
        self._waiting = obstacle if step.is_held else ""
        self._waits += [] if step.wait is None else [step.wait]

    async def _render(self, deployment: Deployment, *, fresh: bool = False) -> Rendered | None:
        if deployment.is_placeholder:
            self.draft.set_unknown()
            return None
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
        try:
            comparison = rendered and await deployment.compare(rendered)
        except _CANNOT_COMPARE as error:
            self.draft.set_unknown(_condition_type(error), str(error))
            comparison = None
        if not (rendered and comparison):
            found = await deployment.objects.fetch(deployment.inventory)
            lives = {key: each for key, each in found.items() if not isinstance(each, ApiError)}
            self.draft.set_live_health(deployment.setup, lives, is_placeholder=deployment.is_placeholder)
            return None
        self._compared = deployment, rendered
        self.draft.set_compared(deployment, rendered, comparison, self._replica.settings.namespace)
        deletion.follow_delete_hooks(self.draft, rendered.manifests)
        return comparison

    def _decide(self, deployment: Deployment, comparison: Comparison | None) -> automation.Verdict:
        if comparison is None or self._operation.is_due:
            return automation.Verdict()
        verdict = automation.decide(self.draft.manifest, deployment.setup.spec, comparison, time.time())
        if verdict.operation and deployment.setup.blocking_window(is_manual=False):
            return automation.Verdict(wait=_ERROR_POLL_SECONDS)
        obstacle = self._dependencies.obstacle(deployment.setup.spec, revisions_in(self.draft.status["sync"]))
        self._waiting = obstacle if verdict.operation else ""
        return automation.Verdict() if self._waiting else verdict

    def _note_dependencies(self) -> None:
        self.draft.set_conditions(self._dependencies.conditions(self._waiting), among=(ERROR, WARNING))

    def outcome(self) -> Outcome:
        condition, cluster = self._condition(), self.setup and self.setup.cluster
        waits = [*self._waits, self._compared[0].rounds.until_next() if self._compared else self._poll]
        if condition.reason in ("ComparisonError", "DeletionError"):
            waits.append(_ERROR_POLL_SECONDS)
        elif self.must_poll and condition.reason in ("Syncing", "Deleting", HealthStatus.PROGRESSING):
            # Most things come up soon, so the first looks are close together.
            shortest, longest = _REMOTE_POLL_SECONDS
            since = dig(self.draft.manifest, "metadata", "deletionTimestamp") or self._operation.fields.get("startedAt")
            waits.append(min(max(shortest, (time.time() - epoch(since)) / 4), longest))
        info = app_info(self.draft.manifest, cluster.server if cluster else "")
        children = self.draft.children if cluster and cluster.is_ours else []
        return Outcome(
            (),
            condition,
            requeue_after=min(waits),
            children=children,
            info=info,
            poll=self._resting(condition),
            notes=self._notes,
        )

    def _resting(self, condition: Condition) -> Resting | None:
        """If a commit that leaves its manifests as they are could change nothing but the revision in its status."""
        status = self.draft.status
        has_error = any(each["type"].endswith("Error") for each in status.get("conditions", ()))
        if not self._compared or has_error or self._waits or self.must_poll or self._operation.is_due:
            return None
        deployment, rendered = self._compared
        if deployment.setup.spec.automated and status["sync"]["status"] != SyncStatus.SYNCED:
            return None
        spec, render = deployment.setup.spec, deployment.render_again()
        return Resting(deployment.rounds, spec, content_of(rendered), condition, render)

    def _condition(self) -> Condition:
        status = self.draft.status
        for each in status.get("conditions", ()):
            if each["type"].endswith("Error"):
                return Condition.stalled(each["type"], each["message"])
        if is_terminating(self.draft.manifest):
            return Condition.progressing("Deleting", self._deletion.waiting)
        if self._reader.is_preview:
            return Condition.ready()
        if self._waiting:
            return Condition.progressing("WaitingForDependencies", self._waiting)
        if self._operation.is_running:
            return Condition.progressing("Syncing", self._operation.fields.get("message", ""))
        sync, health = dig(status, "sync", "status"), dig(status, "health", "status")
        if sync == SyncStatus.UNKNOWN:  # with no error, only a placeholder is
            return Condition.ready("its pipeline has not given it a tag yet", "NotDeployed")
        message = summary_of(status)
        if health == HealthStatus.DEGRADED:
            return Condition.stalled(health, message)
        if sync != SyncStatus.SYNCED:
            return Condition.progressing(str(sync), message)
        return (
            Condition.ready(message, sync) if health == HealthStatus.HEALTHY else Condition.progressing(health, message)
        )


async def _store_nothing(upcoming: Sequence[Manifest]) -> Steps:
    yield Outcome()


def _condition_type(error: Exception) -> str:
    return "InvalidSpecError" if isinstance(error, InvalidSpec | UnsupportedSource) else "ComparisonError"
