"""Their CRDs drop unknown fields, fill in defaults, and check what we write."""

import json

import pytest

from kubebus.crds import install_crds
from kubebus.demo.fleet import CLUSTER
from kubebus_engine import dig
from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS
from kubebus_helm_template.clusters.naming import CONFIRMED_UID, ROLLOUT_TOKEN
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.helm_template.sites import entries, owners
from tests.support.services import assert_settled, kubebus, metric
from tests.support.waiting import eventually, live


@pytest.fixture(scope="module", autouse=True)
def their_crds(upstream_crds):
    upstream_crds("sveltos-*", "capi-*")


def fleet(site, stack, *filters):
    listed = json.loads(kubebus("fleet", "-n", site.namespace, "-o", "json", *filters, env=stack.env).stdout)
    return [(each["profile"].removeprefix(site.name("")), each["version"], each["status"]) for each in listed]


def test_a_whole_life_in_their_fields(site, stack, worker):
    site.add_cluster()
    version = '{{ if index .Cluster.metadata.labels "next" }}2.0.0{{ else }}1.0.0{{ end }}'
    profile = site.profile(site.chart(version=version, options={"wait": True}), syncMode="DryRun", maxUpdate=1)
    site.reports(("app", "Install"))
    site.patch(profile, {"metadata": {"annotations": {"note": "copied"}}, "spec": {"syncMode": "Continuous"}})
    summary = site.shows()
    assert summary["metadata"]["annotations"]["note"] == "copied"
    assert summary["status"]["dependencies"] == "no dependencies"
    assert entries(summary)["app"].items() >= {"chartName": "signpost", "repoURL": site.charts.url}.items()
    assert [each["name"] for each in live(site.cluster, profile)["status"]["matchingClusters"]] == ["one"]
    rival = site.profile(site.chart(), name="b", kind="Profile")
    assert owners(site.shows("FailedNonRetriable", "managing it", name="b", prefix="p--")) == {"app": "Conflict"}
    assert fleet(site, stack) == [("a", "1.0.0", "Provisioned"), ("b", "", "Conflict")]
    assert fleet(site, stack, "--failing") == fleet(site, stack, "--message", "MANAGING") == [("b", "", "Conflict")]
    filters = ["--cluster", f"{site.namespace}/o*", "--chart", "signpost", "--name", "app", "--version", "v1.*"]
    assert fleet(site, stack, *filters) == [("a", "1.0.0", "Provisioned")]
    assert fleet(site, stack, "--profile", site.name("a"), "--status", "conflict") == []
    table = kubebus("fleet", "-n", site.namespace, env=stack.env).stdout.replace(site.namespace, "NS").splitlines()
    assert table[1].split() == ["NS/one", "NS-a", "NS/app", "signpost", "1.0.0", "Provisioned"]
    assert table[-1].split() == ["NS/NS-b", "0/1", "0", "0", "1"]
    watchers = [each for each in stack.supervisor.processes if each.name.startswith("watcher")]
    eventually(lambda: metric(watchers, "kubebus_grouped_roots", group=site.name("a"), state="ready") == 1)
    site.label(next="yes")
    site.runs("2.0.0")
    site.patch(profile, {"metadata": {"annotations": None}})
    eventually(lambda: list(dig(site.summary(), "metadata", "annotations")) == [CONFIRMED_UID, ROLLOUT_TOKEN])
    assert_settled(stack, worker, "helm-template", profile, rival, site.summary(), site.summary("b", prefix="p--"))
    site.delete(rival)
    site.delete(profile)
    site.gone()


def test_cluster_api_may_arrive_later_and_serve_only_v1beta1(site):
    older, crd = CAPI_VERSIONS[0], stand_in_crd(CAPI_VERSIONS[0])
    site.cluster.delete(CRD, crd["metadata"]["name"])
    eventually(lambda: site.cluster.get(CRD, crd["metadata"]["name"]) is None)
    try:
        profile = site.profile(site.chart(values="seen: {{ .Cluster.apiVersion }}"))
        eventually(lambda: live(site.cluster, profile)["metadata"].get("finalizers"))
        site.cluster.client.discovery.forget(CLUSTER.group_kind)
        site.cluster.run(install_crds(site.cluster.client, [crd]))
        metadata = {"name": "one", "namespace": site.namespace, "labels": {"site": site.namespace}}
        site.store("Secret", "one-kubeconfig", {"value": site.kubeconfig.read_text()})
        site.cluster.apply({"apiVersion": older.api_version, "kind": older.kind, "metadata": metadata})
        site.cluster.patch(older, "one", site.namespace, {"status": {"controlPlaneReady": True}}, "status")
        site.runs(values={"seen": older.api_version})
    finally:
        site.cluster.run(install_crds(site.cluster.client, [stand_in_crd(*CAPI_VERSIONS)]))
