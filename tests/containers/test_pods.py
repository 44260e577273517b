"""The shipped manifests, with each service in its own Pod and on its own ServiceAccount."""

import contextlib
import json
import subprocess

import pytest

from kubebus.demo.tour import example
from kubebus.stack.supervisor import Process, Supervisor, answers
from kubebus.workers import BUILT_IN
from kubebus_engine import dig, key_of, kind_of
from kubebus_helm_template.models import ClusterReport
from tests.application.manifests import SELF_HEAL, application, project
from tests.containers.images import BUSYBOX
from tests.containers.node import FOLDER, KUBECONFIG, POD, wait
from tests.deploy.prometheus import assert_has_data, scraped
from tests.deploy.shipped import OWN_NAMESPACE, REPOSITORY, SERVICES, kubectl, may, of_kind
from tests.engine.apps import thing
from tests.support.services import metric
from tests.support.waiting import condition, live

PROMETHEUS = "http://127.0.0.1:9090"


@pytest.fixture(scope="module")
def after_the_demo(installation, tmp_path_factory):
    installation.deploy()
    folder = tmp_path_factory.mktemp("prometheus")
    targets = [
        {"targets": [pod.metrics_url.split("/")[2]], "labels": {"service": service}}
        for service in SERVICES
        for pod in installation.pods(service)
    ]
    config = {
        "global": {"scrape_interval": "2s"},
        "scrape_configs": [{"job_name": "kubebus", "static_configs": targets}],
    }
    (folder / "config.yml").write_text(json.dumps(config))
    command = ["prometheus", f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data"]
    command.append("--web.listen-address=127.0.0.1:9090")
    with contextlib.closing(Supervisor()) as supervisor:
        supervisor.start(Process("prometheus", command, folder / "log", answers(f"{PROMETHEUS}/-/ready")))
        wait(lambda: scraped(PROMETHEUS, "service") == set(SERVICES))
        installation.run_demo(*BUILT_IN)
        yield


def test_the_demo_needs_no_more_rights_or_memory_than_the_manifests_give(installation, after_the_demo):
    wait(lambda: metric(installation.pods("watcher"), "kubebus_watch_up", kind="Secret") == 1)
    assert installation.refusals() == []
    assert installation.restarted() == []


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_is_confined_as_its_manifest_says(installation, service):
    installation.deploy()
    (pod,) = installation.pods(service)
    script = """
        id -u
        awk '$2 == "/" { print substr($4, 1, 2) }' /proc/mounts
        cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes
        kubectl auth whoami --output=jsonpath={.status.userInfo.username}
    """
    limit = pod.manifest["spec"]["containers"][0]["resources"]["limits"]["memory"]
    in_bytes = int(limit[:-2]) << {"Mi": 20, "Gi": 30}[limit[-2:]]
    account = f"system:serviceaccount:{OWN_NAMESPACE}:kubebus-{service}"
    seen = installation.kubectl("exec", pod.name, "--", "sh", "-c", script).split()
    assert seen == ["65532", "ro", str(in_bytes), account]


def test_status_works_inside_the_watchers_pod(after_the_demo):
    command = ["kubectl", f"--kubeconfig={KUBECONFIG}", f"--cache-dir={FOLDER}/cache", f"--namespace={OWN_NAMESPACE}"]
    done = subprocess.run(
        [*command, "exec", "deploy/kubebus-watcher", "--", "kubebus", "status"], capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stderr
    assert all(worker in done.stdout for worker in BUILT_IN)


@pytest.mark.parametrize(("name", "worker"), [("overview", ""), *(("worker", each) for each in BUILT_IN)])
def test_every_query_of_a_dashboard_returns_data(after_the_demo, name, worker):
    assert_has_data(PROMETHEUS, name, worker=worker)


def test_a_kind_for_templates_shows_in_status_until_it_is_granted(installation, cluster, charts):
    installation.deploy()
    charts.publish("1.0.0", name="granted")
    profile = installation.profile("granted", charts)
    resource = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default"}
    profile["spec"]["templateResourceRefs"] = [{"identifier": "Account", "resource": resource}]
    cluster.apply(profile)
    wait(lambda: 'cannot get resource "serviceaccounts"' in str(installation.summary(profile)))

    metadata = {"name": "accounts", "labels": {"kubebus.dev/aggregate-to-templates": "true"}}
    rule = {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get", "list", "watch"]}
    cluster.apply(
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}
    )
    wait(lambda: installation.helm_status(profile).get("status") == "Provisioned")
    assert may(cluster, "watcher", "watch serviceaccounts")
    cluster.delete(kind_of(profile), "granted", "shop")
    wait(lambda: not installation.summary(profile))


def test_the_openshift_overlay_runs_as_any_user(installation, cluster, tmp_path):
    """The patch does what OpenShift's restricted-v2 does to a Pod that names no user."""
    user = 1_000_680_000
    assigned = {"runAsUser": user, "fsGroup": user}
    patch = [
        {"op": "add", "path": f"/spec/template/spec/securityContext/{key}", "value": assigned[key]} for key in assigned
    ]
    patches = [{"target": {"kind": "Deployment|StatefulSet"}, "patch": json.dumps(patch)}]
    (tmp_path / "k8s").symlink_to(REPOSITORY / "k8s")
    (tmp_path / "kustomization.yaml").write_text(
        json.dumps({"resources": ["k8s/overlays/openshift"], "patches": patches})
    )

    installation.deploy(tmp_path)
    for pod in cluster.list(POD, OWN_NAMESPACE):
        assert installation.kubectl("exec", key_of(pod).name, "--", "sh", "-c", "id -u; id -g").split() == [
            str(user),
            "0",
        ]
    # An earlier run of the demo has left the Secret that the first step has to do without.
    kubectl(KUBECONFIG, "delete", "secret/central-tls", "--namespace=tenant-globex", "--ignore-not-found")
    installation.run_demo("routes", "helm-template")
    assert installation.refusals() == []
    assert installation.restarted() == []


def test_the_application_worker_takes_a_chart_to_a_running_pod(installation, cluster, charts):
    installation.deploy("k8s/overlays/application")
    pod = {"containers": [{"name": "main", "image": BUSYBOX, "command": ["sleep", "600"]}]}
    workload = thing("v1", "Pod", "sleeper", spec=pod | {"terminationGracePeriodSeconds": 0})
    charts.publish("1.0.0", name="synced", files={"templates/pod.yaml": json.dumps(workload)})
    source = {"path": "", "chart": "synced", "targetRevision": "1.x"}
    synced = application("synced", charts.url, "default", source=source, syncPolicy=SELF_HEAL)
    cluster.apply(thing("v1", "Namespace", "argocd"), project(), synced)
    wait(lambda: dig(live(cluster, synced), "status", "health", "status") == "Healthy")
    assert cluster.get(POD, "sleeper", "default")["status"]["phase"] == "Running"
    cluster.delete(kind_of(synced), "synced", "argocd")
    wait(lambda: not live(cluster, synced) and not cluster.get(POD, "sleeper", "default"))
    assert (installation.refusals(), installation.restarted()) == ([], [])
    installation.delete("k8s/overlays/application")  # an apply would leave the worker, and its reports on the bus


def test_rights_limited_to_named_namespaces(installation, cluster, charts):
    cluster.apply(example("pipeline.yaml")[0])
    installation.deploy("k8s/overlays/named-namespaces")
    assert not may(cluster, "watcher", "list secrets", "")

    charts.publish("1.0.0", name="limited")
    profile = installation.profile("limited", charts)
    cluster.apply(*example("pipeline.yaml"), profile)
    wait(lambda: installation.helm_status(profile).get("status") == "Provisioned")
    condition(cluster, *of_kind(example("pipeline.yaml"), "CDPipeline"))
    cluster.patch(kind_of(profile), "limited", "shop", {"spec": {"syncMode": "DryRun"}})
    wait(lambda: any(each.get("status") for each in cluster.list(ClusterReport.KIND, "shop")))
    assert installation.refusals() == []
