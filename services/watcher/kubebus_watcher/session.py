"""The active watcher's work for as long as one NATS connection and one store last.

It holds nothing that it cannot rebuild, so after any fault on the bus the watcher starts a new session.
"""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable

from cachetools import TTLCache
from nats.js.kv import KeyValue
from pydantic import ValidationError

from kubebus_engine import ClusterCache, EngineError, Entry, GroupKind, InputError
from kubebus_engine.core.backoff import jitter
from kubebus_runtime.api.outcome import State
from kubebus_runtime.bus.bus import BUS_ERRORS, REGISTRATION_SECONDS, Bus
from kubebus_runtime.bus.messages import CHECKPOINT_KEY, Change, Registration, Report
from kubebus_runtime.process.logs import log
from kubebus_watcher import metrics
from kubebus_watcher.clock import Clock
from kubebus_watcher.filters import Filters
from kubebus_watcher.index import Inputs, Job
from kubebus_watcher.publisher import Publisher
from kubebus_watcher.replication import Replication
from kubebus_watcher.settings import WatcherSettings
from kubebus_watcher.triggers import Triggers

_KIND_POLL_SECONDS = 1.0
_COMPARISONS_PER_TURN = 200
_MARKER_SECONDS = 60.0
_QUEUE_CHECK_SECONDS = 1.0
_NEARLY_FULL = 0.9  # of its size limit; a queue that was full a moment ago is still above that at the next check


class Session:
    def __init__(
        self,
        bus: Bus,
        cache: ClusterCache,
        filters: Filters,
        settings: WatcherSettings,
        clock: Clock,
        *,
        sweep_first: bool,
    ) -> None:
        self.publisher = Publisher(bus)
        self.triggers = Triggers(cache, self._wake, clock)
        self.replication = Replication(bus, settings, clock)
        self.loaded = asyncio.Event()
        self._bus = bus
        self._cache = cache
        self._filters = filters
        self._sweep_seconds = settings.sweep_seconds
        self._sweep_first = sweep_first
        self._replicas: TTLCache[str, Registration] = TTLCache(math.inf, REGISTRATION_SECONDS, clock)
        self._fingerprints: dict[str, set[str]] = {}
        self._markers: dict[str, int] = {}  # the revision of each deleted report's marker

    async def run(self) -> None:
        async with contextlib.AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
            # Reports first: until they are all in, every root would look new.
            for bucket, handle in (
                (self._bus.reports, self._on_report),
                (self._bus.leases, self._on_lease),
                (self._bus.replicas, self._on_registration),
            ):
                caught_up = asyncio.Event()
                tasks.create_task(self._follow(bucket, handle, caught_up))
                await caught_up.wait()
            stack.callback(self._cache.on_resource_updated(self._on_change))
            stack.callback(self._cache.on_kind_listed(self._on_kind_listed))
            for work in (self.publisher.run, self.triggers.run, self._await_kinds, self._sweep, self._purge_markers):
                tasks.create_task(work())
            tasks.create_task(self._sweep_after_full_queues())
            tasks.create_task(self.replication.run(self.replicas, self.workers))
            for kind in self._cache.watched:
                await self._on_kind_listed(kind)
            self.loaded.set()

    def replicas(self) -> list[Registration]:
        return list(self._replicas.values())

    def resync_all(self) -> None:
        """Wakes every root that has a report, whatever the report says. The others are woken in any case."""
        for job in self.triggers.index.inputs:
            self.publisher.publish(job, Change(object=job.root, type="resync"))

    def workers(self) -> set[str]:
        return {worker for workers in self.triggers.roots.values() for worker in workers}

    def _is_wanted(self, job: Job) -> bool:
        """A root that has a report was inside the worker's filter, so it gets a pass when it leaves."""
        if job in self.triggers.index.inputs:
            return True
        return self._filters.admits(job.worker, job.root.group_kind, self._cache.get(job.root))

    def _wake(self, job: Job, change: Change) -> None:
        if self._is_wanted(job):
            self.publisher.publish(job, change)

    def _wake_when_idle(self, job: Job, reason: str) -> None:
        if self._is_wanted(job):
            self.publisher.publish_when_idle(job, reason)

    async def _on_change(self, new: Entry | None, old: Entry | None) -> None:
        entry = new or old
        assert entry is not None
        change = Change(
            object=entry.key,
            type="deleted" if new is None else "added" if old is None else "modified",
            resource_version=entry.resource_version,
        )
        self.triggers.changed(change, new, old)
        metrics.CHANGES.labels(str(entry.key.group_kind), change.type).inc()
        self.publisher.announce(change)

    async def _on_kind_listed(self, kind: GroupKind) -> None:
        for worker in self.triggers.roots.get(kind, ()):
            self._wake_unreported(worker, [kind])
        for count, (job, inputs) in enumerate(list(self.triggers.index.inputs.items())):
            if kind in inputs.kinds:
                self.triggers.compare_if_idle(job)
            if count % _COMPARISONS_PER_TURN == 0:
                await asyncio.sleep(0)

    def _on_report(self, name: str, value: bytes | None) -> None:
        if name == CHECKPOINT_KEY:
            return
        try:
            if value:
                report = Report.model_validate_json(value)
                job = Job(report.worker, report.root)
                self.triggers.reported(name, job, inputs := Inputs.of(report))
                if self._is_settled(job.worker, inputs):
                    self.publisher.drop_routine(job)
                return
        except (ValidationError, InputError):
            log.warning("malformed report", key=name)
        self.triggers.report_dropped(name)

    def _on_lease(self, name: str, value: bytes | None) -> None:
        if value:
            self.triggers.leased(name, value.decode(errors="replace"))
            self.publisher.pass_began(name.partition(".")[0])
        else:
            self.triggers.released(name)

    def _on_registration(self, name: str, value: bytes | None) -> None:
        try:
            if value:
                self._replicas[name] = Registration.model_validate_json(value)
            else:
                self._replicas.pop(name, None)
        except ValidationError:
            log.warning("malformed registration", key=name)
        # A worker stays known while it has no replica, so its queue fills for when it is back.
        worker = name.partition(".")[0]
        replicas = [each for each in self.replicas() if each.service == worker]
        fingerprints = {each.fingerprint for each in replicas}
        kinds = {kind for each in replicas for kind in each.roots}
        if kinds and fingerprints != self._fingerprints.get(worker):
            log.info("worker registered", worker=worker, roots=sorted(map(str, kinds)))
            self._fingerprints[worker] = fingerprints
            for workers in self.triggers.roots.values():
                workers.discard(worker)
            for kind in self._filters.register(worker, replicas):
                self._cache.unwatch(kind)  # so that it is listed again
            for kind in kinds:
                self.triggers.roots.setdefault(kind, set()).add(worker)
                self._cache.watch(kind)
            self._wake_unreported(worker, kinds)

    def _wake_unreported(self, worker: str, kinds: Iterable[GroupKind]) -> None:
        """Wakes roots that this worker's present code and settings have not seen."""
        for kind in kinds:
            for entry in self._cache.select(kind):
                inputs = self.triggers.index.inputs.get(Job(worker, entry.key))
                if inputs is None or not self._is_settled(worker, inputs):
                    self._wake_when_idle(Job(worker, entry.key), "resync")

    def _is_settled(self, worker: str, inputs: Inputs) -> bool:
        # A failed pass has not read all of its inputs, and its retry may have been lost with NATS's store.
        return inputs.fingerprint in self._fingerprints.get(worker, ()) and inputs.state != State.FAILED

    async def _await_kinds(self) -> None:
        waiting = self.triggers.index.awaiting_kind
        while True:
            await asyncio.sleep(_KIND_POLL_SECONDS)
            for kind in list(waiting):
                with contextlib.suppress(EngineError):
                    self._cache.client.discovery.forget(kind.group_kind)
                    await self._cache.client.discovery.resource(kind)
                    for job in waiting.pop(kind, ()):
                        self.publisher.publish(job, Change(object=kind.key(""), type="kind-served"))

    async def _sweep(self) -> None:
        # After a reconnect, NATS may have lost messages that were waiting for a retry.
        delay = 0.0 if self._sweep_first else jitter(self._sweep_seconds)
        while True:
            await asyncio.sleep(delay)
            for worker in self.workers():
                self._sweep_roots_of(worker)
            if delay:
                self._unwatch_unread_kinds()
            delay = jitter(self._sweep_seconds)

    async def _sweep_after_full_queues(self) -> None:
        """NATS should refuse a message that does not fit, but 2.9 may drop the oldest one to make room for it."""
        were_full: set[str] = set()
        while True:
            await asyncio.sleep(_QUEUE_CHECK_SECONDS)
            for worker in self.workers():
                with contextlib.suppress(*BUS_ERRORS):
                    info = await self._bus.js.stream_info(self._bus.queue_stream(worker))
                    if 0 < (info.config.max_bytes or 0) * _NEARLY_FULL < info.state.bytes:
                        were_full.add(worker)
                    elif worker in were_full:
                        were_full.remove(worker)
                        self._sweep_roots_of(worker)

    def _sweep_roots_of(self, worker: str) -> None:
        for kind, workers in self.triggers.roots.items():
            for entry in self._cache.select(kind) if worker in workers else ():
                self._wake_when_idle(Job(worker, entry.key), "sweep")

    def _unwatch_unread_kinds(self) -> None:
        for kind in self._cache.watched:
            if not self.triggers.index.kinds[kind] and not self.triggers.roots.get(kind):
                self._cache.unwatch(kind)

    async def _purge_markers(self) -> None:
        """A deleted report leaves a marker. Each stays for a while, so that every reader of the bucket sees it."""
        while True:
            markers, self._markers = self._markers, {}
            await asyncio.sleep(_MARKER_SECONDS)
            for name, revision in markers.items():
                with contextlib.suppress(*BUS_ERRORS):  # the next session finds it again
                    await self._bus.purge_dropped_report(name, revision)

    async def _follow(
        self, bucket: KeyValue, handle: Callable[[str, bytes | None], None], caught_up: asyncio.Event
    ) -> None:
        async with contextlib.aclosing(self._bus.follow(bucket)) as entries:
            async for entry in entries:
                if entry is None:
                    caught_up.set()
                else:
                    handle(entry.key, None if entry.operation else entry.value)
                    if entry.operation and bucket is self._bus.reports:
                        self._markers[entry.key] = entry.revision or 0
