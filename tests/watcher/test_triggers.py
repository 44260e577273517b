"""Which roots are woken, and when."""

import pytest

from kubebus_runtime.bus.messages import RootFilter, key_id
from tests.watcher.scene import INPUT, ROOT, in_a_scene


@in_a_scene
async def test_a_change_wakes_its_readers_and_no_other_root(scene):
    await scene.settle()
    scene.edit(INPUT, "a")
    scene.edit(INPUT, "unread")
    scene.edit(ROOT, "new")
    assert await scene.woken(within=0.1) == ["a modified", "new added"]
    assert await scene.woken(within=60) == []


@in_a_scene
async def test_joining_a_list_wakes_its_reader_and_editing_an_outsider_does_not(scene):
    await scene.settle()
    await scene.store(scene.report_of("a", members=[]))
    scene.edit(INPUT, "x", team="b")
    assert await scene.woken(within=2) == []
    scene.edit(INPUT, "x", team="a")
    assert await scene.woken(within=0.1) == ["a modified"]


@pytest.mark.parametrize(
    ("members", "team", "lag", "woken"),
    [([], "a", 0, ["a added"]), (["x"], "b", 0, ["a deleted"]), (["x"], "a", 5, [])],
    ids=["joined", "left", "the cache is behind"],
)
@in_a_scene
async def test_a_list_that_differs_from_the_cache_costs_one_read_by_name(scene, members, team, lag, woken):
    await scene.settle()
    scene.cluster.lag = lag
    scene.edit(INPUT, "x", team=team)
    await scene.woken(within=0.1)
    await scene.store(scene.report_of("a", members=members))
    assert await scene.woken(within=20) == woken
    assert [key.name for key in scene.cluster.reads if key.kind == INPUT.kind] == ["x"]


@pytest.mark.parametrize(("read_after_the_edit", "woken"), [(True, []), (False, ["a modified"])])
@in_a_scene
async def test_changes_during_a_pass_wait_for_its_report(scene, read_after_the_edit, woken):
    await scene.settle()
    await scene.lease("a", "p")
    before = scene.report_of("a", "p")
    scene.edit(INPUT, "a")
    assert await scene.woken(within=5) == []
    await scene.store(scene.report_of("a", "p") if read_after_the_edit else before)
    await scene.lease("a", None)
    assert await scene.woken(within=0.1) == woken
    assert await scene.woken(within=30) == []


@pytest.mark.parametrize(("releases", "quiet_for"), [(True, 0.4), (False, 8.9)])
@in_a_scene
async def test_a_pass_that_never_reports_holds_changes_only_as_long_as_its_lease(scene, releases, quiet_for):
    await scene.settle()
    await scene.lease("a", "p")
    scene.edit(INPUT, "a")
    assert await scene.woken(within=1) == []
    if releases:
        await scene.lease("a", None)
    assert await scene.woken(within=quiet_for) == []
    assert await scene.woken(within=0.3) == ["a modified"]


@pytest.mark.parametrize(("lag", "asks"), [(0.2, False), (5, True)])
@in_a_scene
async def test_a_cache_that_is_behind_the_worker_costs_no_pass(scene, lag, asks):
    await scene.settle()
    scene.cluster.lag = lag
    scene.edit(INPUT, "a")
    scene.edit(INPUT, "a")
    await scene.store(scene.report_of("a"))
    assert await scene.woken(within=20) == []
    assert (INPUT.key("a", "n") in scene.cluster.reads) == asks


@in_a_scene
async def test_a_change_that_the_watch_is_late_with_is_found_by_asking(scene):
    await scene.settle()
    scene.cluster.lag = 60
    scene.edit(INPUT, "a")
    await scene.store(scene.report_of("a"))
    scene.edit(INPUT, "a")
    assert await scene.woken(within=0.3) == []
    assert await scene.woken(within=0.3) == ["a modified"]


@in_a_scene
async def test_a_new_watcher_wakes_what_changed_failed_or_has_no_report(scene):
    for name in ("same", "changed", "failed", "unreported"):
        scene.edit(ROOT, name)
    for name, state in (("same", "ready"), ("changed", "ready"), ("failed", "failed")):
        await scene.store(scene.report_of(name, state=state))
    scene.edit(INPUT, "changed")
    await scene.register()
    scene.start()
    assert await scene.woken(within=10) == ["changed added", "failed resync", "unreported resync"]


@in_a_scene
async def test_new_code_and_a_reconnection_each_give_every_root_a_pass(scene):
    await scene.settle()
    scene.bus.reconnects += 1
    assert await scene.woken(within=3) == ["a sweep", "b sweep"]
    await scene.register("new code")
    assert await scene.woken(within=3) == ["a resync", "b resync"]


@in_a_scene
async def test_the_sweep_runs_every_root(scene):
    await scene.settle(sweep_seconds=50)
    assert await scene.woken(within=36) == []
    assert await scene.woken(within=22) == ["a sweep", "b sweep"]


@in_a_scene
async def test_an_object_outside_a_workers_filter_wakes_nothing_until_it_joins(scene):
    await scene.settle()
    scene.edit(ROOT, "c")
    assert await scene.woken(within=1) == ["c added"]
    await scene.register("filtered", [RootFilter(kind=ROOT.group_kind, labels="wanted")])
    assert await scene.woken(within=3) == ["a resync", "b resync"]  # they have reports, and may have children
    scene.edit(ROOT, "c", other="label")
    scene.edit(ROOT, "d")
    assert await scene.woken(within=3) == []
    scene.edit(ROOT, "d", wanted="yes")
    assert await scene.woken(within=1) == ["d modified"]


@in_a_scene
async def test_a_dropped_reports_marker_goes_after_a_minute_or_two_and_a_new_report_stays(scene):
    await scene.settle()
    gone, back = (key_id("w", ROOT.key(name, "n")) for name in "ab")
    for name in (gone, back):
        await scene.bus.reports.put(name, None)
    await scene.store(scene.report_of("b"))
    await scene.woken(within=59)
    assert gone in scene.bus.reports.entries
    await scene.woken(within=62)
    assert {gone, back}.intersection(scene.bus.reports.entries) == {back}
