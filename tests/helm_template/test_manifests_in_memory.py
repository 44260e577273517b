"""`policyRefs` in the test kit: conflicts, checks and the management cluster."""

import pytest

from kubebus_engine import Conflict, Kind, key_of, merge_patch
from tests.helm_template.memory import MemorySite
from tests.helm_template.sites import CONFIG_MAP
from tests.helm_template.test_manifests import mark
from tests.support.interruptions import before_each_write
from tests.support.waiting import eventually, live


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("KUBEBUS_HELM_TEMPLATE_LOCAL", "all")
    return MemorySite()


def test_bad_input_changes_nothing_and_is_named(site):
    site.add_cluster()
    references = [site.policy("good", site.note("kept", v="1")), site.policy("other", site.note("other"))]
    site.profile(policyRefs=references)
    site.shows()
    source = site.store("ConfigMap", "other", {"objects.yaml": "kind: ConfigMap\ndata: [\n", "z.yaml": ""})
    site.shows("FailedNonRetriable", f"(ConfigMap {site.namespace}/other, key objects.yaml), line 3")
    site.policy("good", site.note("kept", v="2"))
    site.delete(source)
    site.shows("FailedNonRetriable", f"ConfigMap {site.namespace}/other does not exist")
    assert site.made("other") and site.made("kept")["data"] == {"v": "1"}
    site.profile(policyRefs=[references[0], references[1] | {"optional": True}])
    site.gone("other")
    site.holds("kept", v="2")


def test_tiers_conflicts_and_handing_over(site):
    site.add_cluster()
    first = site.profile(policyRefs=[site.policy("a", site.note("shared", by="a"))])
    uid = site.holds("shared", by="a")["metadata"]["uid"]
    site.profile(name="b", policyRefs=[site.policy("b", site.note("shared", by="b"))])
    site.shows("FailedNonRetriable", f"ClusterProfile {site.name('a')} is managing it", name="b")
    strong = site.profile(name="c", tier=50, policyRefs=[site.policy("c", site.note("shared", by="c"))])
    site.holds("shared", by="c")
    site.shows("FailedNonRetriable", f"ClusterProfile {site.name('c')} is managing it")
    site.delete(first)
    site.delete(strong)
    assert site.holds("shared", by="b")["metadata"]["uid"] == uid
    site.shows(name="b")


def test_a_profile_learns_that_it_has_lost_an_object_although_its_summary_was_changing(site):
    site.add_cluster()
    site.profile(policyRefs=[site.policy("a", site.note("shared", by="a"))])
    busy = [key_of(site.shows())]

    def conflict_once(target):
        if key_of(target) in busy:
            raise Conflict(409, "Conflict", f"{busy.pop()} has changed since it was read")

    with before_each_write(conflict_once):
        site.profile(name="c", tier=50, policyRefs=[site.policy("c", site.note("shared", by="c"))])
        site.holds("shared", by="c")
    assert not busy
    site.shows("FailedNonRetriable", f"ClusterProfile {site.name('c')} is managing it")


def test_an_object_moves_between_references_and_a_lower_tier_wins(site):
    site.add_cluster()
    references = [site.policy("a", site.note("moving", by="a")), site.policy("b")]
    site.profile(policyRefs=references)
    uid = site.holds("moving")["metadata"]["uid"]
    site.policy("b", site.note("moving", by="b"))
    site.shows("FailedNonRetriable", "give one of them a lower tier")
    site.profile(policyRefs=[references[0], references[1] | {"tier": 10}])
    site.holds("moving", by="b")
    site.policy("b")
    assert site.holds("moving", by="a")["metadata"]["uid"] == uid
    site.shows()


@pytest.mark.parametrize("feature", ["Resources", "Helm"])
def test_each_list_of_checks_runs_in_its_place(site, feature):
    def gate(name):
        script = f'function evaluate(o) return {{healthy = o.data.{name} == "open", message = "{name} is shut"}} end'
        target = {"version": "v1", "kind": "ConfigMap", "namespace": site.name("gates")}
        target["labelFilters"] = [{"key": "gate", "operation": "Has"}]
        return [{"name": name, "featureID": feature, "script": script} | target]

    def open_gate(name):
        site.managed.patch(CONFIG_MAP, "gates", site.name("gates"), {"data": {name: "open"}})

    site.add_cluster()
    gates = merge_patch(site.note("gates"), {"metadata": {"namespace": site.name("gates"), "labels": {"gate": "a"}}})
    site.managed.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.name("gates")}}, gates)
    content = (
        {"helmCharts": [site.chart()]} if feature == "Helm" else {"policyRefs": [site.policy("p", site.note("app"))]}
    )
    checks = {"preDeployChecks": gate("deploy"), "preDeleteChecks": gate("before"), "postDeleteChecks": gate("after")}
    profile = site.profile(**content, **checks)
    site.shows("Failed", "deploy is shut")
    assert not (site.made() or site.release())
    open_gate("deploy")
    site.shows()
    site.delete(profile)
    site.shows("Failed", "before is shut")
    assert site.made() or site.release()
    open_gate("before")
    site.shows("Failed", "after is shut")
    assert not (site.made() or site.release())
    open_gate("after")
    eventually(lambda: not live(site.cluster, profile))


def test_a_check_that_cannot_be_run_holds_the_deletion(site):
    site.add_cluster()
    profile = site.profile(policyRefs=[site.policy("p", site.note("app"))])
    site.shows()
    job = {
        "name": "backup",
        "featureID": "Resources",
        "jobCheck": {"jobRef": {"kind": "ConfigMap", "name": "job", "namespace": "a"}},
    }
    site.patch(profile, {"spec": {"preDeleteChecks": [job]}})
    site.shows("FailedNonRetriable", "spec.preDeleteChecks[0].jobCheck is not supported")
    site.delete(profile)
    site.shows("FailedNonRetriable", "cannot run a check (spec.preDeleteChecks[0].jobCheck")
    site.patch(profile, {"spec": {"stopMatchingBehavior": "LeavePolicies"}})
    eventually(lambda: not live(site.cluster, profile))
    assert site.made()


def test_local_objects_go_with_their_cluster_unless_another_wants_them(site):
    site.add_cluster(), site.add_cluster("two")
    policy = site.policy("p", site.note("of-{{ .Cluster.metadata.name }}"), site.note("of-all"), template=True)
    site.profile(policyRefs=[policy | {"deploymentType": "Local"}])
    site.shows(on="one"), site.shows(on="two")

    def local():
        return {
            key_of(each).name: each
            for each in site.cluster.list(CONFIG_MAP, site.namespace, "projectsveltos.io/reason")
        }

    before = local()
    assert set(before) == {"of-all", "of-one", "of-two"} and not site.made("of-all")
    first = mark(before["of-all"], "clustersummary").rpartition("-")[2]
    other = {"one": "two", "two": "one"}[first]
    site.cluster.delete(Kind("cluster.x-k8s.io/v1beta1", "Cluster"), first, site.namespace)
    eventually(lambda: not site.summary(on=first))
    assert set(local()) == {"of-all", f"of-{other}"}
    assert local()["of-all"]["metadata"]["uid"] == before["of-all"]["metadata"]["uid"]
    site.cluster.delete(Kind("cluster.x-k8s.io/v1beta1", "Cluster"), other, site.namespace)
    eventually(lambda: not local())


@pytest.mark.parametrize("metadata", [{"namespace": "kube-system"}, {"namespace": None}])
def test_a_profile_writes_locally_only_in_its_own_namespace(site, metadata):
    site.add_cluster()
    outside = merge_patch(site.note(site.name("outside")), {"metadata": metadata})
    site.profile(kind="Profile", policyRefs=[site.policy("p", outside, deploymentType="Local")])
    site.shows("Failed", "only in its own namespace", prefix="p--")
    assert not site.cluster.get(CONFIG_MAP, site.name("outside"), metadata["namespace"] or "default")
