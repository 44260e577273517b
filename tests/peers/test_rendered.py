"""Which objects a source gives."""

import json

import pytest

from tests.application.manifests import application
from tests.engine.apps import config_map, deployment
from tests.peers.sides import Failure
from tests.peers.verdicts import require_agreement
from tests.support.git import Repository

TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  values: {{ toJson .Values | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
  has-jobs: {{ .Capabilities.APIVersions.Has "batch/v1/Job" | quote }}
"""
FILES = {
    "plain/a.yaml": [config_map("a"), {"apiVersion": "v1", "kind": "List", "items": [config_map("listed")]}],
    "plain/.hidden.yml": [config_map("hidden")],
    "plain/b.json": json.dumps(config_map("b")),
    "plain/deep/c.yaml": [config_map("c")],
    "plain/skipped.yaml": "# +argocd:skip-file-rendering\nkind: {{ nonsense",
    "plain/values.yaml": "replicas: 3",
    "plain/words.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: words}, x: [on, 010, 1e3, 2001-01-01]}",
    "broken/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [",
    "jsonnet/a.jsonnet": "function(n) (import 'lib.libsonnet') + {metadata: {name: n}, data: {e: std.extVar('e')}}",
    "vendor/lib.libsonnet": "{apiVersion: 'v1', kind: 'ConfigMap'}",
    "chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
    "chart/values.yaml": "{a: default, b: {c: default, d: default}}",
    "chart/env/one.yaml": "{a: one, b: {d: null}}",
    "chart/env/two.yaml": "{a: two}",
    "chart/templates/all.yaml": TEMPLATE,
    "chart/.argocd-source-override-file.yaml": "helm: {parameters: [{name: a, value: overridden}]}",
    "base/kustomization.yaml": "resources: [web.yaml]",
    "base/web.yaml": [deployment("web")],
    "component/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: -c}",
}
PARAMETERS = [
    {"name": "b.c", "value": "x,y"},
    {"name": "list", "value": "{1,2}"},
    {"name": "text", "value": "007", "forceString": True},
    {"name": "app", "value": "$ARGOCD_APP_NAME $$ ${NOPE}"},
]
EDITS = {
    "namePrefix": "p-",
    "namespace": "other",
    "images": ["example.com/main=example.com/new:2"],
    "replicas": [{"name": "web", "count": 2}],
    "commonLabels": {"app-name": "${ARGOCD_APP_NAME}"},
    "commonAnnotations": {"literal": "${ARGOCD_APP_NAME}"},
    "patches": [{"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/paused, value: true}"}],
    "components": ["../component"],
}
JSONNET = {
    "libs": ["vendor"],
    "tlas": [{"name": "n", "value": "j"}],
    "extVars": [{"name": "e", "value": "$ARGOCD_APP_NAME"}],
}
SOURCES = {
    "plain": {"path": "plain"},
    "recursive": {"path": "plain", "directory": {"recurse": True}},
    "included": {"path": "plain", "directory": {"recurse": True, "include": "{*.json,deep/*}", "exclude": "b.*"}},
    "jsonnet": {"path": "jsonnet", "directory": {"jsonnet": JSONNET}},
    "chart": {"path": "chart"},
    "override-file": {"path": "chart"},
    "empty-block": {"path": "chart", "directory": {"recurse": False}},
    "value-files": {"path": "chart", "helm": {"valueFiles": ["env/*.yaml", "/plain/values.yaml"]}},
    "optional-file": {"path": "chart", "helm": {"valueFiles": ["no.yaml"], "ignoreMissingValueFiles": True}},
    "inline": {"path": "chart", "helm": {"values": "z: lost", "valuesObject": {"a": 1000000}, "releaseName": "r"}},
    "parameters": {"path": "chart", "helm": {"parameters": PARAMETERS, "kubeVersion": "v1.30.4-eks-a737599"}},
    "kustomize": {"path": "base"},
    "edited": {"path": "base", "kustomize": EDITS},
    "only-labels": {"path": "base", "kustomize": {"commonLabels": {"a": "b"}, "labelWithoutSelector": True}},
    "several": [{"ref": "it"}, {"path": "chart", "helm": {"valueFiles": ["$it/chart/env/two.yaml"]}}, {"path": "base"}],
}
WRONG = {
    "broken": {"path": "broken"},
    "no-path": {"path": "nope"},
    "no-file": {"path": "chart", "helm": {"valueFiles": ["no.yaml"]}},
    "outside": {"path": "chart", "helm": {"valueFiles": ["../../outside.yaml"]}},
    "two-types": {"path": "chart", "helm": {"releaseName": "r"}, "kustomize": {"namePrefix": "p"}},
}


def manifest_of(name, source, url):
    if isinstance(source, dict):
        return application(name, url, "shop", source=source)
    found = application(name, url, "shop", sources=[{"repoURL": url} | each for each in source])
    del found["spec"]["source"]
    return found


@pytest.fixture(scope="module")
def results(new_sides, tmp_path_factory):
    (repository := Repository(tmp_path_factory.mktemp("sources") / "repository")).commit(FILES)
    sides, sources = new_sides(), SOURCES | WRONG
    for side in sides:
        assert not side.give(*(manifest_of(*each, repository.url) for each in sources.items()))
    return [side.rendered(list(sources)) for side in sides]


@pytest.mark.parametrize("name", SOURCES | WRONG)
def test_both_render_the_same(results, name):
    theirs, ours = (each[name] for each in results)
    require_agreement(theirs, ours)
    assert isinstance(ours, Failure) == (name in WRONG), ours
