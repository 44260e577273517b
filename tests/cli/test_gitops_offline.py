import json
import subprocess

from kubebus.agent.source import Source
from kubebus.output.display import print_table
from kubebus_engine import ConnectionOptions
from kubebus_engine.sources.local import PathOptions
from tests.support.services import kubebus


def test_health_takes_objects_without_metadata():
    text = "{apiVersion: v1, kind: Pod, status: {phase: Failed, message: full}}\n---\n{apiVersion: v1, kind: Secret}"
    done = kubebus("health", "-", "-o", "json", input=text)
    unnamed = {"namespace": "", "name": ""}
    assert done.returncode == 0
    assert json.loads(done.stdout) == [
        unnamed | {"kind": "Pod", "status": "Degraded", "message": "full"},
        unnamed | {"kind": "Secret", "status": None, "message": ""},
    ]


def test_a_flag_comes_before_a_script_and_a_script_before_our_rule(tmp_path):
    (tmp_path / "_" / "_").mkdir(parents=True)
    (tmp_path / "_" / "_" / "health.lua").write_text("return {status = 'Suspended'}")
    text = "{apiVersion: apps/v1, kind: Deployment}\n---\n{apiVersion: a.io/v1, kind: Named}"
    done = kubebus("health", "-", "-o", "json", "--scripts", tmp_path, "--reports-status", "Named.a.io", input=text)
    assert [row["status"] for row in json.loads(done.stdout)] == ["Suspended", "Progressing"]
    refused = kubebus("health", "-", "--scripts", tmp_path / "absent", input=text)
    assert refused.returncode == 2 and "absent: there is no such folder" in refused.stderr


def test_a_message_cannot_steer_the_terminal(capsys):
    print_table(("MESSAGE",), [("a\x1b]0;title\x07\nb",)])
    assert capsys.readouterr().out == "MESSAGE\na ]0;title  b\n"


def test_a_checkout_gives_its_revision_and_its_origin_without_credentials(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    source = Source([str(tmp_path)], PathOptions(), "shop", None, ConnectionOptions())
    assert source.revision() == ""
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign"], check=True)
    subprocess.run([*git, "remote", "add", "origin", "https://user:token@Example.com/Shop.git"], check=True)
    assert (len(source.revision()), source.repository()) == (40, "https://example.com/shop")
