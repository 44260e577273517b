"""The cache of one kind: its watches, its entries and its errors."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from kubebus_engine.cache import watch
from kubebus_engine.cache.store import Entry, Store
from kubebus_engine.cache.subscribers import Subscribers
from kubebus_engine.cache.versions import as_number
from kubebus_engine.client.discovery import ApiResource
from kubebus_engine.core.errors import EngineError, UnknownKind
from kubebus_engine.core.objects import GroupKind, Key, Manifest

Follow = Callable[[GroupKind, str], AsyncGenerator[watch.WatchEvent, None]]


@dataclass(frozen=True, slots=True)
class Shared:
    """What every kind of one cache has in common."""

    follow: Follow
    entry_of: Callable[[Manifest], Entry]
    updates: Subscribers[[Entry | None, Entry | None]]
    events: Subscribers[[str, Manifest]]
    loads: Subscribers[[GroupKind]]
    resumed: asyncio.Event  # a watch works again after a failure


class Informer:
    def __init__(self, kind: GroupKind, shared: Shared, *, announce_first_list: bool) -> None:
        self.kind = kind
        self.store = Store()
        self.resource: ApiResource | None = None
        self.highest_version = ""
        self.attempted = asyncio.Event()  # each namespace has been listed, or has failed
        self._shared = shared
        self._announce = announce_first_list
        self._listed: set[str] = set()
        self._restored: set[str] = set()  # namespaces whose entries are from before a restore of etcd
        self._errors: dict[str, EngineError] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, namespaces: tuple[str, ...]) -> None:
        self._tasks = {namespace: asyncio.create_task(self._run(namespace)) for namespace in namespaces}

    def stop(self) -> list[asyncio.Task[Any]]:
        for task in self._tasks.values():
            task.cancel()
        return list(self._tasks.values())

    def restart(self) -> None:
        """Lists anew. The entries stay meanwhile, so only what has changed or vanished is reported."""
        self.stop()
        self.start(tuple(self._tasks))

    def restart_after_restore(self) -> None:
        """Lists anew and reports every entry, because one version may now stand for different content."""
        self.highest_version, self._restored = "", set(self._tasks)
        self.restart()

    @property
    def namespaces(self) -> list[str]:
        return list(self._tasks)

    @property
    def error(self) -> EngineError | None:
        return next(iter(self._errors.values()), None)

    @property
    def crashed(self) -> bool:
        return any(task.done() and (task.cancelled() or task.exception()) for task in self._tasks.values())

    def covers(self, namespace: str) -> bool:
        """Whether an object that is missing from this namespace's entries is really absent."""
        return "" in self._listed or namespace in self._listed

    async def _run(self, namespace: str) -> None:
        unlisted: set[Key] = set()
        async with aclosing(self._shared.follow(self.kind, namespace)) as events:
            async for event in events:
                match event:
                    case watch.Changed(change, manifest):
                        self._advance(manifest["metadata"]["resourceVersion"])
                        self._change(change, manifest)
                    case watch.Bookmark(version):
                        self._advance(version)
                    case watch.ListStarted(resource):
                        self.resource = resource
                        if namespace and not resource.namespaced:
                            self._watch_cluster_wide()
                            return
                        unlisted = {entry.key for entry in self.store.select(namespace)}
                    case watch.Listed(manifests):
                        restored = namespace in self._restored
                        for manifest in manifests:
                            unlisted.discard(self._put(manifest, self._announces(namespace), restored))
                    case watch.ListFinished(version):
                        self._advance(version)
                        self._restored.discard(namespace)
                        self._remove(unlisted)
                        self._listed.add(namespace)
                        self._record_attempt(namespace, None)
                        self._shared.loads.notify(self.kind)
                    case watch.Watching():
                        self._record_attempt(namespace, None)
                    case watch.Failed(error):
                        if isinstance(error, UnknownKind):
                            self._kind_removed(namespace)
                        self._record_attempt(namespace, error)

    def _watch_cluster_wide(self) -> None:
        """The kind has turned out to have no namespaces, so one watch replaces those per namespace."""
        for task in self._tasks.values():
            if task is not asyncio.current_task():
                task.cancel()
        self._errors.clear()
        self.start(("",))

    def _advance(self, version: str) -> None:
        self.highest_version = max(self.highest_version, version, key=as_number)

    def _announces(self, namespace: str) -> bool:
        return self._announce or namespace in self._listed or namespace in self._errors

    def _record_attempt(self, namespace: str, error: EngineError | None) -> None:
        if error is None:
            if self._errors.pop(namespace, None):
                self._shared.resumed.set()
        else:
            self._errors[namespace] = error
        if all(each in self._listed or each in self._errors for each in self._tasks):
            self.attempted.set()

    def _kind_removed(self, namespace: str) -> None:
        self.resource = None
        self._remove({entry.key for entry in self.store.select(namespace)})

    def _change(self, change: str, manifest: Manifest) -> None:
        if change == "DELETED":
            self._remove({Entry.of(manifest).key})
        else:
            self._put(manifest, announce=True)
        self._shared.events.notify(change, manifest)

    def _put(self, manifest: Manifest, announce: bool, even_if_same: bool = False) -> Key:
        new = self._shared.entry_of(manifest)
        old = self.store.put(new)
        if announce and (old is None or even_if_same or old.resource_version != new.resource_version):
            self._shared.updates.notify(new, old)
        return new.key

    def _remove(self, keys: set[Key]) -> None:
        for key in keys:
            if old := self.store.remove(key):
                self._shared.updates.notify(None, old)
