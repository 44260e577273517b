"""Fields that someone else may change: the entries of an Application's `ignoreDifferences`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from kubebus_engine.core import fields
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.globs import compile_glob, matches
from kubebus_engine.core.objects import Key, Manifest, key_of
from kubebus_engine.ssa.jq_paths import compile_paths, paths_in

_TEXTS = ("group", "kind", "name", "namespace")
_LISTS = ("jsonPointers", "managedFieldsManagers", "jqPathExpressions")


@dataclass(frozen=True)
class IgnoreRule:
    """`group` and `kind` are globs. An empty `name` or `namespace` matches any."""

    group: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    json_pointers: tuple[str, ...] = ()
    managers: tuple[str, ...] = ()
    jq_paths: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.kind:
            raise InputError("an entry of ignoreDifferences needs a kind")
        for glob in (self.group, self.kind):
            compile_glob(glob, braces=True)
        for pointer in self.json_pointers:
            if not pointer.startswith("/"):
                raise InputError(f"the JSON pointer {pointer!r} must start with /")
        for expression in self.jq_paths:
            compile_paths(expression)

    @classmethod
    def parse(cls, entry: Any) -> Self:
        if not isinstance(entry, dict):
            raise InputError("each entry of ignoreDifferences must be a map")
        if unknown := entry.keys() - {*_TEXTS, *_LISTS}:
            raise InputError(f"ignoreDifferences has no field {min(map(str, unknown))}")
        for name in _LISTS:
            if not isinstance(entry.get(name), list | None):
                raise InputError(f"{name} must be a list")
        group, kind, name, namespace = (str(entry.get(name) or "") for name in _TEXTS)
        pointers, managers, jq_paths = (tuple(map(str, entry.get(name) or ())) for name in _LISTS)
        return cls(group, kind, name, namespace, pointers, managers, jq_paths)

    def covers(self, key: Key) -> bool:
        named = self.name in ("", key.name) and self.namespace in ("", key.namespace)
        return named and matches(self.group, key.group, braces=True) and matches(self.kind, key.kind, braces=True)


def ignored_paths(rules: Iterable[IgnoreRule], live: Manifest) -> list[fields.Path]:
    found: list[fields.Path] = []
    for rule in rules:
        if rule.covers(key_of(live)):
            found += map(fields.pointer_path, rule.json_pointers)
            found += (path for expression in rule.jq_paths for path in paths_in(live, expression))
            found += fields.paths(fields.union(fields.managed_by(live, rule.managers)), leaves_only=True)
    return found


def with_live_values(target: Manifest, live: Manifest, rules: Iterable[IgnoreRule], *, add: bool = False) -> Manifest:
    """The target, changed so that applying it leaves the ignored fields as they are.

    With `add` that holds for replacing the object too, which would drop the fields that the target lacks.
    """
    for path in ignored_paths(rules, live):
        # Another manager's field stays anyway, unless the target names it.
        if add:
            # The outermost part that the target lacks comes whole.
            parts = (path[:length] for length in range(1, len(path)))
            path = next((part for part in parts if fields.lookup(target, part) is fields.ABSENT), path)
        if add or path[0].startswith("p:") or fields.lookup(target, path) is not fields.ABSENT:
            target = fields.replaced(target, path, fields.lookup(live, path))
    return target
