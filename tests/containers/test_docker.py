"""The image, the Compose stack and the tests' own NATS container, on a real Docker engine."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from kubebus.stack.supervisor import Process, Supervisor
from tests.containers import images
from tests.containers.node import succeeds, wait
from tests.containers.programs import programs
from tests.deploy.prometheus import ask, scraped
from tests.deploy.shipped import REPOSITORY, SERVICES, run


@pytest.fixture(scope="module")
def docker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docker")
    (folder / "cli-plugins").mkdir()
    (folder / "cli-plugins" / "docker-compose").symlink_to(programs()["docker-compose"])
    limits = ["--oom-score-adjust=0", "--default-ulimit=nofile=4096:4096"]
    command = ["dockerd", *limits, f"--init-path={programs()['tini-static']}", "--storage-driver=overlay2"]
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(Supervisor()) as supervisor:
        patch.setenv("DOCKER_CONFIG", str(folder))
        patch.setenv("DOCKER_HOST", "unix:///run/docker.sock")
        supervisor.start(Process("dockerd", command, folder / "log", succeeds("docker", "info"), stop_seconds=30))
        load(images.CURRENT)
        yield


def load(*names):
    for name in names:
        run("docker", "load", "--input", images.archive(name))


def in_image(*command, **options):
    return run("docker", "run", "--rm", "--interactive", "--read-only", "--network=none", *command, **options).stdout


def test_the_image_renders_the_examples_and_holds_only_what_it_runs(docker):
    examples = "---\n".join((REPOSITORY / "examples" / name).read_text() for name in ("pipeline.yaml", "gitlab.yaml"))
    rendered = in_image(images.CURRENT, "render", "--expand", "-", input=examples)
    assert "kind: Application\n" in rendered and "kind: Deployment\n" in rendered

    files = in_image("--entrypoint=find", images.CURRENT, "/opt").split()
    ours = [each for each in files if "/site-packages/kubebus" in each]
    compiled = {each.replace("/__pycache__", "").rsplit(".", 2)[0] for each in ours if each.endswith(".pyc")}
    assert compiled and {each.removesuffix(".py") for each in ours if each.endswith(".py")} == compiled
    assert not [each for each in files if each == "/opt/uv" or each.endswith("/site-packages/pytest")]
    assert "CERT" not in in_image("--entrypoint=env", images.CURRENT)


def test_the_programs_for_sources_work_with_a_read_only_root(docker):
    script = """
        git init --quiet /tmp/app
        cd /tmp/app
        helm create chart >&2
        helm template shop chart > all.yaml
        echo '{resources: [all.yaml], namePrefix: our-}' > kustomization.yaml
        git add .
        git -c user.name=me -c user.email=me@example.com commit --quiet --message=first
        git clone --quiet . ../copy
        kubectl kustomize ../copy
        ssh -G git.example.com
    """
    printed = in_image("--tmpfs=/tmp", "--entrypoint=sh", images.CURRENT, "-ec", script)
    assert "name: our-shop-chart\n" in printed and "hostname git.example.com\n" in printed


@pytest.mark.parametrize("has_image", [False, True])
def test_make_test_takes_nats_from_the_engine_only_if_the_image_can_be_had(docker, has_image, tmp_path):
    run("docker", "rmi", "--force", images.SHIPPED["nats"])
    if has_image:
        load(images.SHIPPED["nats"])
    # The stack is ready only once its watcher has connected to NATS.
    (tmp_path / "test_it.py").write_text(
        f"def test_it(stack):\n    assert bool(stack.processes('nats')) != {has_image}"
    )
    run(sys.executable, "-m", "pytest", "-p", "tests.conftest", "-p", "no:cacheprovider", tmp_path)
    assert run("docker", "ps", "--all", "--quiet").stdout == ""


@pytest.fixture
def compose(docker, tmp_path, monkeypatch):
    """The shipped file. This engine is too old to build the Dockerfile, and Grafana has no stand-in."""
    override = "services:\n  setup: {build: !reset null, pull_policy: never}\n"
    if not images.archive(images.SHIPPED["grafana"]).exists():
        override += "  grafana: {profiles: [unused]}\n"
    (tmp_path / "override.yml").write_text(override)
    monkeypatch.setenv("COMPOSE_FILE", f"docker-compose.yml{os.pathsep}{tmp_path / 'override.yml'}")
    load(*{each for each in images.SHIPPED.values() if images.archive(each).exists()} - {images.CURRENT})
    yield lambda *arguments: run("docker", "compose", *arguments).stdout
    print(run("docker", "compose", "logs", "--tail=20").stdout)
    run("docker", "compose", "down", "--volumes", "--timeout=0")


def test_the_compose_stack_passes_its_smoke_test(compose):
    run("compose/smoke-test.sh")

    prometheus = "http://127.0.0.1:9090"
    assert scraped(prometheus, "service") == set(SERVICES)
    assert ask(prometheus, "rules")["groups"][0]["name"] == "kubebus"
    examples = "".join(f"{file.read_text()}\n---\n" for file in REPOSITORY.glob("examples/*.yaml"))
    run("docker", "compose", "exec", "-T", "routes", "kubectl", "get", "--filename=-", input=examples)

    _, *check = json.loads(compose("config", "--format=json"))["services"]["routes"]["healthcheck"]["test"]
    compose("stop", "nats")
    wait(lambda: subprocess.run(["docker", "compose", "exec", "-T", "routes", *check]).returncode == 1)
    compose("stop", "routes")
    assert compose("ps", "--all", "--format={{.ExitCode}}", "routes").strip() == "0"
