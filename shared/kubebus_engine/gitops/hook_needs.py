"""What a hook cannot run without: its Namespace, its ServiceAccount and that account's roles, and what it mounts."""

from collections.abc import Iterable, Iterator
from typing import Any

from kubebus_engine.core.objects import NAMESPACE, GroupKind, Key, Manifest, dig, key_of, maps_in
from kubebus_engine.core.pods import pod_template

_RBAC = "rbac.authorization.k8s.io"
_ACCOUNT = GroupKind("", "ServiceAccount")
# By the field that holds a name, or a map with a `name`.
_IN_THE_NAMESPACE = {
    field: GroupKind("", kind)
    for kind, fields in {
        "ConfigMap": "configMap configMapKeyRef configMapRef",
        "PersistentVolumeClaim": "claimName",
        "Secret": "imagePullSecrets secret secretKeyRef secretName secretRef",
        "ServiceAccount": "serviceAccount serviceAccountName",
    }.items()
    for field in fields.split()
}
_CLUSTER_SCOPED = {
    "priorityClassName": GroupKind("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": GroupKind("node.k8s.io", "RuntimeClass"),
    "storageClassName": GroupKind("storage.k8s.io", "StorageClass"),
    "volumeName": GroupKind("", "PersistentVolume"),
}


def needed_by(hooks: Iterable[Manifest], objects: Iterable[Manifest]) -> set[Key]:
    """Those of `objects` that the hooks need, directly or through each other. All must name their namespaces."""
    by_key = {key_of(each): each for each in objects}
    needed: set[Key] = set()
    users = list(hooks)
    while users:
        references = {key for user in users for key in _references(user)}
        references |= {key for key, each in by_key.items() if not references.isdisjoint(_bound_accounts(each))}
        found = (references & by_key.keys()) - needed
        needed |= found
        users = [by_key[key] for key in found]
    return needed


def _references(manifest: Manifest) -> Iterator[Key]:
    key = key_of(manifest)
    yield Key(*NAMESPACE, "", key.namespace)
    if (template := pod_template(manifest)) and not dig(template, "spec", "serviceAccountName"):
        yield Key(*_ACCOUNT, key.namespace, "default")
    if key.group == _RBAC and (kind := dig(manifest, "roleRef", "kind")):
        yield Key(_RBAC, kind, key.namespace if kind == "Role" else "", str(dig(manifest, "roleRef", "name")))
    for field, name in _names({part: manifest.get(part) for part in ("spec", "imagePullSecrets")}):
        if field in _IN_THE_NAMESPACE:
            yield Key(*_IN_THE_NAMESPACE[field], key.namespace, name)
        elif field in _CLUSTER_SCOPED:
            yield Key(*_CLUSTER_SCOPED[field], "", name)


def _names(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    """Each text with the field that holds it. A `name` counts as its parent's."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for item in value:
            yield from _names(item, field)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _names(item, field if name == "name" else name)


def _bound_accounts(binding: Manifest) -> Iterator[Key]:
    key = key_of(binding)
    for subject in maps_in(binding.get("subjects")) if key.group == _RBAC else ():
        if subject.get("kind") == _ACCOUNT.kind:
            yield Key(*_ACCOUNT, subject.get("namespace") or key.namespace, str(subject.get("name")))
