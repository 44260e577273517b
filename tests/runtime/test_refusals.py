"""A child that the server refuses, or that another controller keeps changing, holds up only what depends on it."""

import pytest

from kubebus_engine import Kind, key_of
from kubebus_runtime import Delete, Root, State
from kubebus_runtime.reconcile.fights import Fights
from tests.runtime.mirror import CONFIG_MAP, Mirror
from tests.support.mirrors import config_map, copied, mirror
from tests.support.one_pass import run_pass

DEPLOYMENT, EVENT = Kind("apps/v1", "Deployment"), Kind("v1", "Event")


@pytest.fixture
def root(cluster, mirror_crd, namespace):
    return key_of(*cluster.apply(mirror(namespace)))


def writing(*writes):
    async def reconcile(root, reader):
        return writes

    return Root(Mirror, reconcile)


def deployment(name, config):
    container = {"name": "main", "image": "none", "envFrom": [{"configMapRef": {"name": config}}]}
    template = {"metadata": {"labels": {"app": "bad"}}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "bad"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


async def test_a_refused_child_holds_back_its_users_and_deletions_but_no_other_child(client, root, namespace):
    old = await client.create(config_map(namespace, "old"))
    bad, good = config_map(namespace, "bad", **{"not a key": ""}), config_map(namespace, "good")
    worker = writing(bad, good, deployment("uses-bad", "bad"), deployment("uses-good", "good"), Delete(old))

    result = await run_pass(client, worker, root)

    assert (result.condition.state, "not a key" in result.condition.message) == (State.FAILED, True)
    assert [key_of(each).name for each in await client.list(DEPLOYMENT, namespace)] == ["uses-good"]
    assert {"old", "good"} <= {key_of(each).name for each in await client.list(CONFIG_MAP, namespace)}


async def test_a_field_that_is_reverted_again_and_again_is_written_less_and_less_often(
    client, cluster, root, namespace
):
    now, pauses = [0.0], []
    fights = Fights(lambda: now[0])

    async def one_pass(colour="red", size="small"):
        children = config_map(namespace, "contested", colour=colour), config_map(namespace, "calm", size=size)
        return await run_pass(client, writing(*children), root, fights=fights)

    await one_pass()
    for _ in range(9):
        cluster.patch(CONFIG_MAP, "contested", namespace, {"data": {"colour": "blue"}})
        result = await one_pass()
        pauses.append(result.requeue_after)
        if result.requeue_after:
            assert copied(cluster, namespace, "contested") == {"colour": "blue"}
            now[0] += result.requeue_after
            await one_pass()
        assert copied(cluster, namespace, "contested") == {"colour": "red"}
    assert pauses == [None] * 5 + [2, 4, 8, 16]
    warnings = {each["message"] for each in await client.list(EVENT, namespace) if each["type"] == "Warning"}
    assert warnings == {
        f"ConfigMap {namespace}/contested: test keeps changing data.colour; it is written back at growing intervals"
    }

    cluster.patch(CONFIG_MAP, "contested", namespace, {"data": {"colour": "blue"}})
    assert (await one_pass(size="large")).condition.reason == "FieldConflict"
    assert copied(cluster, namespace, "calm") == {"size": "large"}
    assert (await one_pass(colour="green")).condition.state is State.READY  # a new wish is never held back


def test_a_fight_is_forgotten_once_a_write_has_lasted():
    now, key = [0.0], CONFIG_MAP.key("a", "b")
    fights = Fights(lambda: now[0])
    for _ in range(20):
        fights.record("server", key, 1)
    assert (fights.pause("server", key, 1), fights.pause("another server", key, 1)) == (300, 0)
    now[0] += 331
    fights.record("server", key, 1)
    assert fights.pause("server", key, 1) == 0
