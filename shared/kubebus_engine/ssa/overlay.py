"""What an apply would make of a live object, worked out from its `managedFields` and with no request.

A dry run would be exact, but it needs the right to write, which a check in CI should not have.
"""

from typing import Any

from kubebus_engine.core.fields import FieldSet, names_item, union
from kubebus_engine.core.objects import Manifest, dig
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.manifests.duplicates import without_duplicates


def applied_over(live: Manifest, desired: Manifest, manager: str) -> Manifest:
    """Fields that only `manager` set go when `desired` leaves them out. Those of others stay."""
    entries = dig(live, "metadata", "managedFields", default=[])
    own = [entry for entry in entries if entry.get("manager") == manager and not entry.get("subresource")]
    ours, theirs = union(own), union([entry for entry in entries if entry not in own])
    result: Manifest = _overlay(live, with_data_only(without_duplicates(desired)), ours or None, theirs)
    if "generation" in live["metadata"] and _content(result) != _content(live):
        result["metadata"] = result["metadata"] | {"generation": live["metadata"]["generation"] + 1}
    return result


def likely_applier(live: Manifest, desired: Manifest) -> str:
    """The manager that owns most of what `desired` sets, and so is taken to have applied its last version."""

    def likelihood(entry: Manifest) -> tuple[int, bool]:
        applies = entry.get("operation") == "Apply" or entry.get("manager") == "kubectl-client-side-apply"
        return _overlap(with_data_only(desired), entry.get("fieldsV1", {})), applies

    entries = [entry for entry in dig(live, "metadata", "managedFields", default=()) if not entry.get("subresource")]
    return str(max(entries, key=likelihood).get("manager", "")) if entries else ""


def _overlap(desired: Any, owned: FieldSet) -> int:
    names = desired if isinstance(desired, dict) else ()
    return sum(1 + _overlap(desired[name], owned[f"f:{name}"]) for name in names if f"f:{name}" in owned)


def _content(manifest: Manifest) -> Manifest:
    return {name: value for name, value in manifest.items() if name not in ("metadata", "status")}


def _overlay(live: Any, desired: Any, ours: FieldSet | None, theirs: FieldSet | None) -> Any:
    if isinstance(live, dict) and isinstance(desired, dict):
        is_atomic = ours == {} and not theirs and desired
        return desired if is_atomic else _overlay_map(live, desired, ours or {}, theirs or {})
    if isinstance(live, list) and isinstance(desired, list):
        return _overlay_list(live, desired, ours or {}, theirs or {})
    return desired


def _overlay_map(live: Manifest, desired: Manifest, ours: FieldSet, theirs: FieldSet) -> Manifest:
    result = {}
    for name in live | desired:
        mine, others = ours.get(f"f:{name}"), theirs.get(f"f:{name}")
        if desired.get(name) is not None:
            result[name] = _overlay(live.get(name), desired[name], mine, others)
        elif name in live and (mine is None or others is not None):
            is_shared = mine and isinstance(live[name], dict | list)
            result[name] = _overlay(live[name], type(live[name])(), mine, others) if is_shared else live[name]
    return result


def _overlay_list(live: list[Any], desired: list[Any], ours: FieldSet, theirs: FieldSet) -> list[Any]:
    """Items are owned one by one where there are markers: `k:` gives an item's key fields, and `v:` its value."""
    markers = [marker for marker in ours | theirs if marker[:2] in ("k:", "v:")]
    if not markers:
        return desired
    marked = [(next((marker for marker in markers if names_item(marker, item)), ""), item) for item in live]
    result = []
    for wanted in desired:
        marker, item = next((each for each in marked if each[0] and names_item(each[0], wanted)), ("", None))
        result.append(_overlay(item, wanted, ours.get(marker), theirs.get(marker)))
    for position, (marker, item) in enumerate(marked):
        is_wanted = item in desired or (marker and any(names_item(marker, wanted) for wanted in desired))
        if not is_wanted and (marker not in ours or marker in theirs):
            result.insert(position, item)
    return result
