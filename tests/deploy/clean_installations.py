"""Each way of getting kubebus, from nothing. Too slow for `make test`: `make test-package` runs them."""

import re
import sys
from pathlib import Path

import pytest

from k8s.generate import VERSION
from kubebus.demo.plan import prepare
from kubebus.workers import NAMES
from tests.deploy.shipped import REPOSITORY, run
from tests.support.services import processes_under

pytestmark = pytest.mark.timeout(900)
UV = Path(sys.executable).with_name("uv")
PYTHON = Path(sys.base_prefix) / "bin" / "python3"


def wheel(folder):
    run(UV, "build", "--python", PYTHON, "--out-dir", folder)
    return folder / f"kubebus-{VERSION}-py3-none-any.whl"


def git_url(_):
    return f"git+{REPOSITORY.as_uri()}@{run('git', 'rev-parse', 'HEAD').stdout.strip()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def kubebus(request, tmp_path_factory):
    """The command, in an environment of its own that has nothing from the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    run(PYTHON, "-m", "venv", folder / "venv")
    run(folder / "venv" / "bin" / "pip", "install", "--no-compile", request.param(folder / "dist"), cwd=folder)
    return folder / "venv" / "bin" / "kubebus"


def test_it_knows_its_version_and_plans_a_change(kubebus, tmp_path):
    assert run(kubebus, "--version", cwd=tmp_path).stdout == f"kubebus {VERSION}\n"
    prepare(tmp_path / "gitops")
    output = run(kubebus, "plan", cwd=tmp_path / "gitops").stdout
    assert output.startswith("Plan: 2 to update, 1 to delete in 2 clusters")
    assert "data-loss: PersistentVolumeClaim shop/archive on eu" in output


def test_the_demo_shows_every_worker_and_leaves_nothing_behind(kubebus, tmp_path, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    output = run(kubebus, "demo", cwd=tmp_path, env={"TMPDIR": str(scratch)}).stdout
    assert re.search(r"All \d+ steps happened", output)
    assert all(f"\n{worker}: " in output for worker in NAMES)
    assert (processes_under(scratch), list(scratch.glob("kubebus-demo-*")), list(tmp_path.iterdir())) == ([], [], [])
