"""Many requests at once, but not so many that each needs a connection of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 16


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
