"""`make deploy` on a real API server: what is admitted, and what each account may do."""

import json
import sys

import pytest

from kubebus.blocking import BlockingClient
from kubebus.crds import install_crds
from kubebus.stack.stack import Stack, StackOptions
from kubebus.stack.state import free_port, write_private
from kubebus.stack.supervisor import Process, answers
from kubebus_engine import ApiError, Kind, dump_yaml
from kubebus_runtime.api.crds import stand_in_crd
from tests.deploy.prometheus import assert_has_data, scraped
from tests.deploy.shipped import OVERLAYS, OWN_NAMESPACE, SERVICES, built, kubectl, may, run, tool
from tests.support.waiting import eventually

IMAGE = "registry.example.com:5000/platform/kubebus:1.2.3"
POD = Kind("v1", "Pod")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    options = StackOptions(workers=(), watcher=False, prometheus=True, throwaway=True)
    with Stack(tmp_path_factory.mktemp("installed"), options) as stack:
        kubectl(stack.kubeconfig, "apply", "-k", "k8s/namespace")
        variables = [f"IMAGE={IMAGE}", f"KUBECTL={tool('kubectl')}"]
        run("make", "deploy", *variables, env={"KUBECONFIG": str(stack.kubeconfig), "KUBECACHEDIR": str(stack.folder)})
        yield stack


@pytest.fixture(scope="module")
def cluster(stack):
    with BlockingClient(stack.kubeconfig) as cluster:
        # Until the roles are aggregated, every request is refused for the wrong reason.
        eventually(lambda: may(cluster, "watcher", "watch cdpipelines.v2.edp.epam.com"))
        yield cluster


def test_the_pods_are_admitted_under_restricted_pod_security(cluster):
    eventually(lambda: len(cluster.list(POD, OWN_NAMESPACE)) == len(SERVICES) + 1)
    pods = cluster.list(POD, OWN_NAMESPACE, "app.kubernetes.io/name=kubebus")
    assert [pod["spec"]["containers"][0]["image"] for pod in pods] == [IMAGE] * len(SERVICES)
    spec = {"containers": [{"name": "careless", "image": IMAGE}]}
    careless = pods[0] | {"metadata": {"name": "careless", "namespace": OWN_NAMESPACE}, "spec": spec, "status": {}}
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        cluster.run(cluster.client.create(careless, dry_run=True))


@pytest.mark.parametrize("overlay", [each for each in OVERLAYS if each != "k8s"])
def test_the_server_accepts_each_overlay_and_its_pods(stack, cluster, overlay):
    operator_kinds = [Kind("monitoring.coreos.com/v1", kind) for kind in ("PodMonitor", "PrometheusRule")]
    cluster.run(install_crds(cluster.client, [stand_in_crd(kind) for kind in operator_kinds]))
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    # The rest is installed already, and kubectl takes a tenth of a second for each object.
    changed = "---\n".join(dump_yaml(each) for each in built(overlay) if each not in built("k8s"))
    # Pod Security answers a workload whose Pods it would refuse with a warning.
    kubectl(stack.kubeconfig, "apply", "--dry-run=server", "--warnings-as-errors", "-f", "-", input=changed)


@pytest.mark.parametrize(
    ("account", "refused"),
    [
        ("watcher", "create secrets, patch tenants.kubebus.dev, delete deployments.apps, list pods"),
        ("applicationset", "get secrets, delete namespaces, create applications.argoproj.io"),
        ("routes", "list secrets, get configmaps, create deployments.apps, delete tenants.kubebus.dev"),
        ("helm-template", "list secrets, create secrets, create deployments.apps, patch clusters.cluster.x-k8s.io"),
        ("appserver", "list secrets, delete secrets, create namespaces, delete gitlabs.gitlab.com"),
        ("nats", "get secrets, get configmaps, create events"),
    ],
)
def test_what_each_account_may_not_do(cluster, account, refused):
    for_all = [
        "create clusterrolebindings.rbac.authorization.k8s.io",
        "create customresourcedefinitions.apiextensions.k8s.io",
        "create pods/exec",
        "create serviceaccounts/token",
        "update leases.coordination.k8s.io",
    ]
    assert [each for each in [*refused.split(", "), *for_all] if may(cluster, account, each)] == []


def test_routes_may_name_their_own_host_on_openshift(cluster):
    assert all(may(cluster, "routes", f"{verb} routes.route.openshift.io/custom-host") for verb in ("create", "update"))


def test_prometheus_scrapes_the_control_plane_too(stack):
    assert json.loads((stack.folder / "stack.json").read_text())["prometheus_url"] == stack.prometheus.url
    eventually(lambda: scraped(stack.prometheus.url, "job") >= {"etcd", "kube-apiserver", "prometheus"})


def test_every_query_of_the_sync_dashboard_returns_data(stack, cluster, supervisor, tmp_path):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "synced"}, "data": {"a": "b"}}
    file, port = write_private(tmp_path / "app" / "app.json", json.dumps(manifest)), free_port()
    write_private(stack.folder / "prometheus" / "sync.json", json.dumps([{"targets": [f"127.0.0.1:{port}"]}]))
    command = [sys.executable, "-m", "kubebus", "sync", file.parent, "--app=news", "-n", "default", "--namespaced"]
    command += ["--watch", "--resync-seconds=1", f"--port={port}", f"--kubeconfig={stack.kubeconfig}"]
    supervisor.start(Process("agent", command, tmp_path / "log", answers(f"http://127.0.0.1:{port}/metrics")))
    assert_has_data(stack.prometheus.url, "sync", job="kubebus-sync", name="news")


def test_rights_limited_to_named_namespaces(stack, cluster):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    kubectl(stack.kubeconfig, "apply", "-k", "k8s/overlays/named-namespaces")
    for account in SERVICES:
        eventually(lambda account=account: not may(cluster, account, "get secrets", "default"))
    assert not may(cluster, "watcher", "list secrets", "")
    assert not may(cluster, "applicationset", "create namespaces", "")
    assert all(may(cluster, account, "get secrets") for account in SERVICES if account != "applicationset")
