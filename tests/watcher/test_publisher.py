"""How events get onto a queue."""

import asyncio

from tests.watcher.scene import INPUT, in_a_scene

MANY = [f"r{number:02}" for number in range(20)]


@in_a_scene
async def test_routine_passes_wait_for_a_short_queue_and_a_change_goes_ahead_of_them(scene):
    await scene.settle(MANY)
    await scene.register("new code")
    await asyncio.sleep(5)
    assert scene.bus.queued == 8
    scene.edit(INPUT, "r19")
    assert await scene.woken(within=0.05) == [*(f"{name} resync" for name in MANY[:8]), "r19 modified"]
    assert await scene.woken(within=1) == [f"{name} resync" for name in MANY[8:16]]
    assert await scene.woken(within=1) == [f"{name} resync" for name in MANY[16:19]]


@in_a_scene
async def test_the_next_routine_passes_are_sent_together_when_the_last_one_begins(scene):
    await scene.settle(MANY)
    await scene.register("new code")
    await asyncio.sleep(5)
    for name in MANY[:7]:
        await scene.lease(name, "next")
    await asyncio.sleep(0.002)
    assert scene.bus.queued == 8
    await scene.lease(MANY[7], "next")
    await asyncio.sleep(0.002)
    assert scene.bus.queued == 16


@in_a_scene
async def test_a_routine_pass_is_dropped_when_the_root_reports_meanwhile(scene):
    await scene.settle()
    scene.bus.queued = 100
    scene.bus.reconnects += 1
    await asyncio.sleep(3)
    await scene.store(scene.report_of("a"))
    assert await scene.woken(within=1) == []
    assert await scene.woken(within=1) == ["b sweep"]


@in_a_scene
async def test_every_root_gets_a_pass_after_its_queue_was_full(scene):
    await scene.settle()
    scene.bus.room, scene.bus.queued = 100, 89
    await asyncio.sleep(6)
    scene.bus.queued = 0
    assert await scene.woken(within=6) == []
    scene.bus.queued = 100
    await asyncio.sleep(6)
    scene.bus.queued = 0
    assert await scene.woken(within=6) == ["a sweep", "b sweep"]


@in_a_scene
async def test_changes_to_one_root_that_wait_together_make_one_event(scene):
    await scene.settle()
    for _ in range(5):
        scene.edit(INPUT, "a")
    assert await scene.woken(within=1) == ["a modified"]


@in_a_scene
async def test_an_event_that_nats_refuses_is_sent_again_but_not_in_a_tight_loop(scene):
    await scene.settle()
    scene.bus.failures = 1000
    scene.edit(INPUT, "a")
    assert await scene.woken(within=5) == []
    assert scene.bus.failures > 900
    scene.bus.failures = 0
    assert await scene.woken(within=1) == ["a modified"]
