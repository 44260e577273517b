"""Delivery's rules, through the worker's real passes on a cluster in memory."""

import time
from unittest import mock

import pytest

from kubebus_applicationset.models import CDPipeline, CodebaseImageStream, Stage
from kubebus_applicationset.promotions.gates import JOB
from kubebus_applicationset.promotions.promotion import REJECTED_BY, RESUMED_BY, Promotion
from kubebus_applicationset.reconcile import delivery
from kubebus_applicationset.reconcile import run as run_module
from kubebus_engine import Kind, key_of, merge_patch
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET
from kubebus_runtime import Stalled
from tests.applicationset.delivery import MANUAL, TEAM, World, built, inputs
from tests.support.restore import as_restored

AUTO, GATED = {"triggerType": "Auto"}, {"qualityGates": [MANUAL]}
TESTED = {"qualityGates": [{"qualityGateType": "autotests", "stepName": "smoke", "autotestName": "smoke"}]}
CRON_JOB = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "smoke"}}
CRON_JOB["spec"] = {"jobTemplate": {"spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": {"containers": [{}]}}}}}


def phases(world, stage):
    return [each.status.phase for each in world.history(stage)]


def later(monkeypatch, world, seconds):
    now = time.time()
    monkeypatch.setattr(run_module, "_now", lambda: now + seconds)
    world.settle()
    monkeypatch.undo()


def test_a_tag_goes_from_stage_to_stage_only_through_the_gates():
    world = World(*inputs(("dev", AUTO | GATED), ("qa", AUTO), ("prod", {})))
    world.build(api="1.0.10", web="w1")
    assert (world.tags("dev"), phases(world, "dev")) == ({"api": "1.0.10", "web": "w1"}, ["AwaitingApproval"])
    assert (world.tags("qa"), world.verified("dev"), world.stable("dev")) == ({"web": "w1"}, [], None)
    assert world.sign("dev").status.approved_by == ("bob",)
    assert (world.tags("qa")["api"], world.verified("qa"), world.stable("qa")) == ("1.0.10", ["1.0.10"], "1.0.10")
    assert world.tags("prod") == {}

    world.build(api="1.0.1")  # the latest by time, and part of another's name
    assert (world.tags("dev")["api"], world.tags("qa")["api"]) == ("1.0.1", "1.0.10")
    world.sign("dev")
    assert world.verified("dev") == world.verified("qa") == ["1.0.10", "1.0.1"]
    assert len(world.syncs) == len(set(world.syncs)) == 6


def test_the_latest_is_by_time_and_a_tag_that_goes_brings_back_no_older_one():
    world = World(*inputs(("dev", AUTO)))
    tags = [built("new", 5), {"name": "no-zone", "created": "2026-01-05T09:04:00"}, built("9.9.9", 1)]
    world.apply(TEAM.stream("api", tags=[*tags, {"name": "undated", "created": "soon"}, built("it's", 9)]))
    world.apply(TEAM.stream("api", tags=tags[1:]))
    assert world.syncs == ["dev-api=new"]


def test_tags_come_from_the_pipelines_branch():
    branch = TEAM.stream(
        "api", "api-release", {"app.edp.epam.com/codebasebranch": "api-release-3f2"}, tags=[built("r1", 1)]
    )
    world = World(*inputs(("dev", AUTO)), branch, TEAM.pipeline("api", "web", inputDockerStreams=["api-release-3f2"]))
    world.build(api="main-1")
    assert world.tags("dev") == {"api": "r1"}


def test_a_new_tag_never_keeps_the_old_digest_and_a_rebuilt_tag_is_deployed():
    world = World(*inputs(("dev", AUTO)), TEAM.values_repository())
    for minute, (tag, digest) in enumerate([("v1", "sha256:a"), ("v1", "sha256:b"), ("v2", "")]):
        world.build(api=built(tag, minute, digest=digest))
        assert world.elements()["dev/api"]["imageDigest"] == digest
    assert world.verified("dev") == ["v1", "v2"]


@pytest.mark.parametrize(("trigger", "web"), [("Auto", "w2"), ("Auto-stable", "w1")])
def test_what_a_new_tag_brings_along(trigger, web):
    world = World(*inputs(("dev", {"triggerType": trigger})))
    world.build(web="w1")
    world.build(web="w2")
    world.ask("dev", {"web": "w1"})
    world.write_by_hand("dev/web", imageTag="mine")
    assert world.tags("dev") == {"web": "mine"}
    world.build(api="a1")
    assert world.tags("dev") == {"api": "a1", "web": web}


@pytest.mark.parametrize(("fate", "left"), [("Degraded", "v2"), ("no such revision", "v1")])
def test_a_failed_tag_is_not_verified_and_not_tried_again(fate, left):
    world = World(*inputs(("dev", AUTO), ("qa", AUTO)))
    world.fates["v2"] = fate
    for tags in ({"api": "v1"}, {"api": "v2"}, {"web": "w1"}):
        world.build(**tags)
    assert phases(world, "dev") == ["Succeeded", "Failed", "Succeeded"]
    assert fate in world.history("dev")[1].status.message
    assert (world.tags("dev")["api"], world.tags("qa")["api"], world.stable("dev")) == (left, "v1", "v1")
    del world.fates["v2"]
    assert world.ask("dev", {"api": "v2"}).status.phase == "Succeeded"
    assert world.tags("qa")["api"] == "v2"


@pytest.mark.parametrize(
    ("stage", "tags", "spec", "words"),
    [
        ("dev", {"api": "v9"}, {}, "api has no tag v9; CodebaseImageStream team/api-main has v10"),
        ("dev", {"api": "v1"}, {}, "api has no tag v1;"),
        ("dev", {"db": "v10"}, {}, "has no application db"),
        ("dev", {"api": "v10"}, {"digests": {"api": "sha256:x"}}, "has the digest sha256:a"),
        ("qa", {"api": "v10"}, {}, "api=v10 has not passed the Stage dev"),
        ("qa", {"api": "v10"}, {"force": True}, "needs a reason"),
        ("qa", {"api": "v9"}, {"force": True, "reason": "hotfix"}, "api has no tag v9"),
        ("qa", {"api": "v10"}, {"rollbackTo": "demo-qa-1"}, "not a tag of a successful Promotion demo-qa-1"),
        ("far", {"api": "v10"}, {}, "no Stage of demo has spec.order 6"),
        ("odd", {"web": "w1"}, {}, "qualityGateType is 'vote'"),
        ("tested", {"web": "w1"}, {}, "CronJob team/smoke, which does not exist"),
        ("tekton", {"web": "w1"}, {}, "spec.triggerTemplate deploy-with-approve"),
        ("dev", {"api": "v10"}, {"stageObject": "demo-qa"}, "is not the Stage dev of demo"),
        ("dev", {"api": "v10"}, {"stageObject": "gone"}, "Stage team/gone does not exist"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(stage, tags, spec, words):
    odd = {"qualityGates": [MANUAL | {"qualityGateType": "vote"}]}
    stages = [("dev", {}), ("qa", {}), ("odd", odd), ("tested", TESTED), ("far", {"order": 7})]
    world = World(*inputs(*stages, ("tekton", {"triggerTemplate": "deploy-with-approve"})))
    world.build(api=built("v10", 1, digest="sha256:a"), web="w1")
    before, status = world.elements(), world.ask(stage, tags, **spec).status
    assert (status.phase, status.started, world.elements(), world.syncs) == ("Failed", "", before, [])
    assert words in status.message


def test_force_skips_the_order_and_not_the_gates():
    world = World(*inputs(("dev", {}), ("prod", GATED)))
    world.build(api="v1")
    assert world.ask("prod", {"api": "v1"}, force=True, reason="outage").status.phase == "AwaitingApproval"


def test_a_misspelt_promoted_application_reaches_no_stage():
    world = World(*inputs(("dev", {}), ("prod", AUTO), promoted=["apis", "retired"]))
    world.build(api="v1")
    assert (world.tags("prod"), world.condition("prod").reason) == ({}, "UnknownApplication")
    assert "did you mean api?" in world.condition("prod").message


def test_a_stage_that_is_missing_is_not_skipped():
    world = World(*inputs(("dev", AUTO), ("qa", AUTO | GATED), ("prod", AUTO)))
    world.build(api="v1")
    world.cluster.delete(Stage, "demo-qa")
    world.settle()
    assert (world.tags("prod"), world.condition("prod").reason) == ({}, "PreviousStageMissing")


def test_each_gate_is_passed_in_turn():
    world = World(CRON_JOB, *inputs(("dev", AUTO | {"qualityGates": [MANUAL, *TESTED["qualityGates"], MANUAL]})))
    world.build(api="v1")
    assert world.run.list(JOB) == []
    assert world.sign("dev").status.phase == "Verifying"
    (job,) = world.run.list(JOB)
    env = {each["name"]: each["value"] for each in job["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert (env["STAGE_NAMESPACE"], env["PROMOTION_TAGS"]) == ("team-dev", '{"api": "v1"}')
    assert "ttlSecondsAfterFinished" not in job["spec"]
    world.patch(JOB, key_of(job).name, {"status": {"conditions": [{"type": "Complete", "status": "True"}]}})
    assert (phases(world, "dev"), world.verified("dev")) == (["AwaitingApproval"], [])
    assert (world.sign("dev").status.phase, world.verified("dev")) == ("Succeeded", ["v1"])


def test_a_failed_job_fails_the_gate_and_a_missing_cron_job_loses_no_tag():
    world = World(*inputs(("dev", AUTO | TESTED)))
    world.build(api="v1")
    assert (world.history("dev"), world.condition("dev").reason) == ([], "AutotestMissing")
    world.apply(CRON_JOB)
    name = key_of(world.run.list(JOB)[0]).name
    world.patch(JOB, name, {"status": {"conditions": [{"type": "Failed", "status": "True"}]}})
    assert (phases(world, "dev"), world.verified("dev")) == (["Failed"], [])
    assert f"kubectl logs -n team job/{name}" in world.history("dev")[0].status.message


def test_a_rejected_tag_does_not_stay():
    world = World(*inputs(("dev", AUTO | GATED)))
    world.build(api="v1")
    world.sign("dev")
    world.build(api="v2", web="w1")
    status = world.sign("dev", REJECTED_BY).status
    assert (status.phase, status.message) == ("Failed", "bob rejected it at the gate sign-off; put back api=v1")
    assert (world.tags("dev"), world.syncs[-1]) == ({"api": "v1", "web": "w1"}, "dev-api=v1")
    assert (len(world.history("dev")), world.verified("dev"), world.stable("dev", "web")) == (2, ["v1"], None)


def test_automation_waits_for_a_decision_and_a_request_takes_over():
    world = World(*inputs(("dev", AUTO | GATED)))
    for tags in ({"api": "v1"}, {"api": "v2"}, {"api": "v3"}):
        world.build(**tags)
    assert world.tags("dev") == {"api": "v1"}
    world.sign("dev")
    assert world.syncs == ["dev-api=v1", "dev-api=v3"]
    world.build(web="w1")
    world.ask("dev", {"web": "w1"})
    assert phases(world, "dev") == ["Succeeded", "Superseded", "AwaitingApproval"]
    assert world.sign("dev").tags == {"api": "v3", "web": "w1"}
    assert world.verified("dev") == ["v1", "v3"]


def test_one_runs_at_a_time_and_a_sync_that_hangs_does_not_hold_up_its_fix():
    world = World(*inputs(("dev", {})))
    for tags in ({"api": "v1", "web": "w1"}, {"api": "v2"}):
        world.build(**tags)
    world.fates["v1"] = "Running"
    world.ask("dev", {"api": "v1"})
    assert world.ask("dev", {"web": "w1"}).status.message.startswith("waiting for Promotion")
    assert world.tags("dev") == {"api": "v1"}
    world.ask("dev", {"api": "v2"})
    assert (phases(world, "dev"), world.syncs) == (
        ["Superseded", "Succeeded", "Succeeded"],
        ["dev-web=w1", "dev-api=v2"],
    )


@pytest.mark.parametrize(("fate", "seconds"), [("Progressing", 900), ("Running", 900), ("Healthy", 7 * 86400)])
def test_every_wait_has_a_limit(monkeypatch, fate, seconds):
    world = World(*inputs(("dev", AUTO | GATED)))
    world.fates["v1"] = fate
    world.build(api="v1")
    later(monkeypatch, world, seconds - 60)
    assert not world.history("dev")[0].status.phase.is_final
    later(monkeypatch, world, seconds + 1)
    assert [each.status.reason for each in world.history("dev")] == ["TimedOut"]
    assert "operation" not in world.get(APPLICATION, "demo-dev-api")


def test_health_of_the_old_tag_does_not_count():
    world = World(*inputs(("dev", AUTO)))
    world.fates["v1"] = "Progressing"
    world.build(api="v1")
    old = {"source": {"helm": {"parameters": [{"name": "image.tag", "value": "v0"}]}}}
    world.patch(APPLICATION, "demo-dev-api", {"status": {"health": {"status": "Healthy"}, "sync": {"comparedTo": old}}})
    assert phases(world, "dev") == ["Deploying"]


def shipped(*tags, stages=(("dev", AUTO),)):
    world = World(*inputs(*stages))
    for tag in tags:
        world.build(api=tag)
    return world


def test_a_rollback_holds_automation_until_it_is_resumed():
    world = shipped("v1", "v2")
    rollback = world.roll_back("dev")
    world.build(web="w1")
    assert (world.tags("dev"), world.stable("dev")) == ({"api": "v1"}, "v1")
    assert "holds its automation" in world.condition("dev").message
    world.sign("dev", RESUMED_BY, rollback)
    assert world.tags("dev") == {"api": "v2", "web": "w1"}


def test_a_newer_tag_ends_the_hold_without_what_was_rolled_back():
    world = shipped()
    for tags in ({"api": "v1", "web": "w1"}, {"api": "v2", "web": "w2"}):
        world.build(**tags)
    world.roll_back("dev")
    world.build(api="v3")
    assert world.tags("dev") == {"api": "v3", "web": "w1"}


def test_rollbacks_go_further_back_each_time():
    world = shipped("v1", "v2", "v3")
    assert [world.roll_back("dev").tags["api"] for _ in range(2)] == ["v2", "v1"]
    with pytest.raises(Stalled, match="no earlier success"):
        world.roll_back("dev")
    assert world.roll_back("dev", "demo-dev-3").tags == {"api": "v3"}


def test_a_rollback_undoes_a_failure_and_skips_the_gates_though_an_input_is_missing():
    world = shipped("v1", stages=[("dev", AUTO | GATED)])
    world.sign("dev")
    world.fates["v2"] = "Degraded"
    world.build(api="v2")
    world.cluster.delete(Kind(Stage.KIND.api_version, "GitServer"), "git")
    assert (world.roll_back("dev").status.phase, world.tags("dev")) == ("Succeeded", {"api": "v1"})


def test_a_rollback_never_takes_back_another_application_in_place_of_a_first_tag():
    world = shipped("v1", "v2")
    world.build(web="w1")
    with pytest.raises(Stalled, match="web had no tag here before"):
        world.roll_back("dev")


def test_a_tag_that_was_rolled_back_goes_no_further():
    world = shipped("v1", "v2", stages=[("dev", AUTO), ("qa", AUTO | GATED)])
    world.roll_back("dev")
    world.sign("qa")
    assert (world.tags("qa"), phases(world, "qa")) == ({"api": "v1"}, ["Succeeded"])


def test_history_is_short_and_keeps_the_last_success():
    world = shipped("v1", stages=[("dev", AUTO)])
    for number in range(23):
        world.ask("dev", {"api": f"unknown-{number}"})
    assert phases(world, "dev") == ["Succeeded"] + ["Failed"] * 20


def test_a_tag_written_by_hand_stays_and_is_recorded_but_not_verified():
    world = shipped("v1", stages=[("dev", AUTO), ("qa", AUTO)])
    world.write_by_hand("dev/api", imageTag="mine")
    record = world.history("dev")[-1]
    assert (record.by, record.tags, world.tags("dev")) == ("by hand", {"api": "mine"}, {"api": "mine"})
    assert (world.verified("dev"), world.syncs) == (["v1"], ["dev-api=v1", "qa-api=v1"])
    assert phases(world, "dev") == ["Succeeded", "Recorded"]
    assert world.ask("qa", {"api": "mine"}).status.phase == "Failed"
    assert world.roll_back("dev").tags == {"api": "v1"}


def test_a_tag_that_was_overwritten_at_its_gate_is_not_verified():
    world = shipped("v1", stages=[("dev", AUTO | GATED)])
    world.write_by_hand("dev/api", imageTag="mine")
    assert (phases(world, "dev"), world.verified("dev")) == (["Superseded", "Recorded"], [])


@pytest.mark.parametrize("cascade", ["background", "orphan"])
def test_a_lost_set_costs_no_application_and_no_tag(cascade):
    world = shipped("v1")
    world.write_by_hand("dev/web", imageTag="mine")
    before = (
        world.elements(),
        [world.get(APPLICATION, f"demo-dev-{name}")["metadata"]["uid"] for name in ("api", "web")],
    )
    world.cluster.delete(APPLICATION_SET, "demo", cascade=cascade)
    world.settle()
    after = world.elements(), [world.get(APPLICATION, f"demo-dev-{name}")["metadata"]["uid"] for name in ("api", "web")]
    assert after == before
    world.cluster.delete(CDPipeline, "demo")
    assert [world.cluster.run().list(kind) for kind in (APPLICATION, Promotion)] == [[], []]


def lose_the_set(world, tag, **status):
    """While api's Application in dev has this tag, as it does until the set's controller has caught up."""
    spec = {"source": {"helm": {"parameters": [{"name": "image.tag", "value": tag}]}}}
    world.cluster.patch(APPLICATION, "demo-dev-api", {"spec": spec, "status": {"sync": status | {"comparedTo": spec}}})
    world.cluster.delete(APPLICATION_SET, "demo")
    world.settle()


@pytest.mark.parametrize("before", [[], [built("v1", 0, digest="sha256:" + "1" * 64)]])
def test_a_lost_set_does_not_bring_back_a_tag_that_was_taken_out(before):
    world = shipped(*before)
    elements, world.fates["v2"] = world.elements(), "no such revision"
    world.build(api="v2")
    lose_the_set(world, "v2", status="Unknown")
    assert (world.elements(), phases(world, "dev")) == (elements, ["Succeeded"] * len(before) + ["Failed"])


def test_a_lost_set_keeps_a_failed_tag_that_someone_has_deployed_since():
    world = shipped("v1")
    world.fates["v2"] = "no such revision"
    world.build(api="v2")
    lose_the_set(world, "v2", status="Synced")
    assert (world.tags("dev"), phases(world, "dev")) == ({"api": "v2"}, ["Succeeded", "Failed", "Recorded"])


def test_a_lost_set_does_not_undo_a_rollback_that_is_under_way():
    world = shipped("v1", "v2")
    world.fates["v1"] = "Running"
    world.roll_back("dev")
    lose_the_set(world, "v2", status="Synced")
    assert (world.tags("dev"), phases(world, "dev")) == ({"api": "v1"}, ["Succeeded", "Succeeded", "Deploying"])


def test_a_lost_set_does_not_undo_a_rejection_that_is_under_way():
    world = shipped("v1", stages=[("dev", AUTO | GATED)])
    world.sign("dev")
    world.build(api="v2")
    world.fates["v1"] = "Running"
    world.sign("dev", REJECTED_BY)
    lose_the_set(world, "v2", status="Synced")
    assert (world.tags("dev"), phases(world, "dev")) == ({"api": "v1"}, ["Succeeded", "Deploying"])


def as_the_last_release_left(manifest):
    dropped = dict.fromkeys(["kubebus.dev/delivery", "kubebus.dev/deployed", "kubebus.dev/stage-order"])
    return merge_patch(manifest, {"metadata": {"annotations": dropped}})


def test_an_upgrade_deploys_only_the_tags_that_arrive_afterwards():
    names = ["api", "web", "a", "b", "c", "d"]
    manual = World(*inputs(("dev", {}), ("qa", {}), applications=names, promoted=names))
    manual.build(api="v1", web="w1")
    manual.write_by_hand("dev/api", imageTag="v0")
    kept = [
        each
        for each in manual.run.objects.values()
        if each["kind"] != "Promotion" and "-verified" not in str(key_of(each))
    ]
    upstreams = TEAM.stream("api", "demo-dev-api-verified", tags=[built("v0", 0)])
    old = [merge_patch(each, {"spec": AUTO}) if each["kind"] == "Stage" else each for each in kept]
    old = [
        merge_patch(each, {"metadata": {"name": "a-qa"}}) if key_of(each).name == "demo-qa" else each for each in old
    ]
    world = World(*map(as_the_last_release_left, old), upstreams)
    assert (world.syncs, world.elements()) == ([], manual.elements())
    world.build(api=built("v2", 30))
    assert (world.tags("dev")["api"], world.tags("qa")["api"]) == ("v2", "v2")


def test_a_restore_without_status_deploys_nothing_and_keeps_the_history():
    saved = shipped("v1", "v2")
    saved.roll_back("dev")
    world = World(*(as_restored(each) for each in reversed(saved.run.objects.values())))
    assert (world.syncs, world.tags("dev")) == ([], {"api": "v1"})
    assert [each.status for each in world.history("dev")] == [each.status for each in saved.history("dev")]


def test_an_unfinished_promotion_that_is_restored_late_deploys_no_older_tag():
    (unfinished,) = shipped("v1", stages=[("dev", AUTO | GATED)]).run.list(Promotion)
    world = shipped("v1", "v2")
    world.apply(as_restored(merge_patch(unfinished, {"metadata": {"name": "demo-dev-late"}})))
    assert (phases(world, "dev")[-1], world.tags("dev")) == ("Superseded", {"api": "v2"})


def trigger_labels(world):
    streams = world.run.list(CodebaseImageStream)
    labelled = ((key_of(each).name, each["metadata"].get("labels", {})) for each in streams)
    return {name: found for name, labels in labelled if (found := sorted(n for n in labels if n.startswith("demo/")))}


def test_where_tekton_drives_it_gets_all_that_it_needs_and_we_deploy_nothing(monkeypatch):
    monkeypatch.setattr(delivery, "tekton_drives", mock.AsyncMock(return_value=True))
    world = World(*inputs(("dev", AUTO), ("qa", AUTO), ("prod", {})))
    world.build(api="v1")
    assert (world.tags("dev"), world.history("dev")) == ({}, [])
    assert "Tekton" in world.ask("dev", {"api": "v1"}).status.message
    assert trigger_labels(world) == {
        "api-main": ["demo/dev"],
        "demo-dev-api-verified": ["demo/qa"],
        "web-main": ["demo/dev", "demo/qa"],
    }
    stream = world.get(CodebaseImageStream, "demo-prod-web-verified")
    assert stream["spec"] == {"codebase": "web", "imageName": "registry.example.com/team/web"}
    assert stream["metadata"]["ownerReferences"][0]["name"] == "demo-prod"
    assert world.get(Kind("v1", "ConfigMap"), "demo-prod")

    world.patch(Stage, "demo-dev", {"spec": {"triggerType": "Manual"}})
    world.cluster.delete(Stage, "demo-qa")
    world.settle()
    assert trigger_labels(world) == {}


def test_beside_the_upstream_operator_we_neither_prepare_nor_drive(monkeypatch):
    monkeypatch.setenv("KUBEBUS_APPLICATIONSET_BESIDE_UPSTREAM", "true")
    world = shipped("v1")
    assert "beside the upstream" in world.ask("dev", {"api": "v1"}).status.message
    assert (world.tags("dev"), trigger_labels(world), len(world.run.list(CodebaseImageStream))) == ({}, {}, 2)


def test_access_is_granted_only_when_asked_for(monkeypatch):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "regcred"}, "data": {"login": "YQ=="}}
    wanted = [(Kind("v1", "Secret"), "regcred"), (Kind("rbac.authorization.k8s.io/v1", "RoleBinding"), "tenant-admin")]
    assert not any(World(secret, *inputs(("dev", {}))).run.get(*each, "team-dev") for each in wanted)
    for setting in ("TENANT_ADMIN", "COPY_PULL_SECRET"):
        monkeypatch.setenv(f"KUBEBUS_APPLICATIONSET_{setting}", "true")
    world = World(secret, *inputs(("dev", {})))
    world.apply(secret | {"data": {"login": "Yg=="}})
    copy, binding = (world.run.get(*each, "team-dev") for each in wanted)
    assert (copy["data"], binding["subjects"][0]["name"]) == ({"login": "Yg=="}, "team-oidc-admins")


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        ("Application demo-dev-api: there is no AppProject team", "ProjectMissing"),
        ("application references project team which does not exist", "ProjectMissing"),
        ("project team does not have team among its sourceNamespaces", "ProjectRefuses"),
        ("git@git.example.com: Permission denied (publickey).", "GitLoginMissing"),
        ('error creating SSH agent: "SSH agent requested but SSH_AUTH_SOCK not-specified"', "GitLoginMissing"),
    ],
)
def test_the_stage_says_what_is_missing_and_the_tag_goes_on_once_it_is_there(problem, reason):
    world = shipped()
    world.patch(APPLICATION, "demo-dev-api", {"status": {"conditions": [{"type": "AnyError", "message": problem}]}})
    world.build(api="v1")
    assert (world.condition("dev").reason, world.syncs) == (reason, [])
    world.patch(APPLICATION, "demo-dev-api", {"status": {"conditions": None}})
    assert (world.condition("dev").reason, phases(world, "dev")) == ("Reconciled", ["Succeeded"])


def test_a_sync_that_failed_for_want_of_a_login_is_asked_for_again():
    world = shipped()
    world.fates["v1"] = "Permission denied (publickey)."
    world.build(api="v1")
    assert (world.condition("dev").reason, phases(world, "dev")) == ("GitLoginMissing", ["Deploying"])
    del world.fates["v1"]
    compared = {"status": "OutOfSync", "comparedTo": world.get(APPLICATION, "demo-dev-api")["spec"]}
    world.patch(APPLICATION, "demo-dev-api", {"status": {"sync": compared}})
    assert (world.condition("dev").reason, phases(world, "dev")) == ("Reconciled", ["Succeeded"])
