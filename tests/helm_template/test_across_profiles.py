"""Tiers, hand-over, dependencies, rollouts, pausing and the sync modes."""

import socket

from kubebus_engine import ApiError, dump_yaml, load_yaml
from kubebus_helm_template.models import ClusterReport, ClusterSummary, SveltosCluster
from tests.helm_template.sites import PER_CLUSTER, POD, STALLING, owners
from tests.support.services import wait_until_quiet
from tests.support.waiting import condition, eventually, live


def test_a_release_passes_between_tiers_and_is_never_uninstalled(site):
    site.add_cluster()
    first = site.profile(site.chart())
    uid = site.runs()["metadata"]["uid"]
    second = site.profile(site.chart(version="2.0.0"), site.chart("extra"), name="b")
    waiting = site.shows("FailedNonRetriable", f"ClusterSummary {site.name('a')}-capi-one managing it", name="b")
    assert owners(waiting) == {"app": "Conflict"}
    site.patch(second, {"spec": {"continueOnConflict": True}})
    site.runs(release="extra")
    site.patch(first, {"spec": {"tier": 101}})
    site.runs("2.0.0")
    assert owners(site.shows("FailedNonRetriable", "managing it")) == {"app": "Conflict"}
    site.patch(second, {"spec": {"helmCharts": [site.chart("extra")]}})
    assert site.runs("1.0.0")["metadata"]["uid"] == uid
    assert (owners(site.shows()), owners(site.shows(name="b"))) == ({"app": "Managing"}, {"extra": "Managing"})
    assert site.commands("uninstall") == []


def test_a_release_that_a_neighbour_takes_during_a_long_pass_is_left_to_it(site):
    site.add_cluster()
    site.charts.publish("1.0.0", name="stalling", files=STALLING)
    slow, quick = site.profile(site.chart("slow", name="stalling")), site.profile(name="b")
    site.shows(), site.shows(name="b")
    stalled = site.chart("slow", name="stalling", values="stall: pre-upgrade")
    site.patch(slow, {"spec": {"helmCharts": [stalled, site.chart()]}})
    eventually(lambda: site.managed.get(POD, "slow", site.namespace))
    site.patch(quick, {"spec": {"helmCharts": [site.chart(version="2.0.0")]}})
    site.runs("2.0.0"), site.shows(name="b")
    site.finish_hook("slow")
    eventually(lambda: owners(site.summary()).get("app"))
    assert owners(site.summary()) == {"slow": "Managing", "app": "Conflict"}
    assert site.revisions() == {1: "deployed"}


def test_new_releases_are_recorded_together_and_those_not_reached_are_given_up(site):
    site.add_cluster()
    site.charts.publish("1.0.0", name="stalling", files=STALLING)
    site.profile(site.chart("slow", name="stalling", values="stall: pre-install"), site.chart(), site.chart("last"))
    eventually(lambda: site.managed.get(POD, "slow", site.namespace))
    assert owners(site.summary()) == dict.fromkeys(("slow", "app", "last"), "Managing")
    site.finish_hook("slow", "Failed")
    assert owners(site.shows("Failed", "slow")) == {"slow": "Managing"}
    assert site.revisions() == {}


def test_a_summary_that_cannot_be_written_is_named_and_holds_up_no_other(site):
    typed = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": site.namespace}}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["clustersummaries"]}
    validation = {"expression": "object.spec.clusterName != 'barred'", "message": "not this one"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    binding = {"policyName": site.namespace, "validationActions": ["Deny"]}
    barrier = site.cluster.apply(
        typed | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        typed | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    spec = {"clusterName": "barred", "clusterNamespace": site.namespace, "clusterType": "Capi"}
    probe = {"apiVersion": ClusterSummary.KIND.api_version, "kind": "ClusterSummary", "spec": spec}

    def is_barred():
        try:
            metadata = {"name": "probe", "namespace": site.namespace}
            site.cluster.run(site.cluster.client.create(probe | {"metadata": metadata}, dry_run=True))
        except ApiError as error:
            return "not this one" in str(error)

    eventually(is_barred)
    for name in ("barred", "one"):
        site.add_cluster(name)
    profile = site.profile()
    site.shows()
    condition(site.cluster, profile, "SummaryNotWritten")
    (failure,) = live(site.cluster, profile)["status"]["failedClusters"]
    assert failure["clusterRef"]["name"] == "barred" and "not this one" in failure["failureMessage"]
    for each in barrier:
        site.delete(each)
    site.shows(on="barred")
    eventually(lambda: "failedClusters" not in live(site.cluster, profile)["status"])


def test_a_dry_run_reports_and_one_time_deploys_once(site, worker):
    site.add_cluster()
    charts = [site.chart(name) for name in ("app", "dropped")]
    profile = site.profile(*charts, syncMode="DryRun")
    site.reports(("app", "Install"), ("dropped", "Install"))
    assert (owners(site.summary()), site.commands()) == ({}, [])
    site.patch(profile, {"spec": {"syncMode": "OneTime"}})
    site.shows()
    assert site.cluster.list(ClusterReport.KIND, site.namespace) == []
    site.patch(profile, {"spec": {"helmCharts": [site.chart(values="pin: 8642")]}})
    wait_until_quiet(worker)
    site.patch(profile, {"spec": {"syncMode": "DryRun"}})
    lines = site.reports(("app", "Update Values"), ("dropped", "Delete"))
    assert lines[0]["message"].startswith("these values change: pin\n")
    rival = site.profile(site.chart(version="2.0.0"), charts[1], name="b", syncMode="DryRun")
    site.reports(("app", "Conflict"), ("dropped", "Conflict"), name="b")
    site.patch(rival, {"spec": {"tier": 1}})
    site.reports(("app", "Upgrade"), ("dropped", "No Action"), name="b")
    site.label(site=None)
    site.reports(("app", "Delete"), ("dropped", "Delete"))
    assert len(site.commands()) == 2


def test_a_silent_cluster_delays_no_other_and_its_deletion_runs_no_uninstall(site):
    config = load_yaml(site.kubeconfig.read_text())
    doomed = site.add_cluster("doomed")
    profile = site.profile(site.chart(PER_CLUSTER))
    site.runs(release="doomed")
    site.shows(on="doomed")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        site.store("Secret", "doomed-kubeconfig", {"value": dump_yaml(config)})
        site.add_cluster()
        site.runs(release="one")
        eventually(lambda: "Connect" in site.summary(on="doomed")["status"]["conditions"][0]["reason"])
        site.patch(doomed, {"metadata": {"finalizers": ["example.com/teardown"]}})
        site.delete(doomed)
        eventually(lambda: site.summary(on="doomed") is None)
        site.patch(doomed, {"metadata": {"finalizers": None}})
    condition(site.cluster, profile)
    assert site.commands("uninstall") == []


def test_a_profile_stays_in_its_namespace_and_follows_a_rotated_kubeconfig(site):
    config = load_yaml(site.kubeconfig.read_text())

    def store_user(user):
        changed = config | {"users": [config["users"][0] | {"user": user}]}
        site.store("Secret", "one-sveltos-kubeconfig", {"z": "unused", "config": dump_yaml(changed)})

    metadata = {"name": "one", "namespace": site.namespace}
    typed = {"apiVersion": SveltosCluster.KIND.api_version, "kind": "SveltosCluster"}
    site.cluster.apply(typed | {"metadata": metadata})
    which = {"prefix": "p--", "cluster_type": "sveltos"}
    outside = {"apiVersion": "v1", "kind": "Namespace", "name": "default"}
    references = [{"identifier": "x", "resource": outside}]
    refs = [typed | {"name": "one", "namespace": "default"}]
    profile = site.profile(site.chart(), kind="Profile", clusterRefs=refs, templateResourceRefs=references)
    site.shows("FailedNonRetriable", "cannot read a cluster-scoped kind", **which)
    outside = {"kind": "ConfigMap", "name": "extension-apiserver-authentication", "namespace": "kube-system"}
    site.patch(profile, {"spec": {"templateResourceRefs": None, "helmCharts": [site.chart(valuesFrom=[outside])]}})
    site.shows("FailedNonRetriable", "a Profile reads only its own namespace", **which)
    store_user({"exec": {"command": "true"}})
    site.patch(profile, {"spec": {"helmCharts": [site.chart()]}})
    site.shows("FailedNonRetriable", "exec would run a command", **which)
    store_user({"token": "expired-token"})
    site.shows("Failed", "Unauthorized", **which)
    store_user(config["users"][0]["user"])
    site.runs()
