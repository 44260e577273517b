"""Follows docs/own-worker.md in a folder outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kubebus.testing
import kubebus_engine
import kubebus_runtime
import kubebus_runtime.testing
from kubebus_engine import Kind, load_yaml, read_manifests
from tests.support.pages import CHECKOUT, blocks, command_lines
from tests.support.services import kubebus_process as command
from tests.support.services import metric, running
from tests.support.waiting import eventually

WATCHER = {"name": "kubebus-watcher", "namespace": "kubebus-system"}
GUIDE = CHECKOUT / "docs" / "own-worker.md"
FILES = {"shared_config.py": ("python", 0), "proxy.yaml": ("yaml", 0), "test_shared_config.py": ("python", 1)}
SHARED_CONFIG, CONFIG_MAP = Kind("example.com/v1", "SharedConfig"), Kind("v1", "ConfigMap")


def test_the_guide_holds_the_packaged_example():
    for name, (language, index) in FILES.items():
        assert blocks(GUIDE, language)[index].text == (CHECKOUT / "examples" / "own-worker" / name).read_text()


@pytest.mark.parametrize("package", [kubebus_engine, kubebus_runtime, kubebus_runtime.testing, kubebus.testing])
def test_the_manual_covers_every_exported_name(package):
    page = CHECKOUT / "docs" / "engine.md" if package is kubebus_engine else GUIDE
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", page.read_text()))))
    assert set(package.__all__) - words == set()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(CHECKOUT / "examples" / "own-worker", tmp_path / "work")


def run_pytest(folder, file):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", file], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout


def test_the_guides_tests_pass_with_no_cluster(folder):
    run_pytest(folder, "test_shared_config.py")


def test_the_guides_test_passes_on_the_stack_fixture(stack, folder):
    (block,) = [each for each in blocks(GUIDE, "python") if "kubebus_stack" in each.text]
    (folder / "test_live.py").write_text(block.text)
    run_pytest(folder, "test_live.py")


def test_the_guide_works_under_exactly_the_roles_that_rbac_prints(stack, cluster, folder):
    """The worker and a watcher run as their ServiceAccounts, in an installation of their own."""
    (folder / "deployment.yaml").write_text(blocks(GUIDE, "yaml")[-1].text)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(stack.bin), os.environ["PATH"]])
    own = {"KUBEBUS_INSTALLATION": "guide"}
    env = os.environ | stack.env | own | {"PATH": path, "KUBECACHEDIR": str(folder / "cache")}

    def shell(line):
        result = subprocess.run(line, shell=True, capture_output=True, text=True, check=False, cwd=folder, env=env)
        assert result.returncode == 0, f"{line}\n{result.stderr}"
        return result.stdout

    def as_account(name):
        kubeconfig = load_yaml(stack.kubeconfig.read_text())
        kubeconfig["users"][0]["user"] = {"token": shell(f"kubectl -n kubebus-system create token {name}").strip()}
        (folder / name).write_text(json.dumps(kubeconfig))
        return own | {"KUBECONFIG": str(folder / name), "PYTHONPATH": str(folder)}

    # The tests' own stack stands in for the one that the guide starts and stops.
    render, _test, _up, run, *steps, _down, crds, rbac, deploy = command_lines(GUIDE)
    assert "namespace: team-blue" in shell(render)
    shell(crds), shell(rbac), shell(f"{deploy} --dry-run=server")
    cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": WATCHER})
    with (
        running(stack, "watcher", as_account("kubebus-watcher")) as watcher,
        running(stack, run.split()[-1], as_account("kubebus-shared-config")) as worker,
    ):
        output = "".join(map(shell, steps))
        assert "url: http://proxy.example.com:3128" in output
        assert "every Namespace with tenant=true" in output
        cluster.patch(CONFIG_MAP, "proxy", "default", {"data": {"url": "changed"}})
        eventually(lambda: cluster.get(CONFIG_MAP, "proxy", "team-green")["data"] == {"url": "changed"})
        assert metric(worker, "kubebus_passes_total", outcome="ready", worker="shared-config")
        assert metric(watcher + worker, "kubebus_api_requests_total", code="403") == 0
        cluster.delete(SHARED_CONFIG, "proxy")
    shell(rbac.replace("apply", "delete"))


def test_a_worker_installs_its_own_crd(stack, cluster, folder):
    (folder / "shared_config.py").write_text(
        (folder / "shared_config.py").read_text().replace("example.com", "example.org")
    )
    with running(stack, "shared_config:worker", {"PYTHONPATH": str(folder), "KUBEBUS_INSTALLATION": "guide"}):
        assert cluster.get(kubebus_runtime.CRD, "sharedconfigs.example.org")
    cluster.delete(kubebus_runtime.CRD, "sharedconfigs.example.org")


def test_rbac_says_when_its_inputs_stop_the_worker_short(folder):
    root = [each for each in read_manifests(folder / "proxy.yaml") if each["kind"] == "SharedConfig"]
    done = command("rbac", "--worker=shared_config:worker", "-", input=json.dumps(root[0]), cwd=folder)
    assert (done.returncode, "ConfigMap default/proxy does not exist" in done.stderr) == (1, True)

    done = command("rbac", "--worker=shared_config:worker", "-", input="", cwd=folder)
    assert (done.returncode, "the input holds no SharedConfig" in done.stderr) == (2, True)
