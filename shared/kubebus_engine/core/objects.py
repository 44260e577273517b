"""Kubernetes objects as plain JSON data, and the names that identify them."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

Manifest = dict[str, Any]


class GroupKind(NamedTuple):
    group: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


class Kind(NamedTuple):
    """A kind in one API version, such as `Kind("apps/v1", "Deployment")`."""

    api_version: str
    kind: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    def key(self, name: str, namespace: str = "") -> "Key":
        return Key(self.group, self.kind, namespace, name)

    def manifest(self, name: str, namespace: str = "", **metadata: object) -> Manifest:
        """An object with only its metadata. Add the rest with `|`."""
        named = {"name": name, "namespace": namespace} if namespace else {"name": name}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": named | metadata}

    def __str__(self) -> str:
        return f"{self.kind} ({self.api_version})"


class Key(NamedTuple):
    """One object, whatever its API version. The namespace is empty when it is cluster-scoped."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    @property
    def path(self) -> str:
        return "/".join(self)

    def as_json(self) -> dict[str, Any]:
        return self._asdict()

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
VOLUMES = (GroupKind("", "PersistentVolumeClaim"), GroupKind("", "PersistentVolume"))
NAMESPACE = GroupKind("", "Namespace")
SERVICE = GroupKind("", "Service")


def kind_of(manifest: Manifest) -> Kind:
    return Kind(manifest.get("apiVersion") or "", manifest.get("kind") or "")


def key_of(manifest: Manifest) -> Key:
    metadata = manifest.get("metadata") or {}
    group = (manifest.get("apiVersion") or "").rpartition("/")[0]  # a pass asks often, so no Kind is made on the way
    return Key(group, manifest.get("kind") or "", metadata.get("namespace") or "", metadata.get("name") or "")


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where it is null or any step is missing or not a map."""
    for step in path:
        if not isinstance(value, dict):
            return default
        value = value.get(step)
    return default if value is None else value


def maps_in(value: Any) -> list[Manifest]:
    """The maps in a list, and none if it is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def scalars_in(value: Any) -> Iterator[Any]:
    """Every text, number and boolean in the values of some JSON, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars_in(item)
    elif value is not None:
        yield value


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of some JSON, with each text in its values changed."""
    if isinstance(value, dict):
        return {name: with_texts(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def without_empties(value: Any) -> Any:
    """For comparing what has passed through Go's structs, which add and drop empty fields."""
    if isinstance(value, dict):
        return {name: kept for name, each in value.items() if (kept := without_empties(each))}
    return list(map(without_empties, value)) if isinstance(value, list) else value


def epoch(timestamp: str | None) -> float:
    """A Kubernetes timestamp in seconds, or 0 for none."""
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0.0


def same_json(one: Any, other: Any) -> bool:
    """Like `==`, except that true is not 1 and false is not 0."""
    return bool(one == other) and _same_booleans(one, other)


def _same_booleans(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_same_booleans(value, other[name]) for name, value in one.items())
    if isinstance(one, list):
        return all(map(_same_booleans, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def merge_patch(target: Any, patch: Any) -> Any:
    """`target` after an RFC 7386 merge patch. Neither argument is changed."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


def merge_patch_between(old: Manifest, new: Manifest) -> Manifest:
    """The merge patch that turns `old` into `new`."""
    patch: Manifest = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        if not same_json(before := old.get(name), value):
            are_maps = isinstance(before, dict) and isinstance(value, dict)
            patch[name] = merge_patch_between(old[name], value) if are_maps else value
    return patch


def dns_name_from(text: str) -> str:
    """Any text as an object's name, in the way of Argo CD's `normalize`."""
    return re.sub("[^-a-z0-9.]", "-", text.lower())[:253].strip("-.")


def coming_kinds(targets: Iterable[Manifest]) -> dict[GroupKind, Manifest]:
    """The kinds that the CRDs among these objects define, each with its CRD's spec."""
    specs = (dig(target, "spec", default={}) for target in targets if kind_of(target).group_kind == CRD)
    return {GroupKind(str(dig(spec, "group")), str(dig(spec, "names", "kind"))): spec for spec in specs}
