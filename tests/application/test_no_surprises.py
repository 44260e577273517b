"""What an Application deletes, keeps and applies, on a cluster in memory with a real repository."""

import pytest

from kubebus_application import build_worker
from kubebus_engine import Kind, dig, key_of
from kubebus_runtime.testing import Harness
from tests.application.manifests import APPLICATION, HOME, SELF_HEAL, application, project, secret
from tests.engine.apps import CONFIG_MAP, A, claim, config_map, crd, deployment, thing, with_metadata
from tests.support.git import Repository

DEPLOYMENT, NAMESPACE = Kind("apps/v1", "Deployment"), Kind("v1", "Namespace")
FAR = secret("cluster", "far", name="far", server="https://far.example.com", config={"bearerToken": "t"})
HELD = {"metadata": {"finalizers": ["example.com/hold"]}}


class Shop:
    def __init__(self, folder):
        self.repository = Repository(folder / "shop")
        self.harness = Harness(build_worker(), project(), namespace=HOME)

    def create(self, *manifests, **spec):
        self.push(*manifests)
        self.manifest = application("shop", self.repository.url, "shop", **{"syncPolicy": SELF_HEAL} | spec)
        self.harness.apply(self.manifest)
        self.run()

    def push(self, *manifests):
        self.repository.commit({"app/all.yaml": manifests})

    def patch(self, patch):
        self.harness.patch(APPLICATION, "shop", patch)
        self.run()

    def update(self, *manifests):
        self.push(*manifests)
        self.refresh()

    def refresh(self):
        self.patch({"metadata": {"annotations": {A + "refresh": "normal"}}})

    def restore(self):
        """As from a backup that has no status."""
        self.harness.patch(APPLICATION, "shop", {"metadata": {"finalizers": None}})
        self.harness.delete(APPLICATION, "shop")
        self.harness.apply(self.manifest)

    def delete(self, **options):
        self.harness.delete(APPLICATION, "shop", **options)
        self.run()

    def lose_repository(self):
        self.repository.folder.rename(self.repository.folder.with_name("moved"))

    def run(self):
        self.last = self.harness.run()
        self.application = self.last.get(APPLICATION, "shop", HOME)
        self.status = dig(self.application, "status", default={})

    def names(self, kind=CONFIG_MAP, cluster=""):
        return [key_of(each).name for each in self.last.list(kind, cluster=cluster)]

    def condition(self, name):
        return " ".join(each["message"] for each in self.status.get("conditions", ()) if each["type"] == name)


@pytest.fixture
def shop(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBEBUS_APPLICATION_ALLOW_FILE_URLS", "true")
    return Shop(tmp_path)


@pytest.mark.parametrize(("cascade", "left"), [("orphan", ["a"]), ("background", [])])
def test_an_orphan_deletion_keeps_the_objects(shop, cascade, left):
    shop.create(config_map("a"))
    shop.delete(cascade=cascade)
    assert (shop.application, shop.names(), shop.names(Kind("apps/v1", "ControllerRevision"))) == (None, left, [])


@pytest.mark.parametrize("cascade", ["orphan", "background"])
@pytest.mark.parametrize("with_status", [False, True])
def test_a_deletion_before_the_first_pass_waits_to_be_told_what_was_meant(shop, cascade, with_status):
    shop.create(config_map("a"))
    shop.manifest["metadata"]["creationTimestamp"] = "2021-01-01T00:00:00Z"
    if with_status:
        shop.manifest["status"] = shop.status
    shop.restore()
    shop.delete(cascade=cascade)
    assert (shop.names(), "kubebus app delete shop" in shop.condition("DeletionError")) == (["a"], True)
    shop.patch({"status": {"observedAt": shop.application["metadata"]["creationTimestamp"]}})
    assert (shop.application, shop.names()) == (None, [])


def test_one_that_never_had_objects_goes_before_its_first_pass(shop):
    shop.harness.apply(application("shop", shop.repository.url, "shop"))
    shop.delete()
    assert shop.application is None


@pytest.mark.parametrize(("cascade", "left"), [("orphan", ["a"]), ("background", [])])
def test_a_finalizer_may_be_added_just_before_the_deletion(shop, cascade, left):
    shop.push(config_map("a"))
    manifest = application("shop", shop.repository.url, "shop", syncPolicy=SELF_HEAL)
    shop.harness.apply(with_metadata(manifest, finalizers=[]))
    shop.run()
    shop.harness.patch(APPLICATION, "shop", {"metadata": {"finalizers": manifest["metadata"]["finalizers"]}})
    shop.delete(cascade=cascade)
    assert (shop.application, shop.names()) == (None, left)


def test_a_restored_application_finds_what_has_left_its_source(shop):
    shop.create(config_map("a"), config_map("b"))
    shop.harness.apply(config_map("by-hand", "shop"))
    shop.push(config_map("a"))
    shop.restore()
    shop.refresh()
    assert (shop.names(), shop.status["sync"]["status"]) == (["a", "by-hand"], "Synced")


def test_one_that_is_restored_and_deleted_while_its_repository_is_down_leaves_nothing(shop):
    shop.create(config_map("a"))
    shop.lose_repository()
    shop.restore()
    shop.run()
    shop.delete()
    assert (shop.application, shop.names()) == (None, [])


def test_one_that_is_deleted_without_its_clusters_secret_waits_for_it(shop):
    shop.harness.apply(FAR)
    shop.create(config_map("a"), destination={"name": "far", "namespace": "shop"})
    shop.harness.delete(Kind("v1", "Secret"), "far")
    shop.delete()
    assert "nothing was deleted: spec.destination: no cluster Secret has far" in shop.condition("DeletionError")
    shop.harness.apply(FAR)
    shop.run()
    assert (shop.application, shop.names(cluster="far")) == (None, [])


def test_a_move_to_another_cluster_says_what_stays(shop):
    shop.harness.apply(FAR)
    shop.create(config_map("a"))
    shop.patch({"spec": {"destination": {"server": None, "name": "in-cluster"}}})
    assert not [each for each in shop.last.events if each["reason"] == "ResourcesKept"]
    shop.patch({"spec": {"destination": {"name": "far"}}})
    assert (shop.names(), shop.names(cluster="far")) == (["a"], ["a"])
    assert any("stay in the cluster in-cluster" in each["message"] for each in shop.last.events)


def test_what_is_kept_on_purpose_is_named_and_does_not_hold_it_out_of_sync(shop):
    kept = [config_map("option", options="Prune=false"), crd(group="example.com"), thing("v1", "Namespace", "used")]
    shop.create(config_map("a"), thing("v1", "Namespace", "empty"), *kept)
    shop.harness.apply(claim("by-hand", "used"))
    shop.update(config_map("a"))
    assert (shop.status["sync"]["status"], shop.names(NAMESPACE)) == ("Synced", ["used"])
    for reason in ("Prune=false protects it", "take all its objects", "holds PersistentVolumeClaim used/by-hand"):
        assert reason in shop.condition("KeptResourceWarning")
    shop.delete()
    assert (shop.names(), shop.names(NAMESPACE)) == ([], ["used"])
    assert ["Namespace used stays" in each["message"] for each in shop.last.events] == [True]


def test_an_empty_folder_among_several_sources_prunes_nothing(shop):
    shop.repository.commit({"more/all.yaml": [config_map("b")]})
    sources = [{"repoURL": shop.repository.url, "path": path} for path in ("app", "more")]
    shop.create(config_map("a"), sources=sources)
    shop.repository.commit({"more/all.yaml": ""})
    shop.refresh()
    assert (shop.names(), "allowEmpty" in shop.condition("ComparisonError")) == (["a", "b"], True)
    shop.patch({"spec": {"syncPolicy": {"automated": {"allowEmpty": True}}}})
    assert (shop.names(), shop.status["sync"]["status"]) == (["a"], "Synced")


@pytest.mark.parametrize(("typo", "glob"), [("{all.yaml,mroe.yaml}", "mroe.yaml"), ("*.ymal", "*.ymal")])
def test_a_typo_in_an_include_glob_prunes_nothing(shop, typo, glob):
    def include(pattern):
        shop.patch({"spec": {"source": {"directory": {"include": pattern}}}})

    shop.repository.commit({"app/more.yaml": [config_map("b")]})
    shop.create(config_map("a"), syncPolicy={"automated": {"prune": True, "allowEmpty": True}})
    include(typo)
    assert (shop.names(), f"{glob} matches no file" in shop.condition("ComparisonError")) == (["a", "b"], True)
    include("all.yaml")
    assert (shop.names(), shop.status["sync"]["status"]) == (["a"], "Synced")


def test_a_spare_alternative_of_an_include_glob_holds_nothing_back(shop):
    shop.repository.commit({"app/other.yaml": [config_map("c")], "app/values.yaml": "a: ["})
    source = {"repoURL": shop.repository.url, "path": "app", "directory": {"include": "all.{yaml,yml}"}}
    shop.create(config_map("a"), config_map("b"), source=source)
    shop.update(config_map("a"))
    assert (shop.names(), shop.status["sync"]["status"]) == (["a"], "Synced")


def test_an_approval_holds_back_its_whole_wave(shop):
    shop.create(config_map("guarded", options="Prune=confirm"), config_map("plain"))
    shop.update(config_map("new"))
    assert shop.names() == ["guarded", "plain"]
    shop.patch({"metadata": {"annotations": {A + "deletion-approved": "2999-01-01T00:00:00Z"}}})
    assert shop.names() == ["new"]


def test_a_later_wave_waits_for_an_earlier_ones_prunes(shop):
    shop.create(config_map("old"))
    shop.harness.patch(CONFIG_MAP, "old", HELD, "shop")
    shop.update(config_map("new", wave=1))
    shop.refresh()
    assert (shop.names(), "old: it is still being deleted" in shop.status["operationState"]["message"]) == (
        ["old"],
        True,
    )
    shop.harness.patch(CONFIG_MAP, "old", {"metadata": {"finalizers": None}}, "shop")
    shop.run()
    assert shop.names() == ["new"]


@pytest.mark.parametrize("cleared", [{}, {"status": {"operationState": None}}], ids=["kubebus", "argocd"])
def test_a_dry_run_sets_off_no_real_sync(shop, cleared):
    shop.create(config_map("a"), syncPolicy={"automated": {}})
    shop.harness.patch(CONFIG_MAP, "a", {"data": {"a": "by hand"}}, "shop")
    for _ in range(2):
        shop.patch({"operation": {"sync": {"dryRun": True}}} | cleared)
        assert shop.last.get(CONFIG_MAP, "a", "shop")["data"] == {"a": "by hand"}
    shop.update(config_map("a", data={"a": "2"}))
    assert shop.last.get(CONFIG_MAP, "a", "shop")["data"] == {"a": "2"}


@pytest.mark.parametrize(
    ("options", "untouched", "changed"),
    [([], 9, 3), (["RespectIgnoreDifferences=true"], 9, 9), (["RespectIgnoreDifferences=false"], 1, 3)],
)
def test_a_sync_writes_an_ignored_field_that_a_commit_has_changed(shop, options, untouched, changed):
    def replicas():
        return shop.last.get(DEPLOYMENT, "web", "shop")["spec"]["replicas"]

    ignored = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]
    shop.create(
        deployment("web", replicas=1), syncPolicy=SELF_HEAL | {"syncOptions": options}, ignoreDifferences=ignored
    )
    shop.harness.patch(DEPLOYMENT, "web", {"spec": {"replicas": 9}}, "shop")
    newer = {"image": "example.com/newer"}
    shop.update(deployment("web", replicas=1, container=newer))
    assert replicas() == untouched
    shop.update(deployment("web", replicas=3, container=newer))
    assert (shop.status["sync"]["status"], replicas()) == ("Synced", untouched)  # as in Argo CD, it starts no sync
    shop.patch({"operation": {"sync": {}}})
    assert replicas() == changed


def test_a_hook_replaces_neither_a_strangers_object_nor_a_claim(shop):
    shop.harness.apply(config_map("theirs", "shop"))
    shop.create(config_map("a"), config_map("theirs", hook="PreSync"), syncPolicy={})
    shop.patch({"operation": {"sync": {}}})
    assert "theirs: it is not deleted to be made again" in shop.status["operationState"]["message"]
    data = claim("data", "shop", hook="PostSync")
    shop.harness.apply(with_metadata(data, uid="first") | {"status": {"phase": "Bound"}})
    shop.push(config_map("a"), data)
    shop.patch({"operation": {"sync": {}}})
    assert shop.status["operationState"]["phase"] == "Succeeded"
    assert [each["metadata"]["uid"] for each in shop.last.list(Kind("v1", "PersistentVolumeClaim"))] == ["first"]


def test_more_objects_than_status_can_list_are_refused_and_nothing_is_lost(shop, monkeypatch):
    monkeypatch.setattr("kubebus_engine.gitops.live._INVENTORY_BYTES", 2000)
    shop.create(config_map("a"))
    shop.update(*(config_map(f"map-{number}") for number in range(20)))
    assert (shop.names(), "21 objects" in shop.condition("ComparisonError")) == (["a"], True)
    assert [each["name"] for each in shop.status["resources"]] == ["a"]
