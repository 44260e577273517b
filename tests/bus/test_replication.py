"""Streams are brought to the configured number of copies."""

import contextlib

import pytest

from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.messages import Registration
from kubebus_runtime.process.settings import ServiceSettings
from kubebus_watcher.replication import ReplicaTarget, Replication
from tests.support.nats_servers import recent_nats_server
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("configured", "history", "wanted"),
    [
        (1, {0: [None, 3]}, 3),  # the first new Pod
        (1, {0: [1, 3]}, 3),
        (3, {0: [1, 3], 500: [1, 3]}, 3),  # an old Pod does not undo it
        (3, {0: [None, None], 500: [None, None]}, 3),  # scaled by hand, with nothing configured
        (3, {0: [1, None], 500: [1, None]}, 3),  # the release does not say what it wants
        (3, {0: [], 500: []}, 3),
        (3, {0: [1, 3], 500: [1], 530: [1]}, 3),  # the other replica may be restarting
        (3, {0: [1], 50: [1, 3], 55: [1], 100: [1]}, 3),
        (3, {0: [1, 1], 60: [1]}, 1),
        (5, {0: [1, 3], 60: [1, 3]}, 3),
    ],
)
def test_copies_are_raised_at_once_and_lowered_only_by_lasting_agreement(configured, history, wanted):
    now = 0
    target = ReplicaTarget(lambda: now)
    for now, settings in history.items():  # noqa: B007
        target.observe(settings)
    assert target.wanted(configured) == wanted


async def registered(bus):
    return [Registration.model_validate_json(entry.value) async for entry in bus.entries(bus.replicas)]


async def test_a_running_installation_gets_three_copies_and_a_lost_server_shows(start_nats, connect):
    url = start_nats(3, binary=recent_nats_server())
    *addresses, _ = url.split(",")
    old, new = [await connect(",".join(addresses), **settings) for settings in ({}, {"nats_replicas": 3})]

    async def set_up():
        with contextlib.suppress(*BUS_ERRORS):
            await old.streams.ensure_queue("w")
            return await old.ensure_shared()

    store = await until(set_up)
    await old.reports.put("key", b"kept")
    await old.register(Registration(service="watcher", replica="old"))
    await new.register(Registration(service="w", replica="new"))
    replicas, replication = await registered(old), Replication(old, ServiceSettings(), lambda: 0)

    async def shortfalls():
        await replication.check(replicas, ["w"])
        return [stream.shortfall for stream in replication.streams if stream.shortfall]

    async def is_whole():
        return not await shortfalls()

    assert "KV_kubebus_leases has 1 of 3 copies" in await shortfalls()
    await until(is_whole)
    assert [stream.current for stream in replication.streams] == [3] * 5
    assert await until(set_up) == store
    assert (await old.reports.get("key")).value == b"kept"
    assert old.streams.lease_copies == 3
    assert len((await old.queue_info("w")).cluster.replicas) == 2

    start_nats.supervisor.stop(start_nats.supervisor.processes[-1])
    assert await until(shortfalls)


async def test_a_single_server_says_why_it_cannot_hold_three_copies(start_nats, connect):
    bus = await connect(start_nats())
    await bus.ensure_shared()
    replication = Replication(bus, ServiceSettings(), lambda: 0)
    await replication.check([Registration(service="w", replica="new", nats_replicas=3)], [])
    assert [(stream.current, stream.wanted) for stream in replication.streams] == [(1, 3)] * 4
    assert all("not a cluster" in stream.shortfall for stream in replication.streams)
