"""The fields that Kubernetes lets nobody change. `plan --validate` asks a real API server instead."""

from typing import Any

from kubebus_engine import Manifest, dig, kind_of
from kubebus_engine.core.objects import maps_in, merge_patch

_RBAC = "rbac.authorization.k8s.io"
_STORAGE = "storage.k8s.io"
_FIXED = {
    ("", "PersistentVolume"): "spec.volumeMode spec.csi.driver spec.csi.volumeHandle spec.hostPath spec.local spec.nfs",
    ("", "PersistentVolumeClaim"): "spec.accessModes spec.dataSource spec.selector spec.volumeMode",
    ("", "Secret"): "type",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "spec.scope spec.names.kind",
    ("apps", "DaemonSet"): "spec.selector",
    ("apps", "Deployment"): "spec.selector",
    ("apps", "ReplicaSet"): "spec.selector",
    ("apps", "StatefulSet"): "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates",
    ("batch", "Job"): "spec.selector spec.template spec.completions spec.completionMode spec.podFailurePolicy",
    ("networking.k8s.io", "IngressClass"): "spec.controller",
    ("node.k8s.io", "RuntimeClass"): "handler",
    (_RBAC, "ClusterRoleBinding"): "roleRef.kind roleRef.name",
    (_RBAC, "RoleBinding"): "roleRef.kind roleRef.name",
    ("scheduling.k8s.io", "PriorityClass"): "value preemptionPolicy",
    (_STORAGE, "CSIDriver"): "spec.attachRequired",
    (_STORAGE, "StorageClass"): "provisioner parameters reclaimPolicy volumeBindingMode",
}
# The server fills these in, so a file may start to name the value that it has.
_FIXED_ONCE_SET = {
    ("", "PersistentVolumeClaim"): "spec.storageClassName spec.volumeName",
    ("", "Service"): "spec.clusterIP spec.loadBalancerClass",
}
_DEFAULTS = {
    "type": "Opaque",
    "volumeMode": "Filesystem",
    "podManagementPolicy": "OrderedReady",
    "completions": 1,
    "completionMode": "NonIndexed",
    "preemptionPolicy": "PreemptLowerPriority",
    "attachRequired": True,
    "reclaimPolicy": "Delete",
    "volumeBindingMode": "Immediate",
}
_CLAIM = {"volumeMode": _DEFAULTS["volumeMode"]}
_SAME_AS_ABSENT = ("metadata", "annotations", "labels", "resources", "nodeSelector", "parameters")


def immutable_fields(before: Manifest, after: Manifest) -> list[str]:
    kind = kind_of(after).group_kind
    before, after = as_stored(before), as_stored(after)
    fields = _FIXED.get(kind, "").split()
    fields += [each for each in _FIXED_ONCE_SET.get(kind, "").split() if _at(before, each) and _at(after, each)]
    if kind in (("", "Secret"), ("", "ConfigMap")) and before.get("immutable") is True:
        fields += ["data", "binaryData", "immutable"]
    found = [each for each in fields if _at(before, each) != _at(after, each)]
    was_headless, is_headless = (_at(each, "spec.clusterIP") == "None" for each in (before, after))
    if kind == ("", "Service") and was_headless != is_headless:
        found.append("spec.clusterIP")
    if kind == ("", "Pod") and _without_images(before) != _without_images(after):
        found.append("spec")
    return list(dict.fromkeys(found))


def as_stored(value: Any) -> Any:
    """Without the nulls and empty values that the API server drops."""
    if isinstance(value, dict):
        kept = {name: as_stored(each) for name, each in value.items() if each is not None and each != []}
        return {name: each for name, each in kept.items() if each != {} or name not in _SAME_AS_ABSENT}
    return list(map(as_stored, value)) if isinstance(value, list) else value


def _at(manifest: Manifest, field: str) -> Any:
    *_, last = path = field.split(".")
    value = dig(manifest, *path, default=_DEFAULTS.get(last))
    if last == "volumeClaimTemplates":  # charts differ in whether they spell out a claim's kind and mode
        return [(each.get("metadata"), merge_patch(_CLAIM, each.get("spec"))) for each in maps_in(value)]
    return value


def _without_images(pod: Manifest) -> Any:
    spec = pod.get("spec")
    if not isinstance(spec, dict):
        return spec
    lists = {
        name: [each | {"image": ""} for each in maps_in(spec.get(name))] for name in ("containers", "initContainers")
    }
    return spec | lists | {"tolerations": None, "activeDeadlineSeconds": None}
