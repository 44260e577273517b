"""Whatever a chart entry is made from, a change to it reaches the release, and nothing else does."""

import json

from kubebus.demo import walk
from kubebus.demo.fleet import CLUSTER
from kubebus.demo.tour import Tour
from kubebus_engine import Kind, dig
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.helm_template.sites import CONFIG_MAP, FRAGILE, PER_CLUSTER, VALUES_SECRET, entries
from tests.support.services import assert_settled, log_lines, running, wait_until_quiet
from tests.support.waiting import condition, eventually, live


def test_the_version_follows_a_label_with_and_without_template_resource_refs(stack, cluster, worker):
    tour = Tour(stack, cluster)
    walk("helm-template", tour)
    assert tour.steps == 5
    cluster.delete(Kind("v1", "Namespace"), "clusters")


def test_values_follow_the_cluster_and_referenced_objects_and_keep_literal_braces(site):
    site.add_cluster(zone="north")
    site.store("ConfigMap", "zoned", {"v": "zone: {{ .Cluster.metadata.labels.zone }}"}, template=True)
    facts = site.store("ConfigMap", "facts", {"size": "small"})
    values = 'alert: \'{{ "{{ $labels.pod }}" }}\'\nsize: {{ getField "facts" "data.size" }}\nodd: "é\\U0001F600"'
    site.profile(
        site.chart(values=values, valuesFrom=[{"kind": "ConfigMap", "name": "zoned"}]),
        templateResourceRefs=[
            {"identifier": "facts", "resource": {"apiVersion": "v1", "kind": "ConfigMap", "name": "facts"}}
        ],
    )
    expected = {"alert": "{{ $labels.pod }}", "size": "small", "zone": "north", "odd": "é😀"}
    site.runs(values=expected)
    site.label(zone="south")
    site.runs(values=expected | {"zone": "south"})
    site.patch(facts, {"data": {"size": "large"}})
    site.runs(values=expected | {"zone": "south", "size": "large"})
    assert site.revisions() == {2: "superseded", 3: "deployed"}


def test_a_settled_fleet_runs_no_helm_even_after_a_restart_and_downloads_once(site, stack, worker):
    site.charts.publish("3.0.0")
    for name in ("one", "two"):
        site.add_cluster(name)
    values = "{big: 12345678901234567890, cluster: null, list: [1.0, null, {a: null}], empty: {}}"
    profile = site.profile(site.chart(PER_CLUSTER, "v3.0.0", values=values))
    assert condition(site.cluster, profile)["message"] == "provisioned on 2 of 2 clusters"
    assert site.charts.requests["signpost-3.0.0.tgz"] == 1
    assert entries(site.summary())["one"]["chartVersion"] == "3.0.0"
    before = site.helm_log.read_text()
    stack.supervisor.stop(*worker)
    stack.supervisor.start(*worker)
    # A hash that another version of the worker wrote must not matter either.
    foreign = {"status": {"featureSummaries": [{"featureID": "Helm", "status": "Provisioned", "hash": "b2xk"}]}}
    site.cluster.run(site.cluster.client.patch(site.summary(), foreign, subresource="status"))
    eventually(lambda: site.summary()["status"]["featureSummaries"][0]["hash"] != "b2xk")
    site.label(unrelated="change")
    assert_settled(stack, worker, "helm-template", profile, site.summary(), site.summary(on="two"))
    assert site.helm_log.read_text() == before
    assert site.revisions("one") == site.revisions("two") == {1: "deployed"}


def test_bad_edits_are_named_and_remove_nothing_and_removal_needs_no_input(site, worker):
    site.add_cluster()
    reference = {"identifier": "x", "resource": {"apiVersion": "v1", "kind": "ConfigMap", "name": "naming"}}
    good = site.chart("{{ .MgmtResources.x.data.name }}")
    profile = site.profile(good, templateResourceRefs=[reference])
    site.shows("FailedNonRetriable", f"Referenced resource: ConfigMap {site.namespace}/naming does not exist")
    naming = site.store("ConfigMap", "naming", {"name": "app"})
    site.runs()
    where = f"ClusterProfile {site.name('a')} on Cluster {site.namespace}/one: spec.helmCharts[0]"
    metric = {"name": "x", "featureID": "Helm", "metricSource": {"url": "http://127.0.0.1:1"}}
    for edit, message in [
        ({"helmCharts": [good | {"values": "a: 1\nb: {{ .Cluster.nope }}"}]}, f"{where}.values, line 2: "),
        ({"helmCharts": [good | {"releaseName": "--dry-run"}]}, f"{where}.releaseName: must be"),
        ({"helmCharts": [good], "validateHealths": [metric]}, "spec.validateHealths[0].metricSource"),
    ]:
        site.patch(profile, {"spec": edit})
        site.shows("FailedNonRetriable", message)
    site.patch(profile, {"spec": {"validateHealths": None}})
    site.shows()
    site.patch(profile, {"spec": {"clusterSelector": None, "setRefs": ["a"]}})
    assert "spec.setRefs is not supported" in condition(site.cluster, profile, "Unsupported")["message"]
    wait_until_quiet(worker)
    assert site.revisions() == {1: "deployed"}
    site.delete(naming)
    site.delete(profile)
    site.gone()


def test_a_failure_shows_without_secrets_keeps_the_release_and_yields_to_a_correction(site, worker):
    site.charts.publish("1.0.0", name="fragile", files=FRAGILE)
    site.add_cluster()
    secret = site.store("Secret", "values", {"v": "broken: hunter2-swordfish\nother: 1"}, type=VALUES_SECRET)
    fragile = site.chart(name="fragile", valuesFrom=[{"kind": "Secret", "name": "values"}])
    profile = site.profile(fragile, site.chart("second"))
    site.shows("Failed", "not a key ++++++++")
    assert site.revisions("second") == {}
    site.patch(secret, {"stringData": {"v": "other: 1"}})
    site.runs(values={"other": 1})
    site.runs(release="second")
    site.patch(profile, {"spec": {"maxConsecutiveFailures": 2, "continueOnError": True}})
    site.shows()
    site.patch(secret, {"stringData": {"v": "broken: hunter2-swordfish"}})
    site.patch(profile, {"spec": {"helmCharts": [fragile, site.chart("second", "2.0.0")]}})
    summary = site.shows("FailedNonRetriable", "the maximum number of consecutive errors has been reached")
    site.runs("2.0.0", "second")
    assert sorted(site.revisions().values()) == ["deployed", "failed"]
    assert "Invalid value" in entries(summary)["app"]["failureMessage"]
    shown = [summary, live(site.cluster, profile), log_lines(*worker), site.commands()]
    assert "hunter2" not in json.dumps([shown, site.cluster.list(Kind("v1", "Event"))])


def test_a_renamed_release_goes_only_once_its_late_published_successor_stands(site):
    site.add_cluster()
    profile = site.profile(site.chart())
    site.runs()
    site.patch(profile, {"spec": {"helmCharts": [site.chart("renamed", "9.0.0")]}})
    site.shows("Failed", "cannot get signpost 9.0.0")
    assert site.revisions() == {1: "deployed"}
    site.charts.publish("9.0.0")
    site.runs("9.0.0", "renamed")
    site.gone()
    eventually(lambda: list(entries(site.summary())) == ["renamed"])


def test_patches_alone_cause_an_upgrade(site):
    site.add_cluster()
    profile = site.profile(site.chart())
    site.runs()
    merge = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {merged: {{ .Cluster.metadata.name }} }}"
    listed = {"patch": "- {op: add, path: /data/listed, value: here}", "target": {"kind": "ConfigMap"}}
    site.store("ConfigMap", "patches", {"p": json.dumps(listed)})
    patches = [{"patch": merge % name} for name in ("app", "of-another-chart")]
    site.patch(profile, {"spec": {"patches": patches, "patchesFrom": [{"kind": "ConfigMap", "name": "patches"}]}})
    eventually(lambda: site.runs()["data"].items() >= {"merged": "one", "listed": "here"}.items())
    site.patch(profile, {"spec": {"patches": [listed | {"patch": "- {op: remove, path: /data/absent}"}]}})
    site.shows("Failed", "cannot apply the patches: ")


def test_a_provider_is_fetched_only_on_use_and_in_its_contracts_version(site):
    versions = [Kind(f"infrastructure.example.com/{version}", "BareCluster") for version in ("v1alpha1", "v1alpha2")]
    crd = stand_in_crd(*versions)
    crd["metadata"]["labels"]["cluster.x-k8s.io/v1beta2"] = "v1alpha0_v1alpha1"
    site.add_cluster()
    reference = {"apiGroup": versions[0].group, "kind": "BareCluster", "name": "metal"}
    site.cluster.patch(CLUSTER, "one", site.namespace, {"spec": {"infrastructureRef": reference}})
    profile = site.profile()
    site.shows()
    values = "seen: {{ .InfrastructureProvider.apiVersion }} {{ len .KubeadmControlPlane }}"
    site.patch(profile, {"spec": {"helmCharts": [site.chart(values=values)]}})
    site.shows("FailedNonRetriable", "does not serve BareCluster")
    site.cluster.apply(crd)
    site.shows("FailedNonRetriable", "metal does not exist")
    metadata = {"name": "metal", "namespace": site.namespace}
    site.cluster.apply({"apiVersion": versions[1].api_version, "kind": "BareCluster", "metadata": metadata})
    site.runs(values={"seen": "infrastructure.example.com/v1alpha1 0"})
    site.cluster.delete(CRD, crd["metadata"]["name"])


def test_drift_upgrades_only_the_chart_that_drifted(site):
    site.add_cluster()
    exclusions = [{"paths": ["/data/cluster", "/no/such"], "target": {"kind": "ConfigMap", "name": "a.*"}}]
    charts = [site.chart(name) for name in ("app", "other")]
    site.profile(*charts, syncMode="ContinuousWithDriftDetection", driftExclusions=exclusions)
    site.shows()
    assert site.made()["data"]["cluster"] == "unknown"
    site.managed.patch(CONFIG_MAP, "app", site.namespace, {"data": {"cluster": "mine", "added": "by hand"}})
    site.managed.delete(CONFIG_MAP, "other", site.namespace)
    site.runs(release="other")
    assert site.revisions() == {1: "deployed"}
    exempt = {"annotations": {"projectsveltos.io/driftDetectionIgnore": "ok"}}
    site.managed.patch(CONFIG_MAP, "other", site.namespace, {"metadata": exempt, "data": {"version": "edited"}})
    site.managed.patch(CONFIG_MAP, "app", site.namespace, {"data": {"version": "edited"}})
    assert site.runs()["data"]["cluster"] == "mine"
    site.shows()
    assert dig(site.made("other"), "data", "version") == "edited"
    assert max(site.revisions()) == max(site.revisions("other")) == 2


def test_a_worker_in_dry_run_logs_each_upgrade_and_runs_none(site, stack, worker):
    site.add_cluster()
    version = '{{ index .Cluster.metadata.labels "version" | default "1.0.0" }}'
    site.profile(site.chart(version=version), site.chart("second", version))
    before = site.shows()
    stack.supervisor.stop(*worker)
    try:
        with running(stack, "helm-template", {"KUBEBUS_DRY_RUN": "true"}) as watching:
            site.label(version="2.0.0")
            planned = f"Upgrade: the release {site.namespace}/second"
            eventually(lambda: any(line.get("object", "").startswith(planned) for line in log_lines(*watching)))
            assert (site.summary(), site.revisions()) == (before, {1: "deployed"})
    finally:
        stack.supervisor.start(*worker)
