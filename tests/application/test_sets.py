"""ApplicationSets, on a cluster in memory."""

from dataclasses import replace

import pytest

from kubebus_application import build_worker
from kubebus_engine import dig, key_of
from kubebus_runtime.testing import Harness
from tests.application import sets
from tests.application.manifests import (
    APPLICATION,
    APPLICATION_SET,
    FINALIZER,
    HOME,
    application,
    application_set,
    project,
)
from tests.engine.apps import A
from tests.support.git import write_files

URL = sets.URL


@pytest.fixture
def harness(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBEBUS_APPLICATION_CHECKOUTS", f"{URL}={write_files(tmp_path, sets.FILES)}")
    worker = build_worker()
    without_applications = replace(worker, roots=[root for root in worker.roots if root.model.KIND != APPLICATION])
    return Harness(without_applications, project(), *sets.cluster_secrets(HOME), namespace=HOME)


def shop(*names, **spec):
    return application_set("shop", [{"list": {"elements": [{"n": name} for name in names]}}], "{{n}}", **spec)


def names(run):
    return [key_of(each).name for each in run.list(APPLICATION)]


def error(run):
    conditions = {each["type"]: each for each in run.list(APPLICATION_SET)[0]["status"]["conditions"]}
    return conditions["ErrorOccurred"]["status"] == "True" and conditions["ErrorOccurred"]["message"]


@pytest.mark.parametrize("name", sets.cases(URL, HOME))
def test_what_each_generator_gives(harness, name):
    given, expected = sets.cases(URL, HOME)[name]
    harness.apply(given)
    run = harness.run()
    assert not error(run)
    assert {key_of(each).name: each["metadata"]["annotations"]["it"] for each in run.list(APPLICATION)} == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"generators": [{"pullRequest": {"github": {}}}]}, "pullRequest is not supported"),
        ({"generators": [{"git": {"repoURL": "ext::x", "files": [{"path": "*"}]}}]}, "is not a git URL"),
        ({"generators": [{"matrix": {"generators": []}}]}, "exactly two"),
        ({"generators": [{"list": {"elementsYaml": "a: ["}}]}, "elementsYaml"),
        (
            {"generators": [{"clusters": {"selector": {"matchLabel": {}}}}]},
            "did you mean spec.generators[0].clusters.selector.matchLabels",
        ),
        ({"goTemplate": True}, "function 'n' not defined"),
        ({"strategy": {"type": "RollingSync"}}, "RollingSync is not supported"),
    ],
)
def test_an_error_is_named_and_changes_nothing(harness, spec, message):
    harness.apply(shop("a", "b"))
    before = harness.run().list(APPLICATION)
    harness.apply(shop("c") | {"spec": shop("c")["spec"] | spec})
    run = harness.run()
    assert message in error(run)
    assert run.list(APPLICATION) == before


@pytest.mark.parametrize(
    ("policy", "left", "note"),
    [
        ("sync", "bc", "new"),
        ("create-only", "abc", "old"),
        ("create-update", "abc", "new"),
        ("create-delete", "bc", "old"),
    ],
)
def test_the_policy_says_what_is_updated_and_deleted(harness, policy, left, note):
    sync_policy = {"applicationsSync": policy, "preserveResourcesOnDeletion": True}
    harness.apply(shop("a", "b", notes={"it": "old"}, syncPolicy=sync_policy))
    harness.run()
    harness.apply(shop("b", "c", notes={"it": "new"}, syncPolicy=sync_policy))
    run = harness.run()
    assert ("".join(names(run)), run.get(APPLICATION, "b", HOME)["metadata"]["annotations"]["it"]) == (left, note)


def test_an_update_keeps_what_is_not_the_sets(harness):
    ignored = [{"jsonPointers": ["/spec/syncPolicy"]}, {"name": "a", "jqPathExpressions": [".spec.source.path"]}]
    harness.apply(shop("a", "b", preservedFields={"labels": ["mine"]}, ignoreApplicationDifferences=ignored))
    harness.run()
    metadata = {"labels": {"mine": "x", "stray": "x"}, "annotations": {A + "refresh": "hard"}}
    for name in "ab":
        edit = {"metadata": metadata, "spec": {"syncPolicy": {"automated": {}}, "source": {"path": "edited"}}}
        harness.patch(APPLICATION, name, edit | {"operation": {"sync": {}}})
    a, b = harness.run().list(APPLICATION)
    assert (a["metadata"]["labels"], a["metadata"]["annotations"]) == ({"mine": "x"}, metadata["annotations"])
    assert (a["metadata"]["finalizers"], a["operation"]) == ([FINALIZER], {"sync": {}})
    assert [(each["spec"]["syncPolicy"], each["spec"]["source"]["path"]) for each in (a, b)] == [
        ({"automated": {}}, "edited"),
        ({"automated": {}}, "app"),
    ]


def test_an_invalid_or_foreign_application_is_skipped_and_an_ownerless_one_adopted(harness):
    foreign = application("theirs", URL, "x")
    foreign["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "name": "p", "controller": True}]
    harness.apply(foreign, application("restored", URL, "x"), shop("theirs", "restored", "twice", "twice"))
    run = harness.run()
    assert error(run) == "Application theirs: it belongs to Pod p; Application twice: the set gives this name 2 times"
    namespaces = [dig(each, "spec", "destination", "namespace") for each in run.list(APPLICATION)]
    assert dict(zip(names(run), namespaces, strict=True)) == {"restored": "shop", "theirs": "x"}
    harness.patch(APPLICATION_SET, "shop", {"spec": {"template": {"spec": {"project": "absent"}}}})
    run = harness.run()
    assert "there is no AppProject absent" in error(run)
    assert {each["spec"]["project"] for each in run.list(APPLICATION)} == {"default"}
