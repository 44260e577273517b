"""Every field of upstream's CRDs has a class, and the classes give the refusals and the manual's tables."""

import pytest

from docs.generate.inputs import coverage
from kubebus_engine import Kind
from kubebus_runtime import Fields, Keys, harmless, honoured, refused, under
from tests.kinds.upstream import schema_in, upstream_crds

TABLES = [table for tables in coverage().values() for table in tables]

WIDGET = Fields(
    Kind("example.com/v1", "Widget"),
    honoured("spec.{clusterName,labels}", "spec.servers.*.host"),
    *under("spec.{source,sources}", honoured("path"), refused("plugin", why="no plugins run")),
    refused("spec.mode", only=["Pull"], why="no agent runs"),
    refused("spec.shards", unless=[1], why="one is all"),
    harmless("spec.info", why="it is only shown"),
)


def leaves(schema, path=()):
    """The path of each field that has no fields of its own."""
    schema = schema.get("items", schema)
    below = schema.get("properties", {})
    if isinstance(values := schema.get("additionalProperties"), dict) and "properties" in values.get("items", values):
        below = {"*": values}
    return [leaf for name, each in below.items() for leaf in leaves(each, (*path, name))] or [".".join(path)]


def unclassified(fields, schema):
    return [path for path in leaves(schema) if fields.entry_for(path) is None]


def test_every_field_of_upstreams_crds_has_a_class():
    tables = {table.kind.group_kind: table for table in TABLES if isinstance(table, Fields)}
    for kind, crd in upstream_crds().items():
        if kind.kind not in ("Route", "ClusterConfiguration"):  # the workers only write these
            assert unclassified(tables[kind], schema_in(crd)) == [], kind


def test_no_class_is_a_blanket_and_each_exception_has_a_reason():
    for table in TABLES:
        assert table.entry_for("spec.unheardOf" if isinstance(table, Fields) else "unheard.of") is None, table.title
        assert all(entry.why for entry in table.entries if entry.verdict != "honoured"), table.title


def test_a_new_field_below_an_honoured_one_has_no_class():
    def having(**fields):
        return {"properties": fields}

    spec = having(labels=having(new={}), sources={"items": having(path={}, tag={}, plugin=having(name={}))}, info={})
    assert unclassified(WIDGET, having(spec=spec, status=having(phase={}))) == ["spec.labels.new", "spec.sources.tag"]


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"clusterName": "a", "labels": {"any": "b"}, "info": {"any": 1}, "mode": "Push", "shards": 1}, None),
        ({"source": {"plugin": None}, "shards": 0, "gone": None}, None),
        ({"sources": [{"path": "a"}, {"plugin": {}}]}, "spec.sources[1].plugin is not supported: no plugins run"),
        ({"mode": "Pull"}, "spec.mode: Pull is not supported: no agent runs"),
        ({"shards": 2}, "spec.shards is not supported: one is all"),
        ({"clustername": ""}, "spec.clustername is not a known field; did you mean spec.clusterName?"),
        ({"path": "a"}, "spec.path is not a known field; did you mean spec.source.path?"),
        (
            {"servers": {"a": {"hots": 1}}},
            "spec.servers.a.hots is not a known field; did you mean spec.servers.a.host?",
        ),
    ],
)
def test_the_list_gives_the_refusals_of_fields(spec, refusal):
    assert WIDGET.refusals({"metadata": {"name": "a"}, "spec": spec}) == [refusal] * bool(refusal)


def test_the_list_gives_the_refusals_of_keys_without_their_values():
    keys = Keys(
        "a Secret", refused("app*", unless=["false"], why="no apps"), harmless("app.ui.*", why="shown"), honoured("url")
    )
    given = {"appKey": "hunter2", "appOn": "false", "app.ui.colour": "red", "URL": "a"}
    assert keys.refusals(given) == ["appKey is not supported: no apps"]
    assert keys.refusals(given, unknown=True)[1] == "URL is not a known key; did you mean url?"
