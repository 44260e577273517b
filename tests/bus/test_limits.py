"""Somebody else's NATS: accounts and servers with limits, on the local server and on the shipped version."""

import contextlib
import json
import signal

import pytest
from nats.js.errors import APIError

from kubebus.stack.programs import program
from kubebus_engine import Kind
from kubebus_runtime.bus import storage
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.leases import Leases
from kubebus_runtime.bus.messages import Change, Event, Registration
from kubebus_runtime.bus.streams import StreamRefused, is_saturated
from kubebus_runtime.process.settings import ServiceSettings
from kubebus_watcher.replication import Replication
from tests.support.nats_servers import recent_nats_server
from tests.support.waiting import until

MIB = 2**20


@pytest.fixture(params=["local", "recent"])
def with_limits(request, start_nats):
    binary = recent_nats_server() if request.param == "recent" else program("nats-server")

    def start(server=None, **account):
        accounts = {"TEAM": {"users": [{"user": "team", "password": "word"}], "jetstream": account or "enabled"}}
        return start_nats(login="team:word@", binary=binary, jetstream=server, accounts=accounts)

    return start


def event(name):
    key = Kind("v1", "ConfigMap").key(name, "default")
    return Event(root=key, cause=Change(object=key, type="requested"))


async def set_up_and_use(bus):
    """Does each thing that the services do. Returns the queue's consumer."""
    await bus.ensure_shared()
    consumer = await bus.streams.ensure_queue("w")
    await bus.register(Registration(service="w", replica="r"))
    await bus.enqueue("w", event("a"))
    await bus.enqueue("w", last := event("a"))
    subscription = await bus.js.pull_subscribe_bind("w", bus.queue_stream("w"))
    (message,) = await subscription.fetch(1, timeout=30)
    assert Event.model_validate_json(message.data) == last
    await Leases(bus).acquire("w.a", b"pass")
    await bus.reports.put("w.a", b"report")
    assert [entry.value async for entry in bus.entries(bus.reports)] == [b"report"]
    await message.ack_sync(30)
    return consumer


async def sizes(bus):
    names = [*bus.streams.shared, bus.queue_stream("w")]
    return [(await bus.js.stream_info(name)).config.max_bytes for name in names]


@pytest.mark.parametrize(("server", "account", "expected"), [(None, 50, 50), (70, None, 70), (70, 50, 50)])
async def test_the_consumer_takes_the_highest_max_ack_pending_allowed(with_limits, connect, server, account, expected):
    url = with_limits(server and {"limits": {"max_ack_pending": server}}, max_ack_pending=account or -1)
    assert (await set_up_and_use(await connect(url))).config.max_ack_pending == expected


async def test_a_saturated_consumer_is_recognised_and_follows_a_raised_limit(with_limits, connect, start_nats):
    bus = await connect(url := with_limits(max_ack_pending=2))
    assert not is_saturated(await set_up_and_use(bus))
    for name in "abc":
        await bus.enqueue("w", event(name))
    subscription = await bus.js.pull_subscribe_bind("w", bus.queue_stream("w"))
    for _ in range(2):
        await subscription.fetch(1, timeout=30)
    assert is_saturated(await bus.streams.ensure_queue("w"))

    (server,) = start_nats.supervisor.processes
    start_nats.supervisor.stop(server, sig=signal.SIGINT)
    config = json.loads(server.command[-1].read_text())
    config["accounts"]["TEAM"]["jetstream"]["max_ack_pending"] = 9
    server.command[-1].write_text(json.dumps(config, indent=1))
    start_nats.supervisor.start(server)
    bus = await connect(url)
    await bus.streams.ensure_queue("w")
    assert (await bus.queue_info("w")).config.max_ack_pending == 9


@pytest.mark.parametrize(
    ("account", "setting", "reports", "others"),
    [
        ({}, None, -1, -1),
        ({}, "64MiB", 32 * MIB, 2 * MIB),
        ({"max_bytes_required": True}, None, 256 * MIB, 16 * MIB),
        ({"max_bytes_required": True, "max_file": 32 * MIB}, None, 16 * MIB, MIB),
        ({"max_bytes_required": True, "disk_max_stream_bytes": 4 * MIB}, "64MiB", 4 * MIB, 2 * MIB),
    ],
)
async def test_streams_get_sizes_that_the_account_allows(with_limits, connect, account, setting, reports, others):
    bus = await connect(with_limits(**account), nats_storage=setting)
    await set_up_and_use(bus)
    assert await sizes(bus) == [reports, *[others] * 4]


async def test_a_stream_that_does_not_fit_names_the_setting_and_is_retried(with_limits, connect):
    bus = await connect(with_limits(max_file=8 * MIB), nats_storage="1GiB")
    with pytest.raises(StreamRefused, match=r"KV_kubebus_reports.*lower KUBEBUS_NATS_STORAGE") as raised:
        await bus.ensure_shared()
    assert isinstance(raised.value, BUS_ERRORS)


async def test_a_full_queue_refuses_more_and_grows_with_the_setting(with_limits, connect):
    bus = await connect(url := with_limits(), nats_storage="1MiB")
    await set_up_and_use(bus)
    with pytest.raises(APIError):
        for number in range(1000):
            await bus.enqueue("w", event(f"root-{number}"))
    assert "raise KUBEBUS_NATS_STORAGE" in bus.js.storage_problem
    for setting in ("2MiB", "1MiB"):  # the second is an old Pod's
        replication = Replication(await connect(url), ServiceSettings(nats_storage=setting), lambda: 0)
        await replication.check([], ["w"])
    assert await sizes(bus) == [MIB, *[MIB // 16] * 4]
    await bus.enqueue("w", event("one-more"))


@pytest.mark.parametrize(
    ("limits", "advice"),
    [({"server": {"max_file_store": MIB}}, "max_file_store"), ({"max_file": MIB}, "the account's storage")],
)
async def test_full_storage_is_named_until_there_is_room(with_limits, connect, monkeypatch, limits, advice):
    url = with_limits(**limits)
    bus, neighbour = await connect(url), await connect(url)
    await set_up_and_use(bus)
    await neighbour.js.add_stream(name="other", subjects=["other"])
    for size in (100_000, 5000, 10):
        with contextlib.suppress(APIError):
            for _ in range(1000):
                await neighbour.js.publish("other", b"x" * size)
    assert bus.js.storage_problem is None
    with pytest.raises(APIError):
        await bus.enqueue("w", event("b"))
    assert advice in bus.js.storage_problem
    await neighbour.js.purge_stream("other")
    await bus.enqueue("w", event("b"))
    monkeypatch.setattr(storage, "_RECOVERY_SECONDS", 0.05)
    await until(lambda: bus.js.storage_problem is None)
