"""Deletes an app's objects, highest wave first, except those that a rule or an option protects."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.core.annotations import is_terminating, with_metadata
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, Conflict, UnknownKind
from kubebus_engine.core.hooks import SyncPhase, hook_phases, is_ordinary, wave_of
from kubebus_engine.core.objects import Key, Kind, Manifest, key_of, kind_of
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.definitions import definitions_of
from kubebus_engine.gitops.hook_needs import needed_by
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.sync.writes import release_hook
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, delete_permitted, judge_deletion

_POLL_SECONDS = 0.25


@dataclass
class Deletion:
    """`kept` says why each object stays. `remaining` are those that should go, and are still there."""

    deleted: list[Key] = field(default_factory=list)
    kept: dict[Key, str] = field(default_factory=dict)
    remaining: list[Key] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return not (self.remaining or self.errors)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "deleted": [key.as_json() for key in self.deleted],
            "kept": [key.as_json() | {"reason": reason} for key, reason in self.kept.items()],
            "remaining": [key.as_json() for key in self.remaining],
        }


class Teardown:
    """`targets` are the app's files, if they are at hand. What their PostDelete hooks need is deleted last."""

    def __init__(self, live: LiveState, app: App, options: SyncOptions, targets: Sequence[Manifest] = ()) -> None:
        self.report = Deletion()
        self._had_others = False  # objects other than PostDelete hooks and what those need
        self._live, self._app, self._options, self._targets = live, app, options, targets
        self._groups: set[str] = set()  # of the live objects that were seen
        self._needed: set[Key] = set()
        self._is_last_round = False

    async def is_approved(self) -> bool:
        """Looks without deleting. False if an object asks for an approval that has not been given."""
        await self._look()
        return not self.report.errors

    async def run(self) -> bool:
        """Deletes all but what the PostDelete hooks need. Returns whether all of that is gone."""
        deadline = time.monotonic() + self._options.timeout
        while True:
            inventory, rules, due = await self._look()
            if not due or self.report.errors:
                break
            if not (going := [live for live in due if is_terminating(live)]):
                going = await self._delete_wave(due, inventory, rules)
            await concurrently(lambda live: release_hook(self._live, live), going)
            if self.report.errors or not await self._await_gone(going, deadline):
                inventory, _, due = await self._look()
                break
        self.report.errors += self._faults_that_matter(inventory.snapshot)
        return not (due or self.report.errors)

    async def delete_what_hooks_needed(self) -> None:
        if self._needed:
            self._is_last_round = True
            await self.run()

    async def have_hooks_run(self) -> bool:
        """Whether an earlier deletion got past its PostDelete hooks: only then is what they need removed."""
        if self._had_others:
            return False
        declared = {key_of(each): each for each in await self._placed(filter(is_ordinary, self._targets))}
        needed = needed_by(await self._post_delete_hooks(), declared.values())
        found = await self._live.fetch({key: kind_of(declared[key]) for key in needed})
        return any(live is None or (isinstance(live, dict) and is_terminating(live)) for live in found.values())

    async def list_kept_definitions(self) -> None:
        declared = {key_of(target)._replace(namespace="") for target in self._targets}
        try:
            definitions = await definitions_of(self._live.client, self._app, declared, self._groups)
        except ApiError:
            return  # the snapshot has warned of it
        objections = filter(None, (Evidence.naming(each).objection(each) for each in definitions))
        self.report.kept |= {each.key: each.reason for each in objections}

    async def _look(self) -> tuple[Inventory, Evidence, list[Manifest]]:
        """Brings the report up to date. The objects that it returns are due for deletion in this round."""
        report, snapshot = self.report, await self._live.snapshot([self._app.namespace])
        inventory, lives = Inventory(self._app, snapshot), []
        for key, live in sorted((await self._live.read(inventory.managed(), snapshot)).items()):
            if isinstance(live, ApiError):
                self._fail(f"{key} cannot be read: {live}")
            elif live and inventory.holds(Entry.of(live)):
                lives.append(live)
        self._groups |= {key_of(live).group for live in lives}
        rules = inventory.evidence(Cause.OWNER_DELETED, self._options)
        objections = [
            objection for live in lives if (objection := await judge_deletion(self._live.client, live, rules))
        ]
        report.kept = {each.key: each.reason for each in objections if each.fate == Fate.KEPT}
        for each in objections:
            if each.fate == Fate.UNCONFIRMED:
                self._fail(f"{each.key}: {each.reason}, and this deletion is not confirmed")
        due = await self._due([live for live in lives if key_of(live) not in report.kept])
        report.remaining = sorted({*map(key_of, due), *(() if self._is_last_round else self._needed)})
        faults = self._faults_that_matter(snapshot)
        report.warnings = [warning for warning in snapshot.warnings if warning not in faults]
        return inventory, rules, due

    async def _due(self, deletable: list[Manifest]) -> list[Manifest]:
        if self._is_last_round:
            # The hooks' own objects stay or go by their delete policies.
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
        used = self._groups | {kind_of(target).group for target in self._targets}
        silent = {version: why for version, why in snapshot.silent.items() if Kind(version, "").group in used | {""}}
        failed = {kind: why for kind, why in snapshot.failed.items() if kind.group in used or _is_built_in(kind.group)}
        return replace(snapshot, silent=silent, failed=failed).faults

    async def _delete_wave(self, due: list[Manifest], inventory: Inventory, rules: Evidence) -> list[Manifest]:
        """Returns the objects that finalizers still hold."""

        async def delete(live: Manifest) -> Manifest | None:
            propagation = inventory.propagation(live, self._options.propagation)
            try:
                removal = await delete_permitted(self._live.client, live, rules, propagation=propagation)
            except Conflict:
                await self._live.fetch({key_of(live): kind_of(live)})  # the next look judges what took its name
                return None
            except ApiError as error:
                self._fail(f"{key_of(live)}: {error}")
                return None
            self._live.remember(removal.key, removal.live)
            if removal.key in deleted:
                self._fail(f"{removal.key} was created again after it had been deleted")
            else:
                self.report.deleted.append(removal.key)
            return removal.live

        highest, deleted = max(map(wave_of, due)), set(self.report.deleted)
        left = await concurrently(delete, [live for live in due if wave_of(live) == highest])
        return [live for live in left if live]

    async def _await_gone(self, going: list[Manifest], deadline: float) -> bool:
        while going:
            found = await self._live.fetch({key_of(live): kind_of(live) for live in going})
            going = [live for live in found.values() if isinstance(live, dict) and is_terminating(live)]
            if going and time.monotonic() >= deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS if going else 0)
        return True

    def _fail(self, error: str) -> None:
        if error not in self.report.errors:
            self.report.errors.append(error)


def _is_built_in(group: str) -> bool:
    return "." not in group or (group.endswith(".k8s.io") and not group.endswith("metrics.k8s.io"))
