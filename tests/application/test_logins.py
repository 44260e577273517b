"""`execProviderConfig` and `awsAuthConfig`: which commands run, and what they are given."""

import json

import pytest
from pydantic import ValidationError

from kubebus_application.inputs.clusters import RegisteredCluster
from kubebus_application.inputs.logins import SETTING
from kubebus_application.inputs.secrets import Entry
from kubebus_application.models import InvalidSpec
from kubebus_application.settings import Settings
from kubebus_engine import Client, ConnectionFailed

V1 = "client.authentication.k8s.io/v1"
CLOUDS = ("aws", "argocd-k8s-auth", "kubelogin", "gke-gcloud-auth-plugin", "TEAM=* $VAULT_* /opt/login --site *")
TOKEN = "aws eks get-token --cluster-name prod"


def kubeconfig(config, allowed=CLOUDS):
    data = {"name": b"far", "server": b"https://127.0.0.1:1", "config": json.dumps(config).encode()}
    return RegisteredCluster(Entry({"name": "far"}, data), login_commands=allowed).kubeconfig()


def running(line, **env):
    command, *args = line.split()
    return {"execProviderConfig": {"command": command, "args": args, "env": env, "apiVersion": V1}}


def line_of(config):
    section = config["users"][0]["user"]["exec"]
    return " ".join([section["command"], *section["args"]])


@pytest.mark.parametrize(
    ("line", "env"),
    [
        ("aws --region eu-west-1 eks get-token --cluster-name prod --output json", {"AWS_PROFILE": "prod"}),
        ("argocd-k8s-auth aws --cluster-name=prod", {"AWS_SECRET_ACCESS_KEY": "/a+b"}),
        ("argocd-k8s-auth gcp", {}),
        ("argocd-k8s-auth azure", {"AAD_LOGIN_METHOD": "workloadidentity", "AZURE_FEDERATED_TOKEN_FILE": "/own"}),
        ("kubelogin get-token --login spn --server-id 6dae42f8-4368-4678-94ff-3960e28e3630", {}),
        ("gke-gcloud-auth-plugin --use_application_default_credentials", {}),
        ("/opt/login --site eu", {"TEAM": "shop"}),
    ],
)
def test_the_usual_logins_are_allowed(monkeypatch, line, env):
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", "/own")
    assert line_of(kubeconfig(running(line, **env))) == line


@pytest.mark.parametrize(
    ("line", "env", "cause"),
    [
        ("sh -c true", {}, "runs sh"),
        ("/tmp/aws eks get-token", {}, "runs /tmp/aws"),
        ("aws s3 ls", {}, "do not fit aws eks get-token"),
        (f"{TOKEN} --endpoint-url x", {}, "do not fit"),
        (f"{TOKEN} --profile --debug", {}, "do not fit"),
        ("aws eks get-token --cluster-name file://name", {}, "do not fit"),
        ("kubelogin get-token --login azurecli", {}, "do not fit"),
        ("kubelogin get-token --server-id other", {}, "do not fit"),
        ("/opt/login --site --other", {}, "do not fit"),
        ("/opt/login --site eu more", {}, "do not fit"),
        *((TOKEN, {name: "x"}, f"set {name}") for name in ("PATH", "HOME", "LD_PRELOAD", "AWS_CONFIG_FILE")),
        ("argocd-k8s-auth azure", {"AZURE_FEDERATED_TOKEN_FILE": "/other"}, "set AZURE_FEDERATED_TOKEN_FILE"),
        ("/opt/login --site eu", {"VAULT_ADDR": "x"}, "set VAULT_ADDR"),
    ],
)
def test_anything_else_is_refused_with_the_setting(line, env, cause):
    with pytest.raises(InvalidSpec, match=f"Secret far: .*{cause}.*{SETTING}"):
        kubeconfig(running(line, **env))


def test_aws_auth_config_uses_the_program_that_is_allowed():
    config = {"awsAuthConfig": {"clusterName": "prod", "roleARN": "arn:aws:iam::1:role/a"}}
    flags = "--cluster-name prod --role-arn arn:aws:iam::1:role/a"
    assert line_of(kubeconfig(config)) == f"argocd-k8s-auth aws {flags}"
    assert line_of(kubeconfig(config, ["/opt/aws"])) == f"/opt/aws eks get-token {flags}"
    with pytest.raises(InvalidSpec, match=f"awsAuthConfig.*{SETTING}"):
        kubeconfig(config, Settings().login_commands)


def test_the_setting_must_name_its_commands(monkeypatch):
    monkeypatch.setenv(SETTING, "aws, /opt/login --site *")
    assert Settings().login_commands == ("aws", "/opt/login --site *")
    with pytest.raises(ValidationError, match="must name one command"):
        Settings(login_commands="*")


async def test_a_command_gets_only_its_clouds_variables_and_its_errors_show_no_key(monkeypatch, tmp_path, caplog):
    (program := tmp_path / "aws").write_text(
        f'#!/bin/sh\nenv > {tmp_path}/env\necho "bad $AWS_SECRET_ACCESS_KEY" >&2\nexit 1'
    )
    program.chmod(0o755)
    for name in ("KUBEBUS_NATS_URL", "KUBECONFIG", "AZURE_CLIENT_SECRET", "AWS_ROLE_ARN"):
        monkeypatch.setenv(name, "the worker's")
    config = running(f"{program} eks get-token", AWS_SECRET_ACCESS_KEY="x7Qz-91kk-secret")
    with pytest.raises(ConnectionFailed, match=r"status 1: bad \++$"):
        async with Client(kubeconfig(config, [str(program)])) as client:
            await client.version()
    given = (tmp_path / "env").read_text().splitlines()
    assert [each for each in given if "the worker's" in each] == ["AWS_ROLE_ARN=the worker's"]
    assert "x7Qz" not in caplog.text
