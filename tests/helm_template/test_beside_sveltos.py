"""As a shard, the worker deploys the summaries of its own clusters. The test plays Sveltos's profile controller."""

import pytest

from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.models import ClusterProfile
from kubebus_helm_template.profiles.summary_manifest import new_summary
from kubebus_helm_template.summaries.sharding import SHARD_KEY
from kubebus_runtime import owner_reference
from tests.helm_template.sites import PER_CLUSTER
from tests.support.services import wait_until_quiet
from tests.support.waiting import live


@pytest.fixture(scope="module")
def worker(run_worker, helm_log):
    return run_worker("helm-template", {"KUBEBUS_HELM_TEMPLATE_SHARD_KEY": "kubebus", "TMPDIR": str(helm_log.parent)})


def write_summary(site, profile, cluster_name):
    key, cluster = ClusterProfile.KIND.key(profile["metadata"]["name"]), ClusterId("Capi", site.namespace, cluster_name)
    summary = new_summary(naming.summary_name(key, cluster), cluster)
    labels = naming.profile_labels(key) | naming.cluster_labels(cluster)
    summary["metadata"] |= {"labels": labels, "ownerReferences": [owner_reference(profile)], "finalizers": []}
    summary["spec"]["clusterProfileSpec"] = profile["spec"]
    return site.cluster.run(site.cluster.client.create(summary))


def test_a_cluster_moves_to_the_worker_and_back(site, worker):
    def move(key):
        site.patch(moved, {"metadata": {"annotations": {SHARD_KEY: key}}})
        wait_until_quiet(worker)

    moved, _ = site.add_cluster("one"), site.add_cluster("two")
    values = site.store("ConfigMap", "shared", {"v": "size: 1"})
    base = site.profile(site.chart("base"), name="base")
    chart = site.chart(PER_CLUSTER, valuesFrom=[{"kind": "ConfigMap", "name": "shared"}])
    profile = site.profile(chart, maxUpdate=1, dependsOn=[site.name("base")])
    prerequisite, ours = write_summary(site, base, "one"), write_summary(site, profile, "one")
    theirs = write_summary(site, profile, "two")
    move("kubebus")
    assert "annotations" not in site.shows()["metadata"]
    site.runs(release="one", values={"size": 1})

    move(None)
    handed_back = live(site.cluster, ours)
    site.patch(values, {"data": {"v": "size: 2"}})
    wait_until_quiet(worker)
    assert live(site.cluster, ours) == handed_back and site.revisions("one") == {1: "deployed"}

    move("kubebus")
    site.runs(release="one", values={"size": 2})
    assert [live(site.cluster, each) for each in (profile, theirs)] == [profile, theirs]

    site.label("one", site=None)
    site.delete(prerequisite)
    site.shows("Removing", name="base")
    assert site.made("base")
    site.delete(ours)
    site.gone("base")
