"""Each way of getting kubebus, from nothing. Too slow for `make test`: `make test-package` runs them."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from kubebus.workers import BUILT_IN
from tests.deploy.shipped import REPOSITORY, dockerfile_stages, run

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


def test_the_dockerfiles_install_steps_give_a_working_command(tmp_path):
    """Replays the build stage below a folder that stands for the root, and then removes all that it does not copy."""

    def rooted(text):
        return re.sub(r"(?<![\w/])/(opt|src)\b", rf"{tmp_path}/\1", text)

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python").symlink_to(PYTHON)
    env, folder = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}", "VIRTUAL_ENV": ""}, tmp_path
    sent = re.findall(r"^!(.*)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)
    for instruction, arguments in dockerfile_stages()["build"]:
        if instruction == "ENV":
            env |= dict(pair.split("=") for pair in rooted(arguments).split())
        elif instruction == "WORKDIR":
            (folder := Path(rooted(arguments))).mkdir()
        elif instruction == "COPY":
            *sources, target = arguments.split()
            assert set(sources) <= set(sent)
            run("cp", "-R", *sources, folder / target)
        else:
            assert instruction == "RUN"
            run("sh", "-ec", rooted(arguments), cwd=folder, env=env)
    shutil.rmtree(folder)
    shutil.rmtree(tmp_path / "opt" / "uv")

    installed = tmp_path / "opt" / "kubebus"
    files = set(installed.rglob("*"))
    examples = run(installed / "bin" / "kubebus", "example", "pipeline", cwd=tmp_path).stdout
    examples += "---\n" + run(installed / "bin" / "kubebus", "example", "gitlab", cwd=tmp_path).stdout
    rendered = run(installed / "bin" / "kubebus", "render", "--expand", "-", cwd=tmp_path, input=examples).stdout
    assert "kind: Application\n" in rendered and "kind: Deployment\n" in rendered
    assert set(installed.rglob("*")) == files, "it had to write bytecode"
    assert list(installed.glob("lib/*/site-packages/kubebus/__pycache__/main.*.pyc"))
    assert not list(installed.glob("lib/*/site-packages/pytest"))
