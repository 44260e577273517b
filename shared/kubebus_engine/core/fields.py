"""Reads `managedFields`, and reaches the fields that it or a JSON pointer names."""

import functools
import json
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from kubebus_engine.core.objects import Manifest, dig, maps_in, same_json

# The steps of managedFields (`f:name`, `k:{"port":80}`, `v:"item"`), and `p:token` for a step of a JSON pointer.
Path = tuple[str, ...]
FieldSet = dict[str, Any]

ABSENT: Any = object()
# A file may leave out a key field of a list item if it has a default.
_KEY_DEFAULTS = {"protocol": "TCP"}


class Difference(NamedTuple):
    """A field or list item in which a manifest and a live object differ. Either value may be ABSENT."""

    path: Path
    wanted: Any
    found: Any

    @property
    def is_item(self) -> bool:
        return self.path[-1].startswith("k:")


def pointer_path(pointer: str) -> Path:
    return tuple("p:" + token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:])


def managed_by(manifest: Manifest, managers: Container[str]) -> list[Manifest]:
    entries = dig(manifest, "metadata", "managedFields", default=())
    return [entry for entry in entries if entry.get("manager") in managers]


def union(entries: list[Manifest]) -> FieldSet:
    """Every field that these entries of managedFields own."""
    return functools.reduce(_merge, (entry.get("fieldsV1") or {} for entry in entries), {})


def paths(fields: FieldSet, *, leaves_only: bool = False, above: Path = ()) -> Iterator[Path]:
    """The owned fields, parents first."""
    for step, below in fields.items():
        if step != ".":
            if not below or ("." in below and not leaves_only):
                yield (*above, step)
            yield from paths(below, leaves_only=leaves_only, above=(*above, step))


def subset(fields: FieldSet, path: Path) -> FieldSet | None:
    """What is owned below `path`. It is empty for a field that is owned as a whole, and None for one that is not."""
    for step in path:
        if step not in fields:
            return None
        fields = fields[step]
    return fields


def named_by(value: Any, fields: FieldSet) -> FieldSet:
    """The part of `fields` that `value` sets."""
    children = ((step, lookup(value, (step,))) for step in fields if step != ".")
    return {step: named_by(child, fields[step]) for step, child in children if child is not ABSENT}


def including(fields: FieldSet, path: Path) -> FieldSet:
    return _merge(fields, {path[0]: including({}, path[1:])}) if path else fields


def excluding(fields: FieldSet, path: Path) -> FieldSet:
    """Without the field at `path`, everything below it, and the parents that only led to it."""
    if subset(fields, path) is None:
        return fields
    below = excluding(fields[path[0]], path[1:]) if path[1:] else {}
    return {step: rest for step, rest in fields.items() if step != path[0]} | ({path[0]: below} if below else {})


def differences(wanted: Any, found: Any, owned: FieldSet, path: Path = ()) -> Iterator[Difference]:
    """`owned` shows which lists have keyed items. Any other list is compared as a whole. A null counts as absent."""
    children: dict[str, tuple[Any, Any]]
    if isinstance(wanted, dict) and isinstance(found, dict):
        children = {
            f"f:{name}": (dig(wanted, name, default=ABSENT), dig(found, name, default=ABSENT))
            for name in wanted | found
        }
    elif isinstance(wanted, list) and isinstance(found, list) and (steps := [s for s in owned if s.startswith("k:")]):
        ours, theirs = by_step(wanted, steps), by_step(found, steps)
        children = {step: (ours.get(step, ABSENT), theirs.get(step, ABSENT)) for step in ours | theirs}
    else:
        if not same_json(wanted, found) and not (wanted in ({}, []) and found is ABSENT):
            yield Difference(path, wanted, found)
        return
    for step, (one, other) in children.items():
        yield from differences(one, other, owned.get(step, {}), (*path, step))


def key_fields(step: str) -> list[str]:
    """The names of the fields by which a `k:` step identifies an item."""
    return list(_identity(step))


def lookup(value: Any, path: Path) -> Any:
    for step in path:
        if (index := _index(value, step)) is None:
            return ABSENT
        value = value[index]
    return value


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at the path, or nothing there if it is ABSENT. A missing parent changes nothing."""
    index = _index(value, path[0])
    if index is None:
        can_add = len(path) == 1 and new is not ABSENT and isinstance(value, dict) and path[0][0] in "fp"
        return value | {path[0][2:]: new} if can_add else value
    copy = value.copy()
    copy[index] = replaced(value[index], path[1:], new) if path[1:] else new
    if copy[index] is ABSENT:
        del copy[index]
    return copy


def within(fields: FieldSet, changed: Any, original: Any) -> Any:
    """`changed`, but with every field outside `fields` as it is in `original`."""
    steps = [step for step in fields if step != "."]
    if steps and isinstance(changed, dict) and isinstance(original, dict):
        merged = {name: value for name, value in original.items() if f"f:{name}" not in fields}
        for name in changed:
            if f"f:{name}" in fields:
                merged[name] = within(fields[f"f:{name}"], changed[name], original.get(name))
        return merged
    if steps and steps[0].startswith("k:") and isinstance(changed, list) and isinstance(original, list):
        return _items_within(fields, list(_identity(steps[0])), changed, original)
    return changed


def names_item(step: str, item: Any) -> bool:
    """Whether a step names this item of a list: `k:` gives the item's key fields, and `v:` its value."""
    identity = _identity(step)
    if step[0] == "v" or not isinstance(item, dict):
        return bool(item == identity)
    agrees = all(item.get(name, _KEY_DEFAULTS.get(name, value)) == value for name, value in identity.items())
    return agrees and not identity.keys().isdisjoint(item)


def by_step(items: list[Any], known: list[str]) -> dict[str, Manifest]:
    """Each item under its step, in the spelling that `known` has for it, if any."""
    names = sorted(key_fields(known[0]))

    def spell(item: Manifest) -> str:
        identity = {name: item.get(name, _KEY_DEFAULTS.get(name)) for name in names}
        given = {name: value for name, value in identity.items() if value is not None}
        return "k:" + json.dumps(given, separators=(",", ":"))

    spellings = {spell(_identity(step)): step for step in known}
    return {spellings.get(step := spell(item), step): item for item in maps_in(items)}


def _items_within(fields: FieldSet, key_names: list[str], changed: list[Any], original: list[Any]) -> list[Any]:
    owned = {_index(changed, step): below for step, below in fields.items() if step != "."}
    items = []
    for index, item in enumerate(changed):
        before = lookup(original, ("k:" + json.dumps({name: item.get(name) for name in key_names}),))
        items.append(within(owned[index], item, before) if index in owned else before)
    return [item for item in items if item is not ABSENT]


def _merge(one: FieldSet, other: FieldSet) -> FieldSet:
    return one | {step: _merge(one[step], below) if step in one else below for step, below in other.items()}


@functools.lru_cache(maxsize=4096)
def _identity(step: str) -> Any:
    return json.loads(step[2:])


def _index(value: Any, step: str) -> Any:
    form, text = step[0], step[2:]
    if isinstance(value, dict):
        return text if form in "fp" and text in value else None
    if not isinstance(value, list) or form == "f":
        return None
    if form in "pi":
        return int(text) if text.isdecimal() and int(text) < len(value) else None
    return next((index for index, item in enumerate(value) if names_item(step, item)), None)
