"""One watcher is active at a time."""

import asyncio

from tests.watcher.scene import INPUT, in_a_scene


@in_a_scene
async def test_a_standby_waits_for_as_long_as_the_lease_is_renewed(scene):
    await scene.settle()
    scene.start("second")
    await asyncio.sleep(60)
    assert scene.active() == ["first"]
    scene.edit(INPUT, "a")
    assert await scene.woken(within=1) == ["a modified"]


@in_a_scene
async def test_a_standby_takes_over_when_the_lease_expires_and_wakes_only_what_changed(scene):
    await scene.settle()
    scene.start("second")
    await asyncio.sleep(5)
    await scene.kill("first")
    scene.edit(INPUT, "a")
    assert (await scene.woken(within=7.5), scene.active()) == ([], [])
    assert (await scene.woken(within=7), scene.active()) == (["a modified"], ["second"])


@in_a_scene
async def test_a_watcher_that_stops_hands_over_at_once(scene):
    first = await scene.settle()
    scene.start("second")
    first.stopping.set()
    await asyncio.sleep(3)
    assert "second" in scene.active()


@in_a_scene
async def test_a_watcher_that_cannot_renew_stands_down_before_its_lease_expires(scene):
    service = await scene.settle()
    scene.cluster.is_down = True
    await asyncio.sleep(4)
    assert scene.active() == ["first"]
    await asyncio.sleep(4.9)  # it last renewed a second before the outage
    assert scene.active() == []
    assert service.probes.unready() == ["election: the API server is down"]
    scene.cluster.is_down = False
    assert await scene.woken(within=4) == []
    assert (scene.active(), service.probes.unready()) == (["first"], [])
