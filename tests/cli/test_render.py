import json
import subprocess
from pathlib import Path

import pytest

from kubebus_engine.manifests.yaml_load import load_documents
from tests.runtime.on_built_in_kinds import deployment
from tests.support.services import kubebus

EXAMPLE = Path("examples/pipeline.yaml")


def test_yaml_and_json_hold_the_same_objects_and_need_no_cluster():
    as_yaml = kubebus("render", EXAMPLE, "--expand")
    as_json = kubebus("render", "-", "--expand", "-o", "json", input=EXAMPLE.read_text())
    listed = json.loads(as_json.stdout)
    assert (as_yaml.returncode, as_yaml.stderr, listed["kind"]) == (0, "", "List")
    assert [value for _, value in load_documents(as_yaml.stdout)] == listed["items"]
    assert [each["kind"] for each in listed["items"]] == [
        *["Namespace", "ConfigMap"] * 2,
        "ApplicationSet",
        *["Application"] * 4,
    ]


def test_a_patched_object_is_shown():
    given = json.dumps(deployment("shop", labels={"stamp": "me"}))
    done = kubebus("render", "-", "--worker=tests.runtime.on_built_in_kinds:stamper", "-o", "json", input=given)
    (shown,) = json.loads(done.stdout)["items"]
    assert shown["spec"]["template"]["metadata"]["annotations"] == {"stamped": "yes"}


def test_what_kubectl_exports_renders_as_the_files_do(stack, cluster):
    def spec(*arguments, **options):
        items = json.loads(kubebus("render", *arguments, "-o", "json", **options).stdout)["items"]
        return [each["spec"] for each in items if each["kind"] == "ApplicationSet"]

    def kubectl(*arguments, **options):
        command = [stack.bin / "kubectl", f"--kubeconfig={stack.kubeconfig}", f"--cache-dir={stack.folder / 'kubectl'}"]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True, **options).stdout

    text = EXAMPLE.read_text().replace("shop", "exported")
    kubectl("apply", "-f-", input=text)
    exported = kubectl("get", "cdpipelines,stages,codebases,codebaseimagestreams,gitservers", "-nexported", "-oyaml")
    kubectl("delete", "namespace", "exported", "--wait=false")
    expected = spec("-", input=text)
    assert len(expected) == 1
    assert spec("-", input=exported) == expected


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("[cart, web]", "[cart, wbe]", 1, "CDPipeline shop/store: Codebase shop/wbe does not exist"),
        ("sshPort: 22", "sshPort: many", 1, "GitServer shop/forge: spec.sshPort must be a valid integer"),
        ("  gitUser: git", "\tgitUser: git", 2, "broken.yaml:14: not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, old, new, code, message):
    (tmp_path / "broken.yaml").write_text(EXAMPLE.read_text().replace(old, new))
    result = kubebus("render", tmp_path)
    assert result.returncode == code
    assert message in result.stderr
    assert all(line.startswith(f"error: {tmp_path}/broken.yaml:") for line in result.stderr.splitlines())
