"""The worker under the CRDs of the operators that it replaces, and beside the real Argo CD."""

import contextlib
import json

import pytest

from kubebus_engine import Conflict, Kind, dig, dump_yaml, read_manifests
from tests.applicationset.pipelines import Inputs, deploy, live_elements
from tests.support.argocd import applicationset_controller
from tests.support.services import assert_settled, kubebus, log_lines
from tests.support.waiting import eventually, live

APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
EVENT = Kind("v1", "Event")


@pytest.fixture(scope="module", autouse=True)
def worker(upstream_crds, run_worker):
    upstream_crds("edp-*", "argocd-*")
    return run_worker("applicationset")


def status(cluster, root, result):
    return eventually(
        lambda: (found := dig(live(cluster, root), "status", default={})).get("result") == result and found
    )


def test_a_root_that_has_nothing_to_say_yet_is_no_failure(cluster, namespace, worker):
    stage = Inputs(namespace).stage("dev")
    stage["metadata"]["annotations"] = {"kubebus.dev/paused": "true"}
    cluster.apply(stage)

    def outcomes():
        return {line.get("outcome") for line in log_lines(*worker) if line.get("root") == f"Stage {namespace}/demo-dev"}

    assert eventually(outcomes) == {"paused"}


def test_fills_the_upstream_status_fields_once_and_emits_events(stack, cluster, namespace, worker):
    inputs = Inputs(namespace)
    pipeline, stage = inputs.pipeline("api", "web"), inputs.stage("dev")
    cluster.apply(*inputs.whole())
    success = {"status": "created", "available": True, "result": "success", "value": "active", "username": "system"}
    for root, action in ((pipeline, "setup_initial_structure"), (stage, "accept_cd_stage_registration")):
        fields = status(cluster, root, "success")
        assert fields.pop("last_time_updated")
        assert fields == success | {"action": action}
    assert_settled(stack, worker, "applicationset", pipeline, stage)

    cluster.apply(inputs.pipeline("api", "wbe"))
    for root in (pipeline, stage):
        fields = status(cluster, root, "error")
        assert fields["detailed_message"] == f"Codebase {namespace}/wbe does not exist"
        assert (fields["status"], fields["available"], fields["value"], fields["action"]) == (
            "failed",
            False,
            "failed",
            "",
        )
    assert_settled(stack, worker, "applicationset", pipeline, stage)
    events = [each for each in cluster.list(EVENT, namespace) if each["involvedObject"]["kind"] == "CDPipeline"]
    assert [each["reason"] for each in events if each["type"] == "Warning"] == ["CodebaseMissing"]


def test_should_be_handled_is_cleared(cluster, namespace):
    inputs = Inputs(namespace)
    stage = cluster.apply(*inputs.whole())[-1]
    status(cluster, stage, "success")
    cluster.run(cluster.client.patch(stage, {"status": {"shouldBeHandled": True}}, subresource="status"))
    eventually(lambda: "shouldBeHandled" not in live(cluster, stage)["status"])


def test_the_examples_are_valid(cluster):
    for manifest in read_manifests("examples/pipeline.yaml")[1:]:
        manifest["metadata"]["namespace"] = "default"
        cluster.run(cluster.client.create(manifest, dry_run=True))  # raises if the schema refuses it
    rendered = json.loads(kubebus("render", "examples/pipeline.yaml", "--expand", "-o", "json").stdout)
    revisions = {
        each["metadata"]["name"]: each["spec"]["source"]["targetRevision"]
        for each in rendered["items"]
        if each["kind"] == "Application"
    }
    expected = {"store-dev-cart": "NaN", "store-dev-web": "build/NaN"}
    assert revisions == expected | {"store-qa-cart": "NaN", "store-qa-web": "build/NaN"}


@pytest.mark.argo_cd
def test_argo_cd_generates_what_render_expands_in_both_shapes(stack, cluster, namespace):
    inputs = Inputs(namespace)

    def essence(applications):
        fields = ("name", "namespace", "labels", "finalizers")
        return [{"spec": each["spec"]} | {f: each["metadata"][f] for f in fields} for each in applications]

    def assert_same_applications(objects):
        text = "---\n".join(map(dump_yaml, objects))
        items = json.loads(kubebus("render", "-", "--expand", "-o", "json", input=text).stdout)["items"]
        expected = essence(each for each in items if each["kind"] == "Application")
        assert [each["name"] for each in expected] == ["demo-dev-api", "demo-dev-web", "demo-qa-api", "demo-qa-web"]

        def check():
            assert essence(cluster.list(APPLICATION, namespace)) == expected
            return expected

        return eventually(check)

    with applicationset_controller(stack, cluster, namespace):
        objects = inputs.whole()
        cluster.apply(*objects)
        basic = assert_same_applications(objects)
        assert basic[1]["spec"]["source"]["repoURL"] == "ssh://git@git.example.com:22/team/web"
        assert basic[1]["spec"]["source"]["targetRevision"] == "build/NaN"

        objects += [inputs.server("vault"), inputs.values_repository(gitServer="vault")]
        cluster.apply(*objects)
        eventually(lambda: "repoURL" in live_elements(cluster, namespace)["dev/web"])
        deployed = eventually(lambda: try_deploy(cluster, namespace))
        extended = assert_same_applications([*objects, deployed])
    values, chart = extended[1]["spec"]["sources"]
    assert values == {
        "ref": "values",
        "repoURL": "ssh://git@vault.example.com:22/team/gitops",
        "targetRevision": "main",
    }
    assert chart["targetRevision"] == "build/1.2.0"
    assert chart["helm"]["valueFiles"] == ["$values/demo/dev/web-values.yaml"]
    assert "sources" not in extended[0]["spec"]


def try_deploy(cluster, namespace):
    with contextlib.suppress(Conflict):  # Argo CD writes the set's status meanwhile
        return deploy(cluster, namespace, "dev/web", imageTag="1.2.0", customValues=True, imageDigest="sha256:ab")
