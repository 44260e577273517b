"""Sveltos' functions over the objects of `templateResourceRefs`."""

from collections.abc import Callable
from typing import Any

from kubebus_templates.errors import SafeError
from kubebus_templates.formats import to_yaml
from kubebus_templates.request import current_resources


def _get_resource(identifier: str) -> dict[str, Any] | None:
    """Not a copy: as in Sveltos, later calls see edits to it."""
    resource: dict[str, Any] | None = current_resources.get().get(identifier)
    for field in ("managedFields", "resourceVersion", "uid"):
        _chain_remove_field(resource, f"metadata.{field}")
    return resource


def _copy(identifier: str) -> str:
    resource = _get_resource(identifier)
    return "" if resource is None else to_yaml(resource)


def _get_field(identifier: str, path: str) -> Any:
    value = current_resources.get().get(identifier)
    for key in path.split("."):
        if not isinstance(value, dict) or key not in value:
            return ""
        value = value[key]
    return value


def _set_field(identifier: str, path: str, value: Any) -> str:
    if (resource := _get_resource(identifier)) is not None:
        _chain_set_field(resource, path, value)
    return _copy(identifier)


def _remove_field(identifier: str, path: str) -> str:
    _chain_remove_field(_get_resource(identifier), path)
    return _copy(identifier)


def _chain_set_field(target: Any, path: str, value: Any) -> Any:
    *parents, last = path.split(".")
    parent = target
    for key in parents:
        if isinstance(parent, dict):
            parent = parent.setdefault(key, {})
    if not isinstance(parent, dict):
        raise SafeError("the path leads through something that is not a map")
    parent[last] = value
    return target


def _chain_remove_field(target: Any, path: str) -> Any:
    *parents, last = path.split(".")
    parent = target
    for key in parents:
        parent = parent.get(key) if isinstance(parent, dict) else None
    if isinstance(parent, dict):
        parent.pop(last, None)
    return target


RESOURCE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "getResource": _get_resource,
    "copy": _copy,
    "getField": _get_field,
    "setField": _set_field,
    "removeField": _remove_field,
    "chainSetField": _chain_set_field,
    "chainRemoveField": _chain_remove_field,
}
