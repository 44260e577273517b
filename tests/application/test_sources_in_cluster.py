"""A chart's generated values and lookups, with two real replicas."""

import base64

import pytest

from kubebus_engine import Kind
from tests.application.manifests import SELF_HEAL
from tests.application.test_lookups import CHART, showing
from tests.engine.apps import A, config_map
from tests.support.waiting import eventually

SECRET = Kind("v1", "Secret")
TEMPLATE = """
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: {{ .Values.password | default (randAlphaNum 16) }}
  url: postgres://app:{{ randAlphaNum 16 }}@{{ .Values.host }}
"""


@pytest.fixture(scope="module", autouse=True)
def worker(run_worker, settings):
    return run_worker("application", settings, replicas=2)


def test_a_generated_password_outlasts_commits_and_hard_refreshes_until_it_is_set(site):
    def deployed(values):
        revision = site.repository.commit({"app/values.yaml": values})
        site.patch({"metadata": {"annotations": {A + "refresh": "hard"}}})
        site.shows(phase="Succeeded", revision=revision)
        data = site.cluster.get(SECRET, "db", site.name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    chart = {"Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "templates/a.yaml": TEMPLATE}
    site.repository.commit({f"app/{name}": text for name, text in (chart | {"values.yaml": "host: old"}).items()})
    site.create(syncPolicy=SELF_HEAL)
    first = deployed("host: old")
    moved = first | {"url": first["url"].replace("@old", "@new")}
    assert deployed("host: new") == moved
    assert deployed("{host: new, password: chosen}") == moved | {"password": "chosen"}


def test_what_a_chart_has_looked_up_is_a_trigger(site):
    template = showing('lookup "v1" "ConfigMap" .Release.Namespace "input" | dig "data" "a" "absent"')
    site.repository.commit({"app/Chart.yaml": CHART, "app/templates/a.yaml": template})
    site.create(syncPolicy=SELF_HEAL)
    site.patch({"metadata": {"annotations": {"kubebus.dev/helm-lookup": "true"}}})
    site.shows(phase="Succeeded")
    for value in ("1", "2"):
        site.cluster.apply(config_map("input", site.name, data={"a": value}))
        eventually(lambda value=value: site.config_maps()["shown"] == {"it": value})
