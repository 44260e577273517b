"""Tells from `managedFields` that an apply would change nothing, so that it need not be sent."""

from typing import Any

from kubebus_engine.core.fields import names_item
from kubebus_engine.core.objects import Manifest, dig, same_json
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.manifests.duplicates import without_duplicates

_IDENTITY = ("name", "namespace", "uid", "resourceVersion")


def is_applied(desired: Manifest, live: Manifest, manager: str) -> bool:
    """True when `manager` owns exactly the fields of `desired`, and they have its values.

    It errs towards False: a value that the server rewrites, such as `1000m`, costs a harmless apply.
    """
    desired = without_duplicates(desired)
    for entry in dig(live, "metadata", "managedFields", default=()):
        if (entry.get("manager"), entry.get("operation"), entry.get("subresource")) == (manager, "Apply", None):
            fields = {
                name: value for name, value in with_data_only(desired).items() if name not in ("apiVersion", "kind")
            }
            metadata = {name: value for name, value in fields.pop("metadata").items() if name not in _IDENTITY}
            if metadata:
                fields["metadata"] = metadata
            return entry.get("apiVersion") == desired["apiVersion"] and _same(fields, live, entry.get("fieldsV1", {}))
    return False


def _same(desired: Any, live: Any, owned: dict[str, Any]) -> bool:
    children = {name: value for name, value in owned.items() if name != "."}
    if not children:
        # An empty map, such as `resources: {}`, claims nothing inside it.
        return same_json(desired, live) or (desired in ({}, []) and not live)
    if isinstance(desired, dict) and isinstance(live, dict):
        wanted = {
            name: value for name, value in desired.items() if f"f:{name}" in children or value not in ({}, [], None)
        }
        return {f"f:{name}" for name in wanted} == children.keys() and all(
            _same(value, live.get(name), children[f"f:{name}"]) for name, value in wanted.items()
        )
    if isinstance(desired, list) and isinstance(live, list) and len(desired) == len(children):
        return _same_items(desired, live, children)
    return False


def _same_items(desired: list[Any], live: list[Any], owned: dict[str, Any]) -> bool:
    """For a list whose items are owned one by one."""
    ours = [(item, fields) for item in live for step, fields in owned.items() if names_item(step, item)]
    return len(ours) == len(desired) and all(
        _same(wanted, item, fields) for wanted, (item, fields) in zip(desired, ours, strict=True)
    )
