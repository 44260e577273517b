"""Whatever a pass read wakes its root, and nothing else does."""

import json
import uuid

import pytest

from kubebus.crds import install_crds
from kubebus_engine import Kind
from kubebus_runtime.api.crds import stand_in_crd
from kubebus_runtime.bus.messages import Change, key_id
from tests.runtime.mirror import CONFIG_MAP, Mirror
from tests.support.mirrors import config_map, copied, mirror
from tests.support.services import assert_settled, log_lines, on_bus, wait_until_quiet
from tests.support.waiting import PATIENCE, condition, eventually

pytestmark = pytest.mark.usefixtures("worker")


def test_an_object_read_as_absent_wakes_its_reader_when_it_appears(stack, cluster, namespace, worker):
    (root,) = cluster.apply(mirror(namespace, source="input"))
    assert condition(cluster, root, "ConfigMapMissing")["message"] == f"ConfigMap {namespace}/input does not exist"
    cluster.apply(config_map(namespace, "input", colour="red"))
    eventually(lambda: copied(cluster, namespace) == {"colour": "red"})
    # A retry on the timer would have had the root itself as its cause.
    eventually(lambda: f"ConfigMap {namespace}/input added" in worker[0].log.read_text())


@pytest.mark.parametrize("change", ["edit", "delete", "join a list"])
def test_a_change_between_read_and_report_is_not_lost(cluster, namespace, tmp_path, change):
    gate = tmp_path / "gate"
    cluster.apply(config_map(namespace, "input", colour="red"))
    (root,) = cluster.apply(mirror(namespace, source="input", selector="team=a", gate=str(gate)))
    eventually(gate.with_suffix(".entered").exists)
    if change == "delete":
        cluster.delete(CONFIG_MAP, "input", namespace)
    else:
        cluster.apply(
            config_map(namespace, *(("input",) if change == "edit" else ("new", {"team": "a"})), colour="blue")
        )
    gate.touch()
    if change == "delete":
        condition(cluster, root, "ConfigMapMissing")
    else:
        expected = {"colour": "blue", "members": ""} if change == "edit" else {"colour": "red", "members": "new"}
        eventually(lambda: copied(cluster, namespace) == expected)


def test_joining_and_leaving_a_list_wakes_its_reader(cluster, namespace):
    cluster.apply(mirror(namespace, selector="team in (a,b),!retired"))
    for labels, members in [
        ({"team": "a"}, "x"),
        ({"team": "c"}, ""),
        ({"team": "b"}, "x"),
        ({"team": "b", "retired": ""}, ""),
    ]:
        cluster.apply(config_map(namespace, "x", labels))
        eventually(lambda members=members: copied(cluster, namespace) == {"members": members})


def test_a_kind_that_arrives_later_wakes_its_reader(cluster, namespace):
    kind = Kind(f"g{uuid.uuid4().hex[:8]}.kubebus.dev/v1", "Late")
    (root,) = cluster.apply(mirror(namespace, otherKind=list(kind)))
    assert kind.api_version in condition(cluster, root, "KindNotServed")["message"]
    cluster.run(install_crds(cluster.client, [stand_in_crd(kind)]))
    eventually(lambda: copied(cluster, namespace) == {"others": "0"})
    cluster.apply({"apiVersion": kind.api_version, "kind": "Late", "metadata": {"name": "a", "namespace": namespace}})
    eventually(lambda: copied(cluster, namespace) == {"others": "1"})


def test_an_edited_or_deleted_child_is_restored(cluster, namespace):
    cluster.apply(config_map(namespace, "input", colour="red"), mirror(namespace, source="input"))
    eventually(lambda: copied(cluster, namespace))
    cluster.patch(CONFIG_MAP, "m-copy", namespace, {"data": {"colour": "green", "theirs": "kept"}})
    eventually(lambda: copied(cluster, namespace) == {"colour": "red", "theirs": "kept"})
    cluster.delete(CONFIG_MAP, "m-copy", namespace)
    eventually(lambda: copied(cluster, namespace) == {"colour": "red"})


def test_own_writes_and_unread_changes_cost_no_pass_and_a_settled_root_no_write(stack, cluster, namespace, worker):
    _, root = cluster.apply(config_map(namespace, "input", colour="red"), mirror(namespace, source="input"))
    condition(cluster, root)
    wait_until_quiet(worker)

    def passes_of_root():
        lines = log_lines(*worker)
        return sum(line["event"] == "pass finished" and line["root"] == f"Mirror {namespace}/m" for line in lines)

    assert passes_of_root() == 1
    cluster.apply(config_map(namespace, "unread", colour="red"), config_map(namespace, "input", colour="blue"))
    eventually(lambda: copied(cluster, namespace) == {"colour": "blue"})
    wait_until_quiet(worker)
    assert passes_of_root() == 2
    assert_settled(stack, worker, "mirror", root)


def test_a_vanished_roots_report_is_dropped(stack, cluster, namespace):
    name = key_id("mirror", Mirror.KIND.key("m", namespace))

    async def is_reported(bus):
        return {entry.key: entry.value async for entry in bus.entries(bus.reports)}.get(name)

    cluster.apply(mirror(namespace))
    eventually(lambda: on_bus(stack, is_reported))
    cluster.delete(Mirror.KIND, "m", namespace)
    eventually(lambda: not on_bus(stack, is_reported))


def test_the_feed_names_each_change_and_holds_no_body(stack, cluster, namespace):
    async def changes(bus):
        subscription = await bus.js.subscribe("kubebus.changes.test_kubebus_dev.Mirror", ordered_consumer=True)
        while namespace.encode() not in (message := await subscription.next_msg(PATIENCE)).data:
            pass
        return json.loads(message.data)

    condition(cluster, *cluster.apply(mirror("default", "so-that-the-kind-is-watched")))
    (root,) = cluster.apply(mirror(namespace, metadata={"annotations": {"private": "text"}}))
    change = on_bus(stack, changes)
    assert Change.model_validate(change).seen_at
    assert change == {
        "version": 1,
        "object": ["test.kubebus.dev", "Mirror", namespace, "m"],
        "type": "added",
        "resource_version": root["metadata"]["resourceVersion"],
        "seen_at": change["seen_at"],
        "elsewhere": False,
    }
