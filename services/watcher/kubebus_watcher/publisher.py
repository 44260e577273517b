"""Gets wake-ups onto the workers' queues: changes at once, and routine passes while a queue is shallow."""

import asyncio
from collections import defaultdict

from kubebus_runtime.bus import BUS_ERRORS, Bus
from kubebus_runtime.logs import log
from kubebus_runtime.messages import Change, Event
from kubebus_watcher import metrics
from kubebus_watcher.index import Job

_SENDERS = 8
_SHALLOW = 16
_POLL_SECONDS = 0.02
_STALLED_POLL_SECONDS = 0.5
_RETRY_SECONDS = 0.5


class Publisher:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._urgent: dict[Job, Change] = {}
        self._order: asyncio.Queue[Job] = asyncio.Queue()
        self._routine: dict[str, dict[Job, str]] = defaultdict(dict)
        self._has_routine = asyncio.Event()

    def now(self, job: Job, change: Change) -> None:
        self._routine[job.worker].pop(job, None)
        if job not in self._urgent:
            self._urgent[job] = change
            self._order.put_nowait(job)

    def when_idle(self, job: Job, reason: str) -> None:
        self._routine[job.worker].setdefault(job, reason)
        self._has_routine.set()

    def drop_routine(self, job: Job) -> None:
        self._routine[job.worker].pop(job, None)

    def held_back(self, worker: str) -> int:
        return len(self._routine[worker])

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_SENDERS):
                tasks.create_task(self._send())
            tasks.create_task(self._trickle())

    async def _send(self) -> None:
        while True:
            job = await self._order.get()
            change = self._urgent.pop(job)
            try:
                await self._bus.enqueue(job.worker, Event(root=job.root, cause=change))
            except BUS_ERRORS as error:
                # It may have been stored all the same, but a repeat costs only a pass.
                log.debug("cannot publish", root=str(job.root), error=repr(error))
                self.now(job, change)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                metrics.WAKES.labels(job.worker, change.type).inc()

    async def _trickle(self) -> None:
        delay = _POLL_SECONDS
        while True:
            await self._has_routine.wait()
            moved = sum([await self._top_up(worker) for worker, jobs in list(self._routine.items()) if jobs])
            if not any(self._routine.values()):
                self._has_routine.clear()
            delay = _POLL_SECONDS if moved else min(delay * 1.5, _STALLED_POLL_SECONDS)
            await asyncio.sleep(delay)

    async def _top_up(self, worker: str) -> int:
        try:
            depth = (await self._bus.queue_info(worker)).num_pending or 0
        except BUS_ERRORS:
            return 0
        jobs = self._routine[worker]
        count = min(len(jobs), max(0, _SHALLOW - depth - len(self._urgent)))
        for _ in range(count):
            job = next(iter(jobs))
            self.now(job, Change(object=job.root, type=jobs[job]))
        return count
