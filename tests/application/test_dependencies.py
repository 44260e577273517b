"""`kubebus.dev/depends-on`, on a cluster in memory with a real repository."""

import pytest

from kubebus_application import build_worker
from kubebus_application.models import HasSources
from kubebus_application.reconcile.dependencies import DEPENDS_ON, Dependencies
from kubebus_engine import Kind, dig, key_of, merge_patch
from kubebus_runtime.testing import Harness
from tests.application.manifests import APPLICATION, HOME, SELF_HEAL, application, project
from tests.engine.apps import CONFIG_MAP, claim, config_map, with_metadata
from tests.support.git import Repository

CLAIM = Kind("v1", "PersistentVolumeClaim")


class Apps:
    def __init__(self, folder):
        self.repository = Repository(folder / "apps")
        self.repository.commit({"db/a.yaml": [claim("data", "db")], "web/a.yaml": [config_map("web")]})
        self.harness = Harness(build_worker(), project(), namespace=HOME)

    def manifest(self, name, needs="", policy=SELF_HEAL):
        manifest = application(name, self.repository.url, name, source={"path": name}, syncPolicy=policy)
        return with_metadata(manifest, annotations={DEPENDS_ON: needs})

    def add(self, *arguments, **options):
        self.harness.apply(self.manifest(*arguments, **options))
        self.last = self.harness.run()

    def patch(self, *arguments):
        self.harness.patch(*arguments)
        self.last = self.harness.run()

    def status(self, name="web"):
        return self.last.get(APPLICATION, name, HOME)["status"]

    def said(self, name="web"):
        return {each["type"]: each["message"] for each in self.status(name).get("conditions", ())}

    @property
    def is_deployed(self):
        return self.last.get(CONFIG_MAP, "web", "web") is not None


@pytest.fixture
def apps(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBEBUS_APPLICATION_ALLOW_FILE_URLS", "true")
    return Apps(tmp_path)


def test_a_sync_waits_until_the_other_exists_and_is_healthy(apps):
    apps.add("web", "db")
    assert apps.said() == {"DependencyWarning": "waiting for Application argocd/db, which does not exist"}
    assert apps.last.conditions[APPLICATION.key("web", HOME)].reason == "WaitingForDependencies"
    apps.add("db")
    apps.patch(CLAIM, "data", {"status": {"phase": "Pending"}}, "db")
    assert (apps.is_deployed, "is Synced and Progressing" in apps.said()["DependencyWarning"]) == (False, True)
    apps.patch(CLAIM, "data", {"status": {"phase": "Bound"}}, "db")
    assert (apps.is_deployed, apps.said()) == (True, {})


def test_a_manual_sync_waits_too_but_a_dry_run_and_a_termination_do_not(apps):
    apps.add("web", f"{HOME}/db", policy={})
    assert "which does not exist" in apps.said()["DependencyWarning"]
    apps.patch(APPLICATION, "web", {"operation": {"sync": {"dryRun": True}}})
    assert apps.status()["operationState"]["phase"] == "Succeeded"
    apps.patch(APPLICATION, "web", {"operation": {"sync": {}}})
    assert (apps.is_deployed, "waiting for" in apps.status()["operationState"]["message"]) == (False, True)
    apps.patch(APPLICATION, "web", {"status": {"operationState": {"phase": "Terminating"}}})
    assert apps.status()["operationState"]["phase"] == "Failed"
    apps.patch(APPLICATION, "web", {"operation": {"sync": {}}})
    apps.patch(APPLICATION, "web", {"metadata": {"annotations": {DEPENDS_ON: None}}})
    assert (apps.is_deployed, apps.said()) == (True, {})


@pytest.mark.parametrize(
    ("needs", "message"),
    [("db", "web -> db -> web"), ("web", "web -> web"), ("db cache", "'db cache' must be NAME or NAMESPACE/NAME")],
)
def test_a_cycle_or_a_mistake_is_named_and_holds_up_no_deletion(apps, needs, message):
    apps.add("web")
    apps.add("db", "web")
    apps.add("web", needs)
    assert message in apps.said()["DependencyError"]
    apps.harness.delete(APPLICATION, "web")
    apps.last = apps.harness.run()
    assert (apps.is_deployed, apps.last.get(APPLICATION, "web", HOME)) == (False, None)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({}, ""),
        ({"spec": {"source": {"path": "other"}}}, "present spec"),
        ({"spec": {"destination": {"namespace": "other"}}}, "present spec"),
        ({"status": None}, "present spec"),
        ({"operation": {"sync": {}}}, "is syncing"),
        ({"status": {"sync": {"revision": "old"}}}, "is at old of the same repository, and not at new"),
    ],
)
def test_a_status_that_is_out_of_date_does_not_count(edit, message):
    db = application("db", "https://git.example.com/apps.git", "db")
    compared = {name: db["spec"][name] for name in ("source", "destination")}
    sync = {"status": "Synced", "revision": "new", "comparedTo": compared}
    db = merge_patch(db | {"status": {"sync": sync, "health": {"status": "Healthy"}}}, edit)
    ours = HasSources(source=dig(compared, "source") | {"path": "web", "targetRevision": "HEAD"})
    obstacle = Dependencies([(key_of(db), db)]).obstacle(ours, ["new"])
    assert message in obstacle if message else not obstacle
