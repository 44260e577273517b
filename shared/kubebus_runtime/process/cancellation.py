"""Python 3.11 can lose a cancellation, and whoever waits for that task then waits for ever."""

import asyncio
import sys
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")

_AGAIN_SECONDS = 1.0


async def cancel_until_done(task: asyncio.Task[Any]) -> None:
    """A TaskGroup drops a cancellation that comes together with a child's error, so it is repeated."""
    while task.cancel():
        await asyncio.wait([task], timeout=_AGAIN_SECONDS)


def patch_wait_for() -> None:
    """Before 3.12, `asyncio.wait_for` drops a cancellation that comes together with the result.

    nats-py waits for every answer that way. This changes the whole process, so only an entry point may call it.
    """
    if sys.version_info < (3, 12):
        vars(asyncio)["wait_for"] = _wait_for


async def _wait_for(fut: Awaitable[T], timeout: float | None) -> T:
    async with asyncio.timeout(timeout):
        return await fut
