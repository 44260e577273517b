"""The packaged example, with changes, and what the worker makes of it offline."""

import asyncio

from kubebus.demo.tour import example
from kubebus_appserver import build_worker
from kubebus_engine.core.objects import merge_patch
from kubebus_engine.manifests.files import Document
from kubebus_runtime.offline.render import render

EXAMPLE = example("gitlab.yaml")[1:]


def secret(name, values, namespace="code"):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}


def inputs(spec=None, secrets=None, namespace="code", metadata=None):
    """The GitLab comes last. `spec` is a merge patch, and `secrets` gives whole Secrets, or None to leave one out."""
    *given, gitlab = EXAMPLE
    values = {each["metadata"]["name"]: each["stringData"] for each in given} | (secrets or {})
    gitlab = merge_patch(gitlab, {"metadata": {"namespace": namespace} | (metadata or {}), "spec": spec or {}})
    return [*(secret(name, each, namespace) for name, each in values.items() if each is not None), gitlab]


def storage(**fields):
    return {"appConfig": {"objectStore": fields}}


def with_pod_template(objects, patch):
    """As it is, where a merge patch would lose its nulls."""
    *secrets, gitlab = objects
    return [*secrets, gitlab | {"spec": gitlab["spec"] | {"appServer": {"podTemplate": patch}}}]


def offline(objects):
    return asyncio.run(render([build_worker()], [Document(each, "test", 1) for each in objects]))


def rendered(objects):
    """By kind, but ConfigMaps and Secrets by name."""
    result = offline(objects)
    assert result.problems == []
    return {
        each["metadata"]["name"] if each["kind"] in ("ConfigMap", "Secret") else each["kind"]: each
        for each in result.objects
    }


def problem(objects):
    result = offline(objects)
    assert [each for each in result.objects if each["kind"] != "Secret"] == []
    [text] = result.problems
    return text


def pod(workload):
    return workload["spec"]["template"]["spec"]


def containers(workload):
    return {each["name"]: each for each in (*pod(workload)["initContainers"], *pod(workload)["containers"])}


def env(container):
    return {each["name"]: each["value"] for each in container.get("env", ())}


def digest(workload):
    return workload["spec"]["template"]["metadata"]["annotations"]["gitlab.com/config-digest"]
