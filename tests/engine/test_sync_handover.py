"""A sync in which one object needs what another gives up."""

import itertools

import pytest

from kubebus_engine import Kind, dig, key_of, merge_patch
from tests.engine.admission import admission
from tests.engine.apps import thing, with_metadata
from tests.support.waiting import until

SERVICE, INGRESS = Kind("v1", "Service"), Kind("networking.k8s.io/v1", "Ingress")
# The server picks from above this range unless it runs out.
PORTS = itertools.count(30030)


def door(name, port, **fields):
    return thing("v1", "Service", name, spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}, **fields)


@pytest.mark.parametrize("wave", [0, 3])
async def test_a_renamed_service_gets_its_node_port_once_the_old_one_is_gone(shop, other, wave):
    port = next(PORTS)
    await shop.sync(old := door("old", port, wave=wave))
    await other.patch(await shop.read(old), {"metadata": {"finalizers": ["example.com/load-balancer"]}})
    syncing = await shop.waiting(door("new", port), on="old still holds", prune=True)
    await other.patch(await shop.read(old), {"metadata": {"finalizers": None}})
    assert (await syncing).succeeded
    assert await shop.names(SERVICE) == ["new"]


async def test_the_old_service_stays_unless_the_new_one_can_follow(shop):
    port = next(PORTS)
    await shop.sync(door("old", port))
    invalid = merge_patch(door("new", port), {"spec": {"sessionAffinity": "Sometimes"}})
    assert "sessionAffinity" in (await shop.attempt(invalid, prune=True)).message
    for options in ({}, {"prune": True, "settings": {"PruneLast": "true"}}):
        assert "already allocated" in (await shop.attempt(door("new", port), **options)).message
    assert await shop.names(SERVICE) == ["old"]


async def test_a_node_port_moves_between_services_and_survives_force(shop):
    first, second = next(PORTS), next(PORTS)
    await shop.sync(door("z", first))
    await shop.sync(door("a", first), door("z", second))
    address = dig(await shop.read(door("a", first)), "spec", "clusterIP")
    moved = merge_patch(door("z", second, options="Force=true"), {"spec": {"clusterIP": "10.96.0.77"}})
    await shop.sync(merge_patch(door("b", first, wave=-1), {"spec": {"clusterIP": address}}), moved, prune=True)
    assert dig(await shop.read(moved), "spec", "clusterIP") == "10.96.0.77"
    assert await shop.names(SERVICE) == ["b", "z"]


async def test_a_host_that_a_webhook_guards_is_freed_by_the_prune(shop, stack, other):
    old = thing(*INGRESS, "old", spec={"rules": [{"host": "shop.example.com"}]})

    async def refuse(ingress):
        taken = [each for each in await other.list(INGRESS, shop.namespace) if key_of(each) != key_of(ingress)]
        return taken and 'host "shop.example.com" is already in use'

    async with admission(stack, shop.namespace, old, refuse=refuse):
        await shop.sync(old)
        assert "already in use" in (await shop.attempt(with_metadata(old, name="new"))).message
        await shop.sync(with_metadata(old, name="new"), prune=True)
    assert await shop.names(INGRESS) == ["new"]


@pytest.mark.parametrize(("late_refusals", "succeeds"), [(2, True), (1000, False)])
async def test_what_a_pruned_object_held_may_be_freed_a_moment_after_it_has_gone(shop, stack, late_refusals, succeeds):
    old = thing(*INGRESS, "old", spec={"rules": [{"host": "shop.example.com"}]})
    refusals = itertools.count()

    async def refuse(ingress):
        taken = key_of(ingress).name == "new" and (await shop.names(INGRESS) or next(refusals) < late_refusals)
        return taken and 'host "shop.example.com" is already in use'

    async with admission(stack, shop.namespace, old, refuse=refuse):
        await shop.sync(old)
        result = await shop.attempt(with_metadata(old, name="new"), prune=True)
    assert (result.succeeded, "already in use" in result.message) == (succeeds, not succeeds)
    assert await shop.names(INGRESS) == (["new"] if succeeds else [])


async def test_a_quota_is_freed_by_the_prune(shop, other):
    """The test plays the quota controller."""
    limit = {"configmaps": "1"}
    await shop.sync(thing("v1", "ConfigMap", "old"))
    quota = await other.apply(thing("v1", "ResourceQuota", "quota", shop.namespace, spec={"hard": limit}))
    await shop.report(quota, hard=limit, used=limit)

    async def is_enforced():
        return "exceeded quota" in (await shop.attempt(thing("v1", "ConfigMap", "new"), dry_run=True)).message

    await until(is_enforced)
    syncing = await shop.waiting(thing("v1", "ConfigMap", "new"), on="exceeded quota", prune=True)
    await shop.report(quota, used={"configmaps": "0"})
    assert (await syncing).succeeded
    assert await shop.names() == ["new"]
