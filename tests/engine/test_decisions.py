"""What a sync decides to delete and to wait for. No cluster is needed."""

import asyncio

import pytest

from kubebus_engine import App, Entry, GroupKind, RecordedState, SyncOptions, SyncState, compare, key_of, kind_of
from kubebus_engine.cache import watch
from kubebus_engine.cache.informer import Informer, Shared
from kubebus_engine.cache.subscribers import Subscribers
from kubebus_engine.core.hooks import SyncPhase, delete_policies
from kubebus_engine.gitops.sync.operation import Operation
from kubebus_engine.gitops.sync.readiness import is_awaited
from kubebus_engine.gitops.sync.state import Code, Phase
from kubebus_engine.gitops.sync.tasks import Task, plan
from kubebus_engine.gitops.sync.writes import is_abandoned
from kubebus_runtime.offline.simulation import Simulation
from tests.engine.apps import A, config_map, crd, thing, with_metadata

APP = App("shop", "shop")
NAMESPACE = thing("v1", "Namespace", "shop")


async def compared(lives=(), hooks=(), **options):
    cluster = Simulation()
    recorded = {key_of(each): kind_of(cluster.put(APP.mark(each))) for each in lives}
    return await compare(RecordedState(cluster, recorded), hooks, APP, SyncOptions(prune=True, **options))


@pytest.mark.parametrize(
    ("hook", "named", "expected"),
    [
        (config_map("map"), "", {"BeforeHookCreation"}),
        (NAMESPACE, "", set()),
        (NAMESPACE, "HookSucceeded", {"HookSucceeded"}),
        (crd(), "", set()),
        (crd(), "BeforeHookCreation,HookSucceeded", set()),
    ],
)
def test_a_hook_does_not_take_other_objects_with_it(hook, named, expected):
    assert delete_policies(with_metadata(hook, annotations={A + "hook-delete-policy": named})) == expected


@pytest.mark.parametrize(("phase", "pruned"), [("PreSync", False), ("PostDelete", True)])
async def test_an_object_that_became_a_sync_hook_is_not_pruned(phase, pruned):
    comparison = await compared([config_map("map", "shop")], [config_map("map", "shop", hook=phase)])
    assert any(pair.prunable for pair in comparison.pairs) == pruned


@pytest.mark.parametrize("approved", [False, True])
async def test_a_namespace_stays_while_an_object_in_it_awaits_approval(approved):
    first = with_metadata(NAMESPACE, annotations={A + "sync-wave": "1"})  # prunes go from the last wave to the first
    lives = [first, config_map("map", "shop", options="Prune=confirm")]
    comparison = await compared(lives, allow_empty=True, confirmed=lambda: approved)
    await (operation := Operation(comparison, SyncState(), save=lambda _: asyncio.sleep(0))).step()
    assert (comparison.live.client.find(key_of(NAMESPACE)) is None) == approved
    assert any(result.code == Code.PRUNED for result in operation.state.results) == approved


async def test_a_running_hook_of_two_phases_keeps_its_finalizer_on_resuming():
    comparison = await compared(hooks=[config_map("map", "shop", hook="PreSync,PostSync")])
    first, _ = tasks = plan(comparison, SyncState(), list(SyncPhase))
    first.result = first.outcome(Code.SYNCED, Phase.RUNNING, "created")
    assert not is_abandoned(first.target, tasks)
    first.result.phase = Phase.SUCCEEDED
    assert is_abandoned(first.target, tasks)


@pytest.mark.parametrize(("delay", "modified", "awaited"), [(0, True, False), (2, True, True), (2, False, False)])
def test_the_wave_delay_also_follows_objects_without_health(delay, modified, awaited):
    target = config_map("map", "shop")
    assert is_awaited(Task(key_of(target), SyncPhase.SYNC, 0, target, target, modified=modified), {}, delay) == awaited


async def test_a_reload_reports_only_what_vanished():
    listings, listed, updates = [["stays", "goes"], ["stays"]], asyncio.Queue(), asyncio.Queue()

    async def follow(*_):
        yield watch.ListStarted(None)
        yield watch.Listed([config_map(name, "shop") for name in listings.pop(0)])
        yield watch.ListFinished("1")
        listed.put_nowait(None)
        await asyncio.Event().wait()

    async def note(new, old):
        updates.put_nowait((new, old.key.name))

    shared = Shared(follow, Entry.of, Subscribers(), Subscribers(), Subscribers(), Subscribers())
    unsubscribe = shared.updates.add(note)
    cached = Informer(GroupKind("", "ConfigMap"), shared, announce_first_list=False)
    async with asyncio.timeout(5):
        cached.start(("",))
        await listed.get()
        cached.restart()
        assert await updates.get() == (None, "goes")
    assert (len(cached.store), cached.crashed) == (1, False)
    unsubscribe()
    await asyncio.gather(*cached.stop(), return_exceptions=True)
