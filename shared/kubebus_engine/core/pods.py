"""Finds the Pod template and the containers in a workload. The manifest may be malformed."""

from typing import Any

from kubebus_engine.core.objects import Manifest, dig, kind_of, maps_in

_TEMPLATE = ("spec", "template")
_POD_TEMPLATES: dict[tuple[str, str], tuple[str, ...]] = {
    ("", "Pod"): (),
    ("", "PodTemplate"): ("template",),
    ("", "ReplicationController"): _TEMPLATE,
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("apps.openshift.io", "DeploymentConfig"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
    ("batch", "Job"): _TEMPLATE,
}


def pod_template(manifest: Manifest) -> Any:
    """None for a kind that runs no Pods. A Pod is its own template."""
    path = _POD_TEMPLATES.get(kind_of(manifest).group_kind)
    return None if path is None else dig(manifest, *path)


def containers_of(template: Any) -> list[Manifest]:
    return maps_in(dig(template, "spec", "initContainers")) + maps_in(dig(template, "spec", "containers"))
