"""One installation's life on a real API server: deployed, put to work under its own accounts, and deleted.

The tests run in this order, and share that installation.
"""

import contextlib
import json
import re
import subprocess
import sys

import pytest

from kubebus.blocking import BlockingClient
from kubebus.crds import install_crds
from kubebus.demo import walk
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.tour import Tour, example
from kubebus.stack.stack import Stack, StackOptions
from kubebus.stack.state import free_port, write_private
from kubebus.stack.supervisor import Process, Supervisor, answers
from kubebus.workers import BUILT_IN
from kubebus_applicationset.models import APPLICATION_SET
from kubebus_engine import ApiError, Kind, key_of, kind_of
from kubebus_helm_template.models import ClusterReport, ClusterSummary
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.deploy.containers import nats_servers, pod_host, service_pods
from tests.deploy.prometheus import ask, scraped, values
from tests.deploy.shipped import OVERLAYS, OWN_NAMESPACE, REPOSITORY, SERVICES, built, kubectl, of_kind, run, tool
from tests.support.fleet import register_cluster
from tests.support.services import fetch, kubebus, metric
from tests.support.waiting import condition, eventually, live

IMAGE = "registry.example.com:5000/platform/kubebus:1.2.3"
POD, SECRET, DEPLOYMENT = Kind("v1", "Pod"), Kind("v1", "Secret"), Kind("apps/v1", "Deployment")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return pod_host(tmp_path_factory.mktemp("pods"))


@pytest.fixture(scope="module")
def stack(tmp_path_factory, host):
    nats_url = f"nats://{host.address('kubebus-nats', 4222)}"
    options = StackOptions(workers=(), watcher=False, prometheus=True, nats_url=nats_url)
    with Stack(tmp_path_factory.mktemp("installed"), options) as stack:
        kubectl(stack.kubeconfig, "apply", "-k", "k8s/namespace")
        variables = [f"IMAGE={IMAGE}", f"KUBECTL={tool('kubectl')}"]
        run("make", "deploy", *variables, env={"KUBECONFIG": str(stack.kubeconfig), "KUBECACHEDIR": str(stack.folder)})
        yield stack


@pytest.fixture(scope="module")
def cluster(stack):
    with BlockingClient(stack.kubeconfig) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def start_pods(stack, cluster, host):
    """Starts an overlay's services in place of those that run, on NATS with the generated password."""
    credentials = cluster.get(SECRET, "kubebus-nats", OWN_NAMESPACE)
    running = []

    def start(overlay, only=None):
        stack.supervisor.stop(*running)
        running[:] = service_pods(host, [*built(overlay), credentials], stack.control_plane, only)
        stack.supervisor.start(*running)
        return list(running)

    with contextlib.closing(Supervisor()) as supervisor:
        supervisor.start(*nats_servers(host, [*built("k8s"), credentials]))
        yield start
        stack.supervisor.stop(*running)


@pytest.fixture(scope="module")
def after_the_demo(stack, cluster, start_pods):
    eventually(lambda: may(cluster, "watcher", "watch cdpipelines.v2.edp.epam.com"))
    pods = start_pods("k8s")
    eventually(lambda: scraped(stack.prometheus.url, "service") >= set(SERVICES))
    tour = Tour(stack, cluster)
    for worker in BUILT_IN:
        walk(worker, tour)
    return pods


@pytest.fixture
def profile(stack, cluster, request):
    """A Profile in the namespace shop, not yet applied, with a served chart and a ready cluster of its own."""
    name = request.node.name[5:25].replace("_", "-").strip("-")
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    register_cluster(
        cluster, name, "shop", (stack.managed_kubeconfigs or stack.add_managed_clusters(1))[0], {"for": name}
    )
    (manifest,) = of_kind(example("profile.yaml"), "ClusterProfile")
    with ChartServer() as charts:
        charts.publish("3.2.6")
        chart = manifest["spec"]["helmCharts"][0] | {"repositoryURL": charts.url, "releaseNamespace": name}
        spec = {"clusterSelector": {"matchLabels": {"for": name}}, "helmCharts": [chart]}
        yield manifest | {"kind": "Profile", "metadata": {"name": name, "namespace": "shop"}, "spec": spec}


def summary_of(cluster, profile):
    found = [
        each for each in cluster.list(ClusterSummary.KIND, "shop") if profile["metadata"]["name"] in key_of(each).name
    ]
    assert found
    return found[0]


def refusals(pods):
    return [(pod.name, line) for pod in pods for line in fetch(pod.metrics_url).splitlines() if 'code="403"' in line]


def may(cluster, account, request, namespace="shop"):
    """`request` is written as for `kubectl auth can-i`: verb resource.group/subresource."""
    verb, resource, group, subresource = re.fullmatch(r"(\w+) (\w+)\.?([^/]*)/?(.*)", request).groups()
    attributes = {
        "verb": verb,
        "resource": resource,
        "group": group,
        "subresource": subresource,
        "namespace": namespace,
    }
    spec = {"user": f"system:serviceaccount:{OWN_NAMESPACE}:kubebus-{account}", "resourceAttributes": attributes}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "metadata": {"name": ""},
        "spec": spec,
    }
    return cluster.run(cluster.client.create(review))["status"]["allowed"]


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
    # Pod Security answers a workload whose Pods it would refuse with a warning.
    kubectl(stack.kubeconfig, "apply", "--dry-run=server", "--warnings-as-errors", "-k", overlay)


def test_the_demo_needs_no_right_that_the_roles_lack(after_the_demo):
    eventually(lambda: metric(after_the_demo, "kubebus_watch_up", kind="Secret") == 1)
    assert refusals(after_the_demo) == []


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


def test_status_works_inside_the_watchers_pod(after_the_demo):
    (watcher,) = (pod for pod in after_the_demo if pod.name == "watcher")
    done = subprocess.run([*watcher.command[:-2], "status"], env=watcher.env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    assert all(worker in done.stdout for worker in BUILT_IN)


def test_routes_may_name_their_own_host_on_openshift(cluster):
    assert all(may(cluster, "routes", f"{verb} routes.route.openshift.io/custom-host") for verb in ("create", "update"))


def test_prometheus_scrapes_the_control_plane_too(stack):
    assert json.loads((stack.folder / "stack.json").read_text())["prometheus_url"] == stack.prometheus.url
    eventually(lambda: scraped(stack.prometheus.url, "job") >= {"etcd", "kube-apiserver", "prometheus"})


@pytest.mark.parametrize(("name", "worker"), [("overview", ""), *(("worker", each) for each in BUILT_IN)])
def test_every_query_of_a_dashboard_returns_data(stack, after_the_demo, name, worker):
    assert_has_data(stack, name, worker=worker)


def assert_has_data(stack, name, /, **choices):
    def filled(text):
        return re.sub(r"\$(\w+)", lambda match: (choices | {"__rate_interval": "1m"})[match[1]], text)

    url, dashboard = stack.prometheus.url, json.loads((REPOSITORY / "dashboards" / f"{name}.json").read_text())
    queries = [filled(target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]

    def none_is_empty():
        assert [query for query in queries if not values(url, query)] == []
        return queries

    eventually(none_is_empty, 20)
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        assert choices[label] in ask(url, f"label/{label}/values", **{"match[]": series})


def test_every_query_of_the_sync_dashboard_returns_data(stack, cluster, supervisor, tmp_path):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "synced"}, "data": {"a": "b"}}
    file, port = write_private(tmp_path / "app" / "app.json", json.dumps(manifest)), free_port()
    write_private(stack.folder / "prometheus" / "sync.json", json.dumps([{"targets": [f"127.0.0.1:{port}"]}]))
    command = [sys.executable, "-m", "kubebus", "sync", file.parent, "--app=news", "-n", "default", "--namespaced"]
    command += ["--watch", "--resync-seconds=1", f"--port={port}", f"--kubeconfig={stack.kubeconfig}"]
    supervisor.start(Process("agent", command, tmp_path / "log", answers(f"http://127.0.0.1:{port}/metrics")))
    assert_has_data(stack, "sync", job="kubebus-sync", name="news")


def test_a_kind_for_templates_shows_in_status_until_it_is_granted(cluster, after_the_demo, profile):
    resource = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default"}
    profile["spec"]["templateResourceRefs"] = [{"identifier": "Account", "resource": resource}]
    cluster.apply(profile)
    eventually(lambda: 'cannot get resource "serviceaccounts"' in str(summary_of(cluster, profile).get("status")))

    metadata = {"name": "accounts", "labels": {"kubebus.dev/aggregate-to-templates": "true"}}
    rule = {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get", "list", "watch"]}
    cluster.apply(
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}
    )
    eventually(lambda: SummaryStatus(summary_of(cluster, profile)).provisioned)
    assert may(cluster, "watcher", "watch serviceaccounts")


def test_rights_limited_to_named_namespaces(stack, cluster, start_pods, profile):
    overlay = "k8s/overlays/named-namespaces"
    kubectl(stack.kubeconfig, "apply", "-k", overlay)
    for account in SERVICES:
        eventually(lambda account=account: not may(cluster, account, "get secrets", "default"))
    assert not may(cluster, "watcher", "list secrets", "")
    assert not may(cluster, "applicationset", "create namespaces", "")
    assert all(may(cluster, account, "get secrets") for account in SERVICES if account != "applicationset")

    pods = start_pods(overlay, only=("watcher", "applicationset", "helm-template"))
    cluster.apply(*example("pipeline.yaml"), profile)
    eventually(lambda: SummaryStatus(summary_of(cluster, profile)).provisioned)
    condition(cluster, *of_kind(example("pipeline.yaml"), "CDPipeline"))
    cluster.patch(kind_of(profile), profile["metadata"]["name"], "shop", {"spec": {"syncMode": "DryRun"}})
    eventually(lambda: any(each.get("status") for each in cluster.list(ClusterReport.KIND, "shop")))
    assert refusals(pods) == []


def test_deleting_the_installation_takes_nothing_of_the_users(stack, cluster, start_pods):
    start_pods("k8s", only=())
    (pipeline,) = of_kind(example("pipeline.yaml"), "CDPipeline")
    kinds = (CRD, Kind("v1", "Namespace"), APPLICATION_SET, DEPLOYMENT, SECRET, kind_of(pipeline))

    def standing():
        found = [each for kind in kinds for each in cluster.list(kind)]
        return {key_of(each) for each in found if "deletionTimestamp" not in each["metadata"]}

    before = standing()
    assert {DEPLOYMENT.key("forge-appserver", "code"), APPLICATION_SET.key("store", "shop")} <= before
    kubectl(stack.kubeconfig, "delete", "-k", "k8s", "--wait=false")
    eventually(lambda: not cluster.list(POD, OWN_NAMESPACE))
    assert before - standing() == set(map(key_of, of_kind(built("k8s"), "Deployment")))

    assert live(cluster, pipeline)["metadata"]["finalizers"]
    assert kubebus("release", "--kubeconfig", stack.kubeconfig).returncode == 0
    assert "finalizers" not in live(cluster, pipeline)["metadata"]
    assert cluster.get(APPLICATION_SET, "store", "shop")
