"""Live objects for a sync. The subclasses differ in how they find the objects that may have to be pruned."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Self

from kubebus_engine.cache.cache import ClusterCache
from kubebus_engine.cache.snapshot import ClusterSnapshot, is_forbidden, take_snapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, InputError, UnknownKind
from kubebus_engine.core.objects import Key, Kind, Manifest, dig, key_of, kind_of
from kubebus_engine.core.tracing import Tracer
from kubebus_engine.gitops.app import App
from kubebus_engine.ssa.diff import Diff

# None is an absent object. An error says nothing about the object.
Reading = Manifest | ApiError | None

_WORTH_A_LIST = 20
# etcd takes 1.5 MB for an object. This leaves a third of it for the rest.
_INVENTORY_BYTES, _BYTES_PER_ENTRY = 1_000_000, 180


class LiveState(ABC):
    def __init__(self, client: Cluster, tracer: Tracer) -> None:
        self.client = client
        self.tracer = tracer
        self.diffs: dict[str, dict[Key, tuple[object, Diff]]] = {}  # by app: each diff, and what it was made from
        # What was last read or written. A cache may not have seen it yet.
        self._recent: dict[Key, Manifest | None] = {}

    @abstractmethod
    async def snapshot(self, namespaces: Collection[str]) -> ClusterSnapshot:
        """The objects among which the app's are to be found. `namespaces` are those that the app uses."""

    def remember(self, key: Key, live: Manifest | None) -> None:
        self._recent[key] = live

    def refusal(self, key: Key) -> str | None:
        """Why an object cannot be synced from here, if there is a reason."""
        return None

    async def read(self, wanted: Mapping[Key, Kind], snapshot: ClusterSnapshot) -> dict[Key, Reading]:
        """Makes no request for an object that the snapshot shows to be absent, or unchanged since it was read."""
        found: dict[Key, Reading] = {}
        for key, kind in wanted.items():
            entry = snapshot.entries.get(key)
            known = self._recent.get(key, entry.manifest if entry else None)
            if snapshot.covers(key) and _agree(entry, known) and (not known or known["apiVersion"] == kind.api_version):
                found[key] = known
        return found | await self.fetch({key: kind for key, kind in wanted.items() if key not in found})

    async def fetch(self, wanted: Mapping[Key, Kind]) -> dict[Key, Reading]:
        """From the API server, so the answer is never older than a write that came before it."""
        groups: dict[tuple[Kind, str], list[Key]] = defaultdict(list)
        for key, kind in wanted.items():
            groups[kind, key.namespace].append(key)
        found: dict[Key, Reading] = {}
        unserved: set[Kind] = set()

        async def list_group(group: tuple[Kind, str]) -> None:
            try:
                listed = {key_of(each).name: each for each in await self.client.list(*group)}
                found.update({key: listed.get(key.name) for key in groups[group]})
            except UnknownKind:
                found.update(dict.fromkeys(groups[group]))
                unserved.add(group[0])
            except ApiError as error:
                if not is_forbidden(error):
                    found.update(dict.fromkeys(groups[group], error))

        async def get(key: Key) -> None:
            try:
                found[key] = await self.client.get(wanted[key], key.name, key.namespace)
            except UnknownKind:
                found[key] = None
                unserved.add(wanted[key])
            except ApiError as error:
                found[key] = error

        await concurrently(list_group, [group for group, keys in groups.items() if len(keys) >= _WORTH_A_LIST])
        await concurrently(get, [key for key in wanted if key not in found])
        for kind in unserved:  # its objects may live on under another version
            keys = [key for key in wanted if wanted[key] == kind]
            try:
                if (served := await self.client.served_kind(kind.group_kind)) != kind:
                    found |= await self.fetch(dict.fromkeys(keys, served))
            except UnknownKind:
                continue
            except ApiError as error:
                found |= dict.fromkeys(keys, error)
        self._recent.update({key: live for key, live in found.items() if not isinstance(live, ApiError)})
        return found


class ListedState(LiveState):
    """Looks at the whole cluster: in the cache where one is running, and by listing every kind where none is."""

    def __init__(self, client: Client, cache: ClusterCache, tracer: Tracer) -> None:
        super().__init__(client, tracer)
        self._lister = client
        self._cache = cache

    def refusal(self, key: Key) -> str | None:
        """A cache that is limited to some namespaces would neither see drift nor prune anywhere else."""
        reach = self._cache.settings.namespaces
        outside = reach and key.namespace not in ("", *reach)
        return f"it is outside the namespaces {', '.join(reach)}" if outside else None

    async def snapshot(self, namespaces: Collection[str]) -> ClusterSnapshot:
        with self.tracer.span("list"):
            cached = self._cache.snapshot()
            snapshot = cached or await take_snapshot(self._lister, fallback=namespaces)
        for key, recent in list(self._recent.items()):
            entry = snapshot.entries.get(key)
            adds_nothing = (entry is None or entry.manifest) if _agree(entry, recent) else not cached
            if adds_nothing:
                del self._recent[key]
            elif recent and not entry:
                snapshot.entries[key] = Entry.of(recent)
                snapshot.entries[key].resource_version = ""  # it may also be gone, so it has to be read
        return snapshot


class RecordedState(LiveState):
    """Looks only at the objects in an inventory that the caller keeps. It reads each once, so it serves one pass.

    `refusal` says why an object is out of reach, if it is.
    """

    def __init__(
        self, cluster: Cluster, inventory: Mapping[Key, Kind], refusal: Callable[[Key], str | None] = lambda _: None
    ) -> None:
        super().__init__(cluster, Tracer())
        self._inventory: dict[Key, Kind] = {}
        self._refusal = refusal
        self._unreadable: dict[Key, Kind] = {}
        self.include(inventory)

    def on(self, cluster: Cluster) -> Self:
        """The same readings, for another view of the same cluster. Each learns what the other reads and writes."""
        other = copy.copy(self)
        other.client = cluster
        return other

    def require_room(self, targets: Iterable[Manifest]) -> None:
        """Raises InputError if the inventory, with these added, would not fit into one object's status."""
        sizes = {(key.kind, key.namespace, key.name): sum(map(len, key)) for key in self._inventory}
        placed = {(kind, name) for kind, _, name in sizes}
        for key in map(key_of, targets):
            if key.namespace or (key.kind, key.name) not in placed:
                sizes[key.kind, key.namespace, key.name] = sum(map(len, key))
        if sum(sizes.values()) + _BYTES_PER_ENTRY * len(sizes) > _INVENTORY_BYTES:
            raise InputError(
                f"{len(sizes):,} objects, counting those to be pruned, are more than its status can list "
                "(about 4,500); split them between several apps, or rename them in steps"
            )

    def include(self, objects: Mapping[Key, Kind]) -> None:
        self._inventory.update({key: kind for key, kind in objects.items() if not self._refusal(key)})

    def refusal(self, key: Key) -> str | None:
        return self._refusal(key)

    async def snapshot(self, namespaces: Collection[str]) -> ClusterSnapshot:
        snapshot = ClusterSnapshot(partial=True)
        unread = {key: kind for key, kind in self._inventory.items() if key not in self._recent}
        for key, found in (await self.fetch(unread)).items():
            if isinstance(found, ApiError):
                snapshot.failed[key.group_kind], self._unreadable[key] = found, self._inventory[key]
        snapshot.entries = {key: Entry.of(live) for key, live in self._recent.items() if live}
        return snapshot

    async def read(self, wanted: Mapping[Key, Kind], snapshot: ClusterSnapshot) -> dict[Key, Reading]:
        known: dict[Key, Reading] = {
            key: live
            for key, kind in wanted.items()
            if key in self._recent and ((live := self._recent[key]) is None or kind_of(live) == kind)
        }
        return known | await self.fetch({key: kind for key, kind in wanted.items() if key not in known})

    def owned(self, app: App) -> dict[Key, Kind]:
        """The app's objects as they were last seen. One that could not be read counts, so that it is not forgotten."""
        found = {key: kind_of(live) for key, live in self._recent.items() if live and app.manages(Entry.of(live))}
        return self._unreadable | found


def _agree(entry: Entry | None, live: Manifest | None) -> bool:
    return bool((entry.resource_version if entry else None) == dig(live, "metadata", "resourceVersion"))
