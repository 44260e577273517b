"""helm's post-renderer: `python -m kubebus_helm_template.helm.post_render PLAN` patches the manifests on its input."""

import json
import subprocess
import sys
from pathlib import Path

from kubebus_engine import InputError, dump_yaml, load_documents
from kubebus_helm_template.inputs.exclusions import excluded_paths, without
from kubebus_helm_template.models import DriftExclusion


def post_render(manifests: str, plan_file: Path) -> str:
    plan, folder = json.loads(plan_file.read_bytes()), plan_file.parent
    if plan["patches"] and manifests.strip():
        (folder / "manifests.yaml").write_text(manifests, encoding="utf-8")
        kustomization = {"resources": ["manifests.yaml"], "patches": plan["patches"]}
        (folder / "kustomization.yaml").write_text(dump_yaml(kustomization), encoding="utf-8")
        done = subprocess.run([plan["kubectl"], "kustomize", str(folder)], capture_output=True, check=False)
        if done.returncode:
            raise InputError(done.stderr.decode(errors="replace").removeprefix("error: ").strip())
        manifests = done.stdout.decode()
    if exclusions := [DriftExclusion.model_validate(each) for each in plan["exclusions"]]:
        objects = (each for _, each in load_documents(manifests))
        cut = (without(each, excluded_paths(each, plan["namespace"], exclusions)) for each in objects)
        manifests = "---\n".join(map(dump_yaml, cut))
    return manifests


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(post_render(sys.stdin.buffer.read().decode(), Path(sys.argv[1])).encode())
    except InputError as error:
        # helm does not pass a plugin's complaint on.
        Path(sys.argv[1]).with_name("error").write_text(str(error), encoding="utf-8")
        sys.exit(1)
