"""Tells from `managedFields` that an apply would change nothing, so that it need not be sent."""

from typing import Any

from kubebus_engine.core.fields import names_item
from kubebus_engine.core.objects import Manifest, dig, kind_of, same_json
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.manifests.duplicates import without_duplicates

_IDENTITY = ("name", "namespace", "uid", "resourceVersion")
# With `.k8s.io`. Other groups that end so, such as Gateway API's, are custom resources.
_BUILT_IN_GROUPS = {
    *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
    *("flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage"),
}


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
            owned = entry.get("fieldsV1", {})
            group = kind_of(desired).group
            is_built_in = "." not in group or group.removesuffix(".k8s.io") in _BUILT_IN_GROUPS
            return entry.get("apiVersion") == desired["apiVersion"] and _same(fields, live, owned, is_built_in)
    return False


def _same(desired: Any, live: Any, owned: dict[str, Any], drops_empty: bool) -> bool:
    """A built-in kind, and any metadata, `drops_empty` values. A custom resource stores null, [] and {} as given."""
    children = {name: value for name, value in owned.items() if name != "."}
    if not children:
        # An empty map, such as `resources: {}`, claims nothing inside it.
        return same_json(desired, live) or (drops_empty and desired in ({}, []) and not live)
    if isinstance(desired, dict) and isinstance(live, dict):

        def claims_nothing(name: str, value: Any) -> bool:
            if f"f:{name}" in children or value not in ({}, [], None):
                return False
            return (drops_empty and value != {}) if name not in live else drops_empty or same_json(value, live[name])

        wanted = {name: value for name, value in desired.items() if not claims_nothing(name, value)}
        return {f"f:{name}" for name in wanted} == children.keys() and all(
            _same(value, live.get(name), children[f"f:{name}"], drops_empty or name == "metadata")
            for name, value in wanted.items()
        )
    if isinstance(desired, list) and isinstance(live, list) and len(desired) == len(children):
        ours = [(item, fields) for item in live for step, fields in children.items() if names_item(step, item)]
        return len(ours) == len(desired) and all(
            _same(wanted, item, fields, drops_empty) for wanted, (item, fields) in zip(desired, ours, strict=True)
        )
    return False
