"""Keeps the objects that a worker's filter rejects off its queue.

The cache holds no annotations, because they are large. So each object is matched as it arrives, and its entry
records only which filters it passed.
"""

from collections.abc import Collection

from kubebus_engine import Entry, GroupKind, Manifest, kind_of
from kubebus_runtime.bus.messages import Registration, RootFilter


class Filters:
    """Lives as long as the cache whose entries it marks."""

    def __init__(self) -> None:
        self._known: dict[GroupKind, set[RootFilter]] = {}
        self._of_worker: dict[str, dict[GroupKind, set[RootFilter]]] = {}

    def inspect(self, manifest: Manifest, _has_no_owner: bool) -> tuple[object, bool]:
        """For `CacheSettings.inspect`."""
        known = self._known.get(kind_of(manifest).group_kind, ())
        return {each for each in known if each.admits(manifest)} or None, False

    def register(self, worker: str, replicas: Collection[Registration]) -> set[GroupKind]:
        """Returns the kinds that have a new filter, which their cached entries were not matched against."""
        filters: dict[GroupKind, set[RootFilter]] = {}
        for each in (each for replica in replicas for each in replica.filters):
            filters.setdefault(each.kind, set()).add(each)
        # During a rolling update, an object is wanted if any replica wants it.
        for replica in replicas:
            for kind in set(replica.roots) - {each.kind for each in replica.filters}:
                filters.pop(kind, None)
        self._of_worker[worker] = filters
        changed = {kind for kind, found in filters.items() if not found <= self._known.setdefault(kind, set())}
        for kind in changed:
            self._known[kind] |= filters[kind]
        return changed

    def admits(self, worker: str, kind: GroupKind, entry: Entry | None) -> bool:
        filters = self._of_worker.get(worker, {}).get(kind)
        return filters is None or bool(entry and entry.info and not filters.isdisjoint(entry.info))
