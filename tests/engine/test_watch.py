"""A watch against the real API server, through a proxy that breaks it."""

import asyncio
import contextlib
import itertools
import uuid

import pytest

from kubebus.crds import install_crds
from kubebus_engine import CacheSettings, Client, ClusterCache, Kind, UnknownKind
from kubebus_engine.cache.watch import WatchTimings
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.support.mirrors import config_map
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until

CONFIG_MAP = Kind("v1", "ConfigMap")
QUICK = WatchTimings(request=60, idle=1.0, first_retry=0.05, longest_retry=0.2)


@pytest.fixture
async def proxy(stack):
    async with FaultyProxy(stack) as proxy:
        yield proxy


@contextlib.asynccontextmanager
async def watching(proxy, namespace, kind=CONFIG_MAP):
    """Gives the cache, and the changes that it reports as `+name`, `~name` and `-name`."""
    changes = []

    async def record(new, old):
        changes.append(("-" if new is None else "+" if old is None else "~") + (new or old).key.name)

    settings = CacheSettings(namespaces=(namespace,), timings=QUICK)
    async with Client(proxy.kubeconfig()) as client, ClusterCache(client, settings) as cache:
        cache.on_resource_updated(record)
        cache.watch(kind.group_kind)
        await until(lambda: any("watch" in each.query for each in proxy.requests) or cache.info().failed_kinds)
        yield cache, changes


def new_kind(namespace):
    kind = Kind(f"g{uuid.uuid4().hex[:8]}.kubebus.dev/v1", "Late")
    crd = stand_in_crd(kind)
    thing = {"apiVersion": kind.api_version, "kind": "Late", "metadata": {"name": "a", "namespace": namespace}}
    return kind, crd, thing


def lists(proxy):
    """A list of one object only asks for the cluster's version."""
    return sum(each.query.get("limit", "1") != "1" for each in proxy.requests)


async def test_a_line_that_is_cut_is_read_again_without_a_new_list(proxy, client, namespace):
    async with watching(proxy, namespace) as (cache, changes):
        proxy.cut_watches = True
        await client.create(config_map(namespace, "a"))
        await until(lambda: "cut in the middle" in str(cache.info().failed_kinds))
        proxy.cut_watches = False
        await client.create(config_map(namespace, "large", text="<" * 900_000))  # 5 MB as JSON
        await until(lambda: changes == ["+a", "+large"])
    assert lists(proxy) == 1


async def test_a_silent_watch_is_replaced(proxy, client, namespace):
    async with watching(proxy, namespace) as (_, changes):
        await client.create(config_map(namespace, "a"))
        await until(lambda: changes)
        proxy.silence()
        await client.create(config_map(namespace, "b"))
        await until(lambda: changes == ["+a", "+b"])


@pytest.mark.parametrize("status", [403, 429, 500, 503])
async def test_refusals_remove_nothing_and_a_410_finds_what_was_missed(proxy, client, namespace, status):
    objects = [await client.create(config_map(namespace, name)) for name in ("deleted", "edited", "same")]
    async with watching(proxy, namespace) as (cache, changes):
        proxy.failing = lambda _: status
        proxy.silence()
        await until(lambda: getattr(cache.info().failed_kinds.get(CONFIG_MAP.group_kind), "status", 0) == status)
        await client.delete(objects[0])
        await client.patch(objects[1], {"data": {"a": "b"}})
        assert (len(cache.select(CONFIG_MAP.group_kind)), changes) == (3, [])
        proxy.answers.append(410)
        proxy.failing = None
        await until(lambda: changes == ["~edited", "-deleted"] and not cache.info().failed_kinds)


async def test_a_410_inside_the_stream_leads_to_a_new_list(proxy, client, namespace, monkeypatch):
    real_events, calls = Client.events, []

    def from_long_ago(self, resource, namespace, metadata_only, version, *timings, **options):
        calls.append(version)
        return real_events(
            self, resource, namespace, metadata_only, "1" if len(calls) == 1 else version, *timings, **options
        )

    # The server's history of a kind begins when its CRD is installed.
    kind, crd, thing = new_kind(namespace)
    await install_crds(client, [crd])
    monkeypatch.setattr(Client, "events", from_long_ago)
    async with watching(proxy, namespace, kind) as (_, changes):
        await until(lambda: proxy.expired_watches == 1 and len(calls) == 2)
        await client.create(thing)
        await until(lambda: changes == ["+a"])


async def test_an_empty_503_is_not_retried_in_a_tight_loop(proxy, namespace):
    times = []

    def refuse(_):
        times.append(asyncio.get_running_loop().time())
        return 503

    async with watching(proxy, namespace):
        proxy.failing = refuse
        proxy.silence()
        await until(lambda: len(times) > 4)
    assert all(later - earlier >= QUICK.first_retry / 2 for earlier, later in itertools.pairwise(times))


async def test_a_kind_may_come_late_go_and_come_back(proxy, client, namespace):
    kind, crd, thing = new_kind(namespace)
    async with watching(proxy, namespace, kind) as (cache, changes):
        for expected in (["+a", "-a"], ["+a", "-a"] * 2):
            await install_crds(client, [crd])
            await client.create(thing)
            await until(lambda: cache.get(kind.key("a", namespace)))
            await client.delete(crd)
            await until(lambda: isinstance(cache.info().failed_kinds.get(kind.group_kind), UnknownKind))
            await until(lambda expected=expected: changes == expected)
            await until(lambda: _is_gone(client, crd))
            client.discovery.forget(kind.group_kind)


async def _is_gone(client, crd):
    return await client.get(CRD, crd["metadata"]["name"]) is None
