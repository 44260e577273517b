"""Lets concurrent callers share one piece of work."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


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


class Recent(Generic[T]):
    """Answers that go out of date, such as the commit of a branch. Each caller says how old an answer may be."""

    def __init__(self, size: int = 1024) -> None:
        self._answers: LRUCache[Hashable, tuple[float, T]] = LRUCache(size)
        self._shared = SharedWork()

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
