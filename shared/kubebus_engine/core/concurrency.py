"""Many requests at once, but not so many that each needs a connection of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 16
_in_background: set[asyncio.Task[Any]] = set()


def in_background(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """For work that nobody waits for. asyncio itself does not keep a task alive."""
    _in_background.add(task := asyncio.create_task(work))
    task.add_done_callback(_in_background.discard)
    return task


async def concurrently(work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """The answers in the order of the items. The first error stops the rest, and is raised as it is."""
    numbered = list(enumerate(items))
    waiting = iter(numbered)
    answers: dict[int, R] = {}

    async def drain() -> None:
        for index, item in waiting:
            answers[index] = await work(item)

    tasks = [asyncio.create_task(drain()) for _ in numbered[:_AT_ONCE]]
    try:
        await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    return [answers[index] for index, _ in numbered]
