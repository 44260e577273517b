"""A cache of a cluster's objects that watches keep current: of every kind, or only of those that are asked for."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from kubebus_engine.cache import watch
from kubebus_engine.cache.hierarchy import Hierarchy
from kubebus_engine.cache.informer import Informer, Shared
from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.cache.subscribers import Subscribers
from kubebus_engine.cache.versions import as_number, current_version, is_older
from kubebus_engine.client.client import Client
from kubebus_engine.client.discovery import ApiResource, is_worth_following
from kubebus_engine.core.errors import EngineError, UnknownKind
from kubebus_engine.core.objects import GroupKind, Key, Manifest
from kubebus_engine.core.selectors import Selector

_KINDS_THAT_ADD_KINDS = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
}
_FAILED_LOAD_SECONDS = 10.0
_REDISCOVER_SECONDS = 60.0
_RELOAD_SECONDS = 24 * 3600.0
_LISTS_AT_ONCE = 50
_log = logging.getLogger("kubebus_engine")


@dataclass(frozen=True)
class CacheSettings:
    """`inspect` gets each object and whether it has no owner. It returns the entry's `info`, and
    whether to keep the whole manifest. It runs inside the watch, so it must be quick."""

    namespaces: tuple[str, ...] = ()
    metadata_only: bool = False
    inspect: Callable[[Manifest, bool], tuple[Any, bool]] | None = None
    timings: watch.WatchTimings = field(default_factory=watch.WatchTimings)


@dataclass(frozen=True)
class ClusterInfo:
    server: str
    version: str
    objects: dict[GroupKind, int]
    failed_kinds: dict[GroupKind, EngineError]
    resources: list[ApiResource]
    synced_at: float | None
    error: str | None


class ClusterCache:
    """Use `ensure_synced` to follow every kind, or `watch` to follow one.

    Handlers are called after the cache has been updated, so they may call back into it. A kind that
    cannot be listed is retried, and does not hold up the others.
    """

    def __init__(self, client: Client, settings: CacheSettings | None = None) -> None:
        self.client = client
        self.settings = settings or CacheSettings()
        self._shared = Shared(
            self._follow, self._entry_of, Subscribers(), Subscribers(), Subscribers(), asyncio.Event()
        )
        self._restores: Subscribers[[]] = Subscribers()
        self._checking: asyncio.Task[None] | None = None
        self._list_slots = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._kinds: dict[GroupKind, Informer] = {}
        self._resources: dict[GroupKind, ApiResource] = {}
        self._silent_versions: dict[str, str] = {}
        self._removed: set[GroupKind] = set()
        self._discovery_error: str | None = None
        self._version = ""
        self._synced_at: float | None = None
        self._failure: tuple[float, EngineError] | None = None
        self._loading: asyncio.Task[None] | None = None
        self._rediscovering: asyncio.Task[None] | None = None
        self._kinds_changed = asyncio.Event()
        self.on_resource_updated(self._notice_new_kinds)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.invalidate()

    async def ensure_synced(self) -> None:
        """Loads every kind once. Concurrent callers share the load, and a failure is remembered briefly."""
        if self._failure and time.monotonic() - self._failure[0] > _FAILED_LOAD_SECONDS:
            self._loading = self._failure = None
        while True:
            loading = self._loading = self._loading or asyncio.create_task(self._load())
            await asyncio.wait([loading])
            if not loading.cancelled():  # `invalidate` cancels it, and asks for a new one
                return loading.result()

    async def invalidate(self) -> None:
        """Stops every watch and forgets everything. Subscriptions stay."""
        tasks = [task for task in (self._loading, self._rediscovering, self._checking) if task]
        for task in tasks:
            task.cancel()
        tasks += [task for kind in self._kinds.values() for task in kind.stop()]
        self._kinds, self._resources = {}, {}
        self._loading = self._rediscovering = self._checking = self._failure = self._synced_at = None
        for subscribers in (self._shared.updates, self._shared.events, self._shared.loads, self._restores):
            subscribers.drop_pending()
        await asyncio.gather(*tasks, return_exceptions=True)

    def watch(self, kind: GroupKind) -> None:
        """Starts to follow one kind, which the cluster need not serve yet."""
        if kind not in self._kinds:
            self._kinds[kind] = Informer(kind, self._shared, announce_first_list=self._synced_at is not None)
            self._kinds[kind].start(self.settings.namespaces or ("",))
            self._checking = self._checking or asyncio.create_task(self._keep_checking_for_restore())

    def unwatch(self, kind: GroupKind) -> None:
        if cached := self._kinds.pop(kind, None):
            cached.stop()

    @property
    def watched(self) -> list[GroupKind]:
        return list(self._kinds)

    @property
    def crashed(self) -> list[GroupKind]:
        """Kinds whose watch has ended for good, which only a bug can cause."""
        return [kind for kind, cached in self._kinds.items() if cached.crashed]

    def covers(self, kind: GroupKind, namespace: str = "") -> bool:
        """Whether the kind has been listed here, so that having no entry means being absent."""
        return kind in self._kinds and self._kinds[kind].covers(namespace)

    def is_namespaced(self, kind: GroupKind) -> bool:
        """Raises UnknownKind rather than guess."""
        resource = self._kinds[kind].resource if kind in self._kinds else None
        if resource is None and not (kind in self._kinds and isinstance(self._kinds[kind].error, UnknownKind)):
            resource = self._resources.get(kind)
        if resource is None:
            raise UnknownKind(kind)
        return resource.namespaced

    def get(self, key: Key) -> Entry | None:
        cached = self._kinds.get(key.group_kind)
        return cached.store.get(key) if cached else None

    def select(self, kind: GroupKind, namespace: str = "", selector: Selector | None = None) -> list[Entry]:
        return self._kinds[kind].store.select(namespace, selector) if kind in self._kinds else []

    def find(self, namespace: str = "") -> list[Entry]:
        """Entries of any kind. An empty namespace means all."""
        return [entry for kind in self.watched for entry in self.select(kind, namespace)]

    def snapshot(self) -> ClusterSnapshot | None:
        """What the cache holds now, or None until it has been loaded."""
        if self._synced_at is None:
            return None
        failed = {kind: error for kind, error in self.info().failed_kinds.items() if not isinstance(error, UnknownKind)}
        places = [(kind, place) for kind in self._kinds for place in ("", *self.settings.namespaces)]
        listed = {(kind, place) for kind, place in places if not self._kinds[kind].error and self.covers(kind, place)}
        return ClusterSnapshot({entry.key: entry for entry in self.find()}, listed, failed, dict(self._silent_versions))

    def iterate_hierarchy(self, keys: Iterable[Key], visitor: Callable[[Entry], bool]) -> None:
        """Visits each key and what it owns, depth first. A false answer skips what is below that entry."""
        keys = list(keys)
        namespaces = {key.namespace for key in keys}
        reach = [""] if "" in namespaces else namespaces
        Hierarchy(entry for namespace in reach for entry in self.find(namespace)).iterate(keys, visitor)

    def on_resource_updated(self, handler: Callable[[Entry | None, Entry | None], object]) -> Callable[[], None]:
        """Calls `handler(new, old)`: no `new` on a delete, no `old` on an add. Returns `unsubscribe`."""
        return self._shared.updates.add(handler)

    def on_event(self, handler: Callable[[str, Manifest], object]) -> Callable[[], None]:
        """Calls `handler(type, object)` for each raw watch event. Returns `unsubscribe`."""
        return self._shared.events.add(handler)

    def on_kind_listed(self, handler: Callable[[GroupKind], object]) -> Callable[[], None]:
        """Calls `handler(kind)` after each complete list. Returns `unsubscribe`."""
        return self._shared.loads.add(handler)

    def on_restored(self, handler: Callable[[], object]) -> Callable[[], None]:
        """Calls `handler()` when etcd is found to have been restored from a snapshot. Returns `unsubscribe`.

        The cache then lists every kind again, and reports every object as updated.
        """
        return self._restores.add(handler)

    def info(self) -> ClusterInfo:
        kinds = list(self._kinds.values())
        return ClusterInfo(
            server=self.client.server,
            version=self._version,
            objects={cached.kind: len(cached.store) for cached in kinds},
            failed_kinds={each.kind: each.error for each in kinds if each.error},
            resources=list(self._resources.values()),
            synced_at=self._synced_at,
            error=str(self._failure[1]) if self._failure else self._discovery_error,
        )

    def _follow(self, kind: GroupKind, namespace: str) -> Any:
        metadata_only, timings = self.settings.metadata_only, self.settings.timings
        return watch.follow(
            self.client, kind, namespace, metadata_only=metadata_only, timings=timings, list_slots=self._list_slots
        )

    def _entry_of(self, manifest: Manifest) -> Entry:
        entry = Entry.of(manifest)
        if self.settings.inspect:
            try:
                entry.info, keep = self.settings.inspect(manifest, not entry.owners)
                entry.manifest = manifest if keep else None
            except Exception:
                _log.exception("the cache's inspect callback failed for %s", entry.key)
        return entry

    async def _load(self) -> None:
        try:
            await self._discover()
        except EngineError as error:
            self._failure = (time.monotonic(), error)
            raise
        for cached in list(self._kinds.values()):
            await cached.attempted.wait()
        self._synced_at = time.time()
        self._rediscovering = asyncio.create_task(self._keep_discovering())

    async def _discover(self) -> None:
        self._version = await self.client.version()
        resources, self._silent_versions = await self.client.discovery.all()
        self._discovery_error = None
        found = {resource.kind.group_kind: resource for resource in resources}
        for kind, resource in self._resources.items():
            if kind not in found and resource.kind.api_version in self._silent_versions:
                found[kind] = resource
        self._removed = (self._removed | self._resources.keys()) - found.keys()
        for kind in list(self._removed):
            # The watch itself reports a removed kind's objects as gone, so it is dropped only afterwards.
            if kind not in self._kinds or not len(self._kinds[kind].store):
                self.unwatch(kind)
                self._removed.discard(kind)
        self._resources = found
        for kind, resource in found.items():
            if is_worth_following(resource):
                self.watch(kind)

    async def _notice_new_kinds(self, new: Entry | None, old: Entry | None) -> None:
        if (entry := new or old) and entry.key.group_kind in _KINDS_THAT_ADD_KINDS:
            self._kinds_changed.set()

    async def _keep_discovering(self) -> None:
        delay = _REDISCOVER_SECONDS
        while True:
            try:
                async with asyncio.timeout(delay):
                    await self._kinds_changed.wait()
                await asyncio.sleep(0.1)  # changes come in bursts
                delay = 1.0  # discovery trails the CRD's own status, so look once more
            except TimeoutError:
                delay = _REDISCOVER_SECONDS
            self._kinds_changed.clear()
            try:
                await self._discover()
            except EngineError as error:
                _log.warning("cannot discover kinds: %s", error)
                delay, self._discovery_error = _FAILED_LOAD_SECONDS, str(error)
            else:
                self._reload_if_old()

    async def _keep_checking_for_restore(self) -> None:
        """The API server accepts a watch from a version that it has not reached, and sends nothing until it has."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.settings.timings.restore_check):
                    await self._shared.resumed.wait()
            self._shared.resumed.clear()
            with contextlib.suppress(EngineError):
                if await self._is_ahead_of_the_server():
                    _log.warning("the cluster's resource version has gone backwards; listing every kind again")
                    for informer in self._kinds.values():
                        informer.restart_after_restore()
                    self._restores.notify()
            await asyncio.sleep(self.settings.timings.first_retry)  # many watches resume together

    async def _is_ahead_of_the_server(self) -> bool:
        """One request, for the kind that has seen the highest version."""
        working = [informer for informer in self._kinds.values() if informer.resource and not informer.error]
        latest = max(working, key=lambda informer: as_number(informer.highest_version), default=None)
        if latest is None or latest.resource is None:
            return False
        seen = latest.highest_version
        return is_older(await current_version(self.client, latest.resource, latest.namespaces[0]), seen)

    def _reload_if_old(self) -> None:
        if self._synced_at is not None and time.time() - self._synced_at >= _RELOAD_SECONDS:
            self._synced_at = time.time()
            for cached in self._kinds.values():
                cached.restart()
