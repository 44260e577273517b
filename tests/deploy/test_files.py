"""What can be checked without a server."""

import json
import re
import subprocess

import pytest

from dashboards import generate as dashboards
from k8s import generate as manifests
from k8s.with_image import write_kustomization
from kubebus.stack.programs import CONDA_FORGE
from kubebus.workers import BUILT_IN
from kubebus_engine import dig, key_of, load_yaml
from tests.deploy.shipped import (
    OVERLAYS,
    REPOSITORY,
    SERVICES,
    built,
    compose_config,
    dockerfile_stages,
    of_kind,
    run,
    tool,
)
from tests.support.nats_container import NATS_IMAGE


def test_generated_files_are_current():
    wanted = manifests.generated() | dashboards.generated()
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make generate`"
    assert {*REPOSITORY.glob("k8s/crds/*"), *REPOSITORY.glob("dashboards/*.json")} <= wanted.keys()


def test_the_workflows_pass_actionlint():
    run(tool("actionlint"), *REPOSITORY.glob(".github/workflows/*.yml"))


def test_versions_agree():
    dockerfile = (REPOSITORY / "Dockerfile").read_text()
    assert set(re.findall(r"release/v([\d.]+)/bin", dockerfile)) == {CONDA_FORGE["kubectl"][1]}
    assert set(re.findall(r"helm-v([\d.]+)-linux", dockerfile)) == {CONDA_FORGE["helm"][1]}
    assert re.findall(r"uv==(\S+)", dockerfile) == re.findall(
        r"UV_VERSION := (\S+)", (REPOSITORY / "Makefile").read_text()
    )
    in_pods = {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in _workloads("k8s")}
    assert f"kubebus:{manifests.VERSION}" in in_pods
    assert NATS_IMAGE in in_pods
    assert in_pods <= {service["image"] for service in compose_config()["services"].values()}
    assert f"--tag 'kubebus:{manifests.VERSION}'" in run("make", "--dry-run", "image").stdout


@pytest.mark.parametrize("tag", ["v0.0.1", manifests.VERSION, f"v{manifests.VERSION}-rc1", ""])
def test_a_release_needs_the_tag_of_its_version(tag):
    done = subprocess.run(["make", "check-tag", f"TAG={tag}"], cwd=REPOSITORY, capture_output=True, text=True)
    assert (done.returncode, f"the tag '{tag}' is not v{manifests.VERSION}" in done.stderr) == (2, True)
    run("make", "check-tag", f"TAG=v{manifests.VERSION}")


def test_the_image_checks_its_downloads_and_runs_as_a_numbered_user():
    stages = dockerfile_stages()
    downloads = [arguments for steps in stages.values() for instruction, arguments in steps if instruction == "ADD"]
    assert downloads and all(re.match(r"--checksum=sha256:[0-9a-f]{64} ", each) for each in downloads)
    # runAsNonRoot refuses a user that is given by name.
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", dict(stages[""])["USER"])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_nothing_that_holds_users_resources_is_in_the_kustomization(overlay):
    assert not of_kind(built(overlay), "CustomResourceDefinition", "Namespace", "Secret")
    assert len(of_kind(built(overlay), "Deployment")) == len(SERVICES) + overlay.endswith("/application")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_has_probes_limits_a_budget_a_policy_and_its_own_account(overlay):
    objects, accounts = built(overlay), []
    for workload in _workloads(overlay):
        labels, pod = workload["spec"]["template"]["metadata"]["labels"], workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["livenessProbe"] and container["readinessProbe"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert container["resources"]["limits"]["memory"]
        for kind, field in (("PodDisruptionBudget", "selector"), ("NetworkPolicy", "podSelector")):
            assert sum(_selects(each["spec"][field], labels) for each in of_kind(objects, kind)) == 1
        accounts.append(pod["serviceAccountName"])
    assert sorted(accounts) == sorted(each["metadata"]["name"] for each in of_kind(objects, "ServiceAccount"))


def test_no_role_has_a_wildcard():
    assert '"*"' not in json.dumps(of_kind(built("k8s"), "Role", "ClusterRole"))


@pytest.mark.parametrize("worker", BUILT_IN)
def test_a_worker_that_is_left_out_leaves_nothing_and_changes_nothing(worker, tmp_path):
    (tmp_path / "k8s").symlink_to(REPOSITORY / "k8s")
    kustomization = load_yaml((REPOSITORY / "k8s" / "kustomization.yaml").read_text())
    kustomization["components"].remove(f"components/{worker}")
    paths = {field: [f"k8s/{path}" for path in kustomization[field]] for field in ("resources", "components")}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(paths))
    rest = built(tmp_path)
    assert f"kubebus-{worker}" not in json.dumps(rest)
    assert len(of_kind(rest, "Deployment")) == len(SERVICES) - 1
    assert [key_of(each) for each in rest if each not in built("k8s")] == []


@pytest.mark.parametrize("image", ["localhost:5000/team/kubebus:v2", "example.com/kubebus@sha256:" + "0" * 64])
def test_deploy_replaces_our_image_and_no_other(image, tmp_path):
    write_kustomization(REPOSITORY / "k8s", image, tmp_path)
    images = {
        (each["kind"], dig(each, "spec", "template", "spec", "containers")[0]["image"] == image)
        for each in _workloads(tmp_path)
    }
    assert images == {("Deployment", True), ("StatefulSet", False)}


def test_an_overlay_can_move_everything_to_another_namespace(tmp_path):
    (tmp_path / "k8s").symlink_to(REPOSITORY / "k8s")
    (tmp_path / "kustomization.yaml").write_text("{namespace: platform, resources: [k8s]}")
    assert of_kind(built(tmp_path), "Deployment")
    assert "kubebus-system" not in json.dumps(built(tmp_path))


def test_high_availability_has_three_servers_and_two_of_everything_else():
    replicas = {(each["kind"], each["spec"]["replicas"]) for each in _workloads("k8s/overlays/high-availability")}
    assert replicas == {("StatefulSet", 3), ("Deployment", 2)}


def test_on_openshift_no_pod_names_its_user():
    assert not re.search("runAsUser|runAsGroup|fsGroup", json.dumps(built("k8s/overlays/openshift")))


def test_an_outside_nats_leaves_none_of_ours():
    assert "kubebus-nats" not in json.dumps(built("k8s/overlays/external-nats"))


def test_the_pod_monitor_finds_every_service():
    objects = built("k8s/overlays/monitoring")
    (monitor,) = of_kind(objects, "PodMonitor")
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    for each in of_kind(objects, "Deployment"):
        template = each["spec"]["template"]
        assert _selects(monitor["spec"]["selector"], template["metadata"]["labels"])
        assert endpoint["port"] in [port["name"] for port in template["spec"]["containers"][0]["ports"]]
        discovered = {
            "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", name) for name in template["metadata"]["labels"]
        }
        assert {label for rule in endpoint["relabelings"] for label in rule.get("sourceLabels", ())} <= discovered


def _workloads(overlay):
    return of_kind(built(overlay), "Deployment", "StatefulSet")


def _selects(selector, labels):
    return selector["matchLabels"].items() <= labels.items()
