"""`policyRefs` on a real managed cluster: applying, pruning, conflicts, take-over and checks."""

import asyncio
import json

import pytest

from kubebus_engine import Kind, dig, dump_yaml, merge_patch
from kubebus_helm_template.models import ClusterReport
from kubebus_helm_template.records import configuration
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.helm_template.sites import CONFIG_MAP, VALUES_SECRET
from tests.support.proxy import FaultyProxy
from tests.support.services import assert_settled
from tests.support.upstream_files import UpstreamMissing
from tests.support.waiting import eventually, live

NAMESPACE, CLUSTER_ROLE = Kind("v1", "Namespace"), Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
DRIFT = "ContinuousWithDriftDetection"


@pytest.fixture(scope="module", autouse=True)
def their_crds(upstream_crds, cluster):
    """Sveltos's own CRDs, where they are at hand. They drop any status field that it lacks, and check the rest."""
    try:
        upstream_crds("sveltos-*")
    except UpstreamMissing:
        cluster.apply(stand_in_crd(configuration.KIND))


def mark(manifest, name):
    return dig(manifest, "metadata", "annotations", f"projectsveltos.io/{name}")


def widget_kind(site):
    return Kind(f"{site.namespace}.example.com/v1", "Widget")


def widget(site, **fields):
    metadata = {"name": "w", "namespace": site.namespace}
    return {"apiVersion": widget_kind(site).api_version, "kind": "Widget", "metadata": metadata} | fields


def test_a_whole_life(site, stack, worker):
    site.add_cluster(region="north")
    role = {
        "apiVersion": CLUSTER_ROLE.api_version,
        "kind": "ClusterRole",
        "metadata": site.note(site.name("r"))["metadata"],
    }
    first = site.note("first", region="{{ .Cluster.metadata.labels.region }}", dropped="soon")
    reference = site.policy("one-policies", first, site.note("second"), role, template=True)
    profile = site.profile(policyRefs=[reference | {"name": "{{ .ClusterName }}-policies"}], extraLabels={"team": "a"})
    summary, made = site.shows(), site.holds("first", region="north")
    assert [each["featureID"] for each in summary["status"]["featureSummaries"]] == ["Resources"]
    kinds = ["ClusterRole.v1.rbac.authorization.k8s.io", "ConfigMap.v1."]
    assert summary["status"]["deployedGVKs"] == [{"featureID": "Resources", "deployedGroupVersionKind": kinds}]
    assert made["metadata"]["labels"] == {"projectsveltos.io/reason": "Resources", "team": "a"}
    names = ("owner-name", "owner-tier", "reference-name", "clustersummary", "deploymenttype")
    marks = [site.name("a"), "100", "one-policies", f"capi-{site.namespace}-one", "Remote"]
    assert [mark(made, name) for name in names] == marks
    assert [each["manager"] for each in made["metadata"]["managedFields"]] == ["application/apply-patch"]
    assert_settled(stack, worker, "helm-template", profile, site.summary())

    del first["data"]["dropped"]
    site.policy("one-policies", first, role, template=True)
    site.gone("second")
    assert site.made("first")["data"] == {"region": "north"}
    site.label(region="south")
    site.holds("first", region="south")
    assert site.managed.get(CLUSTER_ROLE, site.name("r")), "it was written with a namespace, which it does not have"

    site.delete(profile)
    site.gone("first")
    eventually(lambda: not site.managed.get(CLUSTER_ROLE, site.name("r")))


def test_nothing_is_pruned_after_a_failed_apply_and_a_part_is_removed(site):
    site.add_cluster()
    profile = site.profile(policyRefs=[site.policy("p", site.note("old"))])
    site.shows()
    account = merge_patch(site.note("part"), {"kind": "ServiceAccount", "data": None})
    site.policy("p", account, site.note("bad", **{"not a key": "x"}), site.note("after"))
    site.shows("Failed", f"ConfigMap {site.namespace}/bad: ")
    assert site.made("old") and live(site.managed, account) and not site.made("after")
    site.patch(profile, {"spec": {"continueOnError": True}})
    site.holds("after")
    site.shows("Failed", "not a key")
    assert site.made("old")
    site.delete(profile)
    eventually(lambda: not (site.made("old") or site.made("after") or live(site.managed, account)))


def test_a_crd_goes_first_and_a_status_is_applied(site):
    site.add_cluster()
    text = dump_yaml(widget(site, status={"ready": True})) + "---  \n" + dump_yaml(stand_in_crd(widget_kind(site)))
    source = site.store("ConfigMap", "p", {"all.yaml": text, "list.yaml": json.dumps([dump_yaml(site.note("listed"))])})
    site.patch(source, {"metadata": {"annotations": {"projectsveltos.io/subresources": "status"}}})
    profile = site.profile(policyRefs=[{"kind": "ConfigMap", "name": "p"}])
    site.shows()
    assert live(site.managed, widget(site))["status"] == {"ready": True} and site.made("listed")
    site.delete(profile)
    assert "would take all its objects with it" in eventually(lambda: site.events("ObjectsLeft"))[0]
    assert site.managed.get(CRD, f"widgets.{widget_kind(site).group}") and not live(site.managed, widget(site))


async def test_a_namespace_that_another_profile_makes_at_that_moment_is_no_failure(site, stack, tmp_path):
    name, kubeconfig = site.name("new"), tmp_path / "kubeconfig"

    def be_quicker(request):
        if request.path in ("/api/v1/namespaces", f"/api/v1/namespaces/{name}"):
            site.cluster.apply(NAMESPACE.manifest(name))

    def deploy():
        site.add_cluster(kubeconfig=kubeconfig)
        note = merge_patch(site.note("n"), {"metadata": {"namespace": name}})
        site.profile(policyRefs=[site.policy("p", note)], maxConsecutiveFailures=1)
        site.shows()
        assert live(site.cluster, note)

    async with FaultyProxy(stack) as proxy:
        proxy.failing = be_quicker
        kubeconfig.write_text(dump_yaml(proxy.kubeconfig()))
        await asyncio.to_thread(deploy)
    site.cluster.delete(NAMESPACE, name)


def test_a_missing_namespace_is_not_made_where_that_is_skipped(site):
    site.add_cluster()
    site.profile(policyRefs=[site.policy("p", site.note("n"), skipNamespaceCreation=True)])
    site.shows("Failed", f'namespaces "{site.namespace}" not found')
    assert not site.managed.get(NAMESPACE, site.namespace)


def test_a_check_on_a_kind_or_a_version_that_is_not_served_fails(site):
    site.add_cluster()
    for fields, why in [({"kind": "Deploymnet"}, "does not serve"), ({"version": "v2"}, "as apps/v1, and not as")]:
        check = {"name": "up", "featureID": "Helm", "group": "apps", "version": "v1", "kind": "Deployment"} | fields
        site.profile(validateHealths=[check])
        site.shows("Failed", why)


def test_a_policy_waits_for_a_charts_crd_and_holds_up_nothing(site):
    site.add_cluster()
    site.charts.publish("1.0.0", name=site.name("c"), files={"crds/w.yaml": dump_yaml(stand_in_crd(widget_kind(site)))})
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.namespace}}
    policy = site.policy("p", widget(site), namespace)
    profile = site.profile(site.chart(name=site.name("c")), policyRefs=[policy], extraAnnotations={"team": "a"})
    site.profile(name="b", policyRefs=[site.policy("q", site.note("dependent"))], dependsOn=[site.name("a")])
    site.holds("dependent")
    assert live(site.managed, widget(site)) and site.runs()["metadata"]["annotations"]["team"] == "a"
    site.shows(feature_id="Helm")
    site.patch(profile, {"spec": {"extraAnnotations": None}})
    eventually(lambda: "team" not in site.made()["metadata"]["annotations"])
    assert site.revisions() == {1: "deployed"}
    for each in site.profiles:
        site.delete(each)
    eventually(lambda: not live(site.cluster, profile))
    assert site.commands("uninstall"), "its Namespace must outlast the release"
    assert dig(live(site.managed, namespace), "status", "phase", default="Terminating") == "Terminating"


def test_what_sveltos_deployed_is_adopted_unchanged_and_pruned_later(site):
    site.add_cluster()
    site.managed.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.namespace}})
    marks = {"owner-kind": "ClusterProfile", "owner-name": site.name("a"), "owner-tier": "100", "hash": "sha256:theirs"}
    marks |= {"reference-kind": "ConfigMap", "reference-namespace": site.namespace, "reference-name": "p"}
    marks |= {"reference-tier": "100", "clustersummary": f"capi-{site.namespace}-one", "deploymenttype": "Remote"}
    metadata = {"labels": {"projectsveltos.io/reason": "Resources"}}
    metadata["annotations"] = {f"projectsveltos.io/{name}": text for name, text in marks.items()}
    sveltos = site.managed.client.as_manager("application/apply-patch")
    theirs = site.managed.run(sveltos.apply(merge_patch(site.note("theirs", a="1", b="2"), {"metadata": metadata})))
    foreign = merge_patch(metadata, {"annotations": {"projectsveltos.io/clustersummary": "capi-another-cluster"}})
    site.managed.run(sveltos.apply(merge_patch(site.note("foreign"), {"metadata": foreign})))
    site.profile(policyRefs=[site.policy("p", site.note("theirs", a="1", b="2"))])
    site.shows()
    assert site.made("theirs") == theirs
    site.policy("p", site.note("theirs", a="1"))
    eventually(lambda: site.made("theirs")["data"] == {"a": "1"})
    site.profile()
    site.gone("theirs")
    assert site.shows() and site.made("foreign")


def test_drift_is_repaired_except_where_it_is_excluded(site):
    site.add_cluster()
    exempt = merge_patch(
        site.note("exempt"), {"metadata": {"annotations": {"projectsveltos.io/driftDetectionIgnore": ""}}}
    )
    policy = site.policy("p", exempt, site.note("edited", a="1", free="1"), site.note("deleted"))
    site.profile(policyRefs=[policy], syncMode=DRIFT, driftExclusions=[{"paths": ["/data/free"]}])
    site.shows()
    site.managed.patch(CONFIG_MAP, "exempt", site.namespace, {"data": {"a": "edited"}})
    site.managed.patch(CONFIG_MAP, "edited", site.namespace, {"data": {"a": "2", "free": "2"}})
    site.managed.delete(CONFIG_MAP, "deleted", site.namespace)
    site.holds("edited", a="1", free="2")
    site.holds("deleted")
    assert site.made("exempt")["data"] == {"a": "edited"}
    eventually(lambda: site.events("DriftRepaired"))


def test_force_makes_an_object_again_only_for_an_immutable_field(site):
    site.add_cluster()
    site.profile(policyRefs=[site.policy("p", site.note("fixed", v="1") | {"immutable": True}, force=True)])
    uid = site.holds("fixed")["metadata"]["uid"]
    site.policy("p", site.note("fixed", **{"a typo": "2"}) | {"immutable": True})
    site.shows("Failed", "a typo")
    assert site.made("fixed")["metadata"]["uid"] == uid
    site.policy("p", site.note("fixed", v="2") | {"immutable": True})
    assert site.holds("fixed", v="2")["metadata"]["uid"] != uid
    claim = merge_patch(site.note("data"), {"kind": "PersistentVolumeClaim", "data": None})
    for mode, status, saying in [("ReadWriteOnce", "Provisioned", ""), ("ReadWriteMany", "Failed", "would be lost")]:
        site.policy("p", claim | {"spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Mi"}}}})
        eventually(lambda: live(site.managed, claim))
        site.shows(status, saying)
    assert "deletionTimestamp" not in live(site.managed, claim)["metadata"]


def test_a_dry_run_reports_paths_and_leave_policies_disowns(site):
    site.add_cluster()
    profile = site.profile(policyRefs=[site.policy("p", site.note("same"), site.note("changed"), site.note("gone"))])
    site.shows()
    site.patch(profile, {"spec": {"syncMode": "DryRun"}})
    eventually(lambda: dig(site.summary(), "status", "featureSummaries") is None)
    site.policy("p", site.note("same"), site.note("changed", a="new-value"), site.note("new"))

    def lines():
        report = site.cluster.get(ClusterReport.KIND, f"{site.name('a')}--capi--one", site.namespace)
        found = dig(report, "status", "resourceReports", default=())
        return [(each["resource"]["name"], each["action"], each.get("message")) for each in found]

    changed = ("changed", "Update", "these fields change: data.a")
    eventually(
        lambda: lines() == [("same", "No Action", None), changed, ("new", "Create", None), ("gone", "Delete", None)]
    )
    assert site.made("gone") and not site.made("new")
    site.patch(profile, {"spec": {"syncMode": "Continuous", "stopMatchingBehavior": "LeavePolicies"}})
    site.gone("gone")
    site.delete(profile)
    eventually(lambda: not live(site.cluster, profile))
    assert mark(site.made("new"), "owner-name") is None and mark(site.made("new"), "hash")


def test_a_rollout_holds_a_changed_source_back(site):
    for name in ("one", "two"):
        site.add_cluster(name)
    note = site.note("{{ .Cluster.metadata.name }}", v="1")
    script = 'function evaluate() return {healthy = obj.data.v ~= "bad", message = "v is " .. obj.data.v} end'
    check = {"name": "v", "featureID": "Resources", "version": "v1", "kind": "ConfigMap", "script": script}
    check |= {"namespace": site.namespace, "labelFilters": [{"key": "projectsveltos.io/reason", "operation": "Has"}]}
    site.profile(policyRefs=[site.policy("p", note, template=True)], maxUpdate=1, validateHealths=[check])
    site.shows(on="one"), site.shows(on="two")
    site.policy("p", merge_patch(note, {"data": {"v": "bad"}}), template=True)

    def reasons():
        return {
            dig(site.summary(on=each), "status", "featureSummaries")[0].get("failureReason") for each in ("one", "two")
        }

    eventually(lambda: reasons() == {"Unhealthy", "WaitingForRollout"})
    assert sorted(site.made(each)["data"]["v"] for each in ("one", "two")) == ["1", "bad"]
    site.policy("p", merge_patch(note, {"data": {"v": "2"}}), template=True)
    site.holds("one", v="2"), site.holds("two", v="2")


def test_a_secrets_content_stays_out_of_status_and_events(site):
    site.add_cluster()
    refused = merge_patch(site.note("leaky"), {"kind": "Service", "data": None, "spec": {"type": "hunter2-in-a-field"}})
    site.store("Secret", "p", {"a.yaml": dump_yaml(refused)}, type=VALUES_SECRET)
    site.profile(policyRefs=[{"kind": "Secret", "name": "p"}])
    assert "hunter2" not in json.dumps(site.shows("Failed", "spec.type: Unsupported value"))
    assert "hunter2" not in json.dumps(site.events("ApplyFailed"))


def test_the_cluster_configuration_lists_what_each_profile_has_deployed(site):
    site.add_cluster()
    first = site.profile(site.chart(), policyRefs=[site.policy("p", site.note("listed"))])
    second = site.profile(name="b", kind="Profile", policyRefs=[site.policy("q", site.note("other"))])
    site.shows(feature_id="Resources"), site.shows(feature_id="Helm"), site.shows(name="b", prefix="p--")

    def stored():
        return site.cluster.get(configuration.KIND, "capi--one", site.namespace)

    (section,) = stored()["status"]["clusterProfileResources"]
    charts, resources = section["Features"][0]["charts"], section["Features"][1]["resources"]
    assert (charts[0]["releaseName"], charts[0]["chartVersion"], resources[0]["name"]) == ("app", "1.0.0", "listed")
    assert [each["profileName"] for each in stored()["status"]["profileResources"]] == [site.name("b")]
    site.delete(first)
    eventually(lambda: [each["name"] for each in stored()["metadata"]["ownerReferences"]] == [site.name("b")])
    eventually(lambda: "clusterProfileResources" not in stored()["status"])
    site.delete(second)
    eventually(lambda: not stored())
