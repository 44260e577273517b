import asyncio
import contextlib

from kubebus_runtime.process.cancellation import cancel_until_done, patch_wait_for


async def test_a_bus_leaves_asyncio_as_it_is(start_nats, connect):
    await connect(start_nats())
    assert asyncio.wait_for is asyncio.tasks.wait_for


async def test_in_a_service_following_a_bucket_stops_whenever_it_is_cancelled(start_nats, connect, monkeypatch):
    monkeypatch.setattr(asyncio, "wait_for", asyncio.wait_for)  # so that it is put back
    patch_wait_for()
    bus = await connect(start_nats())

    async def follow(began):
        async with contextlib.aclosing(bus.follow(bus.reports)) as entries:
            async for _ in entries:
                began.set()

    await bus.ensure_shared()
    for number in range(50):
        await bus.reports.put(f"key{number}", b"value")
    for turns in range(12):
        following = asyncio.create_task(follow(began := asyncio.Event()))
        await began.wait()
        for _ in range(turns):
            await asyncio.sleep(0)
        following.cancel()
        await asyncio.wait([following], timeout=10)
        assert following.cancelled(), f"a cancellation after {turns} turns of the loop was lost"


async def test_a_task_that_loses_a_cancellation_gets_another():
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(0)
    await cancel_until_done(task)
    assert task.cancelled()
