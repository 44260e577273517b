"""Deletes what it may of an app, highest wave first."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

from kubebus_engine.cache.store import Entry
from kubebus_engine.core.annotations import is_terminating
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, Conflict
from kubebus_engine.core.hooks import wave_of
from kubebus_engine.core.objects import Key, Manifest, key_of, kind_of
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.sync.writes import release_hook
from kubebus_engine.ssa.deletion import DeletionRules, Fate, delete_permitted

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
    def __init__(self, live: LiveState, app: App, options: SyncOptions) -> None:
        self.report = Deletion()
        self._live, self._app, self._options = live, app, options

    async def is_approved(self) -> bool:
        """Looks without deleting. False if an object asks for an approval that has not been given."""
        await self._look()
        return not self.report.errors

    async def run(self) -> None:
        deadline = time.monotonic() + self._options.timeout
        while True:
            inventory, rules, doomed = await self._look()
            if not doomed or self.report.errors:
                break
            if not (going := [live for live in doomed if is_terminating(live)]):
                going = await self._delete_wave(doomed, inventory, rules)
            await concurrently(lambda live: release_hook(self._live, live), going)
            if self.report.errors or not await self._await_gone(going, deadline):
                await self._look()
                break
        # What cannot be listed may hold more of the app.
        self.report.errors += inventory.snapshot.faults

    async def _look(self) -> tuple[Inventory, DeletionRules, list[Manifest]]:
        report, snapshot = self.report, await self._live.snapshot([self._app.namespace])
        inventory, lives = Inventory(self._app, snapshot), []
        for key, live in sorted((await self._live.read(inventory.managed(), snapshot)).items()):
            if isinstance(live, ApiError):
                self._fail(f"{key} cannot be read: {live}")
            elif live and inventory.holds(Entry.of(live)):
                lives.append(live)
        rules = inventory.rules("Delete", self._options, lives, ())
        objections = [objection for live in lives if (objection := rules.objection(live))]
        report.kept = {each.key: each.reason for each in objections if each.fate == Fate.KEPT}
        for each in objections:
            if each.fate == Fate.UNCONFIRMED:
                self._fail(f"{each.key}: {each.reason}, and this deletion is not confirmed")
        doomed = [live for live in lives if key_of(live) not in report.kept]
        report.remaining = [key_of(live) for live in doomed]
        report.warnings = [warning for warning in snapshot.warnings if warning not in snapshot.faults]
        return inventory, rules, doomed

    async def _delete_wave(self, doomed: list[Manifest], inventory: Inventory, rules: DeletionRules) -> list[Manifest]:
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

        highest, deleted = max(map(wave_of, doomed)), set(self.report.deleted)
        left = await concurrently(delete, [live for live in doomed if wave_of(live) == highest])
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
