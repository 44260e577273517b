"""What a pipeline holds through a restore, and which Stages are refused. The cluster is in memory."""

import itertools

import pytest

from kubebus_applicationset import build_worker
from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_engine import Kind, key_of, merge_patch
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Waiting, is_owned_by, owner_reference
from kubebus_runtime.testing import Harness
from tests.applicationset.pipelines import Inputs, elements
from tests.support.restore import as_restored

TEAM, OTHER = Inputs("team"), Inputs("other")
SOURCES = [each for inputs in (TEAM, OTHER) for each in inputs.whole()[:-3]]
DEMO = [TEAM.pipeline("api", "web"), TEAM.stage("dev"), TEAM.stage("qa")]
START_AFRESH = {"metadata": {"annotations": {"kubebus.dev/start-afresh": "true"}}}


def harness(*objects):
    return Harness(build_worker(), *SOURCES, *objects, namespace="team")


def deployed(*objects):
    """A settled cluster, in which every element has the tag v1."""
    cluster = harness(*objects)
    for application_set in cluster.run().list(APPLICATION_SET):
        for element in elements_in(application_set):
            element["imageTag"] = "v1"
        cluster.apply(application_set)
    return cluster


def elements_in(application_set):
    return application_set["spec"]["generators"][0]["list"]["elements"]


def specs(run):
    return {key_of(each): each["spec"] for each in run.list(APPLICATION_SET)}


def tags(run, name="demo", namespace="team"):
    return {slot: each["imageTag"] for slot, each in elements(run.get(APPLICATION_SET, name, namespace)).items()}


def reasons(run):
    return {key.name: condition.reason for key, condition in run.conditions.items() if key.kind != "Promotion"}


def restore_in_order(saved, order, *, status=False, owners="dropped"):
    """Passes run after each object, and at no point may a set differ from the saved one."""
    cluster = harness()
    run = cluster.run()
    for each in order:
        references = each["metadata"].get("ownerReferences") if owners != "dropped" else None
        pipeline = run.get(CDPipeline, references[0]["name"], "team") if references else None
        if owners == "remapped":
            references = pipeline and [owner_reference(pipeline)]
        cluster.apply(as_restored(each, status=status, owners=references))
        run = cluster.run()
        assert specs(run).items() <= specs(saved).items()
    assert (specs(run), reasons(run)) == (specs(saved), reasons(saved))
    return cluster


@pytest.mark.parametrize(("owners", "status"), [("dropped", False), ("remapped", True), ("stale", True)])
def test_no_element_or_tag_is_lost_in_any_order(owners, status):
    saved = deployed(*DEMO).run()
    backup = [*saved.list(CDPipeline), *saved.list(APPLICATION_SET), *saved.list(Stage)]
    for order in itertools.permutations(backup):
        cluster = restore_in_order(saved, order, status=status, owners=owners)
    run = cluster.run()
    assert is_owned_by(run.get(APPLICATION_SET, "demo", "team"), run.get(CDPipeline, "demo", "team"))
    cluster.delete(Stage, "demo-qa")
    cluster.apply(TEAM.stage("uat"))
    assert tags(cluster.run()) == {"dev/api": "v1", "dev/web": "v1", "uat/api": "NaN", "uat/web": "NaN"}


def test_what_is_awaited_is_named_and_a_set_can_be_started_afresh():
    saved = deployed(*DEMO).run()
    pipeline, dev = as_restored(saved.get(CDPipeline, "demo", "team")), as_restored(saved.list(Stage)[0])
    run = harness(pipeline, dev, as_restored(saved.list(APPLICATION_SET)[0])).run()
    assert reasons(run) == {"demo": "StageMissing", "demo-dev": "Reconciled"}
    assert "has elements for qa," in run.conditions[key_of(pipeline)].message

    cluster = harness(pipeline, dev)
    assert reasons(cluster.run()) == {"demo": "SetNotRestored", "demo-dev": "SetNotRestored"}
    cluster.patch(CDPipeline, "demo", START_AFRESH)
    run = cluster.run()
    assert tags(run) == {"dev/api": "NaN", "dev/web": "NaN"}
    assert "kubebus.dev/start-afresh" not in run.get(CDPipeline, "demo", "team")["metadata"]["annotations"]


def test_a_set_outlasts_a_backup_with_no_history():
    application_set = as_restored(deployed(*DEMO).run().list(APPLICATION_SET)[0])
    run = harness(application_set, DEMO[0]).run()
    assert (run.condition.reason, list(tags(run).values())) == ("StageMissing", ["v1"] * 4)


def test_a_stage_that_the_garbage_collector_takes_for_its_stale_owner_leaves_its_elements():
    saved = deployed(*DEMO).run()
    stage = saved.list(Stage)[0]
    cluster = harness(*map(as_restored, [*saved.list(CDPipeline), *saved.list(APPLICATION_SET)]))
    cluster.run()
    cluster.apply(as_restored(stage, owners=stage["metadata"]["ownerReferences"]))
    cluster.delete(Stage, "demo-dev")
    run = cluster.run()
    assert (run.list(Stage), specs(run)) == ([], specs(saved))


def test_an_orphaned_stage_leaves_its_elements_to_its_successor():
    cluster = deployed(*DEMO)
    saved = cluster.run()
    cluster.delete(Stage, "demo-dev", cascade="orphan")
    run = cluster.run()
    assert (reasons(run)["demo"], run.get(Stage, "demo-dev", "team"), specs(run)) == (
        "StageMissing",
        None,
        specs(saved),
    )

    cluster.apply(TEAM.stage("dev"))
    run = cluster.run()
    assert (reasons(run)["demo"], specs(run)) == ("Reconciled", specs(saved))
    cluster.delete(Stage, "demo-dev")
    cluster.apply(TEAM.stage("uat"))
    assert tags(cluster.run()) == {"qa/api": "v1", "qa/web": "v1", "uat/api": "NaN", "uat/web": "NaN"}


def test_a_typo_in_a_stages_pipeline_undeploys_nothing():
    cluster = deployed(*DEMO)
    saved = cluster.run()
    cluster.patch(Stage, "demo-dev", {"spec": {"cdPipeline": "dmeo"}})
    run = cluster.run()
    assert (reasons(run)["demo"], specs(run)) == ("InvalidInput", specs(saved))
    cluster.patch(Stage, "demo-dev", {"spec": {"cdPipeline": "demo"}})
    run = cluster.run()
    assert (reasons(run), specs(run)) == (reasons(saved), specs(saved))


@pytest.mark.parametrize("edit", [{"name": "uat"}, {"name": "qa"}, {"cdPipeline": "other"}])
@pytest.mark.parametrize("end", ["undone", "background", "orphan"])
def test_renaming_a_stage_undeploys_nothing(edit, end):
    cluster = deployed(*DEMO, TEAM.pipeline("web", name="other"))
    saved = cluster.run()
    cluster.patch(Stage, "demo-dev", {"spec": edit})
    run = cluster.run()
    assert (reasons(run)["demo"], tags(run)) == ("StageRenamed", tags(saved))
    assert reasons(run)["demo-dev"] == ("StageRenamed" if "name" in edit else "ReleaseConflict")
    if end == "undone":
        cluster.apply(TEAM.stage("dev"))
        assert reasons(cluster.run()) == reasons(saved)
    else:
        cluster.delete(Stage, "demo-dev", cascade=end)
    assert tags(cluster.run()) == ({"qa/api": "v1", "qa/web": "v1"} if end == "background" else tags(saved))


@pytest.mark.parametrize("before", [[], DEMO[:2]], ids=["new set", "new stage"])
def test_a_pass_that_ends_after_writing_the_set_still_knows_whose_elements_it_made(before, monkeypatch):
    def interrupt(_):
        raise Waiting("Interrupted", "the set is written, and nothing after it")

    cluster = harness(*before, TEAM.pipeline("web", name="other"))
    cluster.run()
    with monkeypatch.context() as patch:
        patch.setattr("kubebus_applicationset.reconcile.pipeline.obstacle_of", interrupt)
        cluster.apply(*DEMO)
        assert list(tags(cluster.run())) == ["dev/api", "dev/web", "qa/api", "qa/web"]
    cluster.patch(Stage, "demo-qa", {"spec": {"cdPipeline": "other"}})
    run = cluster.run()
    assert (list(tags(run)), list(tags(run, "other"))) == (["dev/api", "dev/web"], ["qa/web"])


def test_a_pass_that_ends_before_making_a_lost_set_again_still_notices_its_restore(monkeypatch):
    def interrupt(*_):
        raise Waiting("Interrupted", "the set is not written")

    cluster = deployed(*DEMO)
    saved = cluster.run()
    with monkeypatch.context() as patch:
        patch.setattr("kubebus_applicationset.reconcile.pipeline.plan", interrupt)
        cluster.delete(APPLICATION_SET, "demo")
        cluster.delete(Stage, "demo-qa")
        assert cluster.run().list(APPLICATION_SET) == []
    cluster.apply(as_restored(saved.list(APPLICATION_SET)[0]))
    run = cluster.run()
    assert (reasons(run)["demo"], tags(run)) == ("StageMissing", tags(saved))


def test_a_pipeline_leaves_a_deleted_stages_elements_to_that_stages_pass():
    cluster = deployed(*DEMO)
    saved = cluster.run()
    cluster.patch(Stage, "demo-dev", {"metadata": {"annotations": {"kubebus.dev/paused": "true"}}})
    cluster.delete(Stage, "demo-dev")
    run = cluster.run()
    assert (reasons(run)["demo"], specs(run)) == ("Reconciled", specs(saved))
    cluster.patch(Stage, "demo-dev", {"metadata": {"annotations": {"kubebus.dev/paused": None}}})
    assert tags(cluster.run()) == {"qa/api": "v1", "qa/web": "v1"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p"}]}}, "belongs to Pod p"),
        ({"spec": {"template": {"metadata": {"name": "{{ .codebase }}"}}}}, "its template is not a pipeline's"),
        ({"spec": {"generators": [{"list": {"elements": [{"stage": "dev", "codebase": "db"}]}}]}}, "it deploys db"),
    ],
)
def test_a_set_that_is_not_recognised_is_left_alone(change, reason):
    theirs = merge_patch(as_restored(deployed(*DEMO).run().list(APPLICATION_SET)[0]), change)
    run = harness(theirs, DEMO[0]).run()
    assert (run.condition.reason, specs(run)) == ("SetConflict", {key_of(theirs): theirs["spec"]})
    assert reason in run.condition.message
    assert "delete" not in run.condition.message


LOSERS = {
    "DuplicateStage": [TEAM.stage("eu-dev", object_name="a-twin", namespace="elsewhere")],
    "NameCollision": [TEAM.pipeline("api", name="demo-eu"), TEAM.stage("dev", "demo-eu", "rival")],
    "ReleaseConflict": [OTHER.pipeline("api", name="copy"), OTHER.stage("x", "copy", namespace="team-eu-dev")],
}


@pytest.mark.parametrize("reason", LOSERS)
def test_the_loser_of_a_conflict_gains_nothing_by_being_restored_first(reason):
    cluster = deployed(TEAM.pipeline("api"), TEAM.stage("eu-dev"))
    cluster.apply(*LOSERS[reason])
    saved = cluster.run()
    assert reason in reasons(saved).values()
    holder = [saved.get(Stage, "demo-eu-dev", "team"), saved.get(APPLICATION_SET, "demo", "team")]
    others = [each for kind in (APPLICATION_SET, CDPipeline, Stage) for each in saved.list(kind) if each not in holder]
    for order in (holder, holder[::-1]):
        restore_in_order(saved, [*others, *order])
    if reason != "DuplicateStage":
        cluster = harness(*(as_restored(each) for each in others if key_of(each).name != "demo"))
        assert set(reasons(cluster.run()).values()) == {"HolderNotRestored"}
        cluster.patch(CDPipeline, key_of(LOSERS[reason][0]).name, START_AFRESH, key_of(LOSERS[reason][0]).namespace)
        assert set(reasons(cluster.run()).values()) == {"Reconciled"}


@pytest.mark.parametrize(
    ("namespace", "reason", "setting"),
    [
        ("kube-system", "NamespaceReserved", "ALLOWED_SYSTEM_NAMESPACES"),
        ("openshift-ingress", "NamespaceReserved", "ALLOWED_SYSTEM_NAMESPACES"),
        ("team-qa", "ReleaseConflict", "SHARED_NAMESPACES"),
    ],
)
def test_a_refused_namespace_is_named_and_what_is_deployed_stays(monkeypatch, namespace, reason, setting):
    cluster = deployed(*DEMO)
    before = cluster.run()
    moved = TEAM.stage("dev", namespace=namespace)
    cluster.apply(moved, TEAM.stage("new", namespace=namespace))
    run = cluster.run()
    assert reasons(run) == {"demo": reason, "demo-dev": reason, "demo-new": reason, "demo-qa": "Reconciled"}
    assert f"the namespace {namespace} " in run.conditions[key_of(moved)].message
    assert (specs(run), run.list(Kind("v1", "Namespace"))) == (specs(before), before.list(Kind("v1", "Namespace")))

    monkeypatch.setenv(f"KUBEBUS_APPLICATIONSET_{setting}", namespace)
    allowed = deployed(*DEMO, moved).run()
    assert set(reasons(allowed).values()) == {"Reconciled"}
    monkeypatch.delenv(f"KUBEBUS_APPLICATIONSET_{setting}")
    run = harness(*allowed.objects.values()).run()
    assert (reasons(run)["demo"], specs(run)) == (reason, specs(allowed))


def test_stages_share_a_namespace_if_their_releases_or_clusters_differ():
    stages = [TEAM.stage("dev", name, namespace="shared") for name in ("a", "b")]
    stages.append(TEAM.stage("edge", "a", namespace="shared", clusterName="edge"))
    cluster = deployed(TEAM.pipeline("api", name="a"), TEAM.pipeline("web", name="b"), *stages)
    assert set(reasons(cluster.run()).values()) == {"Reconciled"}
    cluster.apply(TEAM.pipeline("web", "api", name="b"))
    run = cluster.run()
    message = run.conditions[key_of(stages[1])].message
    assert "stage dev of CDPipeline team/a already installs the release api" in message
    assert (reasons(run)["a"], tags(run, "b")) == ("Reconciled", {"dev/web": "v1"})
    cluster.delete(Stage, "a-dev")
    assert tags(cluster.run(), "b") == {"dev/api": "NaN", "dev/web": "v1"}
