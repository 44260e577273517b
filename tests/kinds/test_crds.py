"""Our CRDs hold objects to upstream's rules, and no user's model takes their place."""

import re

import pytest

from kubebus.crds import WORKERS_OF_GROUP, crds_of
from kubebus.stored_fields import make_room
from kubebus.workers import built_in_workers
from kubebus_runtime import Kind, Model, Resource, Root, Worker
from kubebus_runtime.api.formats import OPEN
from tests.kinds.upstream import our_crds, schema_in, upstream_crds

TEXTS = ["", "5", "05%", "100%", "101%", "5 ", "%", "http://a", "https://a", "oci://a", "git://a", "a"]
# Upstream requires it. Ours has always had a default.
EXCEPTIONS = {("Stage", "spec.namespace", "required")}


def rules(schema, path=""):
    """All that a schema asks of each field, in a form that does not depend on how it is worded."""
    yield path, "exists", True
    for name in ("type", "default", "minimum", "maximum", "minItems", "maxLength", "x-kubernetes-int-or-string", OPEN):
        if name in schema:
            yield path, name, repr(schema[name])
    for name in ("minLength", "nullable", "x-kubernetes-list-map-keys"):
        if schema.get(name):
            yield path, name, repr(schema[name])
    if "enum" in schema:
        yield path, "enum", frozenset(schema["enum"])
    if "pattern" in schema:
        yield path, "pattern", frozenset(text for text in TEXTS if re.search(schema["pattern"], text))
    if schema.get("x-kubernetes-validations"):
        yield path, "validations", True
    for name in schema.get("required", ()):
        yield f"{path}.{name}", "required", True
    for name, below in schema.get("properties", {}).items():
        yield from rules(below, f"{path}.{name}")
    for name in ("items", "additionalProperties"):
        if name in schema:
            yield from rules(schema[name], f"{path}[]")


def test_ours_have_every_field_rule_default_and_short_name_of_upstreams():
    shared = our_crds().keys() & upstream_crds().keys()
    assert len(shared) >= 10
    for kind in shared:
        crds = our_crds()[kind], upstream_crds()[kind]
        ours, theirs = (set(rules(schema_in(crd)["properties"]["spec"], "spec")) for crd in crds)
        assert {(kind.kind, path, rule) for path, rule, _ in theirs - ours} <= EXCEPTIONS
        # Ours may refuse more, where the worker would anyway. It never has another field or default, or is open.
        assert {each for each in ours - theirs if each[1] in ("exists", "default", "required", OPEN)} == set(), kind
        assert crds[0]["spec"]["names"].get("shortNames") == crds[1]["spec"]["names"].get("shortNames")


def test_all_are_closed():
    for kind, crd in our_crds().items():
        assert OPEN not in schema_in(crd) | schema_in(crd)["properties"]["spec"], kind


class PartOfASpec(Model):
    name: str


def worker_for(kind):
    class Partial(Resource):
        KIND = kind
        spec: PartOfASpec

    return Worker("mine", [Root(Partial, lambda *_: [])]), Partial


def test_a_partial_model_of_one_of_our_kinds_gets_our_crd_and_ignores_the_other_fields():
    kind = Kind("v2.edp.epam.com/v1", "Stage")
    worker, model = worker_for(kind)
    assert crds_of([worker], stand_ins=False) == [our_crds()[kind.group_kind]]
    assert model.parse({"metadata": {"name": "a"}, "spec": {"name": "dev", "order": 1}}).spec.name == "dev"


def test_a_users_own_kind_keeps_the_fields_that_its_model_lacks():
    (crd,) = crds_of([worker_for(Kind("kubebus.dev/v1", "Mine"))[0]], stand_ins=False)
    assert schema_in(crd)["properties"]["spec"] == {
        "type": "object",
        "properties": {"name": {"type": "string"}},
        OPEN: True,
    }


def test_the_workers_of_each_group_are_known():
    for worker in built_in_workers():
        for crd in worker.crds():
            assert worker.name in WORKERS_OF_GROUP[crd["spec"]["group"]]


@pytest.mark.parametrize(
    ("value", "opened"),
    [
        ({"items": [{"name": "a"}], "free": {"any": {"thing": 1}}, "labels": {"a": "b"}}, []),
        ({"items": [{"name": "a"}, {"nmae": "b"}], "other": 1}, ["items[1].nmae", "other"]),
        ({"items": [{"name": {"a": 1}}], "labels": [{"a": "b"}]}, ["items[0].name", "labels"]),
    ],
)
def test_a_schema_is_opened_only_where_a_stored_object_needs_it(value, opened):
    items = {"items": {"properties": {"name": {"type": "string"}}}}
    schema = {
        "properties": {"items": items, "free": {OPEN: True}, "labels": {"additionalProperties": {"type": "string"}}}
    }
    assert make_room(schema, value) == opened
    assert repr(schema).count(OPEN) == 1 + len(opened)
