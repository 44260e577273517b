"""Changes that a plain server-side apply cannot make from the live object."""

import copy

import pytest

from kubebus_engine import Client, IgnoreRule, dig, merge_patch
from kubebus_engine.core.errors import ApiError
from kubebus_engine.ssa.apply import ApplyOptions, apply_object, prepare_apply
from kubebus_engine.ssa.diff import server_diff
from tests.engine.admission import admission
from tests.engine.apps import (
    config_map,
    crd,
    deployment,
    install,
    instance,
    job,
    pods,
    read,
    thing,
    with_metadata,
    writes_of,
)
from tests.support.waiting import until

CONTAINER = "/spec/template/spec/containers/0"
HTTP, TCP = {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}


def service(*ports, name="web", **spec):
    return thing("v1", "Service", name, spec={"ports": list(ports)} | spec)


def web(spec=None, pod=None, **container):
    return merge_patch(
        deployment("web", container=container), {"spec": (spec or {}) | {"template": {"spec": pod or {}}}}
    )


def database(**spec):
    return thing("apps/v1", "StatefulSet", "db", spec=pods("db") | {"replicas": 0} | spec)


def budget(**spec):
    return thing("policy/v1", "PodDisruptionBudget", "web", spec=spec)


def at(manifest, pointer):
    for step in pointer.split("/")[1:]:
        manifest = manifest[int(step)] if isinstance(manifest, list) else manifest.get(step)
    return manifest


def changed_lines(diff):
    return [" ".join(line.split()) for line in diff.unified().splitlines() if line[:2] in ("- ", "+ ")]


@pytest.fixture
async def by_hand(stack):
    async with Client(stack.kubeconfig, manager="kubectl-edit") as client:
        yield client


async def reach(client, target, live):
    """Applies the target, and checks that the diff foresaw the result and that nothing is left to do."""
    target, writes = with_metadata(target, namespace=live["metadata"]["namespace"]), writes_of(client)
    diff = await server_diff(client, target, live)
    assert diff.modified
    assert writes == []
    result = await apply_object(client, target, live)
    assert result["metadata"]["uid"] == live["metadata"]["uid"]
    assert not (await server_diff(client, target, result)).modified
    return result, diff


async def settled(client, manifest):
    """Once its controller has written a status, so that no write of that controller gets in between."""

    async def is_observed():
        live = await read(client, manifest)
        has_controller = live["kind"] in ("Deployment", "StatefulSet")
        return (
            not has_controller or dig(live, "status", "observedGeneration") == live["metadata"]["generation"]
        ) and live

    return await until(is_observed)


MOUNTED = web(pod={"volumes": [{"name": "data", "emptyDir": {}}]}, volumeMounts=[{"name": "data", "mountPath": "/a"}])
VARIABLES = web(env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}])


@pytest.mark.parametrize(
    ("target", "pointer", "value"),
    [
        (service({"name": "http", "port": 80, "targetPort": 8080}), "/spec/ports/0/port", 81),
        (service({"port": 80}), "/spec/ports/0/port", 81),
        (service({"name": "a", "port": 1}, {"name": "b", "port": 2}, type="NodePort"), "/spec/ports/1/protocol", "UDP"),
        (web(ports=[{"name": "http", "containerPort": 80}]), f"{CONTAINER}/ports/0/containerPort", 81),
        (web(ports=[{"containerPort": 80}]), f"{CONTAINER}/ports/0/containerPort", 81),
        (MOUNTED, f"{CONTAINER}/volumeMounts/0/mountPath", "/b"),
        (VARIABLES, f"{CONTAINER}/env/1/name", "C"),
        (web(), f"{CONTAINER}/name", "renamed"),
    ],
    ids=lambda value: value.rpartition("/0/")[2] if isinstance(value, str) else "",
)
async def test_a_key_that_was_edited_by_hand_is_put_back(client, by_hand, namespace, target, pointer, value):
    original = await client.apply(with_metadata(target, namespace=namespace))
    await by_hand.patch(original, [{"op": "replace", "path": pointer, "value": value}])
    result, diff = await reach(client, target, await settled(client, original))
    assert result["spec"] == original["spec"]
    assert any(line.startswith("-") and line.endswith(f": {value}") for line in changed_lines(diff))


@pytest.mark.parametrize(
    ("before", "after", "gone"),
    [
        (web(), web({"strategy": {"type": "Recreate"}}), "/spec/strategy/rollingUpdate"),
        (web({"strategy": {}}), web({"strategy": {"type": "Recreate"}}), "/spec/strategy/rollingUpdate"),
        (database(), database(updateStrategy={"type": "OnDelete"}), "/spec/updateStrategy/rollingUpdate"),
        (web(livenessProbe=HTTP), web(livenessProbe=TCP), f"{CONTAINER}/livenessProbe/httpGet"),
        (web(livenessProbe=TCP), web(livenessProbe=HTTP), f"{CONTAINER}/livenessProbe/tcpSocket"),
        (
            web(pod={"volumes": [{"name": "data"}]}),
            web(pod={"volumes": [{"name": "data", "configMap": {"name": "map"}}]}),
            "/spec/template/spec/volumes/0/emptyDir",
        ),
        (
            VARIABLES,
            web(env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "B"}]),
            f"{CONTAINER}/env/0/value",
        ),
        (budget(minAvailable=1), budget(maxUnavailable=1), "/spec/minAvailable"),
        (service({"port": 80}, type="LoadBalancer"), service({"port": 80}, type="ClusterIP"), "/spec/ports/0/nodePort"),
        (service({"port": 80}, type="NodePort"), service({"port": 81}, type="ClusterIP"), "/spec/ports/0/nodePort"),
        (service({"port": 80}), service(type="ExternalName", externalName="example.com"), "/spec/clusterIP"),
        (
            service({"port": 80}, type="LoadBalancer", loadBalancerSourceRanges=["192.0.2.0/24"]),
            service({"port": 80}, type="NodePort"),
            "/spec/loadBalancerSourceRanges",
        ),
    ],
    ids=lambda value: value.rpartition("/")[2] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("creator", ["kubebus", "other"])
async def test_a_field_that_excludes_the_change_gives_way(client, other, namespace, before, after, gone, creator):
    before = with_metadata(before, namespace=namespace)
    await (client.apply(before) if creator == "kubebus" else other.create(before))
    result, diff = await reach(client, after, await settled(client, before))
    assert at(result, gone) is None
    if before["kind"] != "Service":  # the server itself clears those, which a diff does not show
        assert at(diff.predicted, gone) is None


async def test_only_what_is_in_the_way_is_removed(client, other, by_hand, namespace):
    def target(probe, *names):
        env = [{"name": name, "value": "1"} for name in names]
        return web(livenessProbe=probe, env=env, ports=[{"containerPort": 80 + n} for n, _ in enumerate(names)])

    live = await client.apply(with_metadata(target(HTTP, "A"), namespace=namespace))
    additions = {"env/-": {"name": "THEIRS", "value": "2"}, "ports/-": {"containerPort": 9090}}
    additions |= {"livenessProbe/periodSeconds": 7, "livenessProbe/httpGet/path": "/live"}
    await by_hand.patch(live, [{"op": "add", "path": f"{CONTAINER}/{k}", "value": v} for k, v in additions.items()])
    result, _ = await reach(client, target(TCP, "A", "B"), await settled(client, live))
    container = at(result, CONTAINER)
    assert {each["name"] for each in container["env"]} == {"A", "B", "THEIRS"}
    assert {each["containerPort"] for each in container["ports"]} == {80, 81, 9090}
    assert (container["livenessProbe"]["periodSeconds"], "httpGet" in container["livenessProbe"]) == (7, False)


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (web(resources={"requests": {"cpu": "2"}}), ApplyOptions(), "less than or equal to cpu limit"),
        (web({"strategy": {"type": "Recreate"}, "replicas": -1}), ApplyOptions(), "spec.replicas"),
        (web({"selector": {"matchLabels": {"new": "label"}}}), ApplyOptions(), "immutable"),
        (web(livenessProbe=TCP), ApplyOptions(keep=(IgnoreRule("apps", "*", managers=("other",)),)), "1 handler"),
    ],
    ids=["someone's limit", "invalid as well", "immutable", "ignored"],
)
async def test_a_real_refusal_stands_and_changes_nothing(client, other, namespace, change, options, reason):
    live = await client.apply(with_metadata(web(), namespace=namespace))
    theirs = {"resources": {"limits": {"cpu": "1"}}, "livenessProbe": HTTP}
    await other.patch(live, [{"op": "add", "path": f"{CONTAINER}/{k}", "value": v} for k, v in theirs.items()])
    live, writes = await settled(client, live), writes_of(client)
    with pytest.raises(ApiError, match=reason):
        await apply_object(client, with_metadata(change, namespace=namespace), live, options)
    assert len(writes) == 1  # the refused apply


@pytest.mark.parametrize(
    "rule",
    [
        {"oneOf": [{"required": ["git"]}, {"required": ["oci"]}]},
        {"x-kubernetes-validations": [{"rule": "has(self.git) != has(self.oci)", "message": "set exactly one"}]},
    ],
    ids=["oneOf", "CEL"],
)
async def test_a_custom_resource_switches_between_exclusive_fields(client, other, namespace, rule):
    definition, fields = crd(), {name: {"type": "string"} for name in ("git", "oci", "note")}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields} | rule}}
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    await install(client, definition)
    live = await other.create(instance(definition, "w", namespace, spec={"git": "a", "note": "theirs"}))
    result, _ = await reach(client, instance(definition, "w", spec={"oci": "b"}), live)
    assert result["spec"] == {"oci": "b", "note": "theirs"}
    await client.delete(definition)


async def test_the_way_can_be_cleared_for_another_manager(stack, client, by_hand, namespace):
    target = with_metadata(service({"name": "http", "port": 80}), namespace=namespace)
    async with Client(stack.kubeconfig, manager="helm") as helm:
        original = await helm.apply(target)
        live = await by_hand.patch(original, [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}])
        assert await prepare_apply(client, target, live, manager="helm") == target
        assert (await settled(client, live))["spec"] == live["spec"]
        assert (await helm.apply(target))["spec"] == original["spec"]


@pytest.mark.parametrize("how", ["create", "apply"])
async def test_what_argo_cd_wrote_is_taken_over(shop, stack, how):
    async with Client(stack.kubeconfig, manager="argocd-controller") as argo:
        await getattr(argo, how)(config_map("map", shop.namespace, data={"a": "1", "old": "1"}))
        await getattr(argo, how)(with_metadata(web(livenessProbe=HTTP), namespace=shop.namespace))
    targets = config_map("map"), web(livenessProbe=TCP)
    diffs = [pair.diff for pair in (await shop.compare(*targets)).pairs]
    assert diffs[0].predicted["data"] == {"a": "1"}
    assert at(diffs[1].predicted, f"{CONTAINER}/image") == "example.com/main"
    await shop.sync(*targets)
    assert (await shop.read(targets[0]))["data"] == {"a": "1"}
    assert (await shop.compare(*targets)).status == "Synced"


def mirrored(manifest):
    image = at(manifest, f"{CONTAINER}/image")
    return [
        {"op": "replace", "path": f"{CONTAINER}/image", "value": f"mirror.example.com/{image}"},
        {"op": "add", "path": "/spec/template/spec/nodeSelector/pool", "value": "batch"},
    ]


async def test_an_immutable_field_that_a_webhook_rewrote_is_left_alone(shop, stack):
    target = job("migrate", None)
    target["spec"]["template"]["spec"]["nodeSelector"] = {"os": "linux"}
    async with admission(stack, shop.namespace, target, mutate=mirrored):
        await shop.sync(target)
        created, writes = await shop.read(target), writes_of(shop.client)
        assert at(created, f"{CONTAINER}/image").startswith("mirror.")
        await shop.sync(target, settings={"Force": "true"})
        assert writes == []
        await shop.sync(with_metadata(target, labels={"new": "label"}))
        live = await shop.read(target)
        assert (live["metadata"]["labels"]["new"], live["spec"]) == ("label", created["spec"])
        changed = copy.deepcopy(target)
        at(changed, CONTAINER)["image"] = "example.com/next"
        assert "immutable" in (await shop.attempt(changed)).message
