"""An autotests gate as a real Job, against the workload that the Promotion has just deployed."""

import json

from kubebus_applicationset.models import CodebaseImageStream
from kubebus_applicationset.promotions.gates import JOB
from kubebus_engine import dump_yaml
from kubebus_engine.core.argo_cd import APPLICATION
from tests.application.manifests import project
from tests.applicationset.delivery import built, inputs
from tests.applicationset.pipelines import Inputs
from tests.containers.node import KUBECONFIG, PATIENCE, wait
from tests.containers.test_workloads import VISIT, log_of, manifest, pod_spec, web
from tests.deploy.shipped import OWN_NAMESPACE, kubectl
from tests.support.services import kubebus

TEAM, OVERLAY = Inputs("gated"), "k8s/overlays/application"
GATE = {"qualityGateType": "autotests", "stepName": "smoke", "autotestName": "smoke"}
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: api, version: 1.0.0}",
    "app.yaml": "---\n".join(
        map(dump_yaml, web("echo {{ .Values.image.tag }} > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"))
    ),
}


def serve_chart_from_a_config_map(cluster, installation):
    """The worker's Pod reads it in place of the repository."""
    cluster.apply(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "chart", "namespace": OWN_NAMESPACE},
            "data": CHART,
        }
    )
    paths = {"Chart.yaml": "Chart.yaml", "app.yaml": "templates/app.yaml"}
    mounts = [
        {"name": "chart", "subPath": key, "mountPath": f"/chart/deploy-templates/{path}"} for key, path in paths.items()
    ]
    env = {"CHECKOUTS": "ssh://git@git.example.com:22/team/api=/chart", "SOURCE_NAMESPACES": TEAM.namespace}
    container = {"name": "kubebus", "volumeMounts": mounts}
    container["env"] = [{"name": f"KUBEBUS_APPLICATION_{name}", "value": value} for name, value in env.items()]
    pod = {"containers": [container], "volumes": [{"name": "chart", "configMap": {"name": "chart"}}]}
    installation.kubectl(
        "patch", "deployment/kubebus-application", "--patch", json.dumps({"spec": {"template": {"spec": pod}}})
    )
    installation.wait_for_rollout()


def test_a_tag_is_verified_only_if_its_job_passes(cluster, installation):
    namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in ("argocd", "gated")]
    cluster.apply(*namespaces)
    installation.deploy(OVERLAY)
    serve_chart_from_a_config_map(cluster, installation)
    ours = project()
    ours["metadata"]["name"], ours["spec"]["sourceNamespaces"] = "gated", ["gated"]
    # It passes once the workload serves the tag that is being promoted, unless that is the bad one.
    visit = VISIT.replace("http://web 2>/dev/null", 'http://web.$STAGE_NAMESPACE 2>/dev/null | grep -x "$tag"')
    script = f"""tag=$(echo "$PROMOTION_TAGS" | cut -d'"' -f4); [ "$tag" != bad ]; {visit}"""
    job = {"backoffLimit": 0, "template": {"spec": pod_spec(script) | {"restartPolicy": "Never"}}}
    tests = manifest(
        "batch/v1", "CronJob", "smoke", spec={"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": job}}
    )
    tests["metadata"]["namespace"] = "gated"
    cluster.apply(ours, tests, *inputs(("dev", {"qualityGates": [GATE]}), applications=["api"], of=TEAM))
    cluster.patch(
        CodebaseImageStream.KIND, "api-main", "gated", {"spec": {"tags": [built("good", 1), built("bad", 2)]}}
    )

    def deploy(tag):
        where = ["-n", "gated", f"--kubeconfig={KUBECONFIG}", f"--timeout={PATIENCE}"]
        return kubebus("pipeline", "deploy", "demo", "dev", f"api={tag}", *where)

    assert (passed := deploy("good")).returncode == 0, passed.stderr
    (job,) = cluster.list(JOB, "gated")
    assert log_of(job["metadata"]["name"], "gated") == "good"
    assert (failed := deploy("bad")).returncode == 1
    assert "the gate smoke failed" in failed.stderr
    verified = cluster.get(CodebaseImageStream.KIND, "demo-dev-api-verified", "gated")
    assert [each["name"] for each in verified["spec"]["tags"]] == ["good"]
    assert [each for each in installation.refusals() if "applicationset" in each[0] or "watcher" in each[0]] == []

    kubectl(KUBECONFIG, "delete", "cdpipeline/demo", "--namespace=gated")
    wait(lambda: not (cluster.list(JOB, "gated") or cluster.list(APPLICATION, "gated")))
    installation.delete(OVERLAY)
