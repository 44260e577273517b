"""Repeated keys and list items, which kubectl accepts and real charts produce."""

import copy
import json

import pytest

from kubebus_engine import dig, dump_yaml
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.manifests.files import parse_documents
from tests.engine.apps import deployment, thing
from tests.support.services import kubebus

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\n"
FROM_POD = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def read(text):
    warnings = []
    return [each.manifest for each in parse_documents(text, "app.yaml", warn=warnings.append)], warnings


def container_of(manifest):
    return dig(manifest, "spec", "template", "spec", "containers")[0]


def variables(*pairs):
    return [{"name": name} | (value if isinstance(value, dict) else {"value": value}) for name, value in pairs]


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        (HEAD + "data:\n  a: first\n  a: last", 6, "a"),
        (HEAD + "data: {b: lost}\ndata: {a: last}", 5, "data"),
        (HEAD + "apiVersion: v1\ndata: {a: last}", 4, "apiVersion"),
        (
            '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"a": "1", "a": "last"}}',
            1,
            "a",
        ),
    ],
)
def test_the_last_of_a_repeated_key_wins(text, line, key):
    (manifest,), warnings = read(text)
    assert manifest["data"] == {"a": "last"}
    assert warnings == [f"app.yaml:{line}: the key {key!r} is given twice; the last one is used"]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ([("A", "1"), ("B", "2"), ("A", "3"), ("A", "4")], [("B", "2"), ("A", "4")]),
        ([("A", FROM_POD), ("A", "1")], [("A", "1")]),
        (
            [("A", "1"), ("B", "$(A) $$(A)"), ("A", "$(A):2"), ("C", "$(A)")],
            [("B", "1 $$(A)"), ("A", "1:2"), ("C", "$(A)")],
        ),
        ([("A", FROM_POD), ("A", "$(A).svc")], [("A_SHADOWED_0", FROM_POD), ("A", "$(A_SHADOWED_0).svc")]),
    ],
)
def test_the_last_variable_wins_and_references_keep_their_meaning(given, kept):
    manifest = deployment("web", container={"env": variables(*given)})
    original = copy.deepcopy(manifest)
    assert container_of(without_duplicates(manifest))["env"] == variables(*kept)
    assert manifest == original


def test_what_used_the_name_of_a_dropped_port_uses_its_number():
    ports = [{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80, "protocol": "TCP"}]
    ports.append({"name": "quic", "containerPort": 80, "protocol": "UDP"})
    web = deployment("web", container={"ports": ports, "livenessProbe": {"httpGet": {"port": "http"}}})
    services = [
        thing("v1", "Service", app, spec={"selector": {"app": app}, "ports": [{"port": 1, "targetPort": "http"}]})
        for app in ("web", "other")
    ]
    (web, *services), (warning,) = read(json.dumps([web, *services]))
    assert container_of(web)["ports"] == ports[1:]
    assert container_of(web)["livenessProbe"] == {"httpGet": {"port": 80}}
    assert [each["spec"]["ports"][0]["targetPort"] for each in services] == [80, "http"]
    assert "Deployment web: ports lists 80/TCP more than once" in warning
    assert "'http' is dropped" in warning


@pytest.mark.parametrize(
    "manifest",
    [
        thing("example.com/v1", "Widget", "w", spec={"env": variables(("A", "1"), ("A", "2"))}),
        deployment("web", container={"volumeMounts": [{"mountPath": "/a"}] * 2}),
        deployment("web", container={"env": ["A=1", "A=1", None], "ports": "80"}),
    ],
)
def test_other_lists_are_left_for_the_server_to_judge(manifest):
    assert without_duplicates(manifest) is manifest


@pytest.mark.parametrize("command", ["render", "health"])
def test_commands_warn_on_standard_error(command):
    text = dump_yaml(deployment("web", container={"env": variables(("A", "1"), ("A", "2"))}))
    done = kubebus(command, "-", input=f"{HEAD}metadata: {{name: map}}\n---\n{text}")
    assert done.returncode == 0
    assert "warning: standard input:4: the key 'metadata' is given twice" in done.stderr
    assert "warning: standard input:6: Deployment web: env lists A more than once" in done.stderr
