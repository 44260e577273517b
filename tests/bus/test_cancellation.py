import asyncio
import contextlib

from kubebus_runtime.process.cancellation import cancel_until_done
from tests.support.services import on_bus


def test_following_a_bucket_stops_whenever_it_is_cancelled(stack, namespace):
    async def follow(bus, began):
        async with contextlib.aclosing(bus.follow(bus.reports)) as entries:
            async for _ in entries:
                began.set()

    async def work(bus):
        await bus.ensure_shared()
        for number in range(50):
            await bus.reports.put(f"key{number}", b"value")
        for turns in range(12):
            following = asyncio.create_task(follow(bus, began := asyncio.Event()))
            await began.wait()
            for _ in range(turns):
                await asyncio.sleep(0)
            following.cancel()
            await asyncio.wait([following], timeout=10)
            assert following.cancelled(), f"a cancellation after {turns} turns of the loop was lost"

    on_bus(stack, work, installation=namespace.replace("-", ""))


async def test_a_task_that_loses_a_cancellation_gets_another():
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(0)
    await cancel_until_done(task)
    assert task.cancelled()
