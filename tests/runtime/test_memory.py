"""A root with `remembers_inputs` reads only what has changed, and never acts for good on a remembered body."""

import pytest

from kubebus_engine import Conflict, Kind
from kubebus_runtime import Reader
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.messages import Change, Event, Report, now
from kubebus_runtime.controller.memory import Bodies, Remembering
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer

CONFIG_MAP = Kind("v1", "ConfigMap")


@pytest.fixture
def read(cluster, namespace):
    """Makes a pass over `root` that reads it, `a` and `b`. Returns their values, its report and its writer."""
    for name in ("root", "a", "b"):
        metadata = {"name": name, "namespace": namespace}
        cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": "old"}})

    def read(bodies, report=None, named="a"):
        root, state = CONFIG_MAP.key("root", namespace), PassState()
        event = Event(root=root, cause=Change(object=CONFIG_MAP.key(named, namespace), type="modified"))
        tracked = Tracked(Remembering(cluster.client, bodies, state, event, report), state)
        reader = Reader(tracked, root, state=state)
        values = [cluster.run(reader.get(CONFIG_MAP, name))["data"]["v"] for name in ("root", "a", "b")]
        made = Report.model_construct(finished_at=now(), objects=list(state.reads.versions.items()), lists=[])
        return values, made, Writer(reader, tracked, state)

    return read


def edit(cluster, namespace, *names):
    return [cluster.patch(CONFIG_MAP, name, namespace, {"data": {"v": "new"}}) for name in names]


def test_only_the_named_object_is_read_and_a_deletion_starts_over(read, cluster, namespace):
    bodies = Bodies()
    _, first, _ = read(bodies)
    a, b = edit(cluster, namespace, "a", "b")
    values, second, writer = read(bodies, first)
    assert values == ["old", "new", "old"]
    key = CONFIG_MAP.key("b", namespace)
    assert dict(second.objects)[key] != b["metadata"]["resourceVersion"], "which makes the watcher ask again"
    with pytest.raises(Conflict):
        cluster.run(writer.delete(a))
    assert cluster.get(CONFIG_MAP, "a", namespace)


def test_no_replica_goes_back_behind_the_last_pass(read, cluster, namespace):
    one, other = Bodies(), Bodies()
    read(one)
    edit(cluster, namespace, "b")
    _, report, _ = read(other)
    assert read(one, report)[0] == ["old", "old", "new"]


def test_an_edited_root_reads_everything(read, cluster, namespace):
    bodies = Bodies()
    _, report, _ = read(bodies)
    edit(cluster, namespace, "root", "b")
    assert read(bodies, report)[0] == ["new", "old", "new"]
