"""The tree of owners and dependents among a set of entries."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from kubebus_engine.cache.store import Entry
from kubebus_engine.core.objects import Key

_CLAIM_NAME = re.compile(r"(.+)-[0-9]+")


class Hierarchy:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = {entry.key: entry for entry in entries}
        self._by_uid = {entry.uid: entry for entry in self.entries.values()}
        self._by_claim_prefix = {
            (key.namespace, f"{template}-{key.name}"): entry
            for key, entry in self.entries.items()
            for template in entry.claim_templates
        }
        self._children: dict[Key, dict[Key, Entry]] = defaultdict(dict)
        for entry in self.entries.values():
            for parent in self._parents(entry):
                self._children[parent.key][entry.key] = entry

    def children(self, key: Key) -> list[Entry]:
        return [child for _, child in sorted(self._children.get(key, {}).items())]

    def has_synthetic_owner(self, entry: Entry) -> bool:
        return bool(entry.synthetic_owners or self._stateful_set_of(entry.key))

    def iterate(self, keys: Iterable[Key], visitor: Callable[[Entry], bool]) -> None:
        """Depth first from each key that exists. Each entry is visited once, which also ends a cycle."""
        waiting = [self.entries[key] for key in keys if key in self.entries][::-1]
        visited: set[Key] = set()
        while waiting:
            entry = waiting.pop()
            if entry.key not in visited:
                visited.add(entry.key)
                if visitor(entry):
                    waiting += reversed(self.children(entry.key))

    def _parents(self, entry: Entry) -> Iterator[Entry]:
        namespace = entry.key.namespace
        for group, kind, name, uid in entry.owners + entry.synthetic_owners:
            parent = self._by_uid.get(uid) if uid else self.entries.get(Key(group, kind, namespace, name))
            if parent and parent.key.namespace in ("", namespace):
                yield parent
        if stateful_set := self._stateful_set_of(entry.key):
            yield stateful_set

    def _stateful_set_of(self, key: Key) -> Entry | None:
        claim = _CLAIM_NAME.fullmatch(key.name) if key.group_kind == ("", "PersistentVolumeClaim") else None
        return self._by_claim_prefix.get((key.namespace, claim[1])) if claim else None
