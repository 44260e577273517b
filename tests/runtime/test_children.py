"""Applying, pruning and deleting children, and what status says about it."""

import base64

import pytest

from kubebus_engine import Kind, dig
from kubebus_runtime.reconcile.children import ROOT_ANNOTATION
from tests.runtime.mirror import CONFIG_MAP, Mirror
from tests.support.mirrors import config_map, copied, mirror
from tests.support.services import fetch, log_lines, on_bus
from tests.support.waiting import condition, eventually, live

pytestmark = pytest.mark.usefixtures("worker")
EVENT = Kind("v1", "Event")


def names(cluster, namespace, prefix="m-"):
    return [
        name for each in cluster.list(CONFIG_MAP, namespace) if (name := each["metadata"]["name"]).startswith(prefix)
    ]


def test_a_child_that_is_left_out_is_pruned_but_not_while_waiting(cluster, namespace):
    (root,) = cluster.apply(mirror(namespace, copies=["a", "b"]))
    condition(cluster, root)
    assert [entry["name"] for entry in live(cluster, root)["status"]["inventory"]] == ["m-a", "m-b"]
    cluster.apply(mirror(namespace, copies=["a"], source="missing"))
    condition(cluster, root, "ConfigMapMissing")
    assert names(cluster, namespace) == ["m-a", "m-b"]
    cluster.apply(mirror(namespace, copies=["a"]))
    condition(cluster, root)
    assert names(cluster, namespace) == ["m-a"]
    assert [entry["name"] for entry in live(cluster, root)["status"]["inventory"]] == ["m-a"]
    reasons = eventually(lambda: len(events := cluster.list(EVENT, namespace)) == 2 and events)
    assert {(each["type"], each["reason"]) for each in reasons} == {
        ("Warning", "ConfigMapMissing"),
        ("Normal", "Reconciled"),
    }


@pytest.mark.parametrize("copies", [["a", "b"], ["b", "a"]])  # a new root's first child is not read beforehand
def test_someone_elses_object_is_left_alone_until_it_is_handed_over(cluster, namespace, copies):
    (theirs,) = cluster.apply(config_map(namespace, "m-b", theirs="yes"))
    (root,) = cluster.apply(mirror(namespace, copies=copies))
    assert f"ConfigMap {namespace}/m-b is not ours" in condition(cluster, root, "NameTaken")["message"]
    assert names(cluster, namespace) == ["m-b"]
    assert live(cluster, theirs) == theirs
    handed = {"metadata": {"annotations": {ROOT_ANNOTATION: Mirror.KIND.key("m", namespace).path}}}
    cluster.patch(CONFIG_MAP, "m-b", namespace, handed)
    condition(cluster, root)
    assert copied(cluster, namespace, "m-b") == {"theirs": "yes"}


def test_a_forged_inventory_deletes_nothing(cluster, namespace):
    _, root = cluster.apply(config_map(namespace, "m-precious", keep="me"), mirror(namespace))
    condition(cluster, root)
    forged = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "m-precious", "namespace": namespace}, "nonsense"]
    cluster.patch(Mirror.KIND, "m", namespace, {"status": {"inventory": forged}}, "status")
    eventually(
        lambda: [each["name"] for each in live(cluster, root)["status"]["inventory"] if "name" in each] == ["m-copy"]
    )
    assert names(cluster, namespace) == ["m-copy", "m-precious"]


@pytest.mark.parametrize(("propagation", "left"), [("Background", 0), ("Foreground", 0), ("Orphan", 1)])
def test_children_in_another_namespace_go_with_their_root_unless_orphaned(cluster, namespace, propagation, left):
    name = f"far-{namespace}"
    (root,) = cluster.apply(mirror(namespace, name, copyNamespace="default"))
    condition(cluster, root)
    # Kubernetes would take a reference across namespaces for an absent owner, and collect the child.
    assert "ownerReferences" not in cluster.get(CONFIG_MAP, f"{name}-copy", "default")["metadata"]
    assert live(cluster, root)["metadata"]["finalizers"] == ["kubebus.dev/mirror"]
    cluster.delete(Mirror.KIND, name, namespace, propagation=propagation)
    eventually(lambda: live(cluster, root) is None, 90)  # the garbage collector learns of new kinds slowly
    assert len(names(cluster, "default", name)) == left


def test_a_refused_write_is_reported_and_holds_up_no_other_root(cluster, namespace):
    bad, good = cluster.apply(mirror(namespace, "bad", copies=["Not_A_Name"]), mirror(namespace, "good"))
    assert "bad-Not_A_Name" in condition(cluster, bad, "RequestFailed")["message"]
    condition(cluster, good)


def test_a_wrong_field_is_named(cluster, namespace):
    (root,) = cluster.apply(mirror(namespace, otherKind=["only-one"]))
    assert condition(cluster, root, "InvalidSpec")["message"] == f"Mirror {namespace}/m: spec.otherKind[1] is required"


def test_a_secret_in_an_exception_reaches_no_output(stack, cluster, namespace, worker):
    value = "correct-horse-battery"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": namespace}}
    _, root = cluster.apply(secret | {"stringData": {"password": value}}, mirror(namespace, leakSecret="s"))
    message = condition(cluster, root, "InternalError")["message"]
    assert message == "RuntimeError: cannot use {'password': '++++++++'}"

    async def reports(bus):
        return [entry.value async for entry in bus.entries(bus.reports) if namespace.encode() in (entry.value or b"")]

    stored = [eventually(lambda: cluster.list(EVENT, namespace)), eventually(lambda: on_bus(stack, reports))]
    everything = f"{stored} {log_lines(*worker)} {fetch(worker[0].metrics_url)}"
    assert value not in everything
    assert base64.b64encode(value.encode()).decode() not in everything


def test_a_paused_root_is_left_as_it_is(stack, cluster, namespace, worker):
    (root,) = cluster.apply(mirror(namespace, copies=["a"]))
    condition(cluster, root)
    cluster.apply(mirror(namespace, metadata={"annotations": {"kubebus.dev/paused": "true"}}, copies=["b"]))
    condition(cluster, root, "Paused")
    assert names(cluster, namespace) == ["m-a"]
    cluster.apply(mirror(namespace, copies=["b"]))
    condition(cluster, root)
    assert names(cluster, namespace) == ["m-b"]


def test_others_conditions_stay(cluster, namespace):
    (root,) = cluster.apply(mirror(namespace))
    theirs = {"type": "Audited", "status": "True"}
    conditions = [theirs, condition(cluster, root)]
    cluster.patch(Mirror.KIND, "m", namespace, {"status": {"conditions": conditions}}, "status")
    cluster.apply(mirror(namespace, source="missing"))
    waiting = condition(cluster, root, "ConfigMapMissing")
    assert dig(live(cluster, root), "status", "conditions") == [theirs, waiting]


def test_a_protected_child_is_not_pruned_until_that_is_lifted(cluster, namespace):
    def protect(value):
        cluster.patch(
            CONFIG_MAP, "m-a", namespace, {"metadata": {"annotations": {"argocd.argoproj.io/sync-options": value}}}
        )

    condition(cluster, *cluster.apply(mirror(namespace, copies=["a"])))
    protect("Prune=false")
    condition(cluster, *cluster.apply(mirror(namespace, copies=["b"])))
    assert names(cluster, namespace) == ["m-a", "m-b"]
    protect(None)
    eventually(lambda: names(cluster, namespace) == ["m-b"])
