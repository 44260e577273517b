"""The objects of a cluster that are an app's to remove, and what stands in the way."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from kubebus_engine.cache.hierarchy import Hierarchy
from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.protocol import Propagation
from kubebus_engine.core.objects import NAMESPACE, Key, Kind, Manifest
from kubebus_engine.gitops.app import App, Tracking
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.ssa.deletion import DeletionRules


class Inventory:
    def __init__(self, app: App, snapshot: ClusterSnapshot) -> None:
        self.app = app
        self.snapshot = snapshot

    def managed(self) -> dict[Key, Kind]:
        """An object that two API groups serve is listed once."""
        entries = {entry.uid: entry for entry in self.snapshot.entries.values() if self.holds(entry)}
        return {entry.key: Kind(entry.api_version, entry.key.kind) for entry in entries.values()}

    def holds(self, entry: Entry) -> bool:
        if entry.owners or not self.app.manages(entry):
            return False
        # Endpoints and claims inherit their parent's labels.
        return not (self.app.tracking == Tracking.LABEL and self._hierarchy.has_synthetic_owner(entry))

    def rules(
        self,
        option: Literal["Prune", "Delete"],
        options: SyncOptions,
        lives: Iterable[Manifest],
        staying: Iterable[Key],
    ) -> DeletionRules:
        """For removing `lives`. A Namespace stays while it holds something that is to stay."""
        tenants: dict[str, str] = {}

        def refusal(key: Key) -> str | None:
            if key.group_kind != NAMESPACE:
                return self.app.refusal(key)
            unseen = "it may hold other objects, which this sync cannot see" if self.snapshot.partial else None
            return self.app.refusal(key) or tenants.get(key.name) or unseen

        rules = DeletionRules(option, options.value(option), options.is_confirmed(), refusal)
        # A sync that waits for an approval prunes the rest meanwhile. Any other stops before it deletes anything.
        waits = option == "Prune" and callable(options.confirmed)
        kept = [each.key for live in lives if (each := rules.objection(live)) and (waits or each.fate == "Kept")]
        tenants |= {key.namespace: f"it holds {key}, which stays" for key in [*staying, *kept]}
        for key, entry in self.snapshot.entries.items():
            if rival := self.app.rival(entry):
                tenants[key.namespace] = f"it is shared: it holds {key} of the app {rival}"
        return rules

    def propagation(self, live: Manifest, wanted: Propagation) -> Propagation:
        """With nothing to wait for, a foreground deletion would only wait for the garbage collector to say so."""
        is_complete = not (self.snapshot.warnings or self.snapshot.partial)
        childless = is_complete and live["metadata"]["uid"] not in self._owners
        return "Background" if wanted == "Foreground" and childless else wanted

    @cached_property
    def _owners(self) -> set[str]:
        return {owner.uid for entry in self.snapshot.entries.values() for owner in entry.owners}

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(self.snapshot.entries.values())
