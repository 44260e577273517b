import sys

import pytest

from kubebus.stack.state import free_port
from kubebus_engine import ApiError, Client, Conflict, ConnectionFailed, GroupKind, InputError, Kind, UnknownKind
from kubebus_engine.client import client as client_module
from kubebus_engine.ssa.ownership import is_applied
from tests.support.mirrors import config_map
from tests.support.proxy import FaultyProxy

CONFIG_MAP = Kind("v1", "ConfigMap")


@pytest.fixture
async def proxy(stack):
    async with FaultyProxy(stack) as proxy:
        yield proxy


async def test_absent_objects_and_absent_kinds_are_told_apart(client, namespace):
    assert await client.get(CONFIG_MAP, "absent", namespace) is None
    assert await client.is_namespaced(GroupKind("apps", "Deployment"))
    for kind in (Kind("v1", "Absent"), Kind("apps/v9", "Deployment"), GroupKind("absent.example.com", "Thing")):
        with pytest.raises(UnknownKind):
            await client.list(kind)


async def test_a_name_cannot_address_anything_else(client, namespace):
    with pytest.raises(InputError):
        await client.get(CONFIG_MAP, "../secrets/x", namespace)
    assert await client.get(CONFIG_MAP, "x?watch=true", namespace) is None


async def test_lists_are_paged_and_can_leave_out_bodies(client, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name in "abcde":
        await client.create(config_map(namespace, name, key="value"))
    requests = []
    client.on_request(requests.append)
    listed = await client.list(CONFIG_MAP, namespace, metadata_only=True)
    assert [(each["kind"], each["metadata"]["name"], "data" in each) for each in listed] == [
        ("ConfigMap", name, False) for name in "abcde"
    ]
    assert [(each.verb, each.resource, each.status) for each in requests] == [("list", "configmaps", 200)] * 3


async def test_only_a_cached_get_asks_for_any_version(proxy):
    async with Client(proxy.kubeconfig()) as client:
        for cached in (False, True):
            assert await client.get(Kind("v1", "Namespace"), "default", cached=cached)
    assert [each.query.get("resourceVersion") for each in proxy.requests[-2:]] == [None, "0"]


async def test_delete_spares_a_successor_and_a_changed_object(client, namespace):
    first = await client.create(config_map(namespace, "x"))
    await client.delete(first)
    assert await client.delete(first) is None
    second = await client.create(config_map(namespace, "x"))
    await client.patch(second, {"data": {"a": "b"}})
    for stale, options in ((first, {}), (second, {"if_unchanged": True})):
        with pytest.raises(Conflict):
            await client.delete(stale, **options)
    assert await client.get(CONFIG_MAP, "x", namespace)


async def test_apply_removes_a_secrets_dropped_key_and_never_quotes_a_value(client, namespace):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": namespace}}
    await client.apply(secret | {"stringData": {"a": "1", "b": "2"}})
    assert (await client.apply(secret | {"stringData": {"a": "1"}}))["data"] == {"a": "MQ=="}
    with pytest.raises(ApiError) as caught:
        await client.apply(secret | {"stringData": {"pin": 987654321}})
    assert "987654321" not in str(caught.value)


async def test_is_applied_agrees_with_the_server(client, namespace):
    def deployment(**container):
        container = {"name": "app", "image": "app:1", "ports": [{"containerPort": 80}], "resources": {}} | container
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
        spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template, "paused": True}
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "d", "namespace": namespace},
            "spec": spec,
        }

    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    desired = deployment(env=env, args=["x"])
    await client.apply(desired)
    live = await client.patch(desired, {"metadata": {"labels": {"theirs": "x"}}, "spec": {"replicas": 3}})
    assert is_applied(desired, live, client.manager)
    assert not is_applied(desired, live, "another")
    for changed in (
        deployment(env=env),
        deployment(env=env, args=["x", "y"]),
        deployment(env=env[:1], args=["x"]),
        deployment(env=env[::-1], args=["x"]),
        deployment(env=env, args=["x"], image="app:2"),
    ):
        assert not is_applied(changed, live, client.manager)
    edited = await client.patch(desired, [{"op": "remove", "path": "/spec/template/spec/containers/0/env/0"}])
    assert not is_applied(desired, edited, client.manager)


async def test_passing_refusals_are_retried_but_a_create_is_not_repeated(proxy, namespace):
    async with Client(proxy.kubeconfig()) as client:
        await client.is_namespaced(CONFIG_MAP)
        proxy.answers += [429, 500, 503]
        await client.apply(config_map(namespace, "x"))
        proxy.answers += [500]
        with pytest.raises(ApiError, match="HTTP 500"):
            await client.create(config_map(namespace, "y"))
    assert [each.method for each in proxy.requests[1:]] == ["PATCH"] * 4 + ["POST"]


@pytest.mark.parametrize("source", ["file", "plugin"])
async def test_a_rotated_token_is_picked_up_after_a_401(stack, proxy, tmp_path, source):
    file, good = tmp_path / "token", stack.state.secret("admin")
    api_version = "client.authentication.k8s.io/v1"
    status = f"{{'token': open({str(file)!r}).read()}}"
    answer = f"{{'apiVersion': '{api_version}', 'kind': 'ExecCredential', 'status': {status}}}"
    plugin = {
        "apiVersion": api_version,
        "command": sys.executable,
        "args": ["-c", f"import json; print(json.dumps({answer}))"],
    }
    file.write_text("expired")
    async with Client(proxy.kubeconfig(**{"tokenFile": str(file)} if source == "file" else {"exec": plugin})) as client:
        file.write_text(good)
        assert await client.is_namespaced(CONFIG_MAP)
    assert [each.headers["Authorization"] for each in proxy.requests] == ["Bearer expired", f"Bearer {good}"]


async def test_failures_to_connect_name_their_cause(proxy, tmp_path):
    broken = tmp_path / "kubeconfig"
    broken.write_text("users: [{token: hunter2")
    closed = proxy.kubeconfig() | {
        "clusters": [{"name": "kubebus", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}]
    }
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}
    for kubeconfig, cause in (
        (broken, "is not a valid kubeconfig"),
        (proxy.kubeconfig(exec=plugin), "the credential plugin 'false' gave no credentials"),
        (closed, "cannot reach the API server at https://127.0.0.1"),
    ):
        with pytest.raises(ConnectionFailed, match=cause) as caught:
            async with Client(kubeconfig) as client:
                await client.version()
        assert "hunter2" not in str(caught.value)
