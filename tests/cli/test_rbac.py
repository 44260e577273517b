"""Each built-in worker's example, in memory, and on a real API server under exactly the roles that `rbac` prints."""

import asyncio
import contextlib
import json
import re
import subprocess

import pytest

from k8s.rights import FILE, rights_text
from kubebus.blocking import BlockingClient
from kubebus.crds import install_crds
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.fleet import CLUSTER
from kubebus.stack.stack import Stack, StackOptions
from kubebus.stack.state import write_private
from kubebus.workers import BUILT_IN, NAMES, load_worker
from kubebus_engine import dig, dump_yaml, key_of, kind_of, load_yaml, read_manifests
from kubebus_engine.core.annotations import finalizers_of
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests.files import Document
from kubebus_helm_template.records.configuration import KIND as CONFIGURATION
from kubebus_runtime import WorkerSettings, stand_in_crd
from kubebus_runtime.offline.rbac import roles_for
from kubebus_runtime.testing import Harness
from tests.cli.test_render_workloads import URL, app, argo, config_map, thing
from tests.support.git import write_files
from tests.support.pages import CHECKOUT
from tests.support.services import kubebus, log_lines, metric
from tests.support.waiting import eventually

EXAMPLES = {"applicationset": "pipeline", "routes": "tenant", "helm-template": "profile", "appserver": "gitlab"}
HOME = "kubebus-system"


def example(worker, kubeconfig="{}", chart_url="http://127.0.0.1:8879"):
    if worker == "application":
        template = app("{{name}}", "web", "web")
        template["spec"]["syncPolicy"] = {"automated": {"prune": True}, "syncOptions": ["CreateNamespace=true"]}
        sets = {
            "generators": [{"list": {"elements": [{"name": "web"}]}}],
            "template": {k: template[k] for k in ("metadata", "spec")},
        }
        everywhere = {
            "sourceRepos": ["*"],
            "destinations": [{"name": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        return [
            thing("Namespace", "argocd"),
            argo("AppProject", "default", **everywhere),
            argo("ApplicationSet", "web", **sets),
        ]
    manifests = read_manifests(CHECKOUT / "examples" / f"{EXAMPLES[worker]}.yaml")
    if worker == "helm-template":
        _, cluster, profile = manifests
        profile["spec"]["helmCharts"][0]["repositoryURL"] = chart_url
        cluster |= {"apiVersion": CLUSTER.api_version, "status": {"initialization": {"controlPlaneInitialized": True}}}
        manifests.insert(
            1, thing("Secret", "harbour-kubeconfig", namespace="clusters", stringData={"value": kubeconfig})
        )
    return manifests


def rights(roles):
    return {
        (role["metadata"]["name"], role["kind"], rule["apiGroups"][0], rule["resources"][0], verb)
        for role in roles
        for rule in role.get("rules", ())
        for verb in rule["verbs"]
    }


def printed_roles(worker, manifests=(), **options):
    done = kubebus(
        "rbac", f"--worker={worker}", "-", "-o", "json", input="---\n".join(map(dump_yaml, manifests)), **options
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["items"]


def test_the_packaged_rights_are_those_of_the_shipped_roles():
    assert FILE.read_text() == rights_text(), "run `make generate`"


@pytest.mark.parametrize("worker", BUILT_IN)
def test_the_shipped_roles_hold_every_request_that_an_example_causes(worker):
    documents = [Document(each, "example", 1) for each in example(worker)]
    seen = rights(asyncio.run(roles_for(load_worker(worker), documents, WorkerSettings(), "default", {})).objects)
    shipped = rights(printed_roles(worker))
    assert len(seen) > 15
    assert {each for each in seen - shipped if (each[0], "ClusterRole", *each[2:]) not in shipped} == set()


def test_the_application_workers_roles_follow_its_sources(tmp_path):
    hook = thing("Job", "migrate", "batch/v1")
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PostSync"}
    write_files(tmp_path, {"web/all.yaml": [thing("Service", "web"), hook]})
    found = rights(
        printed_roles("application", [app("web", "web")], env={"KUBEBUS_APPLICATION_CHECKOUTS": f"{URL}={tmp_path}"})
    )
    assert {resource for _, _, group, resource, verb in found if verb == "delete" and group in ("", "batch")} == {
        "services",
        "jobs",
    }


def differences(wanted, live, path=""):
    """The fields of `wanted` that are otherwise in `live`, which also has the server's defaults."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return [each for name, value in wanted.items() for each in differences(value, live.get(name), f"{path}.{name}")]
    if isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        return [each for pair in zip(wanted, live, strict=True) for each in differences(*pair, f"{path}[]")]
    return [] if wanted == live or not (wanted or live) else [f"{path}: {wanted!r} is {live!r}"]


def comparable(manifest):
    """Without UIDs, times and generated keys."""
    if is_secret(manifest):
        return {"keys": sorted(manifest.get("data") or ())}
    metadata = {"labels": dig(manifest, "metadata", "labels", default={}), "finalizers": finalizers_of(manifest)}
    content = {name: manifest[name] for name in ("spec", "data") if name in manifest} | metadata
    return json.loads(without_digests(json.dumps(content)))


def test_each_worker_needs_no_other_right_and_writes_live_what_it_writes_in_memory(tmp_path, monkeypatch):
    repository = write_files(tmp_path / "repository", {"web/all.yaml": [config_map("web", a="b")]})
    monkeypatch.setenv("KUBEBUS_APPLICATION_CHECKOUTS", f"{URL}={repository}")
    with contextlib.ExitStack() as running:
        stack = running.enter_context(
            Stack(tmp_path / "stack", StackOptions(workers=(), watcher=False, throwaway=True))
        )
        cluster, charts = running.enter_context(BlockingClient(stack.kubeconfig)), running.enter_context(ChartServer())
        charts.publish("3.2.5")
        # The stack's API server is also the profile's managed cluster.
        inputs = {name: example(name, stack.kubeconfig.read_text(), charts.url) for name in NAMES}
        cluster.run(install_crds(cluster.client, [stand_in_crd(CONFIGURATION)]))
        cluster.apply(thing("Namespace", HOME), thing("ServiceAccount", "kubebus-watcher", namespace=HOME))
        for name, manifests in inputs.items():
            cluster.apply(*printed_roles(name, manifests), *manifests)
        cluster.patch(CLUSTER, "harbour", "clusters", {"status": inputs["helm-template"][2]["status"]}, "status")
        processes = {name: service_as_its_account(stack, name, repository) for name in ("watcher", *NAMES)}
        running.callback(stack.supervisor.stop, *processes.values())
        stack.supervisor.start(*processes.values())

        for name, manifests in inputs.items():
            harness = Harness(load_worker(name), *manifests)
            before = harness.scheduler.home.stored()
            run = harness.run()
            written = {
                key: each
                for key, each in run.objects.items()
                if key not in before
                or before[key]["metadata"]["resourceVersion"] != each["metadata"]["resourceVersion"]
            }
            eventually(lambda: assert_same_writes(cluster, processes[name], written), seconds=60)  # noqa: B023

        takeover = kubebus("render", "--diff", env=stack.env)

        roots = [
            each
            for name, manifests in inputs.items()
            for each in manifests
            if load_worker(name).root_for(key_of(each).group_kind)
        ]
        for root in (each for each in roots if each["kind"] != "AppProject"):
            cluster.delete(kind_of(root), key_of(root).name, key_of(root).namespace)
            eventually(lambda: not live_form(cluster, root), seconds=60)  # noqa: B023
        assert metric(processes.values(), "kubebus_api_requests_total", code="403") == 0
        assert takeover.stdout == "", takeover.stderr
        assert "the cluster clusters/harbour is not read" in takeover.stderr


def service_as_its_account(stack, name, repository):
    kubectl = [stack.bin / "kubectl", f"--kubeconfig={stack.kubeconfig}", f"--cache-dir={stack.folder / 'kubectl'}"]
    token = subprocess.run(
        [*kubectl, "create", "token", f"kubebus-{name}", "-n", HOME], capture_output=True, text=True, check=True
    )
    kubeconfig = load_yaml(stack.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = {"token": token.stdout.strip()}
    file = write_private(stack.folder / f"{name}.kubeconfig", json.dumps(kubeconfig))
    return stack.service(name, {"KUBECONFIG": str(file), "KUBEBUS_APPLICATION_CHECKOUTS": f"{URL}={repository}"})


def live_form(cluster, manifest):
    return cluster.get(kind_of(manifest), key_of(manifest).name, key_of(manifest).namespace)


def without_digests(text):
    """They are taken over generated keys."""
    return re.sub(r"\b([0-9a-f]{10}|[0-9a-f]{64})\b", "DIGEST", text)


def assert_same_writes(cluster, process, written):
    """Orphan markers are named after UIDs. Writes in the managed cluster are helm's."""
    in_memory = {without_digests(str(key)): each for key, each in written.items() if key.kind != "ControllerRevision"}
    logged = {line["object"] for line in log_lines(process) if line["event"] == "wrote" and line["verb"] != "effect"}
    assert len(in_memory) >= 3
    assert {without_digests(each) for each in logged if not each.startswith("ControllerRevision")} == in_memory.keys()
    for name, manifest in in_memory.items():
        neighbours = cluster.list(kind_of(manifest), key_of(manifest).namespace)
        (live,) = [each for each in neighbours if without_digests(str(key_of(each))) == name]
        assert differences(comparable(manifest), comparable(live), name) == []
    return True
