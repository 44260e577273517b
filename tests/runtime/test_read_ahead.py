"""Early reads save time, and never stand in for a read that has to be newer."""

import asyncio

from kubebus_engine import key_of
from kubebus_runtime import Reader
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.leases import Leases
from kubebus_runtime.controller import read_ahead
from kubebus_runtime.controller.read_ahead import ReadAhead, ReadHistory
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer
from tests.runtime.mirror import CONFIG_MAP
from tests.support.mirrors import config_map
from tests.support.services import on_bus


def start_pass(client, root, early):
    state = PassState()
    cluster = Tracked(ReadAhead(client, state, early), state)
    reader = Reader(cluster, root, state=state)
    return reader, Writer(reader, cluster, state), cluster.inner


async def first_pass(client, history, root):
    reader, _, ahead = start_pass(client, root, {})
    await reader.get(CONFIG_MAP, root.name)
    history.record(root, ahead)


async def second_pass(client, namespace):
    """A pass whose early read of `input` says red. Since then it has turned blue."""
    root, history = key_of(await client.apply(config_map(namespace, "input", colour="red"))), ReadHistory(client)
    await first_pass(client, history, root)
    await asyncio.gather(*(early := history.prefetch(root)).values())
    await client.apply(config_map(namespace, "input", colour="blue"))
    return start_pass(client, root, early)[:2]


async def colour(reader):
    return (await reader.require(CONFIG_MAP, "input"))["data"]["colour"]


async def test_an_early_read_is_used_and_reported_with_its_own_version(client, namespace):
    reader, writer = await second_pass(client, namespace)
    assert await colour(reader) == "red"
    early = await reader.require(CONFIG_MAP, "input")
    assert writer.state.reads.versions == {reader.root: early["metadata"]["resourceVersion"]}


async def test_a_read_after_a_claim_is_newer_than_the_claim(client, namespace):
    reader, _ = await second_pass(client, namespace)
    await reader.claim("anything")
    assert await colour(reader) == "blue"


async def test_a_read_after_a_write_is_newer_than_the_write(client, namespace):
    reader, writer = await second_pass(client, namespace)
    await writer.create(config_map(namespace, "other"))
    assert await colour(reader) == "blue"


async def test_the_roots_that_ran_longest_ago_are_forgotten(client, namespace, monkeypatch):
    monkeypatch.setattr(read_ahead, "_REMEMBERED_BYTES", 400)
    history, roots = ReadHistory(client), [CONFIG_MAP.key(name, namespace) for name in "abac"]
    for root in roots:
        await first_pass(client, history, root)
    started = {root.name: await asyncio.gather(*history.prefetch(root).values()) for root in roots}
    assert started == {"a": [None], "b": [], "c": [None]}


def test_a_lease_was_free_only_if_no_other_replica_has_just_had_it(stack, namespace):
    async def work(bus):
        ours, theirs, answers = Leases(bus), Leases(bus), []
        for replica in (ours, ours, theirs, ours):
            grant = await replica.acquire(f"test.{namespace}", b"pass")
            await replica.release(f"test.{namespace}", grant.revision)
            answers.append(grant.was_free)
        return answers

    assert on_bus(stack, work) == [True, True, False, False]
