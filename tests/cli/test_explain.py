"""`explain`, and `reconcile`, whose effect it shows."""

import json

import pytest

from kubebus.commands.flags.targets import resolve_key
from kubebus.errors import CommandError
from kubebus.insight.records import read_reports
from kubebus_engine import Key, key_of
from tests.runtime.mirror import Mirror
from tests.support import mirrors
from tests.support.in_process import kubebus
from tests.support.mirrors import config_map, mirror
from tests.support.services import on_bus
from tests.support.waiting import condition, eventually


@pytest.fixture(scope="module")
def worker(cluster, run_worker):
    mirrors.install(cluster)
    return run_worker(mirrors.WORKER, mirrors.ENV)


async def reports_are_current(bus, cluster, namespace):
    """A pass stores its report just after it writes the status that a test waits for."""
    reported = {(each.root, dict(each.objects).get(each.root)) for each in await read_reports(bus)}
    roots = cluster.list(Mirror.KIND, namespace)
    return reported >= {(key_of(root), root["metadata"]["resourceVersion"]) for root in roots}


@pytest.fixture
def ask(stack, cluster, namespace, worker):
    def run(*arguments, code=0):
        eventually(lambda: on_bus(stack, lambda bus: reports_are_current(bus, cluster, namespace)))
        result = kubebus(*arguments, "-n", namespace, env=stack.env)
        assert result.returncode == code, result.stderr
        return " ".join((result.stderr if code else result.stdout).split()).replace(namespace, "NS")

    return run


def test_a_root_from_stuck_to_ready_to_paused(cluster, namespace, ask):
    (root,) = cluster.apply(mirror(namespace, source="input", selector="team=a"))
    condition(cluster, root, "ConfigMapMissing")
    text = ask("explain", "mirror/m")
    assert "State: waiting (ConfigMapMissing) Message: ConfigMap NS/input does not exist" in text
    assert "Next: Provide what the message names" in text
    assert text.endswith("Read ConfigMap NS/input absent Wrote nothing")
    assert ask("explain", "cm/input").endswith(
        "does not exist A change to it wakes Mirror NS/m mirror waiting found it absent"
    )

    cluster.apply(config_map(namespace, "input", a="1"))
    condition(cluster, root)
    text = ask("explain", "Mirror/m")
    assert "Woken by: ConfigMap NS/input added" in text
    assert text.endswith(
        "Read ConfigMap NS/input every ConfigMap in NS with team=a 0 found Wrote ConfigMap NS/m-copy present"
    )
    assert "Next:" not in text

    assert ask("reconcile", "mirrors/m") == "Mirror NS/m is ready (Reconciled)"
    (last,) = json.loads(ask("explain", "mirror/m", "-o", "json"))["passes"]
    assert (last["cause"]["type"], last["wrote"]) == ("requested", [])
    assert ask("explain", "mirror/m").endswith("Wrote nothing Not written in this pass ConfigMap NS/m-copy present")

    cluster.patch(Mirror.KIND, "m", namespace, {"metadata": {"annotations": {"kubebus.dev/paused": "true"}}})
    condition(cluster, root, "Paused")
    cluster.apply(config_map(namespace, "input", a="2"))
    assert "is paused (Paused)" in ask("reconcile", "mirror/m")
    assert mirrors.copied(cluster, namespace)["a"] == "1"
    assert "kubectl annotate Mirror.test.kubebus.dev/m -n NS kubebus.dev/paused-" in ask("explain", "mirror/m")
    cluster.patch(Mirror.KIND, "m", namespace, {"metadata": {"annotations": None}})
    condition(cluster, root)
    assert mirrors.copied(cluster, namespace)["a"] == "2"


def test_any_other_object_names_the_roots_that_it_would_wake(cluster, namespace, ask):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": namespace}}
    cluster.apply(secret | {"stringData": {"token": "hunter2"}}, config_map(namespace, "input", {"team": "a"}))
    leaky, *others = cluster.apply(
        mirror(namespace, "leaky", leakSecret="key"),
        mirror(namespace, "lister", selector="team=a"),
        mirror(namespace, "other-lister", selector="team=b"),
        mirror(namespace, "reader", source="input"),
        mirror(namespace, "stranger"),
    )
    condition(cluster, leaky, "InternalError")
    for root in others:
        condition(cluster, root)
    assert ask("explain", "secret/key") == "Secret NS/key A change to it wakes Mirror NS/leaky mirror failed read it"
    text = ask("explain", "mirror/leaky", "-o", "yaml")
    assert "cannot use" in text
    assert "hunter2" not in text and "aHVudGVyMg" not in text
    wakes = json.loads(ask("explain", "configmap/input", "-o", "json"))["wakes"]
    assert {each["object"]["name"]: each["how"] for each in wakes} == {
        "lister": "only if it joins or leaves the list of every ConfigMap in NS with team=a",
        "reader": "read it",
    }
    assert "no worker has Secret as a root" in ask("reconcile", "secret/key", code=2)
    assert "Mirror NS/typo does not exist" in ask("reconcile", "mirror/typo", code=2)
    assert "does not exist, and no root looks for it" in ask("explain", "secret/typo", code=2)
    cluster.delete(Mirror.KIND, key_of(leaky).name, namespace)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("deploy/a", Key("apps", "Deployment", "default", "a")),
        ("Deployments.v1.apps/a.b", Key("apps", "Deployment", "default", "a.b")),
        ("ns/a", Key("", "Namespace", "", "a")),
        ("event/a", Key("", "Event", "default", "a")),
        ("stage.v2.edp.epam.com/a", Key("v2.edp.epam.com", "Stage", "default", "a")),
        ("secret", "is not KIND/NAME"),
        ("secret/shop/key", "is not KIND/NAME"),
        ("gadget/a", "serves no kind 'gadget'"),
    ],
)
async def test_names_are_read_as_kubectl_reads_them(client, target, expected):
    if isinstance(expected, Key):
        assert await resolve_key(client, target, None) == expected
    else:
        with pytest.raises(CommandError, match=expected):
            await resolve_key(client, target, None)
