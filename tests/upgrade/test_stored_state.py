"""The release fills a stack's folder. This code then runs on it, alone and beside the release."""

import contextlib
import json
import os
import signal
import sys

import pytest
from nats.js.errors import NoStreamResponseError

from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.fleet import provision
from kubebus_applicationset.promotions.promotion import STAGE_LABEL
from kubebus_engine import Kind, dig, key_of, read_manifests
from tests.cli.test_rbac import differences
from tests.support.git import Repository
from tests.support.release import FIRST_RELEASE, RELEASE
from tests.support.services import ask_for_pass, on_bus
from tests.support.waiting import condition, eventually
from tests.upgrade.versions import FIRST_WORKERS, WORKERS, Version

SECRET, CONFIG_MAP, SERVICE, NAMESPACE = (Kind("v1", kind) for kind in ("Secret", "ConfigMap", "Service", "Namespace"))
DEPLOYMENT, REPLICA_SET = Kind("apps/v1", "Deployment"), Kind("apps/v1", "ReplicaSet")
APPLICATION_SET, APPLICATION, PROJECT = (
    Kind("argoproj.io/v1alpha1", kind) for kind in ("ApplicationSet", "Application", "AppProject")
)
REFRESH = {"argocd.argoproj.io/refresh": "normal"}
ROUTE = Kind("route.openshift.io/v1", "Route")
STREAM = Kind("v2.edp.epam.com/v1", "CodebaseImageStream")
ROOTS = {
    "applicationset": [Kind("v2.edp.epam.com/v1", "CDPipeline"), Kind("v2.edp.epam.com/v1", "Stage")],
    "routes": [Kind("kubebus.dev/v1alpha1", "Tenant")],
    "helm-template": [Kind("config.projectsveltos.io/v1beta1", kind) for kind in ("ClusterProfile", "ClusterSummary")],
    "appserver": [Kind("gitlab.com/v2alpha1", "GitLab")],
    "application": [APPLICATION_SET, APPLICATION],
}
BUILT_IN_KINDS = [NAMESPACE, SECRET, CONFIG_MAP, SERVICE, DEPLOYMENT, REPLICA_SET, Kind("batch/v1", "Job")]
CUSTOM_KINDS = [ROUTE, *(kind for kinds in ROOTS.values() for kind in kinds)]
TAG = "main-20260105-093000"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("release", [RELEASE, FIRST_RELEASE])
def test_what_a_release_stored_survives_an_upgrade(release, source_of, python_of, tmp_path, tmp_path_factory):
    old, new = Version("release", python_of(release), tmp_path), Version("current", sys.executable, tmp_path)
    examples = source_of(release) / "cli" / "kubebus" / "examples"
    app = [examples / "app", "--app=storefront", "--namespace=shop"]
    repository = Repository(tmp_path_factory.mktemp("git") / "repository")
    with ChartServer() as charts:
        charts.publish("3.2.5")
        with old.stack() as stack, BlockingClient(stack.kubeconfig) as cluster:
            with old.services(*(WORKERS if release == RELEASE else FIRST_WORKERS)):
                deploy_examples(stack, cluster, examples, charts.url)
                old.run("sync", *app)
                if release == RELEASE:
                    deploy_a_set(cluster, repository)
            before = stored(stack, cluster)
            move_image(cluster, "queued.example.com/cart")
            eventually(lambda: queued(stack))

        with new.stack() as stack, BlockingClient(stack.kubeconfig) as cluster:
            assert queued(stack)
            with new.services(*WORKERS) as new_log:
                eventually(lambda: first_image(cluster) == f"queued.example.com/cart:{TAG}")
                pass_over_every_root(stack, cluster, new_log)
                assert changes(before, stored(stack, cluster)) == []
                if release == RELEASE:
                    run_side_by_side(stack, cluster, old, new, new_log)
                assert new.run("diff", *app) == ""
                assert json.loads(new.run("sync", *app, "--prune", "--output=json"))["phase"] == "Succeeded"
                assert changes(before, stored(stack, cluster)) == []
                if release == RELEASE:  # what the release deployed is still the Application's to prune
                    repository.commit({"app/extra.yaml": None})
                    cluster.patch(APPLICATION, "site", "argocd", {"metadata": {"annotations": REFRESH}})
                    eventually(lambda: not cluster.get(CONFIG_MAP, "extra", "site"))


def run_side_by_side(stack, cluster, old, new, new_log):
    """As during a rolling update."""
    with old.services("watcher", *WORKERS) as old_log:
        pass_over_every_root(stack, cluster, new_log, old_log)
        move_image(cluster, "both.example.com/cart")
        eventually(lambda: first_image(cluster) == f"both.example.com/cart:{TAG}")
        with watcher_suspended(new):  # so the release's watcher has to serve this code's workers too
            move_image(cluster, "handed-over.example.com/cart")
            eventually(lambda: first_image(cluster) == f"handed-over.example.com/cart:{TAG}")
        pass_over_every_root(stack, cluster, new_log, old_log)
        # Two versions that undid each other's writes would write in every round. Only the release opens GitLab's
        # monitoring paths, so the two differ on those until its last replica has gone.
        written = set(pass_over_every_root(stack, cluster, new_log, old_log))
        assert written - {"Service code/forge-appserver", "Ingress code/forge-appserver"} == set()
    pass_over_every_root(stack, cluster, new_log)


def deploy_a_set(cluster, repository):
    def thing(kind, name, **fields):
        return {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"name": name, "namespace": "argocd"},
        } | fields

    def config_map(name):
        return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"is": name}}]

    repository.commit({"app/main.yaml": config_map("main"), "app/extra.yaml": config_map("extra")})
    application = {
        "project": "default",
        "source": {"repoURL": repository.url, "path": "app"},
        "destination": {"name": "in-cluster", "namespace": "site"},
        "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
    }
    template = {"metadata": {"name": "{{name}}"}, "spec": application}
    cluster.apply(
        *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in ("argocd", "site")),
        thing(PROJECT, "default", spec={"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}),
        thing(
            APPLICATION_SET,
            "sites",
            spec={"generators": [{"list": {"elements": [{"name": "site"}]}}], "template": template},
        ),
    )
    eventually(lambda: dig(cluster.get(APPLICATION, "site", "argocd"), "status", "sync", "status") == "Synced")


def deploy_examples(stack, cluster, examples, chart_url):
    objects = [each for name in ("pipeline", "tenant", "gitlab") for each in read_manifests(examples / f"{name}.yaml")]
    *fleet, profile = read_manifests(examples / "profile.yaml")
    profile["spec"]["helmCharts"][0]["repositoryURL"] = chart_url
    cluster.apply(*objects, *fleet, profile)
    provision(cluster, "harbour", "clusters", stack.managed_kubeconfig)
    reasons = {"CDPipeline": "Reconciled", "Tenant": "NotAdmitted", "GitLab": "Migrating"}
    for root in (each for each in objects if each["kind"] in reasons):
        condition(cluster, root, reasons[root["kind"]])
    eventually(lambda: len(elements(cluster)) == 4)
    eventually(lambda: cluster.list(REPLICA_SET, "code"))
    with BlockingClient(stack.managed_kubeconfig) as managed:
        eventually(lambda: managed.list(SECRET, "signpost", "owner=helm,status=deployed"))
    condition(cluster, profile)
    tag = [{"op": "replace", "path": "/spec/generators/0/list/elements/0/imageTag", "value": TAG}]
    cluster.patch(APPLICATION_SET, "store", "shop", tag)


def stored(stack, cluster):
    """What must not change: which objects exist, their UIDs, and the parts that a workload or a user depends on."""
    with BlockingClient(stack.managed_kubeconfig) as managed:
        found = [("managed", each) for kind in BUILT_IN_KINDS for each in managed.list(kind)]
    found += [("management", each) for kind in BUILT_IN_KINDS + CUSTOM_KINDS for each in cluster.list(kind)]
    fields = ["uid", "deletionTimestamp"]
    return {
        f"{place}: {key_of(each)}": [[each["metadata"].get(name) for name in fields], content(each)]
        for place, each in found
        # The release made no ConfigMap for a Stage. It is empty, and no workload reads it.
        if key_of(each).namespace != "kube-system" and STAGE_LABEL not in dig(each, "metadata", "labels", default={})
    }


def changes(before, after):
    """A newer CRD may give a custom object defaults, and a worker may keep a new ConfigMap. All else stays as it is."""
    custom = tuple(f"management: {kind.kind} " for kind in CUSTOM_KINDS)
    found = [f"{name} is new" for name in after.keys() - before.keys() if not name.startswith("management: ConfigMap")]
    for name, old in before.items():
        if name.startswith(custom):
            found += differences(old, after.get(name), name)
        elif old != after.get(name):
            found.append(f"{name}: {old} became {after.get(name)}")
    return found


def content(manifest):
    if manifest["kind"] == APPLICATION_SET.kind:
        return [element.get("imageTag") for element in manifest["spec"]["generators"][0]["list"]["elements"]]
    spec = manifest.get("spec")
    if manifest["kind"] == SERVICE.kind:  # GitLab's Ingress sends its monitoring paths to a new port, which no Pod has
        spec = spec | {"ports": [port for port in spec["ports"] if port.get("name") != "closed"]}
    return [manifest.get("data"), spec]


def elements(cluster):
    generators = dig(cluster.get(APPLICATION_SET, "store", "shop"), "spec", "generators")
    return generators[0]["list"]["elements"] if generators else []


def first_image(cluster):
    return "{imageRepository}:{imageTag}".format_map(elements(cluster)[0])


def move_image(cluster, image):
    cluster.patch(STREAM, "cart-main", "shop", {"spec": {"imageName": image}})


def queued(stack):
    return on_bus(stack, lambda bus: bus.queue_info("applicationset")).num_pending


def pass_over_every_root(stack, cluster, *logs):
    """Asks for passes until each of these logs shows a new one for each root. Returns what was written meanwhile."""
    roots = [(worker, root) for worker, kinds in ROOTS.items() for kind in kinds for root in cluster.list(kind)]
    earlier = [log() for log in logs]

    def new_lines():
        return [[line for line in log() if line not in seen] for log, seen in zip(logs, earlier, strict=True)]

    def is_done():
        passed = [{line["root"] for line in lines if line["event"] == "pass finished"} for lines in new_lines()]
        missing = [(worker, root) for worker, root in roots if any(str(key_of(root)) not in seen for seen in passed)]
        for worker, root in missing:
            with contextlib.suppress(NoStreamResponseError):  # a new worker has yet to make its queue
                ask_for_pass(stack, worker, root)
        return not missing

    eventually(is_done, seconds=90, every=0.3)
    return [line["object"] for lines in new_lines() for line in lines if line["event"] == "wrote"]


@contextlib.contextmanager
def watcher_suspended(version):
    (pid,) = [process["pid"] for process in version.described()["processes"] if process["name"] == "watcher"]
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
