"""The worker against the real API server, under our own CRDs."""

import contextlib
import itertools
import random
import threading
import uuid

import pytest

from kubebus_applicationset.models import PIPELINE_LABEL, CDPipeline, Codebase, GitServer, Stage
from kubebus_applicationset.promotions.promotion import Promotion
from kubebus_engine import Conflict, Kind, key_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime.bus.messages import Report, key_id
from kubebus_runtime.reconcile.status import ready_condition
from tests.applicationset.pipelines import Inputs, deploy, live_elements
from tests.support.services import assert_settled, on_bus
from tests.support.waiting import condition, eventually, live

NAMESPACE = Kind("v1", "Namespace")
FOUR = ["dev/api", "dev/web", "qa/api", "qa/web"]


@pytest.fixture(scope="module", autouse=True)
def worker(run_worker):
    return run_worker("applicationset", replicas=2)


@pytest.fixture
def inputs(cluster, namespace):
    """A settled pipeline, with a tag deployed to dev/api."""
    inputs = Inputs(namespace)
    cluster.apply(*inputs.whole())
    has_slots(cluster, namespace, FOUR)
    deploy(cluster, namespace, "dev/api", imageTag="v1")
    return inputs


def has_slots(cluster, namespace, slots, name="demo"):
    def check():
        found = live_elements(cluster, namespace, name)
        assert list(found) == slots
        return found

    return eventually(check)


def test_objects_may_arrive_in_any_order(stack, cluster, namespace, worker):
    inputs = Inputs(namespace)
    *rest, pipeline, dev, qa = inputs.whole()
    condition(cluster, cluster.apply(dev)[0], "CDPipelineMissing")
    condition(cluster, cluster.apply(qa, pipeline)[1], "CodebaseMissing")
    cluster.apply(*reversed(rest))
    has_slots(cluster, namespace, FOUR)
    for root in (pipeline, dev, qa):
        condition(cluster, root)
    assert cluster.get(NAMESPACE, f"{namespace}-dev")["metadata"]["labels"]["app.edp.epam.com/tenant"] == namespace
    metadata = cluster.get(APPLICATION_SET, "demo", namespace)["metadata"]
    uid = live(cluster, pipeline)["metadata"]["uid"]
    assert metadata["ownerReferences"] == [
        {"apiVersion": pipeline["apiVersion"], "kind": "CDPipeline", "name": "demo", "uid": uid}
    ]
    assert not metadata.keys() & {"labels", "annotations", "finalizers"}
    assert_settled(stack, worker, "applicationset", pipeline, dev, qa)


def test_edits_are_refreshed_in_place_and_unknown_fields_survive(cluster, namespace, inputs):
    cluster.patch(APPLICATION_SET, "demo", namespace, {"spec": {"syncPolicy": {"novel": True}}})
    cluster.apply(
        inputs.server(gitHost="new.example.com"),
        inputs.codebase("api", gitUrlPath="moved/api"),
        inputs.stream("api", imageName="mirror.example.com/api"),
        inputs.stage("dev", clusterName="edge"),
        *inputs.application("db"),
        inputs.pipeline("api", "web", "db"),
    )
    found = has_slots(cluster, namespace, ["dev/api", "dev/db", "dev/web", "qa/api", "qa/db", "qa/web"])
    refreshed = {
        "imageTag": "v1",
        "gitUrlPath": "moved/api",
        "imageRepository": "mirror.example.com/api",
        "cluster": "edge",
    }
    assert refreshed.items() <= found["dev/api"].items()
    spec = cluster.get(APPLICATION_SET, "demo", namespace)["spec"]
    assert spec["template"]["spec"]["source"]["repoURL"] == "ssh://git@new.example.com:22/{{ .gitUrlPath }}"
    assert spec["syncPolicy"] == {"novel": True}
    assert live(cluster, inputs.stage("dev"))["spec"]["qualityGates"][0]["stepName"] == "approve"


def test_no_tag_is_lost_while_a_deploy_and_the_worker_write_at_once(cluster, namespace, inputs):
    stop = threading.Event()

    def keep_the_worker_writing():
        for number in itertools.count():
            cluster.apply(inputs.stream("web", imageName=f"registry.example.com/web-{number}"))
            if stop.wait(0.01):
                return

    editor = threading.Thread(target=keep_the_worker_writing)
    editor.start()
    try:
        tag, images, pauses = "v1", set(), random.Random(1)
        while len(images) < 15:
            found = live_elements(cluster, namespace)
            assert found["dev/api"]["imageTag"] == tag
            images.add(found["dev/web"]["imageRepository"])
            with contextlib.suppress(Conflict):
                deploy(cluster, namespace, "dev/api", imageTag=(newer := f"v{uuid.uuid4().hex}"))
                tag = newer
            stop.wait(pauses.uniform(0, 0.12))
    finally:
        stop.set()
        editor.join()
    assert live_elements(cluster, namespace)["dev/api"]["imageTag"] == tag


def test_a_missing_or_wrong_input_is_named_and_changes_nothing(cluster, namespace, inputs):
    pipeline = inputs.pipeline("api", "web")
    before = cluster.get(APPLICATION_SET, "demo", namespace)["metadata"]["resourceVersion"]
    cluster.delete(GitServer.KIND, "git", namespace)
    assert condition(cluster, pipeline, "GitServerMissing")["message"] == f"GitServer {namespace}/git does not exist"
    cluster.apply(inputs.server(gitHost="ssh://git"))
    assert "spec.gitHost must be a host name" in condition(cluster, pipeline, "InvalidInput")["message"]
    cluster.apply(inputs.server())
    condition(cluster, pipeline)
    for spec in ({"name": "Dev!"}, {"cdPipeline": "Not a name"}):
        (stage,) = cluster.apply(inputs.stage("dev", **spec))
        assert f"spec.{next(iter(spec))} must be" in condition(cluster, stage, "InvalidSpec")["message"]
        eventually(
            lambda spec=spec: f"spec.{next(iter(spec))}" in condition(cluster, pipeline, "InvalidInput")["message"]
        )
    cluster.apply(inputs.pipeline("Not a name"))
    assert "spec.applications[0] must be" in condition(cluster, pipeline, "InvalidSpec")["message"]
    assert cluster.get(APPLICATION_SET, "demo", namespace)["metadata"]["resourceVersion"] == before


def test_a_wrong_label_is_repaired_and_drops_nothing(cluster, namespace, inputs):
    for label in (None, "another"):
        cluster.patch(Stage.KIND, "demo-dev", namespace, {"metadata": {"labels": {PIPELINE_LABEL: label}}})
        eventually(lambda: live(cluster, inputs.stage("dev"))["metadata"].get("labels") == {PIPELINE_LABEL: "demo"})
    # Paused, the Stage cannot repair its label, so only the live read protects its elements.
    hidden = {"labels": {PIPELINE_LABEL: None}, "annotations": {"kubebus.dev/paused": "true"}}
    cluster.patch(Stage.KIND, "demo-dev", namespace, {"metadata": hidden})
    cluster.apply(inputs.pipeline("api"))
    assert has_slots(cluster, namespace, ["dev/api", "qa/api"])["dev/api"]["imageTag"] == "v1"
    cluster.patch(Stage.KIND, "demo-dev", namespace, {"metadata": {"annotations": None}})


def test_a_renamed_or_moved_stage_leaves_no_elements_behind(cluster, namespace, inputs):
    fixed = {"namespace": f"{namespace}-qa"}
    cluster.apply(inputs.stage("uat", object_name="demo-qa", **fixed))
    has_slots(cluster, namespace, ["dev/api", "dev/web", "uat/api", "uat/web"])
    _, stage = cluster.apply(inputs.pipeline("web", name="other"), inputs.stage("uat", "other", "demo-qa", **fixed))
    has_slots(cluster, namespace, ["dev/api", "dev/web"])
    has_slots(cluster, namespace, ["uat/web"], "other")
    assert [owner["name"] for owner in live(cluster, stage)["metadata"]["ownerReferences"]] == ["other"]


def test_deleting_a_stage_needs_no_input_and_keeps_its_namespace(cluster, namespace, inputs):
    for name in ("dev", "qa"):
        condition(cluster, inputs.stage(name))
    cluster.delete(Codebase.KIND, "api", namespace)
    for name in ("dev", "qa"):
        cluster.delete(Stage.KIND, f"demo-{name}", namespace)
    eventually(lambda: cluster.list(Stage.KIND, namespace) == [])
    assert cluster.get(APPLICATION_SET, "demo", namespace)["spec"]["generators"] == [{"list": {"elements": []}}]
    assert cluster.get(NAMESPACE, f"{namespace}-dev")["status"]["phase"] == "Active"

    (lonely,) = cluster.apply(inputs.stage("dev", "gone", clusterName="gone"))
    condition(cluster, lonely, "CDPipelineMissing")
    cluster.delete(Stage.KIND, "gone-dev", namespace)
    eventually(lambda: live(cluster, lonely) is None)


def test_deleting_the_pipeline_takes_its_set_and_stages(cluster, namespace, inputs):
    cluster.delete(GitServer.KIND, "git", namespace)
    cluster.delete(CDPipeline.KIND, "demo", namespace)
    eventually(
        lambda: not any(cluster.list(kind, namespace) for kind in (CDPipeline.KIND, Stage.KIND, APPLICATION_SET))
    )


def wait_until_the_collector_knows(cluster, dependent):
    """The garbage collector orphans only what it has seen. Once it has taken a later object of the kind, it has."""
    namespace = key_of(dependent).namespace
    nobody = {"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": namespace}
    later = dependent | {"metadata": {"name": "later", "namespace": namespace, "ownerReferences": [nobody]}}
    cluster.apply(later)
    eventually(lambda: not live(cluster, later))


def test_an_orphaned_stage_keeps_its_tags(cluster, namespace, inputs):
    stage, pipeline = inputs.stage("dev"), inputs.pipeline("api", "web")
    condition(cluster, stage)
    wait_until_the_collector_knows(cluster, cluster.list(Kind("apps/v1", "ControllerRevision"), namespace)[0])
    cluster.delete(Stage.KIND, "demo-dev", namespace, propagation="Orphan")
    eventually(lambda: live(cluster, stage) is None)
    assert "has elements for dev," in condition(cluster, pipeline, "StageMissing")["message"]
    cluster.apply(stage)
    condition(cluster, pipeline)
    assert has_slots(cluster, namespace, FOUR)["dev/api"]["imageTag"] == "v1"


def test_an_orphaned_set_stays_and_is_then_a_conflict(cluster, namespace, inputs):
    wait_until_the_collector_knows(cluster, cluster.get(APPLICATION_SET, "demo", namespace))
    cluster.delete(CDPipeline.KIND, "demo", namespace, propagation="Orphan")
    eventually(lambda: cluster.get(CDPipeline.KIND, "demo", namespace) is None)
    (pipeline,) = cluster.apply(inputs.pipeline("api"))
    assert "is not owned by this CDPipeline" in condition(cluster, pipeline, "SetConflict")["message"]
    assert list(live_elements(cluster, namespace)) == FOUR


def test_a_deleted_set_comes_back_with_its_tags(cluster, namespace, inputs):
    eventually(lambda: cluster.list(Promotion.KIND, namespace))
    cluster.delete(APPLICATION_SET, "demo", namespace)
    assert [each["imageTag"] for each in has_slots(cluster, namespace, FOUR).values()] == ["v1", *["NaN"] * 3]


def test_two_pipelines_never_generate_one_application(cluster, namespace):
    inputs = Inputs(namespace)
    first, second = inputs.pipeline("api", name="shop"), inputs.pipeline("api", name="shop-eu")
    stages = [inputs.stage("eu-dev", "shop"), inputs.stage("dev", "shop-eu", "rival")]
    cluster.apply(*stages, first, second, *inputs.application("api"), inputs.server())

    def reasons():
        return sorted(
            ready_condition(live(cluster, each))["reason"]
            for each in (first, second)
            if "status" in live(cluster, each)
        )

    eventually(lambda: reasons() == ["NameCollision", "Reconciled"])
    assert sorted(len(live_elements(cluster, namespace, name)) for name in ("shop", "shop-eu")) == [0, 1]


def test_an_ordinary_pass_reads_only_its_own_inputs(stack, cluster, namespace, inputs):
    cluster.apply(inputs.codebase("unrelated"), inputs.stage("dev", "unrelated"))
    cluster.apply(inputs.stream("api", imageName="mirror.example.com/api"))

    def report_of_that_change():
        name = key_id("applicationset", CDPipeline.KIND.key("demo", namespace))
        report = Report.model_validate_json(on_bus(stack, lambda bus: bus.reports.get(name)).value)
        stream = live(cluster, inputs.stream("api"))
        return (key_of(stream), stream["metadata"]["resourceVersion"]) in report.objects and report

    report = eventually(report_of_that_change)
    assert not [key for key, _ in report.objects if key.name.startswith("unrelated")]
    assert [bool(each.selector) for each in report.lists] == [True, True]
