"""Keeps `managedFields` as an API server would, so that a later apply can drop what it leaves out."""

import sys
from typing import Any

from kubebus_engine import Manifest, dig
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.objects import merge_patch_between
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.ssa.overlay import applied_over

_UNOWNED = ("name", "namespace", "uid", "resourceVersion", "generation", "managedFields")
_WHOLE: fields.FieldSet = {}  # shared, because most fields are leaves


def after_apply(current: Manifest | None, manifest: Manifest, manager: str) -> Manifest:
    applied = applied_over(current or {"metadata": {}}, manifest, manager)
    return _recorded(applied, with_data_only(without_duplicates(manifest)), manager, "Apply")


def after_update(current: Manifest | None, manifest: Manifest, manager: str) -> Manifest:
    return _recorded(manifest, merge_patch_between(current or {}, with_data_only(manifest)), manager, "Update")


def _recorded(result: Manifest, written: Manifest, manager: str, operation: str) -> Manifest:
    entries = dig(result, "metadata", "managedFields", default=[])
    metadata = {name: value for name, value in dig(written, "metadata", default={}).items() if name not in _UNOWNED}
    content = {name: value for name, value in written.items() if name not in ("apiVersion", "kind", "status")}
    owned = _fields_of(content | {"metadata": metadata or None}, fields.union(entries))
    if not owned and operation == "Update":
        return result
    own = [each for each in fields.managed_by(result, [manager]) if each["operation"] == operation]
    own = [each for each in own if not each.get("subresource")]
    entry = {"manager": manager, "operation": operation, "apiVersion": result.get("apiVersion"), "fieldsV1": owned}
    if operation == "Update":
        entry["fieldsV1"] = fields.union([*own, entry])
    kept = [entry if each in own else each for each in entries]
    return with_metadata(result, managedFields=kept if own else [*kept, entry])


def _fields_of(value: Any, known: fields.FieldSet, name: str = "") -> fields.FieldSet:
    """With no schema, a list is owned as a whole, unless a real server's entries show how its items are keyed."""
    if isinstance(value, dict):
        steps = ((sys.intern(f"f:{field}"), field, each) for field, each in value.items() if each is not None)
        return {step: _fields_of(each, known.get(step, _WHOLE), field) for step, field, each in steps}
    if isinstance(value, list) and name == "finalizers":
        return {f'v:"{each}"': _WHOLE for each in value}
    if isinstance(value, list) and (keyed := [step for step in known if step.startswith("k:")]):
        items = fields.by_step(value, keyed).items()
        return {step: {".": _WHOLE} | _fields_of(item, known.get(step, _WHOLE)) for step, item in items}
    return _WHOLE
