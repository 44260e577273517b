"""Lets concurrent callers share one piece of work."""

import asyncio
import time
import weakref
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from kubebus_engine.client.connections import StillConnecting
from kubebus_engine.core.errors import RepositoryUnavailable

T = TypeVar("T")
_RUNS_FOR_A_SERVER = 16
_QUEUE_SECONDS = 20
_HELD_SECONDS = 30


@dataclass
class _Run:
    task: asyncio.Task[Any]
    callers: int = 0


class SharedWork:
    """As Go's singleflight. The work is cancelled once nobody waits for it, and no result is kept."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, _Run] = {}

    async def run(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if (run := self._runs.get(key)) is None or run.task.done():
            run = self._runs[key] = _Run(asyncio.create_task(work()))
        run.callers += 1
        try:
            result: T = await asyncio.shield(run.task)
            return result
        finally:
            run.callers -= 1
            if not run.callers:
                if self._runs.get(key) is run:
                    del self._runs[key]
                if run.task.cancel():
                    await asyncio.wait([run.task])


@dataclass
class _SlowRun:
    task: asyncio.Task[Any]
    started: float
    is_late: bool = False  # a caller was sent away
    took: float = 0


class SlowWork:
    """Shared work for which a caller waits only `patience` seconds, so that it cannot use up a worker's passes.

    The work then goes on alone, and the caller gets StillConnecting and finds the result when it comes back. Nobody
    waits at all for a server that has been silent for that long. With no `patience`, this is SharedWork.
    """

    def __init__(self, patience: float | None = None) -> None:
        self._patience = patience
        self._shared = SharedWork()
        self._runs: dict[Hashable, _SlowRun] = {}
        self._silent_since: LRUCache[str, float] = LRUCache(1024)
        self._slots: weakref.WeakValueDictionary[str, asyncio.Semaphore] = weakref.WeakValueDictionary()

    async def run(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]], server: str = "") -> T:
        if self._patience is None:
            return await self._shared.run(key, work)
        if (run := self._runs.get(key)) is None or (run.task.done() and not run.is_late):
            run = self._runs[key] = _SlowRun(asyncio.create_task(self._in_turn(work, server)), time.monotonic())
            run.task.add_done_callback(lambda _: self._finished(key, run, server))
        if not run.task.done():
            since = min(run.started, self._silent_since.setdefault(server, run.started)) if server else run.started
            await asyncio.wait([run.task], timeout=max(0, since + self._patience - time.monotonic()))
        if not run.task.done():
            run.is_late = True
            raise StillConnecting(min(max(1, time.monotonic() - run.started), _HELD_SECONDS / 3))
        if run.is_late:  # the pass may yet be sent away for another source, and then needs this result again
            asyncio.get_running_loop().call_later(2 * run.took + 1, self._drop, key, run)
        result: T = run.task.result()
        return result

    async def _in_turn(self, work: Callable[[], Coroutine[Any, Any, T]], server: str) -> T:
        if not server:
            return await work()
        slots = self._slots.setdefault(server, asyncio.Semaphore(_RUNS_FOR_A_SERVER))
        try:
            await asyncio.wait_for(slots.acquire(), _QUEUE_SECONDS)
        except TimeoutError:
            raise RepositoryUnavailable(f"{server} has left {_RUNS_FOR_A_SERVER} requests unanswered") from None
        try:
            return await work()
        finally:
            slots.release()

    def _finished(self, key: Hashable, run: _SlowRun, server: str) -> None:
        run.took, error = time.monotonic() - run.started, run.task.cancelled() or run.task.exception()
        if not error or run.took < (self._patience or 0):
            self._silent_since.pop(server, None)
        if run.is_late and not (error is True or isinstance(error, StillConnecting)):
            asyncio.get_running_loop().call_later(_HELD_SECONDS, self._drop, key, run)
        else:
            self._drop(key, run)

    def _drop(self, key: Hashable, run: _SlowRun) -> None:
        if self._runs.get(key) is run:
            del self._runs[key]


class Recent(Generic[T]):
    """Answers that go out of date, such as the commit of a branch. Each caller says how old an answer may be."""

    def __init__(self, size: int = 1024) -> None:
        self._answers: LRUCache[Hashable, tuple[float, T]] = LRUCache(size)
        self._shared = SharedWork()

    def forget(self, key: Hashable) -> None:
        self._answers.pop(key, None)

    async def get(self, key: Hashable, max_age: float, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """An answer's age counts from when it was asked for, so one that was already under way may be too old."""
        earliest = time.monotonic() - max_age

        async def timed() -> tuple[float, T]:
            asked = time.monotonic()
            answer = self._answers[key] = (asked, await ask())
            return answer

        answer = self._answers.get(key)
        while answer is None or answer[0] < earliest:
            answer = await self._shared.run(key, timed)
        return answer[1]
