"""Decides which roots need a pass, by comparing what each last read with what the watches show.

A reported version that differs from the cached one has two possible causes. Either the object has changed,
or the cache is behind the worker, as it is after each of the worker's own writes. If the watch has shown the
reported version being replaced, the object has changed. Otherwise the read is "unconfirmed": the cache gets
a moment to catch up, and then the API server is asked.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from cachetools import FIFOCache

from kubebus_engine import ClusterCache, EngineError, Entry, GroupKind, Key, Manifest, UnknownKind, dig
from kubebus_engine.cache.versions import is_older
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.bus.bus import LEASE_SECONDS
from kubebus_runtime.bus.messages import ABSENT, UNKNOWN, Change, key_id
from kubebus_runtime.process.logs import log
from kubebus_watcher.clock import Clock
from kubebus_watcher.index import Index, Inputs, Job, Query

_CATCH_UP_SECONDS = 0.4
_CONFIRM_RETRY_SECONDS = 3.0
_REPORT_LAG_SECONDS = 0.5
_TICK_SECONDS = 0.05
_REPLACED_VERSIONS = 20_000
_LIVE_READS = 8

Read = Key | Query


class _Successor(NamedTuple):
    """The Change that replaced a version. A tuple takes far less memory than the model."""

    type: str
    resource_version: str
    seen_at: datetime


@dataclass(slots=True)
class _Running:
    """A pass under way. Changes wait for its report, because many are its own writes."""

    pass_id: str
    until: float
    held: dict[Job, Change] = field(default_factory=dict)


class Triggers:
    def __init__(self, cache: ClusterCache, wake: Callable[[Job, Change], None], clock: Clock) -> None:
        self.index = Index()
        self.roots: dict[GroupKind, set[str]] = {}  # the workers of each root kind
        self.on_older_version: Callable[[Key], None] = lambda _: None  # the server has one older than was reported
        self._cache = cache
        self._wake = wake
        self._clock = clock
        self._jobs: dict[str, Job] = {}  # by their key in the reports bucket
        self._running: dict[str, _Running] = {}
        self._replaced: FIFOCache[tuple[Key, str], _Successor] = FIFOCache(_REPLACED_VERSIONS)
        self._unconfirmed: dict[Job, set[Read]] = {}
        self._due: dict[Job, float] = {}

    def changed(self, change: Change, new: Entry | None, old: Entry | None) -> None:
        key = change.object
        if old is not None:
            self._replaced[key, old.resource_version] = _Successor(change.type, change.resource_version, change.seen_at)
        for job in self.index.readers(key):
            self._recheck(job, key, change)
        before = self.index.listers(key, old.labels) if old else set()
        after = self.index.listers(key, new.labels) if new else set()
        for job, query in before | after:
            if ((job, query) in before) != ((job, query) in after) or self.index.inputs[job].lists[query] is None:
                self._recheck(job, query, change)
        for worker in self.roots.get(key.group_kind, ()):
            job = Job(worker, key)
            inputs = self.index.inputs.get(job)
            if (inputs is None or key not in inputs.objects) and not self._hold(job, change):
                self._wake(job, change)

    def reported(self, name: str, job: Job, inputs: Inputs) -> None:
        self._jobs[name] = job
        self.index.put(job, inputs)
        for kind in inputs.kinds:
            self._cache.watch(kind)
        running = self._running.get(name)
        if running and running.pass_id != inputs.pass_id:
            running.held.setdefault(job, Change(object=job.root, type="resync"))
            return  # the next pass has begun already
        self._running.pop(name, None)
        self.compare(job, running.held.get(job) if running else None)

    def report_dropped(self, name: str) -> None:
        if job := self._jobs.pop(name, None):
            self.index.remove(job)
            self._forget_unconfirmed(job)
            # The root may have been made again while the pass that found it gone was running.
            if name not in self._running and self._cache.get(job.root):
                self._wake(job, Change(object=job.root, type="resync"))
            elif name in self._running:
                self._running[name].held.setdefault(job, Change(object=job.root, type="resync"))

    def leased(self, name: str, pass_id: str) -> None:
        job = self._jobs.get(name)
        if job is None or self.index.inputs[job].pass_id != pass_id:  # else this pass has reported already
            running = self._running.setdefault(name, _Running(pass_id, 0.0))
            running.pass_id, running.until = pass_id, self._clock() + LEASE_SECONDS

    def released(self, name: str) -> None:
        if running := self._running.get(name):
            running.until = self._clock() + _REPORT_LAG_SECONDS

    def compare(self, job: Job, held: Change | None = None) -> None:
        """Checks a whole report against the cache."""
        self._forget_unconfirmed(job)
        inputs = self.index.inputs.get(job)
        if inputs is None:
            if held and self._cache.get(job.root):
                self._wake(job, held)
            return
        for key, version in inputs.objects.items():
            if version != UNKNOWN and self._differs(inputs, key):
                if successor := self._replaced.get((key, version)):
                    self._wake_now(job, Change(object=key, **successor._asdict()))
                    return
                self._confirm_later(job, key)
        for query, members in inputs.lists.items():
            if members is not None and self._differs(inputs, query):
                self._confirm_later(job, query)

    def compare_if_idle(self, job: Job) -> None:
        if not self._hold(job, Change(object=job.root, type="resync")):
            self.compare(job)

    async def run(self) -> None:
        """Ends passes that never reported, and asks the API server about reads that are still unconfirmed."""
        slots = asyncio.Semaphore(_LIVE_READS)
        async with asyncio.TaskGroup() as tasks:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                now = self._clock()
                for name in [name for name, running in self._running.items() if running.until < now]:
                    for job, change in self._running.pop(name).held.items():
                        self.compare(job, change)
                for job in [job for job, due in self._due.items() if due < now]:
                    del self._due[job]
                    tasks.create_task(self._confirm(job, slots))

    def _recheck(self, job: Job, read: Read, change: Change) -> None:
        if self._hold(job, change):
            return
        inputs, unconfirmed = self.index.inputs[job], self._unconfirmed.get(job, set())
        if not self._differs(inputs, read):
            unconfirmed.discard(read)
            if not unconfirmed:
                self._forget_unconfirmed(job)
        elif read in unconfirmed and not (isinstance(read, Key) and (read, inputs.objects[read]) in self._replaced):
            self._confirm_later(job, read)  # this may be an older change than the one that the worker saw
        else:
            self._wake_now(job, change)

    def _differs(self, inputs: Inputs, read: Read) -> bool:
        """False where the cache cannot tell yet; the comparison is made again once the kind is listed."""
        if isinstance(read, Key):
            entry = self._cache.get(read)
            if entry is None:
                return inputs.objects[read] != ABSENT and self._cache.covers(read.group_kind, read.namespace)
            return entry.resource_version != inputs.objects[read]
        members = inputs.lists[read]
        return members is None or bool(self._disputed(read, members))

    def _disputed(self, query: Query, members: frozenset[Key]) -> set[Key]:
        """The objects that are in the list by the report or by the cache, but not by both."""
        cached = {entry.key for entry in self._cache.select(*query)}
        return cached ^ {key for key in members if self._cache.covers(query.kind, key.namespace)}

    def _hold(self, job: Job, change: Change) -> bool:
        running = self._running.get(key_id(*job)) if self._running else None
        if running:
            running.held[job] = change
        return running is not None

    def _confirm_later(self, job: Job, read: Read) -> None:
        self._unconfirmed.setdefault(job, set()).add(read)
        self._due.setdefault(job, self._clock() + _CATCH_UP_SECONDS)

    def _forget_unconfirmed(self, job: Job) -> None:
        self._unconfirmed.pop(job, None)
        self._due.pop(job, None)

    def _wake_now(self, job: Job, change: Change) -> None:
        self._forget_unconfirmed(job)
        self._wake(job, change)

    async def _confirm(self, job: Job, slots: asyncio.Semaphore) -> None:
        async with slots:
            if (inputs := self.index.inputs.get(job)) is None:
                return
            for read in list(self._unconfirmed.get(job, ())):
                try:
                    change = await self._live_change(inputs, read)
                except UnknownKind:
                    change = Change(object=job.root, type="resync")
                except EngineError as error:
                    log.debug("cannot check a read", root=str(job.root), error=str(error))
                    self._due.setdefault(job, self._clock() + _CONFIRM_RETRY_SECONDS)
                    return
                if self.index.inputs.get(job) is not inputs:
                    return  # a newer report has been compared since
                if change:
                    self._wake_now(job, change)
                    return

    async def _live_change(self, inputs: Inputs, read: Read) -> Change | None:
        if isinstance(read, Key):
            reported, live = inputs.objects[read], version_of(await self._live(read))
            if live == reported:
                return None
            if is_older(live, reported):
                self.on_older_version(read)
            happened = "deleted" if live == ABSENT else "added" if reported == ABSENT else "modified"
            return Change(object=read, type=happened, resource_version=live)
        # Each object is read by name. For a live list, etcd may have to send every object of the namespace.
        members = inputs.lists[read] or frozenset()
        for key in sorted(self._disputed(read, members)):
            found = await self._live(key)
            is_member = found is not None and read.matches(key, dig(found, "metadata", "labels", default={}))
            if is_member != (key in members):
                return Change(object=key, type="added" if is_member else "deleted")
        return None

    async def _live(self, key: Key) -> Manifest | None:
        return await self._cache.client.get(key.group_kind, key.name, key.namespace, metadata_only=True)
