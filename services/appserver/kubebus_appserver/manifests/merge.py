"""Kubernetes' strategic merge patch, for a Pod template. Nothing that is passed in is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubebus_engine import Manifest

_PATCH, _RETAIN, _ORDER = "$patch", "$retainKeys", "$setElementOrder/"


class PatchError(Exception):
    """Its text starts with the path of the field at fault."""


@dataclass(frozen=True)
class _Shape:
    """What the merge must know of a field: the key of a list that is merged by key, and such lists further in."""

    key: str | None = None
    fields: Mapping[str, "_Shape"] = field(default_factory=dict)


_PLAIN, _BY_NAME = _Shape(), _Shape("name")
_CONTAINERS = _Shape(
    "name",
    {
        "env": _BY_NAME,
        "ports": _Shape("containerPort"),
        "volumeDevices": _Shape("devicePath"),
        "volumeMounts": _Shape("mountPath"),
    },
)
_POD_SPEC = {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "hostAliases": _Shape("ip"),
    "imagePullSecrets": _BY_NAME,
    "resourceClaims": _BY_NAME,
    "schedulingGates": _BY_NAME,
    "topologySpreadConstraints": _Shape("topologyKey"),
    "volumes": _BY_NAME,
}
_TEMPLATE = _Shape(fields={"spec": _Shape(fields=_POD_SPEC)})


def merge_pod_template(template: Manifest, patch: Manifest, path: str = "podTemplate") -> Manifest:
    """`path` is where the patch came from, for errors."""
    spec = patch.get("spec")
    # A Go client writes this for "no containers given". kubectl would delete them all.
    if isinstance(spec, dict) and spec.get("containers", []) is None:
        patch = patch | {"spec": {name: value for name, value in spec.items() if name != "containers"}}
    return _merge_map(template, patch, _TEMPLATE, path)


def _merge(original: Any, patch: Any, shape: _Shape, path: str) -> Any:
    if (shape.key or isinstance(original, list)) and not isinstance(patch, list):
        raise PatchError(f"{path} must be a list")
    if isinstance(original, dict) and not isinstance(patch, dict):
        raise PatchError(f"{path} must be a map")
    if isinstance(patch, dict):
        return _merge_map(original if isinstance(original, dict) else {}, patch, shape, path)
    if isinstance(patch, list):
        return _merge_list(original or [], patch, shape, path)
    return patch


def _merge_map(original: Manifest, patch: Manifest, shape: _Shape, path: str) -> Manifest:
    directive = _directive(patch, path)
    if directive == "delete":
        return {}
    merged = {} if directive == "replace" else _retained(original, patch, path)
    for name, value in patch.items():
        if name.startswith("$"):
            if name not in (_PATCH, _RETAIN) and not name.startswith(_ORDER):
                raise PatchError(f"{path} has the unknown directive {name}")
        elif value is None or (name not in merged and isinstance(value, dict) and value.get(_PATCH) == "delete"):
            merged.pop(name, None)
        else:
            merged[name] = _merge(merged.get(name), value, shape.fields.get(name, _PLAIN), f"{path}.{name}")
    for name, order in patch.items():
        if name.startswith(_ORDER):
            target = name.removeprefix(_ORDER)
            if (key := shape.fields.get(target, _PLAIN).key) is None or not isinstance(order, list):
                raise PatchError(f"{path}.{name} must be a list, for a list that is merged by key")
            wanted = [_key(item, key, f"{path}.{name}[{index}]") for index, item in enumerate(order)]
            if target in merged:
                merged[target] = _ordered(merged[target], key, wanted, original.get(target, []))
    return merged


def _merge_list(original: list[Any], patch: list[Any], shape: _Shape, path: str) -> list[Any]:
    items, key = [], shape.key
    for index, item in enumerate(patch):
        where = f"{path}[{index}]"
        directive = _directive(item, where)
        if directive is None:
            items.append((item, where))
        elif directive == "replace":
            original = []
        elif key is None:
            raise PatchError(f"{where} cannot be deleted, because this list is replaced whole")
        else:
            deleted = _key(item, key, where)
            original = [entry for entry in original if entry[key] != deleted]
    if key is None:
        return [_merge(None, item, _PLAIN, where) for item, where in items]
    named = [_key(item, key, where) for item, where in items]
    if not original:
        # Items may share a key here, as one port does for TCP and UDP.
        return [_merge_map({}, item, shape, where) for item, where in items]
    merged = list(original)
    for item, where in items:
        at = next((index for index, entry in enumerate(merged) if entry[key] == item[key]), None)
        if at is None:
            merged.append(_merge_map({}, item, shape, where))
        else:
            merged[at] = _merge_map(merged[at], item, shape, where)
    return _ordered(merged, key, named, original)


def _ordered(items: list[Manifest], key: str, wanted: list[Any], original: list[Manifest]) -> list[Manifest]:
    """Items in `wanted` take its order. Any other goes ahead of one of them only if it was ahead before."""
    before = {item[key]: index for index, item in reversed(list(enumerate(original)))}
    others = [item for item in items if item[key] not in wanted]
    result = []
    for item in sorted((item for item in items if item[key] in wanted), key=lambda item: wanted.index(item[key])):
        while others and before.get(others[0][key], len(original)) < before.get(item[key], -1):
            result.append(others.pop(0))
        result.append(item)
    return result + others


def _retained(original: Manifest, patch: Manifest, path: str) -> Manifest:
    if _RETAIN not in patch:
        return dict(original)
    if not isinstance(kept := patch[_RETAIN], list):
        raise PatchError(f"{path}.{_RETAIN} must be a list")
    for name, value in patch.items():
        if value is not None and not name.startswith("$") and name not in kept:
            raise PatchError(f"{path}.{_RETAIN} must list {name}, which the patch sets")
    return {name: value for name, value in original.items() if name in kept}


def _directive(value: Any, path: str) -> str | None:
    if not isinstance(value, dict) or _PATCH not in value:
        return None
    if value[_PATCH] not in ("delete", "replace"):
        raise PatchError(f"{path}.{_PATCH} must be delete or replace")
    return str(value[_PATCH])


def _key(item: Any, key: str, path: str) -> Any:
    if not isinstance(item, dict) or not isinstance(item.get(key), str | int):
        raise PatchError(f"{path} needs {key}, by which this list is merged")
    return item[key]
