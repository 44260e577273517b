"""Makes room in a closed CRD for what was stored under an open one."""

from typing import Any

from kubebus_engine import Manifest
from kubebus_runtime.api.formats import OPEN

_UNKNOWN = "Not a field of this kind. It is here only because a stored object has it."


def make_room(schema: Manifest, value: Any, path: str = "") -> list[str]:
    """Changes the schema so that the API server prunes nothing of `value`. Returns each path that it would have."""
    added = []
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            added += make_room(schema["items"], item, f"{path}[{index}]")
    elif isinstance(value, dict) and "additionalProperties" in schema:
        for name, item in value.items():
            added += make_room(schema["additionalProperties"], item, f"{path}.{name}")
    elif isinstance(value, dict) and "properties" in schema:
        for name, item in value.items():
            below = schema["properties"].setdefault(name, {OPEN: True, "description": _UNKNOWN})
            is_unknown = below.get("description") == _UNKNOWN
            added += [f"{path}.{name}".lstrip(".")] if is_unknown else make_room(below, item, f"{path}.{name}")
        # The API server excuses a broken rule while the value is unchanged. It cannot tell that of a map that has no
        # schema, so it would refuse every update of this object, even the one that removes its last finalizer.
        if "required" in schema and _has_free_map(schema, value):
            schema["required"] = [name for name in schema["required"] if name in value]
    elif isinstance(value, dict | list) and not schema.get(OPEN) and "x-kubernetes-int-or-string" not in schema:
        schema[OPEN] = True  # a map or a list, where the format has something else
        added.append(path.lstrip("."))
    return added


def _has_free_map(schema: Any, value: Any) -> bool:
    if schema.get(OPEN) or not isinstance(value, dict):
        return bool(schema.get(OPEN)) and isinstance(value, dict | list)
    fields = schema.get("properties") or dict.fromkeys(value, schema.get("additionalProperties"))
    return any(_has_free_map(fields[name], item) for name, item in value.items())
