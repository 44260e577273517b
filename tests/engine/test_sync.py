import json
from dataclasses import replace

import pytest

from kubebus_engine import (
    CacheSettings,
    Client,
    ClusterCache,
    Engine,
    GroupKind,
    IgnoreRule,
    Kind,
    Project,
    dig,
)
from kubebus_engine.health import reports_status
from kubebus_engine.health.status import healthy
from tests.engine.apps import (
    A,
    claim,
    config_map,
    crd,
    deployment,
    install,
    instance,
    job,
    pod,
    pods,
    project,
    service,
    thing,
    with_metadata,
    writes_of,
)
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until

LEASE = Kind("coordination.k8s.io/v1", "Lease")


def story(state):
    return [(result.key.name, result.message) for result in state.results]


async def test_phases_and_waves_run_in_order_and_a_second_sync_writes_nothing(shop):
    definition = crd(wave=5)
    targets = [
        job("after", "PostSync"),
        config_map("late", wave=1),
        instance(definition, "widget", spec={"size": 1}),
        definition,
        config_map("early", wave=-1),
        config_map("before", hook="PreSync"),
        config_map("on-failure", hook="SyncFail"),
        config_map("never", hook="Skip"),
        config_map("helm-test", notes={"helm.sh/hook": "test"}),
    ]
    order = [result.key.name for result in (await shop.sync(*targets)).results]
    assert order == ["before", "early", definition["metadata"]["name"], "widget", "late", "after"]
    assert await shop.names() == ["before", "early", "late"]
    assert "finalizers" not in (await shop.read(targets[0]))["metadata"]
    assert await shop.names(LEASE) == []
    assert {span.name for span in shop.spans} == {"list", "diff", "dry-run", "wave", "apply"}
    writes = writes_of(shop.client)
    await shop.sync(*targets, prune=True)
    assert writes == []
    assert (await shop.compare(*targets)).status == "Synced"
    await shop.client.delete(definition)


async def test_a_large_object_applies_without_a_last_applied_annotation(shop):
    large = config_map("large", data={"a": "x" * 400_000})
    await shop.sync(large)
    assert list((await shop.read(large))["metadata"]["annotations"]) == [A + "tracking-id"]


async def test_what_the_server_rewrites_is_in_sync(shop):
    container = {"resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}, "env": [], "args": None}
    targets = [
        with_metadata(deployment("web", container=container, status={}), creationTimestamp=None, labels={}),
        thing("v1", "Secret", "secret", stringData={"a": "plain"}, data={"empty": None}),
        thing("rbac.authorization.k8s.io/v1", "Role", "role", rules=[]),
        config_map("empty", data={}),
        service("web", 80),
    ]
    await shop.sync(*targets)
    writes = writes_of(shop.client)
    assert [pair.diff.unified() for pair in (await shop.compare(*targets)).pairs] == [""] * len(targets)
    await shop.sync(*targets)
    assert writes == []


async def test_drift_and_removed_fields_are_repaired_and_others_fields_stay(shop, other):
    await shop.sync(
        config_map("map", data={"a": "1", "b": "2"}), thing("v1", "Secret", "s", stringData={"a": "1", "b": "2"})
    )
    await other.patch(config_map("map", shop.namespace), {"data": {"a": "drifted", "theirs": "3"}})
    targets = config_map("map"), thing("v1", "Secret", "s", stringData={"a": "1"})
    changes = [line for pair in (await shop.compare(*targets)).pairs for line in pair.diff.unified().splitlines()]
    assert [line for line in changes if line[:2] in ("- ", "+ ")] == [
        "-  a: drifted",
        '-  b: "2"',
        '+  a: "1"',
        "-  b: ++++++++",
    ]
    await shop.sync(*targets)
    assert [(await shop.read(each))["data"] for each in targets] == [{"a": "1", "theirs": "3"}, {"a": "MQ=="}]


async def test_an_invalid_object_stops_the_sync_before_any_write(shop):
    writes = writes_of(shop.client)
    state = await shop.attempt(
        config_map("fine"), deployment("bad", replicas=-1, wave=3), config_map("x", hook="SyncFail")
    )
    assert state.phase == "Failed"
    assert f"Deployment {shop.namespace}/bad" in state.message
    assert "spec.replicas" in state.message
    assert (
        "install its CustomResourceDefinition" in (await shop.attempt(config_map("fine"), instance(crd(), "w"))).message
    )
    assert story(await shop.sync(config_map("fine"), dry_run=True)) == [("fine", "would be created")]
    assert writes == []


async def test_a_dry_run_may_lack_what_the_sync_itself_creates(shop):
    needy = pod("needy")
    needy["spec"]["serviceAccountName"] = "runner"
    await shop.sync(needy, thing("v1", "ServiceAccount", "runner"))
    assert await shop.read(needy)


@pytest.mark.parametrize("value", [987654321, {"nested": "987654321"}])
async def test_an_invalid_secret_shows_no_value(shop, value):
    await shop.sync(thing("v1", "Secret", "secret", stringData={"pin": "old-value"}))
    invalid = thing("v1", "Secret", "secret", stringData={"pin": value, "word": "swordfish"})
    comparison, state = await shop.compare(invalid), await shop.attempt(invalid)
    assert state.phase == "Failed"
    shown = repr(comparison.pairs) + comparison.pairs[0].diff.unified() + json.dumps(state.as_json())
    assert not any(text in shown for text in ("987654321", "swordfish", "old-value", "b2xkLXZhbHVl"))


async def test_an_unchanged_object_still_gates_the_next_wave_and_the_deadline_names_it(shop):
    database = thing("apps/v1", "StatefulSet", "db", spec=pods("db") | {"replicas": 1})
    await shop.sync(database)
    state = await shop.attempt(database, config_map("next", wave=1), config_map("alarm", hook="SyncFail"), timeout=0.5)
    assert state.phase == "Failed"
    assert f"StatefulSet {shop.namespace}/db: timed out after 0.5 s: Progressing" in state.message
    assert await shop.names() == ["alarm"]


async def test_a_wave_is_judged_by_a_status_as_new_as_its_spec(shop):
    definition = await install(shop.client, crd())
    shop.app = replace(shop.app, health={GroupKind(definition["spec"]["group"], "Widget"): reports_status})
    for size in (1, 2):
        widget, after = instance(definition, "widget", spec={"size": size}), config_map(f"after-{size}", wave=1)
        syncing = await shop.waiting(widget, after, on="widget")
        assert await shop.read(after) is None
        await shop.report(widget, conditions=[{"type": "Ready", "status": "True", "observedGeneration": size}])
        assert (await syncing).succeeded
    await shop.client.delete(definition)


async def test_a_degraded_or_vanished_object_fails_the_sync(shop):
    syncing = await shop.waiting(claim("disk"), config_map("next", wave=1), on="disk")
    await shop.report(claim("disk"), phase="Lost")
    assert "Degraded" in (await syncing).message
    syncing = await shop.waiting(pod("worker"), config_map("next", wave=1), on="worker")
    await shop.client.delete(await shop.read(pod("worker")))
    assert (await syncing).phase == "Error"
    assert await shop.names() == []


async def test_an_ingress_without_a_status_can_be_let_through(shop):
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    ingress = thing("networking.k8s.io/v1", "Ingress", "web", spec=backend)
    assert not (await shop.attempt(ingress, config_map("one", wave=1), timeout=0)).succeeded
    await shop.sync(with_metadata(ingress, annotations={A + "ignore-healthcheck": "true"}), config_map("one", wave=1))
    shop.app = replace(shop.app, health={GroupKind("networking.k8s.io", "Ingress"): lambda _: healthy()})
    await shop.sync(ingress, config_map("two", wave=1))


async def test_a_kind_that_cannot_be_listed_is_not_taken_for_absent(shop, stack):
    secret = thing("v1", "Secret", "secret", stringData={"a": "b"})
    await shop.sync(secret, config_map("map"))
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as client:
        proxy.failing = lambda request: 400 if "/secrets" in request.path else None
        comparison = await Engine(client).compare([secret, config_map("map")], shop.app)
    assert [pair.status for pair in comparison.pairs] == ["Unknown", "Synced"]
    assert comparison.warnings[0].startswith("cannot list Secret")


@pytest.mark.parametrize("rule", [{"json_pointers": ("/spec/replicas",)}, {"managers": ("other",)}])
async def test_ignored_fields_keep_their_live_value(shop, other, rule):
    shop.app = replace(shop.app, ignore=(IgnoreRule("apps", "Deployment", **rule),))
    paused = deployment("web")
    paused["spec"]["paused"] = True
    await shop.sync(paused)
    await other.patch(await shop.read(paused), {"spec": {"replicas": 2}})
    assert (await shop.compare(paused)).status == "Synced"
    paused["spec"]["minReadySeconds"] = 5
    await shop.sync(paused)
    assert [(await shop.read(paused))["spec"][name] for name in ("replicas", "minReadySeconds")] == [2, 5]
    paused["spec"]["minReadySeconds"] = 6
    await shop.sync(paused, settings={"RespectIgnoreDifferences": "false"})
    assert (await shop.read(paused))["spec"]["replicas"] == 0


async def test_an_earlier_managers_fields_are_taken_over(shop, stack):
    first = service("web", 80, 443, namespace=shop.namespace)
    async with Client(stack.kubeconfig, manager="kubectl-client-side-apply") as kubectl:
        await kubectl.create(
            with_metadata(first, annotations={"kubectl.kubernetes.io/last-applied-configuration": json.dumps(first)})
        )
    await shop.sync(service("web", 80), settings={"ClientSideApplyMigration": "false"})
    assert len((await shop.read(first))["spec"]["ports"]) == 2
    removed = [
        line
        for line in (await shop.compare(service("web", 80))).pairs[0].diff.unified().splitlines()
        if line[:2] == "- "
    ]
    assert removed == ["-  - name: p443", "-    port: 443", "-    protocol: TCP", "-    targetPort: 443"]
    await shop.sync(service("web", 80))
    assert [port["port"] for port in (await shop.read(first))["spec"]["ports"]] == [80]
    assert (await shop.compare(service("web", 80))).status == "Synced"


async def test_replace_force_and_validate(shop, other):
    await shop.sync(config_map("frozen", immutable=True), config_map("replaced", options="Replace=true"))
    await other.patch(config_map("replaced", shop.namespace), {"data": {"theirs": "1"}})
    frozen = config_map("frozen", immutable=True, data={"a": "2"})
    assert "immutable" in (await shop.attempt(frozen)).message
    assert "colour" in (await shop.attempt(config_map("typo", colour="red"))).message
    targets = [
        with_metadata(frozen, annotations={A + "sync-options": "Force=true"}),
        config_map("replaced", options="Replace=true", data={"b": "2"}),
        config_map("typo", options="Validate=false,Replace=true", colour="red"),
    ]
    await shop.sync(*targets)
    assert [(await shop.read(each))["data"] for each in targets] == [{"a": "2"}, {"b": "2"}, {"a": "1"}]
    assert (await shop.compare(*targets)).status == "Synced"


async def test_a_terminating_target_is_made_anew(shop, other):
    await shop.sync(config_map("map"))
    await other.delete(
        held := await other.patch(config_map("map", shop.namespace), {"metadata": {"finalizers": ["a.b/c"]}})
    )
    syncing = await shop.waiting(config_map("map"), on="being deleted")
    await other.patch(held, {"metadata": {"finalizers": None}})
    assert (await syncing).succeeded
    assert (await shop.read(held))["metadata"]["uid"] != held["metadata"]["uid"]


async def test_a_created_namespace_is_untracked(shop):
    shop.app = replace(shop.app, namespace=shop.namespace + "-new")
    assert "not found" in (await shop.attempt(config_map("map"))).message
    await shop.sync(config_map("map"), settings={"CreateNamespace": "true"})
    assert not dig(await shop.client.get(Kind("v1", "Namespace"), shop.app.namespace), "metadata", "annotations")


async def test_a_project_stops_the_sync_before_any_write(shop):
    shop.app, definition = replace(shop.app, project=Project(project())), crd(scope="Cluster")
    writes = writes_of(shop.client)
    state = await shop.attempt(config_map("map"), definition, instance(definition, "widget"))
    assert [result.key.kind for result in state.results if "does not permit" in result.message] == [
        "CustomResourceDefinition",
        "Widget",
    ]
    assert writes == []


async def test_another_apps_object_is_reported_as_shared(shop):
    await shop.sync(config_map("map"))
    shop.app = replace(shop.app, name=shop.namespace + "-rival")
    assert (
        f"shared with the app {shop.namespace}"
        in (await shop.attempt(config_map("map"), settings={"FailOnSharedResource": "true"})).message
    )
    assert any("shared" in warning for warning in (await shop.sync(config_map("map"))).warnings)


async def test_with_the_cache_an_unchanged_sync_makes_no_request_and_lag_misleads_nothing(shop):
    stop = await shop.engine.run()
    try:
        maps = [config_map(f"map-{number}") for number in range(25)]
        for targets in (maps, maps[:1], maps[:2], [config_map("map-0", data={"a": "2"})], maps):
            await shop.sync(*targets, prune=True)
            assert len(await shop.names()) == len(targets)
        requests = []
        shop.client.on_request(lambda request: request.resource == "configmaps" and requests.append(request.verb))

        async def is_quiet():
            requests.clear()
            await shop.sync(*maps, prune=True)
            return not requests

        await until(is_quiet, 5)
    finally:
        await stop()


async def test_an_app_of_hooks_alone_runs_them(shop):
    await shop.sync(config_map("hook", hook="Sync"))
    assert await shop.names() == ["hook"]


async def test_a_limited_cache_refuses_targets_beyond_it(shop):
    shop.engine = Engine(shop.client, ClusterCache(shop.client, CacheSettings(namespaces=(shop.namespace,))))
    assert "outside the namespaces" in (await shop.attempt(config_map("far", "default"))).message


async def test_rights_in_one_namespace_are_enough(shop, stack):
    async with FaultyProxy(stack) as proxy, Client(proxy.kubeconfig()) as client:
        proxy.failing = lambda request: 403 if "limit" in request.query and shop.namespace not in request.path else None
        shop.engine = Engine(client)
        await shop.sync(config_map("old"))
        assert (await shop.sync(config_map("new"), prune=True)).warnings[0].startswith("not allowed to list")
    assert await shop.names() == ["new"]


async def test_any_text_arrives_as_it_is(shop):
    target = config_map("map", data={"a": "\U0001f680 é \x00\x7f\x85\u2028\ufeff\uffff \\ud83d / \t\n"})
    await shop.sync(target)
    assert (await shop.read(target))["data"] == target["data"]


async def test_wait_covers_the_last_wave_and_a_sync_that_changes_nothing(shop):
    await shop.sync(claim("disk"))
    assert "disk: timed out after 0 s: Progressing" in (await shop.attempt(claim("disk"), wait=True, timeout=0)).message
    syncing = await shop.waiting(claim("disk"), config_map("map"), on="disk", wait=True)
    await shop.report(claim("disk"), phase="Bound")
    assert (await syncing).succeeded


async def test_no_objects_is_no_success(shop):
    assert "no objects" in (await shop.attempt()).message
    await shop.sync(allow_empty=True)


async def test_force_for_the_whole_app_costs_no_data_and_a_typo_costs_no_object(shop, other):
    forced = {"settings": {"Force": "true", "Replace": "true"}}
    await shop.sync(claim("data"), config_map("frozen", immutable=True), job("once", None))
    bound = await other.patch(await shop.read(claim("data")), {"spec": {"volumeName": "disk"}})
    before = await shop.read(job("once", None))
    labelled = [with_metadata(each, labels={"new": "label"}) for each in (claim("data"), job("once", None))]
    await shop.sync(*labelled, **forced)
    for old, target in zip((bound, before), labelled, strict=True):
        assert dig(new := await shop.read(target), "metadata", "uid") == old["metadata"]["uid"]
        assert new["metadata"]["labels"]["new"] == "label"
    shared = claim("data")
    shared["spec"]["accessModes"] = ["ReadWriteMany"]
    assert "its data would be lost" in (await shop.attempt(shared, **forced)).message
    typo = config_map("frozen", immutable=True, data={"not a key": "2"})
    assert "could not be made again" in (await shop.attempt(typo, **forced)).message
    assert (await shop.read(typo))["data"] == {"a": "1"}


async def test_added_empty_values_are_applied_once(shop):
    definition = await install(shop.client, crd())
    specs = [{"a": {"b": 1}}, {"a": {"b": 1, "c": None}}, {"a": {"b": 1, "c": {}}}, {"a": {"b": 1, "c": {}}, "d": []}]
    for spec in specs:
        await shop.sync(widget := instance(definition, "widget", spec=spec))
        assert ((await shop.read(widget))["spec"], (await shop.compare(widget)).status) == (spec, "Synced")
    await shop.client.delete(definition)
