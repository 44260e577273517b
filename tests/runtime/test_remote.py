"""Reads in another cluster become triggers."""

import asyncio

import pytest

from kubebus_engine import Client, Key, Kind, Selector, UnknownKind, load_yaml
from kubebus_runtime import Reader, RemoteClusters, Watch
from kubebus_runtime.api.state import PassState
from tests.engine.apps import CONFIG_MAP, thing

ROOT = Key("example.com", "Root", "", "root")


@pytest.fixture
async def far(stack):
    async with Client(stack.kubeconfig, manager="someone") as client:
        yield client


class Passes:
    def __init__(self, stack):
        self.woken, self._remotes = asyncio.Queue(), RemoteClusters()
        self._kubeconfig = load_yaml(stack.kubeconfig.read_text())

    def begin(self):
        return self._remotes.connect(
            Reader(None, ROOT, state=PassState(wake=self.woken.put)), self._kubeconfig, probe=False
        )

    def is_unchanged(self, state):
        return self._remotes.is_unchanged(ROOT, "", state)

    async def cause(self):
        return (await asyncio.wait_for(self.woken.get(), 60)).name


def note(name, namespace, value="one", **labels):
    manifest = thing("v1", "ConfigMap", name, namespace, data={"value": value})
    return manifest | {"metadata": manifest["metadata"] | {"labels": labels}}


async def test_only_someone_elses_change_to_what_was_read_wakes_the_root(stack, namespace, far):
    passes = Passes(stack)
    async with passes.begin() as remote:
        await remote.apply(note("own", namespace))
        await remote.apply(note("own", namespace, "two"))
        assert await remote.get(CONFIG_MAP, "absent", namespace) is None
    assert remote.is_watched
    await far.apply(note("unread", namespace))
    await far.apply(note("absent", namespace))
    assert await passes.cause() == "absent"


async def test_a_change_during_the_pass_is_not_lost(stack, namespace, far):
    passes = Passes(stack)
    made = await far.apply(note("read", namespace))
    async with passes.begin() as remote:
        await remote.get(CONFIG_MAP, "read", namespace)
        await far.delete(made)
    assert await passes.cause() == "read"


async def test_joining_and_leaving_a_list_wake_the_root(stack, namespace, far):
    passes = Passes(stack)
    for labels in ({"team": "a"}, {"team": "b"}):
        async with passes.begin() as remote:
            await remote.list(CONFIG_MAP, namespace, selector=Selector.parse("team=a"))
        await far.apply(note("outsider", namespace, labels["team"], team="c"))
        await far.apply(note("member", namespace, **labels))
        assert await passes.cause() == "member"


async def test_a_view_for_edits_passes_over_status_and_vouches_until_an_edit(stack, namespace, far):
    passes, budget = Passes(stack), thing("policy/v1", "PodDisruptionBudget", "b", namespace, spec={"minAvailable": 1})
    await far.apply(budget)
    async with passes.begin() as remote:
        await remote.watching(Watch.EDITS).get(Kind("policy/v1", budget["kind"]), "b", namespace)
        await remote.watching(Watch.NOTHING).get(CONFIG_MAP, "unwatched", namespace)
        await remote.watching(Watch.EDITS).get(Kind("policy/v1", budget["kind"]), "last", namespace)
        remote.vouch(b"state")
    assert passes.is_unchanged(b"state") and not passes.is_unchanged(b"other")
    await far.apply(note("unwatched", namespace))
    await far.patch(budget, {"status": {"expectedPods": 7}}, subresource="status")
    await far.apply(thing("policy/v1", budget["kind"], "last", namespace, spec={"minAvailable": 1}))
    assert await passes.cause() == "last"
    assert not passes.is_unchanged(b"state")


async def test_a_kind_that_is_not_served_has_to_be_polled_for(stack):
    async with Passes(stack).begin() as remote:
        with pytest.raises(UnknownKind):
            await remote.is_namespaced(Kind("example.com/v1", "Nothing"))
    assert not remote.is_watched
