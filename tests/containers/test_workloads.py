"""What only a kubelet can show: hooks that run, Pods that crash, and helm waiting for both."""

import json

import pytest

from kubebus_engine import Kind, dig, dump_yaml
from tests.containers.images import BUSYBOX
from tests.containers.installation import DEPLOYMENT, helm_history
from tests.containers.node import KUBECONFIG, PATIENCE, POD, wait
from tests.deploy.shipped import kubectl
from tests.support.services import kubebus

JOB = Kind("batch/v1", "Job")
SERVE = "echo open > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"
# A name that is reserved for never resolving.
UNPULLABLE = "registry.invalid/nothing:1"


def manifest(api_version, kind, name, annotations=None, **fields):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def pod_spec(script, image=BUSYBOX, **container):
    container = {"name": "main", "image": image, "command": ["sh", "-ec", script], **container}
    return {"containers": [container], "terminationGracePeriodSeconds": 0}


def job(name, script, annotations):
    spec = {"backoffLimit": 0, "template": {"spec": pod_spec(script) | {"restartPolicy": "Never"}}}
    return manifest("batch/v1", "Job", name, annotations, spec=spec)


def web(script=SERVE):
    """A Deployment that is ready once it serves a page, and its Service."""
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(script, readinessProbe=probe)}
    return [
        manifest(
            "apps/v1", "Deployment", "web", spec={"selector": {"matchLabels": {"app": "web"}}, "template": template}
        ),
        manifest(
            "v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}
        ),
    ]


def hook(phase):
    return {"argocd.argoproj.io/hook": phase}


def log_of(name, namespace):
    return kubectl(KUBECONFIG, "logs", f"job/{name}", f"--namespace={namespace}").stdout.strip()


# kube-proxy learns of a ready Pod a moment after everyone else.
VISIT = "for try in $(seq 30); do timeout 3 wget -qO- http://web 2>/dev/null && exit; sleep 1; done; exit 1"


@pytest.fixture
def sync(namespace, tmp_path):
    def run(objects, *flags):
        (tmp_path / "app.yaml").write_text("---\n".join(map(dump_yaml, objects)))
        where = [f"--app={namespace}", f"--namespace={namespace}", f"--kubeconfig={KUBECONFIG}"]
        return kubebus("sync", tmp_path, *where, f"--timeout={PATIENCE}", *flags)

    return run


def test_a_syncs_hook_jobs_run_before_and_after_the_workload(cluster, namespace, sync):
    done = sync([job("migrate", "echo migrated", hook("PreSync")), *web(), job("visit", VISIT, hook("PostSync"))])
    assert done.returncode == 0, done.stdout + done.stderr
    assert (log_of("migrate", namespace), log_of("visit", namespace)) == ("migrated", "open")
    migrate, visit = (cluster.get(JOB, name, namespace) for name in ("migrate", "visit"))
    deployment = cluster.get(DEPLOYMENT, "web", namespace)
    (available,) = (each for each in deployment["status"]["conditions"] if each["type"] == "Available")
    assert migrate["status"]["completionTime"] <= deployment["metadata"]["creationTimestamp"]
    assert available["lastTransitionTime"] <= visit["metadata"]["creationTimestamp"]


def test_a_hook_job_that_fails_stops_the_sync(cluster, namespace, sync):
    done = sync([job("migrate", "exit 3", hook("PreSync")), *web(), job("alarm", "echo raised", hook("SyncFail"))])
    assert done.returncode == 1
    assert "backoff limit" in done.stdout + done.stderr
    assert cluster.get(DEPLOYMENT, "web", namespace) is None
    assert log_of("alarm", namespace) == "raised"


def test_the_health_of_pods_that_run_crash_and_cannot_pull(cluster, namespace):
    specs = {"runs": pod_spec(SERVE), "crashes": pod_spec("exit 1"), "cannot-pull": pod_spec("true", UNPULLABLE)}
    for name, spec in specs.items():
        cluster.apply(manifest("v1", "Pod", name, spec=spec) | {"metadata": {"name": name, "namespace": namespace}})

    def judged():
        pods = kubectl(KUBECONFIG, "get", "pods", f"--namespace={namespace}", "--output=yaml").stdout
        found = {each["name"]: each for each in json.loads(kubebus("health", "-", "--output=json", input=pods).stdout)}
        statuses = {name: each["status"] for name, each in found.items()}
        assert statuses == {"runs": "Healthy", "crashes": "Degraded", "cannot-pull": "Degraded"}
        assert UNPULLABLE in found["cannot-pull"]["message"]
        return True

    wait(judged)


@pytest.fixture
def release(installation, cluster, charts):
    """`release(name, version, objects, **options)` publishes a chart of these objects, and has the worker deploy it."""
    installation.deploy()

    def deploy(name, version, objects, **options):
        charts.publish(version, name=name, files={"templates/app.yaml": "---\n".join(map(dump_yaml, objects))})
        profile = installation.profile(name, charts, chartVersion=version, options=options)
        profile["spec"]["maxConsecutiveFailures"] = 1
        cluster.apply(profile)
        return lambda: installation.helm_status(profile)

    return deploy


def test_helm_waits_for_the_workload_and_runs_its_hooks(cluster, release):
    hooks = [
        job("migrate", "echo migrated", {"helm.sh/hook": "pre-install"}),
        job("visit", VISIT, {"helm.sh/hook": "post-install"}),
    ]
    status = release("waits", "1.0.0", [*web(f"until [ -e /tmp/go ]; do sleep 0.2; done; {SERVE}"), *hooks], wait=True)

    wait(lambda: [pod for pod in cluster.list(POD, "waits", "app=web") if pod["status"]["phase"] == "Running"])
    assert log_of("migrate", "waits") == "migrated"
    assert cluster.get(JOB, "visit", "waits") is None
    assert status().get("status") != "Provisioned"

    kubectl(KUBECONFIG, "exec", "deploy/web", "--namespace=waits", "--", "touch", "/tmp/go")
    wait(lambda: status().get("status") == "Provisioned")
    assert log_of("visit", "waits") == "open"


def test_an_atomic_upgrade_whose_pods_crash_is_rolled_back(cluster, release):
    status = release("atomic", "1.0.0", web(), wait=True)
    wait(lambda: status().get("status") == "Provisioned")

    release("atomic", "2.0.0", web("exit 1"), atomic=True, timeout="15s")
    wait(lambda: status().get("status", "").startswith("Failed"))
    *_, failed, restored = helm_history("atomic")
    assert (failed["chart"], failed["status"]) == ("atomic-2.0.0", "failed")
    assert (restored["chart"], restored["status"]) == ("atomic-1.0.0", "deployed")
    deployment = cluster.get(DEPLOYMENT, "web", "atomic")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["command"][-1] == SERVE
    assert dig(deployment, "status", "availableReplicas") == 1


def test_a_helm_hook_that_fails_is_named_in_status(cluster, release):
    status = release("hooked", "1.0.0", [*web(), job("migrate", "exit 3", {"helm.sh/hook": "pre-install"})])
    wait(lambda: status().get("status", "").startswith("Failed"))
    assert "pre-install" in status()["failureMessage"]
    assert cluster.get(DEPLOYMENT, "web", "hooked") is None
