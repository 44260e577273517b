import asyncio
import contextlib
import threading

import pytest

from kubebus_engine import (
    ApiError,
    CacheSettings,
    Client,
    ClusterCache,
    GroupKind,
    Kind,
    UnknownKind,
    key_of,
    kind_of,
    read_tree,
)
from kubebus_engine.cache.watch import WatchTimings
from tests.engine.apps import claim, config_map, crd, deployment, install, instance, owned_by, pods, service, thing
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until

MAPS, SECRETS = GroupKind("", "ConfigMap"), GroupKind("", "Secret")
QUICK = WatchTimings(first_retry=0.1, longest_retry=0.3)


@contextlib.asynccontextmanager
async def following(client, namespace, *kinds, **settings):
    """Of these kinds, or of all."""
    async with ClusterCache(
        client, CacheSettings(**{"namespaces": (namespace,), "timings": QUICK} | settings)
    ) as cache:
        for kind in kinds:
            cache.watch(kind)
        await (until(lambda: all(cache.covers(kind, namespace) for kind in kinds)) if kinds else cache.ensure_synced())
        yield cache


def below(cache, manifest, descend=lambda _: True):
    seen = []
    cache.iterate_hierarchy([key_of(manifest)], lambda entry: seen.append(entry.key) or descend(entry))
    return [f"{key.kind}/{key.name}" for key in seen[1:]]


async def test_one_load_is_shared_and_covers_every_kind_but_the_noisy(client, namespace):
    lists = []
    client.on_request(lambda request: request.verb == "list" and lists.append(request.resource))
    async with ClusterCache(client) as cache:
        await asyncio.gather(cache.ensure_synced(), cache.ensure_synced())
        assert (lists.count("configmaps"), lists.count("events"), lists.count("leases")) == (1, 0, 0)
        assert (cache.is_namespaced(MAPS), cache.is_namespaced(GroupKind("", "Namespace"))) == (True, False)
        with pytest.raises(UnknownKind):
            cache.is_namespaced(GroupKind("example.com", "Unheard"))
        info = cache.info()
        assert (info.server, info.version[:3], info.error) == (client.server, "v1.", None)
        assert [entry.key.kind for entry in cache.find() if entry.key.name == namespace] == ["Namespace"]
        await cache.invalidate()
        assert (cache.find(), cache.info().synced_at) == ([], None)
        loading = asyncio.create_task(cache.ensure_synced())
        await until(lambda: cache.watched)
        await cache.invalidate()
        await loading
        assert cache.get(Kind("v1", "Namespace").key(namespace))


async def test_handlers_hear_of_each_change_in_order(client, namespace):
    updates, events = [], []
    async with following(client, namespace, MAPS) as cache:
        cache.on_resource_updated(lambda new, old: updates.append((bool(new), bool(old))))
        cache.on_event(lambda change, _: events.append(change))
        await client.apply(config_map("map", namespace))
        await client.delete(await client.apply(config_map("map", namespace, data={"a": "2"})))
        await until(lambda: len(updates) == len(events) == 3)
    assert updates == [(True, False), (True, True), (False, True)]
    assert events == ["ADDED", "MODIFIED", "DELETED"]


async def test_no_handler_can_stall_the_cache(client, namespace):
    released, heard, once = threading.Event(), [], []

    async def never_returns(*_):
        await asyncio.Event().wait()

    def leaves(new, _):
        once.append(cache.get(new.key))
        unsubscribe()
        cache.on_event(lambda *_: None)

    async with following(client, namespace, MAPS) as cache:
        for handler in (lambda *_: released.wait(), never_returns, lambda *_: 1 / 0, lambda new, _: heard.append(new)):
            cache.on_resource_updated(handler)
        unsubscribe = cache.on_resource_updated(leaves)
        for number in range(5):
            await client.apply(config_map(f"map-{number}", namespace))
        await until(lambda: len(heard) == 5 and once)
        assert (len(cache.select(MAPS)), [entry.key.name for entry in once]) == (5, ["map-0"])
    released.set()


async def test_a_kind_comes_goes_and_returns_with_its_crd(client, namespace):
    definition, gone = crd(), []
    widget = instance(definition, "widget", namespace)

    def is_known():
        with contextlib.suppress(UnknownKind):
            return cache.is_namespaced(kind_of(widget).group_kind)

    async with following(client, namespace) as cache:
        cache.on_resource_updated(lambda new, old: new or gone.append(old.key))
        for times in (1, 2):
            await install(client, definition)
            await client.apply(widget)
            await until(lambda: cache.get(key_of(widget)))
            await client.delete(definition)
            await until(lambda times=times: gone.count(key_of(definition)) == gone.count(key_of(widget)) == times)
            await until(lambda: not is_known())


async def test_a_kind_that_cannot_be_listed_fails_and_recovers_alone(stack, client, namespace):
    secret = await client.apply(thing("v1", "Secret", "secret", namespace))
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as proxied:
        statuses = {"secrets": 400, "pods": 403}
        proxy.failing = lambda request: statuses.get(request.path.rpartition("/")[2])
        async with following(proxied, namespace) as cache:
            assert {SECRETS, GroupKind("", "Pod")} <= cache.info().failed_kinds.keys()
            assert (cache.covers(MAPS, namespace), cache.covers(SECRETS, namespace)) == (True, False)
            proxy.failing = None
            await until(lambda: cache.get(key_of(secret)) and SECRETS not in cache.info().failed_kinds)


async def test_a_failed_load_is_remembered(stack):
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as client, ClusterCache(client) as cache:
        proxy.failing = lambda _: 403
        for _ in range(2):
            with pytest.raises(ApiError):
                await cache.ensure_synced()
        assert (len(proxy.requests), bool(cache.info().error)) == (1, True)


async def test_a_relist_reports_only_what_changed_or_vanished(stack, client, namespace):
    _, changed, vanished = [await client.apply(config_map(name, namespace)) for name in ("same", "changed", "vanished")]
    updates, timings = [], WatchTimings(relist=0, first_retry=0.1, longest_retry=0.1)
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as proxied:
        proxy.failing = lambda request: 400 if "watch" in request.query else None
        async with following(proxied, namespace, MAPS, timings=timings) as cache:
            cache.on_resource_updated(lambda new, old: updates.append((old.key.name, bool(new))))
            await client.patch(changed, {"data": {"a": "2"}})
            await client.delete(vanished)
            await until(lambda: len(updates) >= 2)
    assert updates == [("changed", True), ("vanished", False)]


async def test_only_the_manifests_that_inspect_asks_for_are_kept(client, namespace):
    tracked, _ = [await client.apply(config_map(name, namespace)) for name in ("tracked", "other")]
    await client.apply(owned_by(config_map("tracked-child", namespace), tracked))

    def inspect(manifest, is_root):
        return (marked := manifest["metadata"]["name"].startswith("tracked")), marked and is_root

    async with following(client, namespace, MAPS, inspect=inspect) as cache:
        assert [entry.key.name for entry in cache.select(MAPS) if entry.manifest] == ["tracked"]


async def test_every_synthetic_owner(client, namespace):
    olm = [crd("OperatorGroup", "operators.coreos.com"), crd("ClusterServiceVersion", "operators.coreos.com")]
    group = await client.apply(instance(await install(client, olm[0]), "group", namespace))
    version = await client.apply(
        instance(await install(client, olm[1]), "csv", namespace, notes={"olm.operatorGroup": "group"})
    )
    await client.apply(owned_by(deployment("operator", namespace, replicas=1), version))
    web, account = (
        await client.apply(service("web", 80, namespace=namespace)),
        await client.apply(thing("v1", "ServiceAccount", "robot", namespace)),
    )
    await client.apply(thing("v1", "Endpoints", "web", namespace))
    notes = {
        "kubernetes.io/service-account.name": "robot",
        "kubernetes.io/service-account.uid": account["metadata"]["uid"],
    }
    await client.apply(
        thing("v1", "Secret", "token", namespace, notes=notes, type="kubernetes.io/service-account-token")
    )
    await client.apply(thing("v1", "Secret", "opaque", namespace, notes=notes))
    for name in ("data-db-0", "data-db-internal-0", "old-data-db-0"):
        await client.apply(claim(name, namespace))
    spec = {"replicas": 0, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]}
    db, internal = [
        await client.apply(thing("apps/v1", "StatefulSet", name, namespace, spec=pods(name) | spec))
        for name in ("db", "db-internal")
    ]
    expected = [
        (web, ["Endpoints/web"]),
        (account, ["Secret/token"]),
        (db, ["PersistentVolumeClaim/data-db-0"]),
        (internal, ["PersistentVolumeClaim/data-db-internal-0"]),
    ]
    async with following(client, namespace) as cache:
        await until(lambda: len(below(cache, group)) == 4)
        assert [name.split("/")[0] for name in below(cache, group)] == [
            "ClusterServiceVersion",
            "Deployment",
            "ReplicaSet",
            "Pod",
        ]
        assert len(below(cache, group, lambda entry: entry.key.kind != "Deployment")) == 2
        for parent, children in expected:
            assert [name for name in below(cache, parent) if not name.startswith("ControllerRevision")] == children
            tree = await read_tree(client, key_of(parent))
            assert [
                f"{each.key.kind}/{each.key.name}" for each in tree.children if each.key.kind != "ControllerRevision"
            ] == children
    node = (await read_tree(client, key_of(group))).children[0].children[0].children[0].children[0]
    assert (node.key.kind, node.health.status) == ("Pod", "Progressing")
    for definition in olm:
        await client.delete(definition)


async def test_a_cluster_scoped_owner_reaches_any_namespace_and_a_cycle_ends(client, namespace):
    home = await client.get(Kind("v1", "Namespace"), namespace)
    one = await client.apply(config_map("one", namespace))
    two = await client.apply(owned_by(config_map("two", namespace), one))
    await client.apply(owned_by(config_map("one", namespace), home, two))
    async with following(client, namespace, MAPS, GroupKind("", "Namespace")) as cache:
        assert below(cache, home) == ["ConfigMap/one", "ConfigMap/two"]
        assert below(cache, config_map("absent", namespace)) == []
    assert (await read_tree(client, key_of(home))).children[0].children[0].children == []
