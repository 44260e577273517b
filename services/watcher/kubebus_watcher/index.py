"""An inverted index of the workers' reports: from an object to the roots whose last pass read or listed it."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from kubebus_engine import GroupKind, Key, Kind, Selector
from kubebus_runtime.bus.messages import Report

K = TypeVar("K")
V = TypeVar("V")


class Job(NamedTuple):
    """A root, and a worker that reconciles it."""

    worker: str
    root: Key


class Query(NamedTuple):
    kind: GroupKind
    namespace: str
    selector: Selector

    def matches(self, key: Key, labels: Mapping[str, str]) -> bool:
        return self.namespace in ("", key.namespace) and self.selector.matches(labels)


@dataclass(slots=True)
class Inputs:
    """What the watcher keeps of a report."""

    pass_id: str
    fingerprint: str
    state: str
    objects: dict[Key, str]
    lists: dict[Query, frozenset[Key] | None]
    missing_kinds: tuple[Kind, ...]
    group: str = ""
    info: Mapping[str, Mapping[str, str]] | None = None

    @classmethod
    def of(cls, report: Report) -> "Inputs":
        lists = {
            Query(each.kind, each.namespace, Selector.parse(each.selector)): None
            if each.members is None
            else frozenset(_compact(Key(*each.kind, *member)) for member in each.members)
            for each in report.lists
        }
        objects = {_compact(key): version for key, version in report.objects}
        fingerprint, state = sys.intern(report.fingerprint), sys.intern(report.state)
        missing, group = tuple(report.missing_kinds), sys.intern(report.group)
        return cls(report.pass_id, fingerprint, state, objects, lists, missing, group, report.info or None)

    @property
    def kinds(self) -> set[GroupKind]:
        return {key.group_kind for key in self.objects} | {query.kind for query in self.lists}


# A list is indexed by its kind, its namespace and, if its selector requires one, a label's value.
_ListKey = tuple[GroupKind, str, tuple[str, str] | None]


class Index:
    def __init__(self) -> None:
        self.inputs: dict[Job, Inputs] = {}
        self.kinds: Counter[GroupKind] = Counter()
        self.awaiting_kind: dict[Kind, set[Job]] = {}
        self._readers: dict[Key, Job | set[Job]] = {}  # most objects have one reader, and a set is large
        self._listers: dict[_ListKey, set[tuple[Job, Query]]] = {}

    def put(self, job: Job, inputs: Inputs) -> None:
        self.remove(job)
        self.inputs[job] = inputs
        self.kinds.update(inputs.kinds)
        for key in inputs.objects:
            readers = self._readers.setdefault(key, job)
            if isinstance(readers, set):
                readers.add(job)
            elif readers != job:
                self._readers[key] = {readers, job}
        for query in inputs.lists:
            for list_key in _list_keys(query):
                self._listers.setdefault(list_key, set()).add((job, query))
        for kind in inputs.missing_kinds:
            self.awaiting_kind.setdefault(kind, set()).add(job)

    def remove(self, job: Job) -> None:
        if (inputs := self.inputs.pop(job, None)) is None:
            return
        self.kinds.subtract(inputs.kinds)
        for key in inputs.objects:
            if isinstance(readers := self._readers[key], set) and len(readers) > 1:
                readers.remove(job)
            else:
                del self._readers[key]
        for query in inputs.lists:
            for list_key in _list_keys(query):
                _discard(self._listers, list_key, (job, query))
        for kind in inputs.missing_kinds:
            _discard(self.awaiting_kind, kind, job)

    def readers(self, key: Key) -> list[Job]:
        readers = self._readers.get(key)
        return [] if readers is None else list(readers) if isinstance(readers, set) else [readers]

    def listers(self, key: Key, labels: Mapping[str, str]) -> set[tuple[Job, Query]]:
        """The lists that an object with these labels is in."""
        kind = key.group_kind
        return {
            (job, query)
            for namespace in {"", key.namespace}
            for label in (None, *labels.items())
            for job, query in self._listers.get((kind, namespace, label), ())
            if query.selector.matches(labels)
        }


def _list_keys(query: Query) -> Iterable[_ListKey]:
    narrowest = query.selector.narrowest
    labels = [(narrowest.key, value) for value in narrowest.values or ()] if narrowest else [None]
    return [(query.kind, query.namespace, label) for label in labels]


def _compact(key: Key) -> Key:
    return Key(sys.intern(key.group), sys.intern(key.kind), sys.intern(key.namespace), key.name)


def _discard(groups: dict[K, set[V]], group: K, member: V) -> None:
    members = groups.get(group, set())
    members.discard(member)
    if not members:
        groups.pop(group, None)
