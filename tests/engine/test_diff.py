import pytest

from kubebus_engine import App, Entry, IgnoreRule, InputError, Tracking
from kubebus_engine.core.fields import within
from kubebus_engine.ssa.diff import DiffOptions, local_diff, unified_diff
from kubebus_engine.ssa.ownership import is_applied
from tests.engine.apps import config_map, deployment, thing, with_metadata


def secret(**fields):
    return thing("v1", "Secret", "secret", **fields)


def role(**fields):
    return thing("rbac.authorization.k8s.io/v1", "ClusterRole", "role", **fields)


def endpoints(*ports):
    return thing("v1", "Endpoints", "web", subsets=[{"ports": list(ports)}])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (config_map("map"), with_metadata(config_map("map", status={"a": 1}), generation=2, annotations={}, uid="u")),
        (secret(data={"a": "eA==", "b": ""}), secret(data={"a": "old", "b": None}, stringData={"a": "x"})),
        (role(), role(rules=[])),
        (endpoints({"port": 2}, {"port": 1}), endpoints({"port": 1, "protocol": "TCP"}, {"port": 2})),
    ],
)
def test_normalising(one, other):
    assert unified_diff(one, other) == ""


def test_masking_keeps_changes_visible():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    live = secret(stringData={"same": "1", "changed": "2"}, notes=applied | {"token": "hunter3"})
    target = secret(stringData={"same": "1", "changed": "3"}, notes={"token": "hunter4"})
    diff = local_diff(live, target, DiffOptions(secret_annotations=("token",)))
    assert (diff.live["data"], diff.predicted["data"]) == (
        {"same": "+" * 8, "changed": "+" * 12},
        dict.fromkeys(("same", "changed"), "+" * 8),
    )
    assert "hunter" not in repr(diff)


@pytest.mark.parametrize(
    ("entry", "modified"),
    [
        ({"group": "a*", "kind": "*", "jsonPointers": ["/spec/replicas", "/no/such/0"]}, False),
        ({"kind": "Deployment", "jsonPointers": ["/spec/replicas"]}, True),
        ({"group": "apps", "kind": "Deployment", "name": "other", "jsonPointers": ["/spec"]}, True),
    ],
)
def test_ignore_rules(entry, modified):
    options = DiffOptions(ignore=(IgnoreRule.parse(entry),))
    assert local_diff(deployment("web", replicas=3), deployment("web"), options).modified == modified


@pytest.mark.parametrize("fields", [{"jsonPointers": ["spec"]}, {"jsonPointer": []}, {"jsonPointers": "/spec"}])
def test_a_malformed_ignore_rule_is_refused(fields):
    with pytest.raises(InputError):
        IgnoreRule.parse({"kind": "Deployment"} | fields)


def test_a_webhooks_changes_are_left_out():
    ours = {"f:gone": {}, "f:items": {'k:{"name":"main"}': {".": {}, "f:name": {}, "f:image": {}}}}
    live = {"gone": 1, "stamp": 1, "items": [{"name": "main", "image": "1"}, {"name": "proxy", "image": "1"}]}
    items = [{"name": "main", "image": "2", "env": []}, {"name": "proxy", "image": "2"}, {"name": "injected"}]
    expected = {"stamp": 1, "items": [{"name": "main", "image": "2"}, {"name": "proxy", "image": "1"}]}
    assert within(ours, {"stamp": 2, "items": items}, live) == expected


def test_tracking_marks():
    app = App("a" * 62 + "-long", "shop", tracking=Tracking.BOTH, installation_id="blue")
    marked = app.mark(thing("rbac.authorization.k8s.io/v1", "ClusterRole", "system:reader"))
    assert marked["metadata"]["labels"] == {"app.kubernetes.io/instance": "a" * 62}
    assert app.manages(Entry.of(marked))
    assert not app.manages(Entry.of(with_metadata(marked, name="copy")))
    assert "blue" in App(app.name).rival(Entry.of(marked))


@pytest.mark.parametrize("field", ["stringdata", "Data", "spec"])
def test_a_misspelt_field_of_a_secret_is_masked(field):
    text = unified_diff(None, secret(type="Opaque", **{field: {"password": "hunter2"}}))
    assert "hunter2" not in text
    assert "password" in text
    assert "Opaque" in text


@pytest.mark.parametrize(
    ("old", "new", "same"), [(1, True, False), (False, 0, False), ([{"a": 1}], [{"a": True}], False), (1, 1.0, True)]
)
def test_a_boolean_is_not_a_number(old, new, same):
    owner = {"manager": "kubebus", "operation": "Apply", "apiVersion": "a.io/v1", "fieldsV1": {"f:value": {}}}
    live = with_metadata(thing("a.io/v1", "Widget", "one", value=old), managedFields=[owner])
    target = thing("a.io/v1", "Widget", "one", value=new)
    diff = local_diff(live, target)
    assert [is_applied(target, live, "kubebus"), not diff.modified, not diff.unified()] == [same] * 3
