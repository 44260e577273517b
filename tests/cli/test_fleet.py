"""What `kubebus fleet` and the page's grid make of summaries. tests/helm_template runs them on real ones."""

import pytest

from kubebus.insight.fleet.progress import fleet_of
from kubebus.ui.grid import grid_of
from kubebus_helm_template.clusters.naming import spec_hash
from kubebus_helm_template.models import ProfileSpec

API = "config.projectsveltos.io/v1beta1"


def chart(name, **fields):
    source = {"repositoryURL": "https://example.com", "repositoryName": "r", "chartName": f"r/{name}-chart"}
    return source | {"chartVersion": "2.0.0", "releaseName": name, "releaseNamespace": "apps"} | fields


def release(name, version=None, status="Managing", **fields):
    return {"releaseName": name, "releaseNamespace": "apps", "status": status, "chartVersion": version} | fields


def feature(status, name="Helm", **fields):
    return {"featureID": name, "status": status} | fields


def summary(spec, features=(), releases=(), cluster="one", profile="web", **status):
    labels = {"projectsveltos.io/cluster-profile-name": profile}
    return {
        "apiVersion": API,
        "kind": "ClusterSummary",
        "metadata": {"name": f"{profile}-sveltos-{cluster}", "namespace": "fleet", "labels": labels},
        "spec": {"clusterNamespace": "fleet", "clusterName": cluster, "clusterType": "Sveltos"}
        | {"clusterProfileSpec": spec},
        "status": {"featureSummaries": list(features), "helmReleaseSummaries": list(releases)} | status,
    }


def lines(found):
    entries = [entry for placement in found.placements for entry in placement.entries]
    return [" ".join(filter(None, (each.name, each.version, each.status, each.message))) for each in entries]


ONE, TWO = {"helmCharts": [chart("a")]}, {"helmCharts": [chart("a"), chart("b")]}
TEMPLATED = {"helmCharts": [chart("{{ .Cluster.metadata.name }}")]}
DONE, A = [feature("Provisioned")], [release("a", "1.0.0")]
MANIFESTS = {
    "policyRefs": [{"kind": "ConfigMap", "name": "rules"}, {"remoteURL": {"url": "https://u:pw@example.com/a@1?k=v"}}],
    "kustomizationRefs": [{"kind": "GitRepository", "name": "repo", "path": "prod"}],
}
CASES = {
    "provisioned": (summary(ONE, DONE, A), ["a 1.0.0 Provisioned"]),
    "no pass yet": (summary(ONE), ["a Provisioning"]),
    "provisioned for an earlier spec": (
        summary(ONE, [feature("Provisioned", hash=2 * spec_hash(ProfileSpec()))], A),
        ["a 1.0.0 Provisioning"],
    ),
    "a hash of Sveltos": (summary(ONE, [feature("Provisioned", hash="A" * 43 + "=")], A), ["a 1.0.0 Provisioned"]),
    "one release fails": (
        summary(TWO, [feature("Failed", failureMessage="b: no")], [*A, release("b", failureMessage="no")]),
        ["a 1.0.0 Deployed another release of the profile is in trouble", "b Failed no"],
    ),
    "the cluster is down": (
        summary(TWO, [feature("Failed", failureMessage="down")], A),
        ["a 1.0.0 Failed down", "b Failed down"],
    ),
    "a release is tried again": (
        summary(TWO, [feature("Provisioning", consecutiveFailures=1)], [*A, release("b", failureMessage="no")]),
        ["a 1.0.0 Deployed another release of the profile is in trouble", "b Failed no"],
    ),
    "a retry with no message of its own": (
        summary(ONE, [feature("Provisioning", consecutiveFailures=2)], A),
        ["a 1.0.0 Failed trying again after 2 failures"],
    ),
    "a conflict": (
        summary(ONE, [feature("FailedNonRetriable")], [release("a", None, "Conflict", conflictMessage="theirs")]),
        ["a Conflict theirs"],
    ),
    "a templated name": (summary(TEMPLATED, [feature("Provisioning")], [release("one")]), ["one Provisioning"]),
    "paused": (
        summary(ONE, DONE, A, reconciliationSuspended=True, suspensionReason="by hand"),
        ["a 1.0.0 Paused by hand"],
    ),
    "kept absent": (summary({"helmCharts": [chart("a", helmChartAction="Uninstall")]}, DONE, [release("a")]), []),
    "a dry run": (summary(ONE | {"syncMode": "DryRun"}), ["a DryRun see the ClusterReport"]),
    "manifests": (
        summary(MANIFESTS, [*DONE, feature("Provisioned", "Resources"), feature("Failed", "Kustomize")]),
        ["ConfigMap/rules Provisioned", "https://example.com/a@1 Provisioned", "GitRepository/repo:prod Failed"],
    ),
    "a refusal, recorded under a feature that the spec lacks": (
        summary({"reloader": True}, [feature("FailedNonRetriable", failureMessage="not supported")]),
        ["Helm FailedNonRetriable not supported"],
    ),
    "a feature of the future": (summary({}, [feature("Provisioned", "Other")]), ["Other Provisioned"]),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_the_entries_of_a_summary(given, expected):
    assert lines(fleet_of([], [given], [])) == expected


def test_a_version_that_sveltos_keeps_only_in_its_cluster_configuration():
    charts = [{"releaseName": "a", "namespace": "apps", "chartVersion": "0.9.0"}]
    configuration = {
        "apiVersion": API,
        "kind": "ClusterConfiguration",
        "metadata": {"name": "sveltos--one", "namespace": "fleet"},
        "status": {"clusterProfileResources": [{"Features": [{"featureID": "Helm", "charts": charts}]}]},
    }
    found = fleet_of([], [summary(ONE, DONE, [release("a")])], [configuration])
    assert lines(found) == ["a 0.9.0 Provisioned"]
    assert found.placements[0].worst.chart == "a-chart"


def test_progress_counts_clusters_with_an_earlier_spec_or_no_summary_as_waiting():
    matching = [{"kind": "SveltosCluster", "namespace": "fleet", "name": name} for name in "abcde"]
    profile = {"apiVersion": API, "kind": "ClusterProfile", "metadata": {"name": "web"}, "spec": ONE}
    summaries = [
        summary(ONE | {"clusterSelector": {}}, DONE, A, cluster="a"),
        summary(ONE, [feature("Failed")], A, cluster="b"),
        summary(ONE, [feature("Provisioning")], A, cluster="c"),
        summary({"helmCharts": [chart("a", chartVersion="1.0.0")]}, DONE, A, cluster="d"),
    ]
    (progress,) = fleet_of([profile | {"status": {"matchingClusters": matching}}], summaries, []).progress
    assert (progress.clusters, progress.done, progress.failed, progress.updating, progress.waiting) == (5, 1, 1, 1, 2)


def test_a_grid_that_is_cut_short_keeps_what_is_failing():
    summaries = [summary(ONE, DONE, A, cluster=f"c{number}", profile=f"p{number % 50}") for number in range(250)]
    grid = grid_of(fleet_of([], [*summaries, summary(ONE, [feature("Failed")], A, cluster="z", profile="z")], []))
    assert (grid["more_clusters"], grid["more_profiles"]) == (51, 11)
    assert (grid["clusters"][0]["name"], grid["clusters"][0]["cells"][-1]["status"]) == ("z", "Failed")
