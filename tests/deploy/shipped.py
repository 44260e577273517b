"""The shipped files, as the real tools read them."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

from kubebus.stack.programs import conda_program, debian_program, program
from kubebus.workers import BUILT_IN
from kubebus_engine.manifests.files import parse_documents

REPOSITORY = Path(__file__).resolve().parents[2]
SERVICES = ("watcher", *BUILT_IN)
OWN_NAMESPACE = "kubebus-system"
OVERLAYS = ["k8s", *(f"k8s/overlays/{each.name}" for each in sorted((REPOSITORY / "k8s" / "overlays").iterdir()))]
_CONDA_FORGE = {"docker-compose": "5.5.1", "actionlint": "1.7.12"}


def tool(name):
    if name == "promtool":
        return debian_program("prometheus", "usr/bin/promtool")
    return conda_program(name, name, _CONDA_FORGE[name]) if name in _CONDA_FORGE else program(name)


def run(*command, env=None, cwd=REPOSITORY, **options):
    """It must succeed."""
    env = os.environ | (env or {})
    done = subprocess.run(list(map(str, command)), env=env, cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout}\n{done.stderr}"
    return done


def kubectl(kubeconfig, *arguments, **options):
    cache = Path(kubeconfig).with_name("kubectl-cache")
    return run(tool("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}", *arguments, **options)


@functools.cache
def built(overlay):
    return [each.manifest for each in parse_documents(run(tool("kubectl"), "kustomize", overlay).stdout)]


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def compose_config(*files, env=None):
    flags = [f"--file={file}" for file in ("docker-compose.yml", *files)]
    return json.loads(run(tool("docker-compose"), *flags, "config", "--format=json", env=env).stdout)


def dockerfile_stages():
    """A list of (instruction, arguments) for each stage, by name. The last stage's name is ""."""
    stages = {}
    for line in (REPOSITORY / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        instruction, _, arguments = line.partition(" ")
        if instruction == "FROM":
            steps = stages[arguments.partition(" AS ")[2]] = []
        elif instruction.isupper():
            steps.append((instruction, arguments))
    return stages


def may(cluster, account, request, namespace="shop"):
    """`request` is written as for `kubectl auth can-i`: verb resource.group/subresource."""
    verb, resource, group, subresource = re.fullmatch(r"(\w+) (\w+)\.?([^/]*)/?(.*)", request).groups()
    attributes = {
        "verb": verb,
        "resource": resource,
        "group": group,
        "subresource": subresource,
        "namespace": namespace,
    }
    spec = {"user": f"system:serviceaccount:{OWN_NAMESPACE}:kubebus-{account}", "resourceAttributes": attributes}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "metadata": {"name": ""},
        "spec": spec,
    }
    return cluster.run(cluster.client.create(review))["status"]["allowed"]
