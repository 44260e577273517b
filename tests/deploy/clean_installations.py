"""Each way of getting kubebus, from nothing. Too slow for `make test`: `make test-package` runs them."""

import re
import sys
from pathlib import Path

import pytest

from kubebus.workers import BUILT_IN
from tests.deploy.shipped import REPOSITORY, run

pytestmark = pytest.mark.timeout(900)
UV = Path(sys.executable).with_name("uv")
PYTHON = Path(sys.base_prefix) / "bin" / "python3"


def assert_demo_runs_after_installing(requirement, folder):
    run(PYTHON, "-m", "venv", folder / "venv")
    run(folder / "venv" / "bin" / "pip", "install", "--no-compile", requirement, cwd=folder)
    (folder / "elsewhere").mkdir()
    output = run(folder / "venv" / "bin" / "kubebus", "demo", cwd=folder / "elsewhere").stdout
    assert re.search(r"All \d+ steps happened", output)
    assert all(f"\n{worker}: " in output for worker in BUILT_IN)
    assert not list((folder / "elsewhere").iterdir())


def test_a_wheel_runs_the_demo(tmp_path):
    run(UV, "build", "--python", PYTHON, "--out-dir", tmp_path / "dist")
    assert_demo_runs_after_installing(*tmp_path.glob("dist/*.whl"), tmp_path)


def test_an_install_from_git_runs_the_demo(tmp_path):
    commit = run("git", "rev-parse", "HEAD").stdout.strip()
    assert_demo_runs_after_installing(f"git+{REPOSITORY.as_uri()}@{commit}", tmp_path)
