import asyncio
from dataclasses import replace

import pytest

from kubebus_engine import (
    App,
    Client,
    Conflict,
    Engine,
    Evidence,
    Kind,
    Project,
    SyncOptions,
    delete_permitted,
)
from tests.engine.apps import config_map, crd, names, owned_by, pod, project, read, set_status, thing, with_metadata
from tests.support.proxy import FaultyProxy


@pytest.fixture
def app(namespace):
    return App(namespace, namespace)


async def deploy(client, app, *targets):
    state = await Engine(client).sync(targets, app)
    assert state.succeeded, state.message


def names_in(keys):
    return [key.name for key in keys]


async def test_one_object_is_deleted_only_as_it_was_read(client, namespace):
    old = await client.apply(config_map("map", namespace))
    new = await client.apply(config_map("map", namespace, data={"a": "2"}))
    with pytest.raises(Conflict):
        await delete_permitted(client, old, Evidence.naming(old), if_unchanged=True)
    assert (await delete_permitted(client, new, Evidence.naming(new), if_unchanged=True)).fate == "Deleted"
    await client.apply(config_map("map", namespace))
    with pytest.raises(Conflict):
        await delete_permitted(client, new, Evidence.naming(new))


async def test_the_highest_wave_goes_first_and_what_is_kept_says_why(client, app):
    definition, elsewhere = crd(), config_map(app.name, "default")
    kept = [
        config_map("option", options="Delete=false"),
        config_map("helm", notes={"helm.sh/resource-policy": "keep"}),
        thing("v1", "Secret", "denied"),
        elsewhere,
    ]
    await deploy(client, app, config_map("low", wave=-1), config_map("high", wave=2), definition, *kept)
    rules = project(
        destinations=[{"server": "*", "namespace": "t-*"}], namespaceResourceBlacklist=[{"group": "", "kind": "Secret"}]
    )
    report = await Engine(client).delete(replace(app, project=Project(rules)))
    assert report.complete, report
    assert names_in(report.deleted) == ["high", "low"]
    reasons = {key.name: reason for key, reason in report.kept.items()}
    for name, why in {
        "option": "Delete=false",
        "helm": "keep",
        definition["metadata"]["name"]: "all its objects",
        "denied": "Blacklist",
        app.name: "namespace default",
    }.items():
        assert why in reasons[name]
    for manifest in [definition, *kept]:
        assert await read(client, manifest, app.namespace)
    await client.delete(definition)
    await client.delete(elsewhere)


async def test_a_namespace_that_another_app_lives_in_stays(client, app):
    home, second = thing("v1", "Namespace", app.namespace), replace(app, name=app.name + "-second")
    await deploy(client, app, home, config_map("first"))
    await deploy(client, second, home, config_map("second"))
    report = await Engine(client).delete(second)
    assert [reason for reason in report.kept.values() if f"it holds ConfigMap {app.namespace}/first" in reason]
    assert await names(client, app.namespace) == ["first"]


async def test_a_lower_wave_waits_for_finalizers_and_dependents(client, app):
    await deploy(client, app, config_map("low"), config_map("owner", wave=1))
    child = owned_by(config_map("child", app.namespace), await read(client, config_map("owner"), app.namespace))
    child["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = True
    await client.apply(with_metadata(child, finalizers=["example.com/hold"]))
    report = await Engine(client).delete(app, SyncOptions(timeout=0))
    assert (names_in(report.deleted), names_in(report.remaining)) == (["owner"], ["low", "owner"])
    await client.patch(child, {"metadata": {"finalizers": None}})
    report = await Engine(client).delete(app)
    assert (names_in(report.deleted), report.complete) == (["low"], True)


async def test_confirm_halts_the_whole_deletion(client, app):
    await deploy(client, app, config_map("plain", wave=1), config_map("guarded", options="Delete=confirm"))
    report = await Engine(client).delete(app)
    assert (report.deleted, "not confirmed" in report.errors[0]) == ([], True)
    assert len((await Engine(client).delete(app, SyncOptions(confirmed=True))).deleted) == 2


async def test_a_failed_pre_delete_hook_blocks_and_can_be_retried(client, app):
    targets = [config_map("map"), pod("backup", "PreDelete"), config_map("farewell", hook="PostDelete")]
    await deploy(client, app, *targets)
    for phase, left in (("Failed", ["map"]), ("Succeeded", ["farewell"])):
        deleting = asyncio.create_task(Engine(client).delete(app, targets=targets))
        await set_status(client, targets[1], app.namespace, phase=phase)
        assert (await deleting).complete == (phase == "Succeeded")
        assert await names(client, app.namespace) == left
        assert await names(client, app.namespace, Kind("v1", "Pod")) == []


async def test_what_a_post_delete_hook_needs_goes_last(client, app):
    hook, rbac = pod("farewell", "PostDelete"), "rbac.authorization.k8s.io"
    hook["spec"] |= {"serviceAccountName": "cleaner", "volumes": [{"name": "a", "configMap": {"name": "script"}}]}
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "cleaner"},
        "subjects": [{"kind": "ServiceAccount", "name": "cleaner"}],
    }
    needed = [
        thing("v1", "Namespace", app.namespace),
        thing("v1", "ServiceAccount", "cleaner"),
        thing(f"{rbac}/v1", "Role", "cleaner"),
        thing(f"{rbac}/v1", "RoleBinding", "cleaner", **binding),
        config_map("script"),
    ]
    targets = [*needed, config_map("other"), hook]
    await deploy(client, app, *targets)
    deleting = asyncio.create_task(Engine(client).delete(app, targets=targets))
    await set_status(client, hook, app.namespace, phase="Failed")
    report = await deleting
    assert (names_in(report.deleted), len(report.remaining), report.complete) == (["other"], len(needed), False)
    await client.delete(await read(client, hook, app.namespace))
    # With no time, it does not wait for the Namespace to go.
    targets[-1] = config_map("farewell", hook="PostDelete")
    report = await Engine(client).delete(app, SyncOptions(timeout=0), targets=targets)
    assert (report.errors, report.deleted[-1].kind) == ([], "Namespace")
    assert (await Engine(client).delete(app, SyncOptions(timeout=0), targets=targets)).errors == []


async def test_a_group_that_is_down_fails_a_deletion_only_if_the_app_uses_it(client, stack, app):
    await deploy(client, app, config_map("map"))
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as behind:
        proxy.failing = lambda request: 400 if request.path.startswith("/apis/argoproj.io/") else None
        report = await Engine(behind).delete(app)
        assert (report.complete, names_in(report.deleted)) == (True, ["map"])
        assert "cannot list argoproj.io/" in report.warnings[0]
        assert "cannot list argoproj.io/" in (await Engine(behind).delete(app, targets=[project()])).errors[0]
        proxy.failing = lambda request: 400 if request.path.endswith("/secrets") else None
        assert "cannot list Secret" in (await Engine(behind).delete(app)).errors[0]
