"""Brings existing streams to the configured number of copies, and reports those that have fewer.

Only the active watcher changes a stream. During a rolling update, old and new Pods have different settings, so
it goes by what all live replicas have registered, and not by its own setting alone.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable

from nats.js.api import ClusterInfo

from kubebus_runtime.bus.bus import BUS_ERRORS, REGISTRATION_SECONDS, Bus
from kubebus_runtime.bus.connection import describe
from kubebus_runtime.bus.messages import Registration, StreamCopies
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import ServiceSettings
from kubebus_watcher.clock import Clock

_CHECK_SECONDS = 5.0
# Long enough for every replica to register again after a restart of its own, or of NATS.
_AGREEMENT_SECONDS = 4 * REGISTRATION_SECONDS


class ReplicaTarget:
    """Raises the number of copies as soon as one replica asks. Lowers it only when all have asked for a while."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._highest = 1
        self._all_set = False
        self._since = clock()

    def observe(self, settings: Collection[int | None]) -> None:
        """`settings` has each live replica's KUBEBUS_NATS_REPLICAS, or None where that is not set."""
        state = max(filter(None, settings), default=1), bool(settings) and all(settings)
        if state != (self._highest, self._all_set):
            (self._highest, self._all_set), self._since = state, self._clock()

    def wanted(self, configured: int) -> int:
        is_agreed = self._all_set and self._clock() - self._since >= _AGREEMENT_SECONDS
        return self._highest if is_agreed else max(self._highest, configured)


class Replication:
    def __init__(self, bus: Bus, settings: ServiceSettings, clock: Clock) -> None:
        self.streams: list[StreamCopies] = []
        self._bus = bus
        self._settings = settings
        self._target = ReplicaTarget(clock)

    async def run(self, replicas: Callable[[], list[Registration]], workers: Callable[[], Iterable[str]]) -> None:
        while True:
            await self.check(replicas(), workers())
            await asyncio.sleep(_CHECK_SECONDS)

    async def check(self, replicas: Iterable[Registration], workers: Iterable[str]) -> None:
        self._target.observe([replica.nats_replicas for replica in replicas])
        queues = (self._reconcile(self._bus.queue_stream(worker), worker) for worker in sorted(workers))
        streams = await asyncio.gather(*map(self._reconcile, self._bus.streams.shared), *queues)
        for stream in streams:
            if stream not in self.streams and (problem := stream.shortfall or stream.error):
                log.warning("a stream is not as configured", stream=stream.name, error=problem)
        self.streams = streams

    async def _reconcile(self, name: str, worker: str | None = None) -> StreamCopies:
        wanted, current = self._target.wanted(1), 0
        try:
            info = await self._bus.js.stream_info(name)
            configured, current = info.config.num_replicas or 1, _current_copies(info.cluster)
            wanted = self._target.wanted(configured)
            await self._grow(name, info.config.max_bytes or 0)
            if wanted > 1 and not (info.cluster and info.cluster.name):
                # NATS 2.9 would accept the update here, and still keep one copy.
                return StreamCopies(name=name, wanted=wanted, current=current, error="this NATS is not a cluster")
            if wanted != configured:
                await self._bus.streams.update(name, num_replicas=wanted)
                log.info("changed a stream's number of copies", stream=name, before=configured, after=wanted)
            if worker and current > 1:  # a queue is of no use without its consumer, which NATS copies separately
                current = min(current, _current_copies((await self._bus.queue_info(worker)).cluster))
        except BUS_ERRORS as error:
            return StreamCopies(name=name, wanted=wanted, current=current, error=describe(error))
        return StreamCopies(name=name, wanted=wanted, current=current)

    async def _grow(self, name: str, max_bytes: int) -> None:
        """Follows a raised KUBEBUS_NATS_STORAGE. A limit is never lowered or added, as that could drop messages."""
        if 0 < max_bytes < (size := self._bus.streams.size_limit(name, self._settings.nats_storage or 0)):
            await self._bus.streams.update(name, max_bytes=size)
            log.info("raised a stream's size limit", stream=name, before=max_bytes, after=size)


def _current_copies(cluster: ClusterInfo | None) -> int:
    """The leader, and each follower that has caught up with it."""
    if cluster is None:
        return 1
    return 1 + sum(bool(peer.current and peer.name != cluster.leader) for peer in cluster.replicas or ())
