"""The objects of a cluster that are an app's to remove, and what stands in the way."""

from collections.abc import Collection
from functools import cached_property

from kubebus_engine.cache.hierarchy import Hierarchy
from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.protocol import Propagation
from kubebus_engine.core.objects import Key, Kind, Manifest
from kubebus_engine.gitops.app import App, Tracking
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.ssa.deletion import Cause, Evidence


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

    def evidence(self, cause: Cause, options: SyncOptions, wanted: Collection[Key] = ()) -> Evidence:
        """For removing the app's objects, except `wanted`."""
        option, gaps = ("Prune", self._gaps(wanted)) if cause is Cause.DROPPED else ("Delete", ())
        return Evidence(
            cause, self.has_marks, wanted, gaps, options.value(option), options.is_confirmed(), self.app.refusal
        )

    def _gaps(self, wanted: Collection[Key]) -> tuple[str, ...]:
        """A withheld object is named as its file names it, which may be with no namespace or with a needless one."""
        doubts = []
        for key, doubt in self.app.withheld.items():
            for place in (key._replace(namespace=key.namespace or self.app.namespace), key._replace(namespace="")):
                if place not in wanted and (entry := self.snapshot.entries.get(place)) and self.holds(entry):
                    doubts.append(doubt)
        return (*doubts, *self.app.gaps)

    def has_marks(self, live: Manifest) -> bool:
        return self.holds(Entry.of(live))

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
