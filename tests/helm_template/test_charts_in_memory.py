"""The offline form of running helm: real helm renders each chart, and its objects end up in a cluster in memory."""

import pytest

from kubebus.stack.programs import program
from kubebus_engine import dump_yaml
from kubebus_helm_template.models import SECRET
from tests.helm_template.memory import MemorySite
from tests.helm_template.sites import GENERATING


@pytest.fixture
def site(charts, monkeypatch):
    monkeypatch.setenv("KUBEBUS_HELM_TEMPLATE_HELM", str(program("helm")))
    return MemorySite(charts)


def test_a_release_is_installed_upgraded_and_uninstalled(site):
    site.charts.publish(
        "1.0.0", name="generating", files=GENERATING | {"templates/old.yaml": dump_yaml(site.note("old"))}
    )
    site.charts.publish("2.0.0", name="generating", files=GENERATING)
    site.add_cluster()
    site.profile(site.chart(name="generating"))
    assert site.runs() and site.made("old")
    password = site.managed.get(SECRET, "login", "site")["data"]["password"]
    profile = site.profile(site.chart(name="generating", version="2.0.0"))
    assert site.runs("2.0.0") and not site.made("old")
    assert site.managed.get(SECRET, "login", "site")["data"]["password"] == password
    site.delete(profile)
    site.gone()


def test_a_version_with_a_vendors_suffix_satisfies_a_chart(site):
    described = {"apiVersion": "v2", "name": "picky", "version": "1.0.0", "kubeVersion": ">=1.25.0 <1.31.0"}
    site.charts.publish("1.0.0", name="picky", files={"Chart.yaml": dump_yaml(described)})
    site.patch(site.add_cluster(), {"spec": {"topology": {"version": "v1.30.4-eks-a737599"}}})
    site.profile(site.chart(name="picky"))
    site.runs()


def test_a_dependency_outside_the_chart_is_refused(site):
    outside = [{"name": "other", "version": "1.0.0", "repository": "file://../../other"}]
    described = {"apiVersion": "v2", "name": "nosy", "version": "1.0.0", "dependencies": outside}
    site.charts.publish("1.0.0", name="nosy", files={"Chart.yaml": dump_yaml(described)})
    site.add_cluster()
    site.profile(site.chart(name="nosy", options={"dependencyUpdate": True}))
    site.shows("Failed", "../../other")
