import json
import subprocess

from kubebus.agent.source import Source
from kubebus.output.display import print_table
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


def test_a_message_cannot_steer_the_terminal(capsys):
    print_table(("MESSAGE",), [("a\x1b]0;title\x07\nb",)])
    assert capsys.readouterr().out == "MESSAGE\na ]0;title  b\n"


def test_a_checkout_gives_its_revision_and_its_origin_without_credentials(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    source = Source([str(tmp_path)])
    assert source.revision() == ""
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign"], check=True)
    subprocess.run([*git, "remote", "add", "origin", "https://user:token@Example.com/Shop.git"], check=True)
    assert (len(source.revision()), source.repository()) == (40, "https://example.com/shop")
