"""What a worker does with each field, key and annotation of a format: honours it, refuses it, or knows it harmless.

A worker lists them once. The list gives the refusals, and `make generate` writes the manual's tables from it.

    STAGE = Fields(
        Stage.KIND,
        honoured("spec.{name,namespace}"),
        refused("spec.source.library", why="libraries are not fetched"),
        harmless("spec.description", why="it is only shown"),
    )
    STAGE.refusals(manifest)  # ["spec.clustername is not a known field; did you mean spec.clusterName?"]
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from kubebus_engine import Kind, Manifest

Verdict = Literal["honoured", "refused", "harmless"]
ANY_KEY = "*"  # the step of a path that stands for each key of a map
_ENVELOPE = ("apiVersion", "kind", "metadata", "status")
_METADATA = (
    "metadata.{name,generateName,namespace,labels,annotations,finalizers,ownerReferences,uid,resourceVersion}",
    "metadata.{generation,creationTimestamp,deletionTimestamp,deletionGracePeriodSeconds,managedFields,selfLink}",
)
_UNSET: tuple[Any, ...] = (None, "", False, [])  # False equals 0
_LONGEST_NAME = 100
_ALIKE = 0.8


@dataclass(frozen=True)
class Entry:
    """One verdict on some names. Make it with `honoured`, `refused` or `harmless`."""

    verdict: Verdict
    names: tuple[str, ...]
    why: str = ""
    unless: tuple[Any, ...] = ()
    only: tuple[Any, ...] = ()

    def refusal(self, name: str, value: Any) -> str | None:
        """A value is shown only if `only` lists it, because it may be a Secret's."""
        if self.only:
            return f"{name}: {value} is not supported: {self.why}" if value in self.only else None
        if self.verdict == "refused" and value not in (*_UNSET, *self.unless):
            return f"{name} is not supported: {self.why}"
        return None


def honoured(*names: str, note: str = "") -> Entry:
    """They act as their owner's program makes them act. `a.{b,c}` is short for `a.b` and `a.c`.

    Where a field has fields of its own, list those. One with none listed is taken as it is, like a map of labels.
    """
    return Entry("honoured", expanded(names), note)


def refused(*names: str, why: str, unless: Sequence[Any] = (), only: Sequence[Any] = ()) -> Entry:
    """Using one, or anything below it, stops the object. `why` ends the sentence "x is not supported: ...".

    null, "", false, 0 and [] are no use of it, nor are the values in `unless`. With `only`, just those
    values are refused, and the others are honoured.
    """
    return Entry("refused", expanded(names), why, tuple(unless), tuple(only))


def harmless(*names: str, why: str) -> Entry:
    """They, and anything below them, change nothing that is deployed."""
    return Entry("harmless", expanded(names), why)


def under(prefix: str, *entries: Entry) -> list[Entry]:
    """The same entries, at each place where their part of a format appears: `under("spec.{source,sources}", ...)`."""
    return [replace(each, names=expanded(f"{prefix}.{name}" for name in each.names)) for each in entries]


@dataclass
class _Node:
    entry: Entry | None = None
    below: dict[str, "_Node"] = field(default_factory=dict)

    def step(self, name: str) -> "_Node | None":
        return self.below.get(name) or self.below.get(ANY_KEY)

    def at(self, path: str) -> "_Node":
        """Makes what is missing on the way."""
        node = self
        for step in path.split("."):
            node = node.below.setdefault(step, _Node())
        return node


class Fields:
    """The fields of a kind, by paths such as `spec.sources.helm.values`. A path passes through lists.

    Of two entries for one path, the later wins. apiVersion, kind, metadata and status need none.
    `known` are further paths that are no mistake, below a refused or harmless field.
    """

    def __init__(self, kind: Kind, *entries: Entry, known: Iterable[str] = ()) -> None:
        self.kind, self.title, self.entries = kind, kind.kind, entries
        self._top = _Node(below={name: _Node(harmless(name, why="")) for name in _ENVELOPE})
        for path in (*expanded(_METADATA), *known):
            self._top.at(path)
        for entry in entries:
            for path in entry.names:
                self._top.at(path).entry = entry

    def entry_for(self, path: str) -> Entry | None:
        """The entry for a field that has no fields of its own, or the refused or harmless one above it."""
        node, covering = self._top, None
        for step in path.split("."):
            if node.entry and node.entry.verdict != "honoured":
                covering = node.entry
            if (found := node.step(step)) is None:
                return covering
            node = found
        return node.entry or covering

    def refusals(self, manifest: Manifest, *, unknown: bool = True) -> list[str]:
        """A sentence for each refused field in use and, with `unknown`, for each field that is not listed."""
        return list(_refusals(self._top, manifest, "", unknown))


class Keys:
    """The keys of a ConfigMap or a Secret, or the annotations or labels of a kind. A name may hold `*`.

    An exact name wins over a pattern, and a longer pattern over a shorter one.
    """

    def __init__(self, title: str, *entries: Entry) -> None:
        self.title, self.entries = title, entries
        self._exact = {name: entry for entry in entries for name in entry.names}
        self._patterns = sorted((name for name in self._exact if "*" in name), key=len, reverse=True)

    def entry_for(self, key: str) -> Entry | None:
        matches = (self._exact[pattern] for pattern in self._patterns if fnmatchcase(key, pattern))
        return self._exact.get(key) or next(matches, None)

    def refusals(self, given: Mapping[str, Any], *, unknown: bool = False) -> list[str]:
        """A sentence for each refused key in use and, with `unknown`, for each key that is not listed."""
        found = []
        for key, value in given.items():
            if entry := self.entry_for(key):
                found.append(entry.refusal(key, value))
            elif unknown:
                found.append(f"{key} is not a known key; did you mean {nearest(key, self._exact)}?")
        return list(filter(None, found))


def misspelt(given: Iterable[str], known: Sequence[str]) -> list[str]:
    """A sentence for each annotation or label that is nearly one of `known`, in its prefix and in its name."""

    def is_near(one: str, other: str) -> bool:
        parts = zip(one.rpartition("/")[::2], other.rpartition("/")[::2], strict=True)
        return all(likeness(*pair) >= _ALIKE for pair in parts)

    slips = ((name, meant) for name in given if name not in known for meant in known if is_near(name, meant))
    return [f"{name} has no meaning; did you mean {meant}?" for name, meant in slips]


def nearest(name: str, known: Iterable[str]) -> str:
    """The one that is spelt most like `name`."""
    return max(known, key=lambda other: likeness(name, other))


def likeness(name: str, other: str) -> float:
    """From 0 to 1, whatever the letter case."""
    return difflib.SequenceMatcher(None, name[:_LONGEST_NAME].lower(), other.lower()).ratio()


def _refusals(node: _Node, value: Any, path: str, unknown: bool) -> Iterator[str]:
    if node.entry and (refusal := node.entry.refusal(path, value)):
        yield refusal
    elif node.below and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _refusals(node, item, f"{path}[{index}]", unknown)
    elif node.below and isinstance(value, dict):
        prefix = f"{path}." if path else ""
        for name, item in value.items():
            if below := node.step(name):
                yield from _refusals(below, item, f"{prefix}{name}", unknown)
            elif unknown and item is not None:
                yield f"{prefix}{name} is not a known field; did you mean {prefix}{_meant(str(name), node)}?"


def _meant(name: str, node: _Node) -> str:
    """The field that is spelt most like it, unless it is spelt right and only belongs one level down."""
    alike = nearest(name, node.below)
    lower = (f"{parent}.{name}" for parent, below in node.below.items() if name in below.below)
    return alike if alike.lower() == name.lower() else next(lower, alike)


def expanded(names: Iterable[str]) -> tuple[str, ...]:
    """`a.b` and `a.c` for `a.{b,c}`."""
    found: list[str] = []
    for name in names:
        if group := re.search(r"\{([^{}]*)\}", name):
            found += expanded(name[: group.start()] + each + name[group.end() :] for each in group[1].split(","))
        else:
            found.append(name)
    return tuple(dict.fromkeys(found))
