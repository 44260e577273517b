"""The cluster in memory, with the real API server as its oracle."""

import pytest

from kubebus_engine import Conflict, Kind, NotFound, dig
from kubebus_engine.core.annotations import with_metadata
from kubebus_runtime import owner_reference, stand_in_crd
from kubebus_runtime.offline.simulation import Simulation
from tests.runtime.mirror import CONFIG_MAP
from tests.runtime.on_built_in_kinds import deployment
from tests.support.mirrors import config_map


async def story(cluster, namespace):
    ours, theirs = cluster.as_manager("ours"), cluster.as_manager("theirs")
    first = await ours.apply(with_metadata(config_map(namespace, "a", x="1", y="1"), finalizers=["example.com/a"]))
    await theirs.apply(config_map(namespace, "a", y="1"))
    await theirs.patch(first, {"data": {"z": "1"}, "metadata": {"finalizers": ["example.com/a", "example.com/b"]}})
    second = await ours.apply(with_metadata(config_map(namespace, "a", w="2"), finalizers=["example.com/a"]))
    assert (second["data"], len(second["metadata"]["finalizers"])) == ({"w": "2", "y": "1", "z": "1"}, 2)
    assert second["metadata"]["uid"] == first["metadata"]["uid"]
    assert await theirs.patch(second, {"data": {"z": "1"}}) == second
    await ours.patch(second, {"data": {"z": "dry"}}, dry_run=True)
    for stale in (ours.replace(first), ours.delete(first, if_unchanged=True), ours.create(config_map(namespace, "a"))):
        with pytest.raises(Conflict):
            await stale

    assert dig(await ours.delete(second, if_unchanged=True), "metadata", "deletionTimestamp")
    await ours.patch(second, {"metadata": {"finalizers": None}})
    with pytest.raises(NotFound):
        await ours.patch(second, {"data": None})
    assert (await ours.create(config_map(namespace, "a")))["metadata"]["uid"] != first["metadata"]["uid"]

    web = deployment(namespace)
    await ours.apply(web | {"status": {"collisionCount": 7}})
    labelled = await ours.patch(web, {"metadata": {"labels": {"a": "b"}}})
    assert (labelled["metadata"]["generation"], dig(labelled, "status", "collisionCount")) == (1, None)
    assert (await ours.patch(web, {"spec": {"paused": True}}))["metadata"]["generation"] == 2


async def test_the_real_server_tells_this_story(client, namespace):
    await story(client, namespace)


async def test_the_cluster_in_memory_tells_it_too():
    await story(Simulation(), "default")


async def test_garbage_goes_with_its_last_owner_and_contents_with_their_namespace():
    cluster = Simulation()
    one, two = [await cluster.create(config_map("a", name)) for name in ("one", "two")]
    await cluster.create(
        with_metadata(config_map("a", "child"), ownerReferences=list(map(owner_reference, (one, two))))
    )
    await cluster.delete(one)
    assert await cluster.get(CONFIG_MAP, "child", "a")
    await cluster.delete(two)
    assert await cluster.list(CONFIG_MAP) == []

    await cluster.create(config_map("a", "inside"))
    await cluster.delete(await cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}))
    assert await cluster.list(CONFIG_MAP) == []


async def test_a_definition_is_established_and_gives_its_kinds_scope():
    cluster, kind = Simulation(), Kind("example.com/v1", "Planet")
    assert await cluster.is_namespaced(kind)
    stored = await cluster.apply(stand_in_crd(kind, namespaced=False))
    assert {"type": "Established", "status": "True"} in stored["status"]["conditions"]
    assert not await cluster.as_manager("other").is_namespaced(kind)


async def test_over_a_live_cluster_it_predicts_an_apply_and_writes_nothing(client, namespace):
    web = deployment(namespace)
    live = await client.apply(web)
    web["spec"]["template"]["spec"]["containers"][0]["image"] = "other:2"
    overlay = Simulation(client)
    await overlay.apply(web)
    predicted = await overlay.apply(web)
    assert (await client.get(Kind("apps/v1", "Deployment"), "web", namespace))["spec"] == live["spec"]
    assert predicted["spec"] == (await client.apply(web))["spec"]
