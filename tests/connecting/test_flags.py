"""The connection flags, on every command that talks to a cluster."""

import os
import subprocess
import sys

import pytest
import typer

from kubebus.main import app
from tests.support.in_process import kubebus

FLAGS = {"--kubeconfig", "--context", "--as", "--as-group", "--as-uid", "--request-timeout"}
IMPERSONATION = ("--as", "jo", "--as-group", "a", "--as-group=b", "--as-uid", "7")


def test_a_command_has_all_of_the_flags_or_none():
    commands = typer.main.get_command(app).commands
    found = {
        name: FLAGS & {flag for each in command.params for flag in each.opts} for name, command in commands.items()
    }
    assert {name for name, flags in found.items() if flags and flags != FLAGS} == set()
    assert {"run", "render", "sync", "diff", "delete", "tree", "install", "ui"} <= {
        name for name in found if found[name]
    }


def test_the_flags_reach_the_server_and_a_plugin_reaches_the_terminal(machine, capfd):
    path = machine.write(".kube/other", machine.config(machine.plugin("echo 'Open this page' >&2")))
    machine.api.answers.append(403)
    done = kubebus("tree", "pod/a", "--kubeconfig", path, "--context=main", *IMPERSONATION, env={})
    assert (done.returncode, capfd.readouterr().err) == (2, "Open this page\n")
    ours = machine.take_seen()["api"]
    assert ours | {"path": "/version"} == machine.kubectl("--kubeconfig", path, *IMPERSONATION)["api"]


@pytest.mark.parametrize(
    ("timeout", "problem"),
    [("100ms", "did not answer in time"), ("-1s", "must be a duration"), ("soon", "must be a duration")],
)
def test_request_timeout(machine, timeout, problem):
    machine.use()
    machine.api.answers += ["hang"] * 2
    done = kubebus("tree", "pod/a", f"--request-timeout={timeout}", env={})
    assert done.returncode == 2
    assert problem in done.stderr


def test_a_service_logs_what_its_plugin_says(machine):
    machine.use(machine.plugin("echo 'token expired' >&2; exit 1"))
    command = [sys.executable, "-m", "kubebus", "run", "watcher", *IMPERSONATION]
    env = os.environ | {
        "KUBEBUS_NATS_URL": f"nats://127.0.0.1:{machine.api.port}",
        "KUBEBUS_HTTP_ADDRESS": "127.0.0.1:0",
    }
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert '/plugin: token expired"' in done.stderr
    assert done.stderr.endswith("it ended with status 1: token expired\n")
