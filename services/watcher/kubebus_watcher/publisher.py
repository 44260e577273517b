"""Publishes events to the workers' queues: changes at once, and routine passes only while a queue is short.

Whatever nobody waits for goes out in bursts. Waking NATS and a worker costs more than the message that wakes them.
"""

import asyncio
import contextlib
from collections import Counter, OrderedDict, defaultdict

from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.bus.messages import Change, Event
from kubebus_runtime.process.logs import log
from kubebus_watcher import metrics
from kubebus_watcher.index import Job

_SENDERS = 8
_SHORT_QUEUE = 8
_MEASURE_SECONDS = 0.1
_FEED_SECONDS = 0.1
_RETRY_SECONDS = 0.5


class Publisher:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._urgent: dict[Job, Change] = {}
        self._order: asyncio.Queue[Job] = asyncio.Queue()
        self._routine: dict[str, OrderedDict[Job, str]] = defaultdict(OrderedDict)
        self._depth: Counter[str] = Counter()  # estimated between measurements
        self._has_routine = asyncio.Event()
        self._feed: asyncio.Queue[Change] = asyncio.Queue()

    def publish(self, job: Job, change: Change) -> None:
        self._routine[job.worker].pop(job, None)
        if job not in self._urgent:
            self._urgent[job] = change
            self._order.put_nowait(job)
            self._depth[job.worker] += 1

    def publish_when_idle(self, job: Job, reason: str) -> None:
        self._routine[job.worker].setdefault(job, reason)
        self._has_routine.set()

    def announce(self, change: Change) -> None:
        self._feed.put_nowait(change)

    def pass_began(self, worker: str) -> None:
        if self._routine.get(worker):
            self._depth[worker] = max(0, self._depth[worker] - 1)
            if not self._depth[worker]:
                self._top_up(worker)

    def drop_routine(self, job: Job) -> None:
        self._routine[job.worker].pop(job, None)

    @property
    def is_drained(self) -> bool:
        """Whether no urgent event waits to be sent."""
        return not self._urgent

    def held_back(self, worker: str) -> int:
        return len(self._routine[worker])

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_SENDERS):
                tasks.create_task(self._send())
            tasks.create_task(self._measure_queues())
            tasks.create_task(self._write_feed())

    async def _send(self) -> None:
        while True:
            job = await self._order.get()
            change = self._urgent.pop(job)
            try:
                await self._bus.enqueue(job.worker, Event(root=job.root, cause=change))
            except BUS_ERRORS as error:
                # It may have been stored all the same, but a repeat costs only a pass.
                log.debug("cannot publish", root=str(job.root), error=repr(error))
                self.publish(job, change)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                metrics.WAKES.labels(job.worker, change.type).inc()

    async def _write_feed(self) -> None:
        while True:
            first = await self._feed.get()
            await asyncio.sleep(_FEED_SECONDS)
            for change in [first, *(self._feed.get_nowait() for _ in range(self._feed.qsize()))]:
                with contextlib.suppress(*BUS_ERRORS):
                    await self._bus.announce(change)

    async def _measure_queues(self) -> None:
        while True:
            await self._has_routine.wait()
            for worker in [worker for worker, jobs in self._routine.items() if jobs]:
                with contextlib.suppress(*BUS_ERRORS):
                    waiting = (await self._bus.queue_info(worker)).num_pending or 0
                    self._depth[worker] = waiting + sum(job.worker == worker for job in self._urgent)
                    self._top_up(worker)
            if not any(self._routine.values()):
                self._has_routine.clear()
            await asyncio.sleep(_MEASURE_SECONDS)

    def _top_up(self, worker: str) -> None:
        jobs = self._routine[worker]
        while jobs and self._depth[worker] < _SHORT_QUEUE:
            job, reason = jobs.popitem(last=False)
            self.publish(job, Change(object=job.root, type=reason))
