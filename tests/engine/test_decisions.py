"""What a sync decides to delete and to wait for. No cluster is needed."""

import asyncio

import pytest

from kubebus_engine import App, Entry, GroupKind, SyncOptions, SyncState, key_of
from kubebus_engine.cache import watch
from kubebus_engine.cache.informer import Informer, Shared
from kubebus_engine.cache.snapshot import ClusterSnapshot
from kubebus_engine.cache.subscribers import Subscribers
from kubebus_engine.core.hooks import SyncPhase, delete_policies
from kubebus_engine.gitops.comparison import Comparison, Pair, _add_leftovers
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.sync.readiness import is_awaited
from kubebus_engine.gitops.sync.state import Code, Phase
from kubebus_engine.gitops.sync.tasks import Task, plan
from kubebus_engine.gitops.sync.writes import is_abandoned
from tests.engine.apps import A, config_map, crd, thing, with_metadata

APP = App("shop", "shop")
NAMESPACE = thing("v1", "Namespace", "shop")


def compared(lives=(), hooks=(), **options):
    pairs = [Pair(key_of(hook), hook) for hook in hooks]
    comparison = Comparison(APP, SyncOptions(prune=True, **options), Inventory(APP, ClusterSnapshot()), hooks=pairs)
    _add_leftovers(comparison, {key_of(each): with_metadata(APP.mark(each), uid=key_of(each).path) for each in lives})
    return comparison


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
def test_an_object_that_became_a_sync_hook_is_not_pruned(phase, pruned):
    comparison = compared([config_map("map", "shop")], [config_map("map", "shop", hook=phase)])
    assert any(pair.prunable for pair in comparison.pairs) == pruned


@pytest.mark.parametrize("approved", [False, True])
def test_a_namespace_stays_while_an_object_in_it_awaits_approval(approved):
    lives = [NAMESPACE, config_map("map", "shop", options="Prune=confirm")]
    assert compared(lives, confirmed=lambda: approved).pairs[0].prunable == approved


def test_a_running_hook_of_two_phases_keeps_its_finalizer_on_resuming():
    comparison = compared(hooks=[config_map("map", "shop", hook="PreSync,PostSync")])
    first, _ = tasks = plan(comparison, SyncState(), list(SyncPhase), with_hooks=True)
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
