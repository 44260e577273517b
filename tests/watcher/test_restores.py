"""etcd is restored from a snapshot. `make chaos` does the same to a real one."""

import asyncio

import pytest

from kubebus_engine import CacheSettings, ClusterCache, Kind
from kubebus_engine.cache.versions import is_older
from tests.watcher.scene import INPUT, in_a_scene

OTHER = Kind("v1", "Other")
EVERY_ROOT = {"a resync", "b resync"}


async def edit_after_a_snapshot(scene, seconds):
    """Gives the snapshot. The edit has had its pass, whose report holds a version that the snapshot lacks."""
    snapshot = scene.cluster.snapshot()
    await asyncio.sleep(seconds)
    for _ in range(100):
        scene.edit(INPUT, "a")
    await scene.store(scene.report_of("a"))
    await scene.woken(within=seconds or 0.1)
    return snapshot


@pytest.mark.parametrize("watcher", ["stays", "loses its lease", "is replaced"])
@in_a_scene
async def test_a_restore_is_noticed_although_every_reported_version_matches_again(scene, watcher):
    await scene.settle()
    snapshot = await edit_after_a_snapshot(scene, 5)
    reported = scene.cluster.version(INPUT.key("a", "n"))
    if watcher == "is replaced":
        await scene.kill()
    scene.cluster.is_down = True
    await asyncio.sleep(1 if watcher == "stays" else 20)
    scene.cluster.restore(snapshot)
    while scene.cluster.version(INPUT.key("a", "n")) != reported:
        scene.edit(INPUT, "a")
    for _ in range(100):
        scene.edit(OTHER, "busy")
    scene.cluster.restart_api_server()
    scene.cluster.is_down = False
    if watcher == "is replaced":
        scene.start("second")
    assert set(await scene.woken(within=20)) == EVERY_ROOT
    assert await scene.woken(within=60) == []


@pytest.mark.parametrize("watcher", ["stays", "is replaced"])
@in_a_scene
async def test_a_snapshot_from_since_the_last_renewal_is_noticed_by_its_versions(scene, watcher):
    await scene.settle()
    scene.cluster.restore(await edit_after_a_snapshot(scene, 0))
    scene.cluster.restart_api_server()
    if watcher == "is replaced":
        await scene.kill()
        scene.start("second")
    assert set(await scene.woken(within=20)) >= EVERY_ROOT
    assert await scene.woken(within=60) == []  # although no pass has replaced the old report
    scene.edit(INPUT, "b")
    assert await scene.woken(within=0.1) == ["b modified"]


@in_a_scene
async def test_an_api_server_that_was_not_restarted_is_named_and_polled(scene):
    service = await scene.settle()
    scene.cluster.restore(await edit_after_a_snapshot(scene, 5))
    assert set(await scene.woken(within=5)) >= EVERY_ROOT
    (problem,) = service.probes.unready()
    assert "restart every kube-apiserver" in problem
    assert all("restart every kube-apiserver" in watch.error for watch in scene.bus.registered["first"].watches)
    await scene.store(scene.report_of("a"))
    scene.edit(INPUT, "b")
    assert set(await scene.woken(within=13)) == {"b modified"}

    scene.cluster.restart_api_server()
    assert set(await scene.woken(within=13)) >= EVERY_ROOT
    assert service.probes.unready() == []
    scene.edit(INPUT, "a")
    assert await scene.woken(within=0.1) == ["a modified"]


@in_a_scene
async def test_a_resync_that_was_never_published_is_made_by_the_next_watcher(scene):
    await scene.settle()
    snapshot = scene.cluster.snapshot()
    await asyncio.sleep(60)
    scene.bus.failures = 10**6
    scene.cluster.restore(snapshot)
    scene.cluster.restart_api_server()
    await asyncio.sleep(5)
    await scene.kill()
    scene.bus.failures = 0
    scene.start("second")
    assert set(await scene.woken(within=20)) == EVERY_ROOT


@in_a_scene
async def test_any_cache_lists_again_and_reports_an_object_whose_version_was_reused(scene):
    updates = []

    async def record(new, _old):
        updates.append(new and new.labels["colour"])

    scene.edit(INPUT, "a", colour="red")
    async with ClusterCache(scene.cluster, CacheSettings(metadata_only=True)) as cache:
        cache.on_resource_updated(record)
        cache.watch(INPUT.group_kind)
        await asyncio.sleep(1)
        snapshot = scene.cluster.snapshot()
        scene.edit(INPUT, "a", colour="green")
        scene.edit(INPUT, "b", colour="green")
        await asyncio.sleep(30)
        scene.cluster.restore(snapshot)
        scene.edit(INPUT, "a", colour="blue")
        scene.cluster.restart_api_server()
        await asyncio.sleep(3)
        assert [entry.labels["colour"] for entry in cache.select(INPUT.group_kind)] == ["blue"]
    assert updates == ["green", "green", "blue", None]


@pytest.mark.parametrize(
    ("version", "than", "older"),
    [("9", "10", True), ("10", "10", False), ("", "10", False), ("0", "10", False), ("1/2", "3/4", False)],
)
def test_only_numbers_have_an_order(version, than, older):
    assert is_older(version, than) == older
