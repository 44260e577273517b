"""When a set deletes an Application, and when it must not."""

import pytest

from kubebus_application import build_worker
from kubebus_engine import Kind, dig, finalizers_of, is_terminating, key_of, merge_patch
from kubebus_runtime import Delete
from kubebus_runtime.testing import Harness
from tests.application import sets
from tests.application.manifests import APPLICATION, APPLICATION_SET, HOME, application_set, project, settings_map
from tests.application.test_sets import error, shop
from tests.engine.apps import deployment
from tests.support.git import write_files

SECRET = Kind("v1", "Secret")
SETS = "applicationsetcontroller."


@pytest.fixture
def harness(monkeypatch, tmp_path):
    """Its project permits nothing, so that no Application is synced."""
    monkeypatch.setenv("KUBEBUS_APPLICATION_CHECKOUTS", f"{sets.URL}={write_files(tmp_path, sets.FILES)}")
    return Harness(build_worker(), project(destinations=[]), *sets.cluster_secrets(HOME), namespace=HOME)


def standing(run):
    return {key_of(each).name: each["spec"] for each in run.list(APPLICATION) if not is_terminating(each)}


def folders(*paths):
    return {"git": {"repoURL": sets.URL, "directories": [{"path": each} for each in paths]}}


def labelled(**labels):
    return {"clusters": {"selector": {"matchLabels": labels}}}


def template(**fields):
    return {"template": fields}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (template(metadata={"name": "{{evn}}"}), "metadata.name has {{evn}}, because no generator gives"),
        ({"goTemplate": True} | template(metadata={"name": "{{.evn}}"}), "metadata.name has <no value>"),
        (template(metadata={"name": "Shop_{{n}}"}), "name must be lower-case"),
        (template(metadata={"name": ""}), "name is required"),
        (template(metadata={"labels": {"env": "{{evn}}"}}), "label: env cannot be '{{evn}}'"),
        (template(spec={"destination": {"namespace": "{{evn}}"}}), "spec.destination.namespace has {{evn}}"),
        (template(spec={"destination": {"server": None, "name": "eu"}}), "no cluster Secret has eu"),
        (template(spec={"project": "absent"}), "there is no AppProject absent"),
        (
            {"templatePatch": "spec: {source: {kustomize: {version: v4}}}"},
            "spec.source.kustomize.version is not supported",
        ),
        ({"generators": [{"list": {"elements": [{"n": "a", "p": "x"}] * 2}}]}, "gives this name 2 times"),
        ({"generators": [{"list": {"elements": [{"n": 1}]}}]}, "n must be text"),
        ({"generators": [folders("app/*")]}, "the path app/* matches nothing in git"),
        ({"generators": [labelled(evn="prod")]}, "has never matched"),
        ({"generators": [shop("a")["spec"]["generators"][0] | {"selector": {"matchLabels": {"m": "a"}}}]}, "never"),
    ],
)
def test_a_slip_deletes_and_repoints_nothing(harness, edit, message):
    harness.apply(shop("a", "b"))
    before = standing(harness.run())
    moved = merge_patch(shop("a", "c"), {"spec": template(spec={"source": {"path": "elsewhere"}})})
    harness.apply(merge_patch(moved, {"spec": edit}))
    run = harness.run()
    assert message in error(run)
    assert standing(run) == before


def test_one_pattern_of_several_that_finds_nothing_holds_deletions_back(harness):
    def of(*paths):
        return application_set("shop", [folders(*paths)], "{{path.basename}}")

    harness.apply(of("apps/api", "apps/old"))
    harness.run()
    harness.apply(of("apps/api", "apps/odl"))
    run = harness.run()
    assert (list(standing(run)), error(run)[-22:]) == (["api", "old"], "or delete old yourself")
    harness.apply(of("apps/api"))
    run = harness.run()
    assert (list(standing(run)), error(run)) == (["api"], False)


def test_taking_the_label_off_the_last_cluster_deletes_its_application(harness):
    harness.apply(application_set("shop", [labelled(env="test")], "{{name}}"))
    assert list(standing(harness.run())) == ["us"]
    harness.patch(SECRET, "test", {"metadata": {"labels": {"env": None}}})
    run = harness.run()
    assert (standing(run), error(run)) == ({}, False)


def test_an_application_whose_cluster_has_gone_is_deleted_without_its_workloads(harness):
    given = application_set("shop", [{"clusters": {}}], "{{nameNormalized}}")
    given["spec"]["template"]["spec"]["destination"]["server"] = "{{server}}"
    harness.apply(given)
    harness.run()
    harness.delete(SECRET, "test")
    run = harness.run()
    (deleted,) = (each.target for write in run.writes if isinstance(each := getattr(write, "write", write), Delete))
    assert (key_of(deleted).name, finalizers_of(deleted)) == ("us", [])
    assert "WorkloadsKept" in [each["reason"] for each in run.events]


def test_a_set_that_has_lost_its_status_still_finds_its_applications(harness):
    harness.apply(shop("a", "b"))
    harness.run()
    harness.apply(shop("a"))
    harness.patch(APPLICATION_SET, "shop", {"status": None, "metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}})
    assert list(standing(harness.run())) == ["a"]


def stopped_controller(**container):
    labels = {"app.kubernetes.io/part-of": "argocd", "app.kubernetes.io/component": "applicationset-controller"}
    return merge_patch(deployment("sets", HOME, container=container), {"metadata": {"labels": labels}})


def parameters(**data):
    return settings_map("argocd-cmd-params-cm", {SETS + name.replace("_", "."): text for name, text in data.items()})


@pytest.mark.parametrize(
    ("given", "own", "left"),
    [
        (parameters(policy="create-update"), None, "ab"),
        (parameters(policy="create-update"), "sync", "ab"),
        (parameters(policy="create-update", enable_policy_override="true"), "sync", "b"),
        (parameters(enable_policy_override="false"), "create-only", "b"),
        (parameters(policy="create_only"), None, "a"),
        (parameters(dryrun="True"), None, "a"),
        (stopped_controller(args=["--policy", "create-only"]), None, "ab"),
        (stopped_controller(args=["--dry-run"]), None, "a"),
        (stopped_controller(args=["--dry-run=false"]), None, "b"),
        (stopped_controller(env=[{"name": "ARGOCD_APPLICATIONSET_CONTROLLER_DRY_RUN", "value": "true"}]), None, "a"),
    ],
)
def test_the_set_controllers_policy_and_dry_run_hold(harness, given, own, left):
    harness.apply(shop("a"))
    harness.run()
    harness.apply(given, shop("b", syncPolicy={"applicationsSync": own}))
    assert "".join(standing(harness.run())) == left


def test_labels_that_every_set_preserves(harness):
    harness.apply(shop("a"), parameters(global_preserved_labels="mine, yours"))
    harness.run()
    harness.patch(APPLICATION, "a", {"metadata": {"labels": {"yours": "x", "stray": "x"}}})
    assert dig(harness.run().get(APPLICATION, "a", HOME), "metadata", "labels") == {"yours": "x"}


@pytest.mark.parametrize(
    ("data", "generator", "expected"),
    [
        ({}, {"files": [{"path": "apps/*/a.yaml"}]}, "deep hidden web-ui"),
        ({SETS + "enable.new.git.file.globbing": "true"}, {"files": [{"path": "apps/*/a.yaml"}]}, "hidden web-ui"),
        ({"reposerver.include.hidden.directories": "true"}, {"directories": [{"path": "apps/.*"}]}, "hidden"),
    ],
)
def test_the_settings_that_say_what_a_pattern_finds(harness, data, generator, expected):
    given = application_set("shop", [{"git": {"repoURL": sets.URL} | generator}], "{{path.basenameNormalized}}")
    harness.apply(given, settings_map("argocd-cmd-params-cm", data))
    assert list(standing(harness.run())) == expected.split()
