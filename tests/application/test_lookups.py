"""helm's `lookup`, with the real helm and a cluster in memory."""

import base64
import os

import pytest

from kubebus.stack.programs import program
from kubebus_application.reconcile.lookups import HELM_LOOKUP
from kubebus_engine import Kind, RenderContext, Sources, SourceSettings, dig, key_of
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.sources.processes import workspace
from kubebus_engine.sources.render.lookups import Answer
from kubebus_runtime.offline.simulation import Simulation
from tests.application.manifests import HOME, SELF_HEAL, application, project
from tests.application.test_no_surprises import FAR, Shop
from tests.engine.apps import CONFIG_MAP, config_map, crd, thing, with_metadata
from tests.support.git import write_files

SECRET = Kind("v1", "Secret")
CHART = "{apiVersion: v2, name: shop, version: 1.0.0}"
KINDS = ("v1", "v1/ConfigMap", "v1/Secret", "v1/Namespace", "apps/v1", "apps/v1/Deployment")
KEPT_PASSWORD = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }} }
"""


def showing(expression):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: shown}}\ndata:\n  it: {{{{ {expression} | quote }}}}\n"


class Chart(Shop):
    def deploy(self, template, opt_in="true", **spec):
        self.repository.commit({"app/Chart.yaml": CHART, "app/templates/a.yaml": template})
        manifest = application("shop", self.repository.url, "shop", syncPolicy=SELF_HEAL, **spec)
        self.harness.apply(with_metadata(manifest, annotations={HELM_LOOKUP: opt_in}))
        self.run()

    def shown(self, cluster=""):
        return dig(self.last.get(CONFIG_MAP, "shown", "shop", cluster=cluster), "data", "it")


@pytest.fixture
def chart(monkeypatch, tmp_path):
    async def capabilities(_):
        return Capabilities("v1.33.2-eks-1", KINDS)

    monkeypatch.setenv("PATH", str(program("helm").parent), prepend=os.pathsep)
    monkeypatch.setenv("KUBEBUS_APPLICATION_ALLOW_FILE_URLS", "true")
    monkeypatch.setattr(Simulation, "capabilities", capabilities)
    chart = Chart(tmp_path)
    chart.harness.apply(project(destinations=[{"server": "*", "namespace": "shop"}], clusterResourceWhitelist=[]))
    chart.harness.apply(config_map("first", "shop", data={"next": "second"}), config_map("private", HOME))
    return chart


def test_it_finds_nothing_unless_the_application_asks_for_it(chart):
    chart.deploy(showing('lookup "v1" "ConfigMap" "shop" "first" | len'), opt_in="false")
    assert chart.shown() == "0"


def test_it_follows_what_it_looked_up(chart):
    name = '(lookup "v1" "ConfigMap" "shop" "first" | dig "data" "next" "none")'
    template = showing(f'lookup "v1" "ConfigMap" "shop" {name} | dig "data" "a" "absent"')
    chart.harness.apply(config_map("second", "shop", data={"a": "1"}))
    chart.deploy(template)
    assert (chart.shown(), CONFIG_MAP.key("second", "shop") in chart.last.reads) == ("1", True)
    chart.harness.patch(CONFIG_MAP, "second", {"data": {"a": "2"}}, "shop")
    chart.run()
    assert chart.shown() == "2"


def test_it_asks_the_destination_and_knows_its_version(chart):
    chart.harness.apply(FAR)
    chart.harness.apply(config_map("first", "shop", data={"next": "far"}), cluster="far")
    asked = '(lookup "v1" "ConfigMap" "shop" "first").data.next'
    known = '.Capabilities.KubeVersion.Version (.Capabilities.APIVersions.Has "apps/v1/Deployment")'
    chart.deploy(showing(f"list {asked} {known}"), destination={"name": "far", "namespace": "shop"})
    assert chart.shown("far") == "[far v1.33.2 true]"


async def test_a_chart_has_the_same_objects_with_and_without_it(chart, tmp_path):
    async def nothing(_):
        return Answer()

    hooks = [with_metadata(config_map(name), annotations={"helm.sh/hook": name}) for name in ("pre-install", "test")]
    files = {"Chart.yaml": CHART, "crds/a.yaml": [crd()], "templates/NOTES.txt": "Hello"}
    files["templates/a.yaml"] = [thing("example.com/v1", "NotServed", "a"), config_map("a"), *hooks]
    sources = Sources(SourceSettings(checkouts={"https://example.com/a": write_files(tmp_path / "chart", files)}))
    blocks = [{"repoURL": "https://example.com/a", "path": ".", "helm": {"skipTests": True}}]
    context = RenderContext("shop", kube_version="1.33.2", api_versions=KINDS)
    plain, served = [(await sources.render(blocks, context, look_up=each)).manifests for each in (None, nothing)]
    assert (sorted(served, key=key_of), len(served)) == (sorted(plain, key=key_of), 4)


def test_a_password_is_kept_and_is_in_no_file(chart):
    chart.harness.apply(thing("v1", "Secret", "db", "shop", stringData={"password": "chosen-by-hand"}))
    chart.deploy(KEPT_PASSWORD)
    stored = chart.last.get(SECRET, "db", "shop")["data"]["password"]
    assert (base64.b64decode(stored), chart.status["sync"]["status"]) == (b"chosen-by-hand", "Synced")
    assert not [each for each in workspace().rglob("*") if each.is_file() and stored.encode() in each.read_bytes()]
    chart.harness.patch(SECRET, "db", {"data": {"password": stored}}, "shop")
    chart.repository.commit({"app/templates/b.yaml": '{{ (lookup "v1" "Secret" "shop" "db").data | toJson | fail }}'})
    chart.refresh()
    assert ('"password":"+' in chart.condition("ComparisonError"), stored in str(chart.status)) == (True, False)


def test_an_object_that_a_chart_makes_only_while_it_is_absent_is_not_pruned(chart):
    chart.deploy(
        showing("1") + f'---\n{{{{ if not (lookup "v1" "Secret" "shop" "db") }}}}\n{KEPT_PASSWORD}{{{{ end }}}}'
    )
    assert (chart.names(SECRET), len(chart.status["history"])) == (["db"], 1)
    assert "Prune=false" in chart.condition("ComparisonError")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f'"ConfigMap" "{HOME}" "private"', "does not permit namespace argocd"),
        ('"Namespace" "" ""', "Namespace is not in clusterResourceWhitelist"),
    ],
)
def test_what_its_project_may_not_deploy_is_refused(chart, arguments, message):
    chart.deploy(showing(f'lookup "v1" {arguments}'))
    assert (chart.shown(), message in chart.condition("ComparisonError")) == (None, True)


def test_a_list_of_all_namespaces_holds_only_what_is_permitted(chart):
    names = '{{ range (lookup "v1" "ConfigMap" "" "").items }}{{ .metadata.name }} {{ end }}'
    chart.deploy(f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: shown}}\ndata:\n  it: {names}\n")
    assert chart.shown() == "first shown"
