"""Deletes an app step by step: its PreDelete hooks, its objects from the highest wave down, its PostDelete hooks."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.core.annotations import OPERATION, annotation, is_terminating, with_metadata
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, Conflict, UnknownKind
from kubebus_engine.core.hooks import DELETE_PHASES, SyncPhase, hook_phases, is_ordinary, wave_of
from kubebus_engine.core.objects import Key, Kind, Manifest, key_of, kind_of
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.comparison import compare
from kubebus_engine.gitops.definitions import definitions_of
from kubebus_engine.gitops.hook_needs import needed_by
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.sync.operation import Operation
from kubebus_engine.gitops.sync.state import SyncState
from kubebus_engine.gitops.sync.writes import release_hook
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, delete_permitted, judge_deletion


@dataclass
class Deletion:
    """`kept` says why each object stays. `remaining` are those that should go, and are still there.

    `hooks_due` are the phases whose hooks have yet to succeed, and `waiting` is what the last step stopped for.
    """

    deleted: list[Key] = field(default_factory=list)
    kept: dict[Key, str] = field(default_factory=dict)
    remaining: list[Key] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hooks_due: set[SyncPhase] = field(default_factory=set)
    waiting: str = ""

    @property
    def complete(self) -> bool:
        return not (self.remaining or self.errors or self.hooks_due)

    def as_json(self) -> dict[str, Any]:
        return {
            "deleted": [key.as_json() for key in self.deleted],
            "kept": [key.as_json() | {"reason": reason} for key, reason in self.kept.items()],
            "remaining": [key.as_json() for key in self.remaining],
            "errors": self.errors,
            "warnings": self.warnings,
        }


class Teardown:
    """`targets` are the app's files, if they are at hand. What their PostDelete hooks need is deleted last.

    Only the hooks themselves record their progress, so whoever resumes must bring a `state` with the same id and time.
    `save` is called before a hook is made, with those to come, and after each phase of hooks has succeeded.
    """

    def __init__(
        self,
        live: LiveState,
        targets: Sequence[Manifest],
        app: App,
        options: SyncOptions,
        state: SyncState,
        report: Deletion,
        *,
        save: Callable[[Sequence[Manifest]], Awaitable[None]],
        on_progress: Callable[[SyncState], object] = lambda _: None,
    ) -> None:
        self.report = report
        self._live, self._app, self._options, self._targets, self._state = live, app, options, targets, state
        self._save, self._on_progress = save, on_progress
        self._had_others = False  # objects other than PostDelete hooks and what those need
        self._groups: set[str] = set()  # of the live objects that were seen
        self._needed: set[Key] = set()
        self._is_last_round = False
        self._going: list[Manifest] = []
        self._hooks: Operation | None = None
        self._deadline = time.monotonic() + options.timeout

    @property
    def finished(self) -> bool:
        """Whether it is complete, has failed, or has waited too long for objects to go."""
        return not self.report.waiting or (self._hooks is None and time.monotonic() >= self._deadline)

    @property
    def awaited(self) -> set[Key]:
        return self._hooks.awaited if self._hooks else set(map(key_of, self._going))

    async def find_due_hooks(self) -> None:
        """For a caller with no record. What the PostDelete hooks need is removed only once those have run."""
        if not (given := {phase for each in self._targets for phase in hook_phases(each) if phase in DELETE_PHASES}):
            return
        await self._look()
        if not self._had_others:
            declared = {key_of(each): each for each in await self._placed(filter(is_ordinary, self._targets))}
            needed = needed_by(await self._post_delete_hooks(), declared.values())
            found = await self._live.fetch({key: kind_of(declared[key]) for key in needed})
            if any(live is None or (isinstance(live, dict) and is_terminating(live)) for live in found.values()):
                return
        self.report.hooks_due = given if self.report.remaining else given - {SyncPhase.PRE_DELETE}

    async def step(self) -> None:
        """Does what can be done at once."""
        self.report.waiting = ""
        if SyncPhase.PRE_DELETE in self.report.hooks_due and not self._hooks:
            await self._look()  # no hook runs for a deletion that lacks an approval
        if (
            not self.report.errors
            and await self._run_hooks(SyncPhase.PRE_DELETE)
            and (self._hooks or await self._delete_objects())
            and await self._run_hooks(SyncPhase.POST_DELETE)
            and self._needed
            and not self._is_last_round
        ):
            self._is_last_round = True
            await self._delete_objects()
        if self.finished:
            await self._list_kept_definitions()

    async def terminate(self) -> None:
        if self._hooks:
            await self._hooks.terminate()

    async def _run_hooks(self, phase: SyncPhase) -> bool:
        """Returns whether they have succeeded."""
        if phase not in self.report.hooks_due:
            return True
        if self._hooks is None:
            hooks = [each for each in self._targets if phase in hook_phases(each)]
            comparison = await compare(self._live, hooks, self._app, replace(self._options, prune=False))
            comparison.live_hooks = []  # a sync's are not this operation's to release
            state = replace(self._state, results=[], warnings=self.report.warnings)
            self._hooks = Operation(comparison, state, phases=[phase], save=self._save, on_progress=self._on_progress)
        await self._hooks.step()
        if not (state := self._hooks.state).finished:
            self.report.waiting = state.message
            return False
        self._hooks, self._deadline = None, time.monotonic() + self._options.timeout
        if state.succeeded:
            self.report.hooks_due.remove(phase)
            await self._save(())
        else:
            self._fail(f"a {phase} hook failed: {state.message}")
        return state.succeeded

    async def _delete_objects(self) -> bool:
        """Returns whether all that are due in this round have gone."""
        while not await self._is_still_going():
            inventory, evidence, due = await self._look()
            if not due or self.report.errors:
                self.report.errors += self._faults_that_matter(inventory.snapshot)
                return not self.report.errors
            self._going = list(filter(is_terminating, due)) or await self._delete_wave(due, inventory, evidence)
            await concurrently(lambda live: release_hook(self._live, live), self._going)
        self.report.waiting = "" if self.report.errors else f"waiting for {key_of(self._going[0])} to go"
        return False

    async def _is_still_going(self) -> bool:
        found = await self._live.fetch({key_of(live): kind_of(live) for live in self._going})
        self._going = [live for live in found.values() if isinstance(live, dict) and is_terminating(live)]
        return bool(self._going)

    async def _list_kept_definitions(self) -> None:
        declared = {key_of(target)._replace(namespace="") for target in self._targets}
        with contextlib.suppress(ApiError):  # the snapshot has warned of it
            for each in await definitions_of(self._live.client, self._app, declared, self._groups):
                if objection := Evidence.naming(each).objection(each):
                    self.report.kept[objection.key] = objection.reason

    async def _look(self) -> tuple[Inventory, Evidence, list[Manifest]]:
        """Brings the report up to date. The objects that it returns are due for deletion in this round."""
        report, snapshot = self.report, await self._live.snapshot([self._app.namespace])
        inventory, deletable, report.kept = Inventory(self._app, snapshot), [], {}
        evidence = inventory.evidence(Cause.OWNER_DELETED, self._options)
        for key, live in sorted((await self._live.read(inventory.managed(), snapshot)).items()):
            if isinstance(live, ApiError):
                self._fail(f"{key} cannot be read: {live}")
            elif live and inventory.has_marks(live):
                self._groups.add(key.group)
                objection = await judge_deletion(self._live.client, live, evidence)
                if objection and objection.fate is Fate.KEPT:
                    report.kept[key] = objection.reason
                    continue
                if objection:
                    self._fail(f"{key}: {objection.reason}, and this deletion is not confirmed")
                deletable.append(live)
        due = await self._due(deletable)
        report.remaining = sorted({*map(key_of, due), *(() if self._is_last_round else self._needed)})
        known = {*self._faults_that_matter(snapshot), *report.warnings}
        report.warnings += [warning for warning in snapshot.warnings if warning not in known]
        return inventory, evidence, due

    async def _due(self, deletable: list[Manifest]) -> list[Manifest]:
        # This deletion's own PostDelete hooks stay or go by their delete policies.
        own = f"{self._state.id}/{SyncPhase.POST_DELETE}"
        deletable = [live for live in deletable if annotation(live, OPERATION) != own]
        if self._is_last_round:
            return [live for live in deletable if key_of(live) in self._needed]
        others = [live for live in deletable if SyncPhase.POST_DELETE not in hook_phases(live)]
        self._needed = needed_by(await self._post_delete_hooks(), others)
        self._had_others |= any(key_of(live) not in self._needed for live in others)
        return [live for live in deletable if key_of(live) not in self._needed]

    async def _post_delete_hooks(self) -> list[Manifest]:
        return await self._placed(each for each in self._targets if SyncPhase.POST_DELETE in hook_phases(each))

    async def _placed(self, targets: Iterable[Manifest]) -> list[Manifest]:
        """Each in its namespace. One of a kind that cannot be reached is left out."""
        placed = []
        for target in targets:
            with contextlib.suppress(ApiError, UnknownKind):
                namespaced = await self._live.client.is_namespaced(kind_of(target))
                namespace = key_of(target).namespace or self._app.namespace
                placed.append(with_metadata(target, namespace=namespace if namespaced else None))
        return placed

    def _faults_that_matter(self, snapshot: ClusterSnapshot) -> list[str]:
        """What cannot be listed may hold more of the app, unless it is an extension that the app shows no sign of."""
        if snapshot.partial:  # it only asked for objects that the app is known to have had
            return [f"cannot read {kind}: {why}" for kind, why in snapshot.failed.items()]
        used = self._groups | {kind_of(target).group for target in self._targets}
        silent = {version: why for version, why in snapshot.silent.items() if Kind(version, "").group in used | {""}}
        failed = {kind: why for kind, why in snapshot.failed.items() if kind.group in used or _is_built_in(kind.group)}
        return replace(snapshot, silent=silent, failed=failed).faults

    async def _delete_wave(self, due: list[Manifest], inventory: Inventory, evidence: Evidence) -> list[Manifest]:
        """Returns the objects that finalizers still hold."""

        async def delete(live: Manifest) -> Manifest | None:
            propagation = inventory.propagation(live, self._options.propagation)
            try:
                removal = await delete_permitted(self._live.client, live, evidence, propagation=propagation)
            except Conflict:
                await self._live.fetch({key_of(live): kind_of(live)})  # the next look judges what took its name
                return None
            except ApiError as error:
                self._fail(f"{key_of(live)}: {error}")
                return None
            self._live.remember(removal.key, removal.live)
            if removal.key in deleted:
                self._fail(f"{removal.key} was created again after it had been deleted")
            elif removal.fate is Fate.DELETED:
                self.report.deleted.append(removal.key)
            return removal.live

        highest, deleted = max(map(wave_of, due)), set(self.report.deleted)
        wave = [live for live in due if wave_of(live) == highest]
        left = [live for live in await concurrently(delete, wave) if live]
        gone = set(self.report.deleted) - set(map(key_of, left))
        self.report.remaining = [key for key in self.report.remaining if key not in gone]
        return left

    def _fail(self, error: str) -> None:
        if error not in self.report.errors:
            self.report.errors.append(error)


def _is_built_in(group: str) -> bool:
    return "." not in group or (group.endswith(".k8s.io") and not group.endswith("metrics.k8s.io"))
