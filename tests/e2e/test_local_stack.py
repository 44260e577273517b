"""`up`, `down` and `demo`, as a user runs them. `make test-package` runs the demo to its end."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kubebus.blocking import BlockingClient
from kubebus.errors import CommandError
from kubebus.stack import programs
from kubebus_applicationset.models import GitServer
from kubebus_engine import read_manifests
from kubebus_runtime.api.crds import CRD, OURS, stand_in_crd
from tests.applicationset.pipelines import live_elements
from tests.support.services import kubebus, processes_under
from tests.support.waiting import eventually


@pytest.fixture
def downloaded():
    """Fetches the stack's programs here, so that no command under test has to."""
    for name in programs.CONDA_FORGE:
        programs.program(name)


def test_up_restarts_what_dies_keeps_its_state_and_goes_down(tmp_path, downloaded):
    folder, theirs = tmp_path / "a stack", tmp_path / "crds"
    theirs.mkdir()
    crd = stand_in_crd(GitServer.KIND)
    (theirs / "crd.json").write_text(json.dumps(crd | {"metadata": {"name": crd["metadata"]["name"]}}))
    users_own = tmp_path / "users-kubeconfig"
    users_own.write_text("not to be read")

    def up(*options):
        result = kubebus("up", "--detach", "--dir", folder, *options, env={"KUBECONFIG": str(users_own)})
        assert result.returncode == 0, result.stderr
        assert described()["env"]["KUBEBUS_NATS_URL"] not in result.stdout + result.stderr

    def described():
        return json.loads((folder / "stack.json").read_text())

    def pids(name):
        return [each["pid"] for each in described()["processes"] if each["name"] == name]

    try:
        up("--only", "applicationset", "--replicas", "2", "--crds", theirs)
        first = described()
        assert stat.S_IMODE((folder / "stack.json").stat().st_mode) == 0o600
        assert {path.name for path in Path(first["bin"]).iterdir()} == {"kubectl", "helm"}
        assert len(pids("applicationset")) == 2
        listening = {
            connection.laddr.ip
            for each in first["processes"]
            for connection in psutil.Process(each["pid"]).net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert listening == {"127.0.0.1"}
        again = kubebus("up", "--detach", "--dir", folder)
        assert (again.returncode, "a stack is running" in again.stderr) == (2, True)

        killed = pids("nats")
        os.kill(killed[0], signal.SIGKILL)
        eventually(lambda: pids("nats") != killed)
        with BlockingClient(first["env"]["KUBECONFIG"]) as cluster:
            cluster.apply(*read_manifests("examples/pipeline.yaml"))
            eventually(lambda: len(live_elements(cluster, "shop", "store")) == 4)

        assert kubebus("down", "--dir", folder).returncode == 0
        assert processes_under(folder) == []
        up("--only", "none")
        assert (described()["env"], pids("applicationset")) == (first["env"], [])
        with BlockingClient(first["env"]["KUBECONFIG"]) as cluster:
            assert len(live_elements(cluster, "shop", "store")) == 4
            assert OURS not in cluster.get(CRD, crd["metadata"]["name"])["metadata"].get("labels", {})
    finally:
        kubebus("down", "--dir", folder)
    assert users_own.read_text() == "not to be read"


def test_down_spares_a_process_that_only_has_the_same_id(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        stale = {"name": "etcd", "pid": bystander.pid, "created": 1.0}
        (tmp_path / "stack.json").write_text(json.dumps({"processes": [stale], "supervisor": stale}))
        assert "no stack is running" in kubebus("down", "--dir", tmp_path).stderr
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.parametrize("sig", [signal.SIGINT, signal.SIGKILL], ids=lambda sig: sig.name)
def test_an_interrupted_demo_leaves_no_process(tmp_path, downloaded, sig):
    command = [sys.executable, "-m", "kubebus", "demo"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE) as demo:
        eventually(lambda: "kube-apiserver" in [each.name() for each in processes_under(tmp_path)])
        demo.send_signal(sig)
        assert b"Traceback" not in demo.stderr.read()
    assert demo.returncode != 0
    eventually(lambda: not processes_under(tmp_path))


def test_a_program_that_cannot_be_had_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUS_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CommandError, match=r"(?s)brew install nats-server.*docker compose up"):
        programs.debian_program("nats-server", "usr/sbin/nats-server")
