from dataclasses import replace

import pytest

from kubebus_engine import (
    Tracking,
)
from tests.engine.apps import (
    claim,
    config_map,
    crd,
    install,
    instance,
    owned_by,
    pods,
    read,
    thing,
    with_metadata,
)


async def test_pruning_is_asked_for_mirrors_the_waves_and_spares_what_is_protected(shop):
    old = [config_map("one", wave=1), config_map("five", wave=5), config_map("last", wave=5, options="PruneLast=true")]
    await shop.sync(*old, config_map("kept", options="Prune=false"), config_map("stays"))
    assert [result.code for result in (await shop.sync(config_map("stays"))).results].count("PruneSkipped") == 4
    assert "allow-empty" in (await shop.attempt(prune=True)).message
    assert len(await shop.names()) == 5
    state = await shop.sync(config_map("stays"), prune=True)
    assert [result.key.name for result in state.results if result.code == "Pruned"] == ["five", "one", "last"]
    await shop.sync(prune=True, allow_empty=True)
    assert await shop.names() == ["kept"]


async def test_a_prune_can_wait_for_approval(shop):
    await shop.sync(config_map("guarded", options="Prune=confirm"))
    assert "not confirmed" in (await shop.attempt(config_map("new"), prune=True)).message
    approvals = []
    syncing = await shop.waiting(config_map("new"), on="approval", prune=True, confirmed=lambda: bool(approvals))
    assert await shop.names() == ["guarded"]
    approvals.append("yes")
    assert (await syncing).succeeded
    assert await shop.names() == ["new"]


async def test_copied_marks_and_owned_objects_are_not_pruned(shop, other):
    await shop.sync(config_map("ours"), config_map("adopted"))
    ours = await shop.read(config_map("ours"))
    await other.apply(config_map("copy", shop.namespace, notes=ours["metadata"]["annotations"]))
    await other.apply(owned_by(config_map("adopted", shop.namespace), ours))
    await shop.sync(config_map("ours"), prune=True)
    assert await shop.names() == ["adopted", "copy", "ours"]


async def test_claims_and_endpoints_that_inherit_the_label_are_not_pruned(shop, other):
    shop.app, labels = replace(shop.app, tracking=Tracking.LABEL), {"app.kubernetes.io/instance": shop.app.name}
    spec = pods("db") | {
        "replicas": 0,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("")["spec"]}],
    }
    await shop.sync(database := thing("apps/v1", "StatefulSet", "db", spec=spec))
    for manifest in (claim("data-db-0"), thing("v1", "Endpoints", "db"), config_map("stray")):
        await other.apply(with_metadata(manifest, namespace=shop.namespace, labels=labels))
    state = await shop.sync(database, prune=True)
    assert [result.key.name for result in state.results if result.code == "Pruned"] == ["stray"]


async def test_a_target_of_unknown_scope_is_never_pruned(shop):
    definition = await install(shop.client, crd(scope="Cluster"))
    widget = instance(definition, "widget")
    await shop.sync(widget, config_map("map"))
    unserved = instance(definition, "widget", options="SkipDryRunOnMissingResource=true")
    unserved["apiVersion"] = unserved["apiVersion"].replace("/v1", "/v2")
    state = await shop.attempt(unserved, config_map("map"), prune=True, timeout=0)
    assert "does not serve" in state.message
    assert await read(shop.client, widget)
    await shop.client.delete(definition)


@pytest.mark.parametrize(("policy", "left"), [("foreground", ["new"]), ("orphan", ["child", "new"])])
async def test_the_next_wave_waits_for_a_prune_to_reach_dependents(shop, other, policy, left):
    await shop.sync(config_map("owner"))
    child = owned_by(config_map("child", shop.namespace), await shop.read(config_map("owner")))
    child["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = True
    await other.apply(child)
    await shop.sync(config_map("new", wave=1), prune=True, settings={"PrunePropagationPolicy": policy})
    assert await shop.names() == left


async def test_a_namespace_that_still_holds_targets_is_not_pruned(shop):
    await shop.sync(thing("v1", "Namespace", shop.namespace), config_map("map"))
    skipped = (await shop.sync(config_map("map"), prune=True)).results[0]
    assert (skipped.key.kind, skipped.code) == ("Namespace", "PruneSkipped")
