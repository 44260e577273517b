"""A typo, a missing input or a lost status deletes nothing, and leaves nothing behind without a word."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from kubebus_engine import Kind, dig, merge_patch, with_metadata
from kubebus_helm_template.clusters.windows import seconds_until_open
from kubebus_helm_template.fields.charts import Options
from kubebus_helm_template.helm.flags import uninstall_flags
from kubebus_helm_template.models import SECRET, ClusterReport, SveltosCluster
from kubebus_helm_template.records import configuration
from tests.helm_template.memory import MemorySite
from tests.helm_template.sites import CONFIG_MAP, owners
from tests.support.waiting import condition, live

NAMESPACE = Kind("v1", "Namespace")
OWN_NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "site"}}


@pytest.fixture
def site():
    site = MemorySite()
    site.add_cluster()
    return site


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (False, False, None),
        (True, False, "nothing shows that this profile made it"),
        (False, True, "it holds ConfigMap site/theirs, which is somebody else's"),
    ],
)
def test_a_namespace_goes_only_if_the_profile_made_it_and_all_that_it_holds(site, before, after, reason):
    site.managed.apply(*[OWN_NAMESPACE] * before)
    profile = site.profile(policyRefs=[site.policy("p", OWN_NAMESPACE, site.note("ours"))])
    site.shows()
    site.managed.apply(*[site.note("theirs")] * after)
    site.delete(profile)
    assert not site.made("ours") and not live(site.cluster, profile)
    assert bool(site.managed.get(NAMESPACE, "site")) is bool(reason)
    assert site.events("ObjectsLeft") == [f"Namespace site is left, because {reason}"] * bool(reason)


@pytest.mark.parametrize("is_withdrawn", [False, True])
@pytest.mark.parametrize(
    "mark",
    [
        {"helm.sh/resource-policy": "keep"},
        *({"argocd.argoproj.io/sync-options": each} for each in ("Prune=false", "Delete=false", "Prune=confirm")),
    ],
)
def test_every_keep_mark_holds_and_keeps_the_namespace_too(site, mark, is_withdrawn):
    kept = with_metadata(site.note("kept"), annotations=mark)
    profile = site.profile(policyRefs=[site.policy("p", OWN_NAMESPACE, kept, site.note("plain"))])
    site.shows()
    site.delete(profile) if is_withdrawn else site.policy("p")
    assert site.made("kept") and site.managed.get(NAMESPACE, "site") and not site.made("plain")
    assert "ConfigMap site/kept is left" in site.events("ObjectsLeft")[0]


def test_a_typo_in_an_optional_source_prunes_nothing_but_one_that_was_always_absent_holds_nothing_up(site):
    absent = {"kind": "ConfigMap", "name": "overrides", "optional": True}
    main, extra = site.policy("main", site.note("main"), optional=True), site.policy("extra", site.note("extra"))
    site.profile(policyRefs=[main, extra, absent])
    site.shows()
    site.profile(policyRefs=[main | {"name": "mian"}, extra, absent])
    site.shows("FailedNonRetriable", "site/main is not pruned, because ConfigMap site/mian does not exist")
    assert site.made("main")
    site.profile(policyRefs=[main, absent])
    assert site.shows() and site.made("main") and not site.made("extra")
    site.cluster.delete(CONFIG_MAP, "main", "site")
    assert site.shows() and not site.made("main")


def test_a_source_with_no_keys_prunes_nothing(site):
    site.profile(policyRefs=[site.policy("p", site.note("app"))])
    site.shows()
    site.store("ConfigMap", "p", {})
    site.shows("FailedNonRetriable", "ConfigMap site/p has no keys")
    assert site.made()


def test_a_namespace_does_not_take_along_what_may_still_be_wanted(site):
    site.profile(policyRefs=[site.policy("n", OWN_NAMESPACE), site.policy("p", site.note("app"))])
    site.shows()
    site.store("ConfigMap", "p", {}), site.policy("n")
    assert site.made() and site.managed.get(NAMESPACE, "site")


def test_a_typo_in_a_clusters_name_or_in_a_prerequisites_withdraws_nothing(site):
    def top(cluster="one", needs="base"):
        refs = [{"kind": "Cluster", "namespace": "site", "name": cluster}]
        return site.profile(site.chart(), clusterSelector={}, clusterRefs=refs, dependsOn=[site.name(needs)])

    site.profile(site.chart("base"), name="base", clusterSelector={})
    condition(site.cluster, top())
    assert "Cluster site/oen, which does not exist" in condition(site.cluster, top("oen"), "ClusterMissing")["message"]
    top(needs="bsae")
    site.shows("FailedNonRetriable", "bsae, which does not exist")
    assert site.helm_runs() == ["Install base on one", "Install app on one"]
    site.add_cluster("two")
    condition(site.cluster, top("two"))
    assert not site.release() and not site.release("base")


def test_a_summary_that_is_deleted_while_its_profile_cannot_be_rendered_removes_nothing(site):
    site.profile(policyRefs=[site.policy("p", site.note("app"))])
    uid = site.made()["metadata"]["uid"]
    site.cluster.delete(CONFIG_MAP, "p", "site")
    site.delete(site.shows("FailedNonRetriable"))
    assert site.made()
    site.policy("p", site.note("app"))
    assert site.shows() and site.made()["metadata"]["uid"] == uid


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_summary_without_status_finds_its_releases_and_objects_by_their_marks(site, is_deleted):
    account = merge_patch(site.note("dropped"), {"kind": "ServiceAccount", "data": None})
    profile = site.profile(site.chart(), site.chart("dropped"), policyRefs=[site.policy("p", account)])
    site.profile(site.chart("theirs"), name="b")
    site.patch(site.shows(), {"status": None})
    site.delete(profile) if is_deleted else site.profile(site.chart())
    assert not live(site.managed, account) and not site.release("dropped")
    assert site.release("theirs") and bool(site.release()) is not is_deleted


def test_releases_that_were_left_lose_their_mark(site):
    profile = site.profile(site.chart(), stopMatchingBehavior="LeavePolicies")
    assert site.release().label("kubebus.dev/profile")
    site.delete(profile)
    assert site.release().label("kubebus.dev/profile") is None


def test_a_release_carries_its_uninstall_options_even_if_only_those_change(site):
    site.profile(site.chart())
    assert site.release().uninstall_options == Options(timeout="300s")
    uninstall = {"keepHistory": True, "deletionPropagation": "orphan", "disableHooks": True}
    options = {"wait": True, "timeout": "90s", "uninstallOptions": uninstall}
    site.profile(site.chart(options=options))
    assert uninstall_flags(site.release().uninstall_options) == uninstall_flags(Options.model_validate(options))
    assert site.helm_runs() == ["Install app on one"]


RANDOM = 'password: {{ randAlphaNum 16 }}\nat: "{{ now | date "2006" }}"\nminute: "{{ randInt 0 2 }}"\nsize: "%s"'


def test_generated_values_of_a_chart_outlast_passes_and_upgrades(site):
    site.profile(site.chart(values=RANDOM % 1))
    first = site.release().values
    assert len(first["password"]) == 16 and site.shows()
    site.profile(site.chart(version="2.0.0", values=RANDOM % 2))
    assert site.release().values == first | {"size": "2"}
    assert site.helm_runs() == ["Install app on one", "Upgrade app on one"]


def test_generated_fields_of_a_manifest_are_no_drift_and_outlast_an_edit(site):
    def source(size):
        text = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: site}\nstringData:\n  "
        site.store("ConfigMap", "p", {"a": text + (RANDOM % size).replace("\n", "\n  ")}, template=True)

    source(1)
    site.profile(policyRefs=[{"kind": "ConfigMap", "name": "p"}], syncMode="ContinuousWithDriftDetection")
    first = site.managed.get(SECRET, "login", "site")["data"]
    source(2)
    assert site.managed.get(SECRET, "login", "site")["data"] == first | {"size": "Mg=="}
    assert site.shows() and site.events("DriftRepaired") == []


def test_an_edit_beside_random_signs_is_applied(site):
    def source(size):
        text = "apiVersion: v1\nkind: Secret\nmetadata: {name: login, namespace: site}\ndata:\n  conf: "
        text += f'{{{{ printf "password=%s\\nsize={size}" (randAscii 24) | b64enc }}}}'
        site.store("ConfigMap", "p", {"a": text}, template=True)

    def deployed():
        return base64.b64decode(site.managed.get(SECRET, "login", "site")["data"]["conf"]).decode()

    source(1)
    site.profile(policyRefs=[{"kind": "ConfigMap", "name": "p"}])
    first = deployed()
    source(2)
    assert deployed() == first.removesuffix("1") + "2"


def test_a_random_release_name_is_refused(site):
    site.profile(site.chart("a{{ randNumeric 12 }}"))
    site.shows("FailedNonRetriable", "only values and patches may use random and clock functions")
    assert site.helm_runs() == []


SATURDAY_NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("0 20 * * 5", "0 7 * * 1", None),
        ("0 22 * * *", "0 6 * * *", 10),
        ("0 0 * * SAT", "0 6 * * *", 6.5 * 24),
        ("@daily", "0 13 ? * *", None),
        ("CRON_TZ=Asia/Tokyo 0 22 * * *", "CRON_TZ=Asia/Tokyo 0 6 * * *", 1),
        *((text, "0 6 * * *", float("inf")) for text in ("tonight", "0 25 * * *", "0 0 22 * * *", "TZ=Mars 0 1 * * *")),
    ],
)
def test_when_an_active_window_opens(start, end, hours):
    assert seconds_until_open({"from": start, "to": end}, SATURDAY_NOON) == (hours and hours * 3600)


def test_nothing_is_deployed_or_removed_outside_the_active_window(site):
    def window(*hours):
        start, end = (f"0 {(datetime.now(UTC) + timedelta(hours=each)).hour} * * *" for each in hours)
        typed = {"apiVersion": SveltosCluster.KIND.api_version, "kind": "SveltosCluster"}
        metadata = {"name": "edge", "namespace": "site", "labels": {"site": "site", "edge": "true"}}
        site.cluster.apply(typed | {"metadata": metadata, "spec": {"activeWindow": {"from": start, "to": end}}})

    window(3, 6)
    profile = site.profile(site.chart(), match={"edge": "true"})
    assert "activeWindow" in site.summary(on="edge", cluster_type="sveltos")["status"]["suspensionReason"]
    assert site.helm_runs() == []
    window(-3, 3)
    assert site.release(on="edge")
    window(3, 6)
    site.delete(profile)
    assert site.release(on="edge")


def test_a_template_sees_a_status_that_the_object_lacks(site):
    site.cluster.patch(Kind("cluster.x-k8s.io/v1beta2", "Cluster"), "one", "site", {"status": None, "spec": None})
    site.profile(site.chart(values='v: {{ index .Cluster.status "version" | default "none" }} {{ len .Cluster.spec }}'))
    assert site.release().values == {"v": "none 0"}


def test_too_many_charts_are_refused_and_nothing_is_lost(site):
    site.profile(site.chart())
    site.shows()
    site.profile(*(site.chart(f"r{index}") for index in range(201)))
    assert owners(site.shows("FailedNonRetriable", "more than 200 charts")) == {"app": "Managing"}


def test_lists_of_objects_stay_within_what_etcd_stores(site):
    def source(prefix):
        notes = [site.note(f"{prefix}-{index}-{'x' * 240}") for index in range(1500)]
        site.store("ConfigMap", "p", {"a.json": "\n---\n".join(map(json.dumps, notes))})

    source("old")
    profile = site.profile(policyRefs=[{"kind": "ConfigMap", "name": "p"}])
    assert site.shows() and site.events("NotListed")
    assert len(json.dumps(site.cluster.get(configuration.KIND, "capi--one", "site"))) < 2**19
    site.patch(profile, {"spec": {"syncMode": "DryRun"}})
    site.settle()
    source("new")
    lines = dig(site.cluster.list(ClusterReport.KIND)[0], "status", "resourceReports")
    assert len(json.dumps(lines)) < 2**18 and lines[0]["action"] == "Delete"
    assert lines[-1]["message"] == f"{3000 - len(lines)} more objects are not listed"
