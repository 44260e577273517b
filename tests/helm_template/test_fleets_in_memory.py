"""Hand-overs, dependencies, rollouts and pausing, in the test kit."""

import pytest

from kubebus.demo.fleet import CLUSTER
from kubebus_engine import dig
from kubebus_helm_template.clusters.naming import ROLLOUT_WAVE
from tests.helm_template.memory import MemorySite
from tests.helm_template.sites import PER_CLUSTER, owners
from tests.support.waiting import condition, eventually, live


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("KUBEBUS_HELM_TEMPLATE_LOCAL", "all")
    return MemorySite()


def test_profiles_that_wait_for_one_release_come_to_rest(site):
    site.add_cluster()
    site.profile(site.chart())
    site.shows()
    for name in "bc":
        site.profile(site.chart(), site.chart(f"{name}1"), site.chart(f"{name}2"), name=name)
        assert owners(site.shows("FailedNonRetriable", "managing it", name=name)) == {"app": "Conflict"}


def test_one_label_moves_a_cluster_between_profiles_in_place(site):
    site.add_cluster(track="old")
    site.profile(site.chart(), match={"track": "old"})
    site.profile(site.chart(version="2.0.0"), name="b", match={"track": "new"})
    assert site.release().version == "1.0.0"
    site.label(track="new")
    eventually(lambda: site.summary() is None)
    deleted = site.shows(name="b")
    site.delete(deleted)
    eventually(lambda: site.shows(name="b")["metadata"]["uid"] != deleted["metadata"]["uid"])
    assert site.helm_runs() == ["Install app on one", "Upgrade app on one"]


def test_prerequisites_are_pulled_in_deployed_first_and_removed_last(site):
    site.add_cluster()
    top = site.profile(site.chart("top"), dependsOn=[site.name("middle")])
    site.shows("FailedNonRetriable", f"ClusterProfile {site.name('middle')}, which does not exist")
    site.profile(name="middle", clusterSelector={}, dependsOn=[site.name("base")])
    base = site.profile(site.chart("base"), name="base", clusterSelector={})
    assert site.shows()["status"]["dependencies"] == "All dependencies deployed"
    site.patch(base, {"spec": {"dependsOn": [site.name("a")]}})
    assert "cycle" in condition(site.cluster, base, "DependencyCycle")["message"]
    site.shows("FailedNonRetriable", "dependsOn forms a cycle", name="base")
    site.delete(top)
    assert site.helm_runs() == [
        f"{each} on one" for each in ("Install base", "Install top", "Uninstall top", "Uninstall base")
    ]


def test_a_failure_halts_a_rollout_and_a_deleted_summary_does_not(site):
    names = ("one", "two", "three")
    for name in names:
        site.add_cluster(name)
    profile = site.profile(maxUpdate="30%")
    condition(site.cluster, profile)
    site.patch(profile, {"spec": {"helmCharts": [site.chart(PER_CLUSTER, "{{ fail `not yet` }}")]}})
    failed = site.shows("FailedNonRetriable", "not yet")
    site.delete(failed)
    eventually(lambda: site.shows("FailedNonRetriable")["metadata"]["uid"] != failed["metadata"]["uid"])
    assert ["not yet" in str(site.summary(on=name)["spec"]) for name in names] == [True, False, False]
    assert [each["name"] for each in live(site.cluster, profile)["status"]["updatingClusters"]["clusters"]] == ["one"]
    site.patch(profile, {"spec": {"helmCharts": [site.chart(PER_CLUSTER)]}})
    condition(site.cluster, profile)
    assert site.helm_runs() == [f"Install {name} on {name}" for name in sorted(names)]
    assert "updatingClusters" not in live(site.cluster, profile)["status"]


def test_pausing_and_unreadiness_hold_work_and_a_reverted_selector_carries_on(site):
    cluster = site.add_cluster()
    profile = site.profile(site.chart())
    first = site.shows()
    site.patch(cluster, {"spec": {"paused": True}})
    site.label(site=None)
    eventually(lambda: dig(site.summary(), "metadata", "deletionTimestamp"))
    eventually(lambda: site.summary()["status"].get("suspensionReason") == "Cluster is paused")
    site.patch(cluster, {"metadata": {"labels": {"site": site.namespace}}, "spec": {"paused": False}})
    eventually(lambda: site.shows()["metadata"]["uid"] != first["metadata"]["uid"])
    site.cluster.patch(CLUSTER, "one", site.namespace, {"status": {"initialization": None}}, "status")
    site.shows("Failed", "cluster is not ready")
    site.patch(profile, {"metadata": {"annotations": {"profile.projectsveltos.io/paused": ""}}})
    site.patch(profile, {"spec": {"stopMatchingBehavior": "LeavePolicies"}})
    site.delete(profile)
    assert live(site.cluster, profile)["status"]["suspensionReason"] == "ClusterProfile is paused"
    assert "deletionTimestamp" not in site.summary()["metadata"]
    site.patch(profile, {"metadata": {"annotations": None}})
    eventually(lambda: not live(site.cluster, profile))
    assert site.helm_runs() == ["Install app on one"]


def test_a_changed_input_waits_for_the_chosen_canary_although_another_cluster_noticed_first(site):
    site.add_cluster("one")
    canary = site.patch(site.add_cluster("two"), {"metadata": {"annotations": {ROLLOUT_WAVE: "first"}}})
    values = site.store("ConfigMap", "shared", {"v": "size: 1"})
    chart = site.chart(PER_CLUSTER, valuesFrom=[{"kind": "ConfigMap", "name": "shared"}])
    profile = site.profile(chart, maxUpdate="100%")
    condition(site.cluster, profile, "InvalidRolloutWave")
    assert site.summary(on="one") is None
    site.patch(canary, {"metadata": {"annotations": {ROLLOUT_WAVE: "-1"}}})
    condition(site.cluster, profile)

    site.patch(canary, {"spec": {"paused": True}})
    condition(site.cluster, site.summary(on="two"), "Paused")
    site.patch(values, {"data": {"v": "size: 2"}})
    condition(site.cluster, site.summary(on="one"), "WaitingForRollout")
    assert "until a cluster of wave -1" in live(site.cluster, profile)["status"]["conditions"][0]["message"]
    site.patch(canary, {"spec": {"paused": False}})
    assert site.release("one").values == {"size": 2}
    assert [each.split()[-1] for each in site.helm_runs()] == ["two", "one", "two", "one"]


def test_a_profile_without_max_update_says_that_it_does_not_wait_for_the_canary(site):
    site.add_cluster("one")
    site.patch(site.add_cluster("two"), {"metadata": {"annotations": {ROLLOUT_WAVE: "-1"}}})
    profile = site.profile(site.chart())
    assert "set maxUpdate: 100%" in live(site.cluster, profile)["status"]["conditions"][0]["message"]
    site.patch(profile, {"spec": {"maxUpdate": "100%"}})
    assert "maxUpdate" not in live(site.cluster, profile)["status"]["conditions"][0]["message"]
