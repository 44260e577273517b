"""What a render gives."""

import hashlib
import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubebus_engine.core.objects import Key, Manifest, key_of
from kubebus_engine.manifests.files import Document, deduplicated
from kubebus_engine.manifests.volatile import Volatile, find_volatile
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.render.lookups import Question
from kubebus_engine.sources.render.tree import Reads


@dataclass(frozen=True)
class Rendered:
    """`revisions` and `types` have an entry for each source.

    `digest` changes only if the manifests do, apart from their `volatile` values. `gaps` are reasons to doubt that an
    object which is not among the manifests was meant to go. `withheld` has such a reason for single objects.
    """

    manifests: list[Manifest]
    revisions: list[str]
    types: list[str]
    repeated: list[str]
    notes: list[str]
    digest: str
    reads: Reads = field(default_factory=Reads)
    volatile: Volatile = field(default_factory=Volatile)
    gaps: Sequence[str] = ()
    withheld: Mapping[Key, str] = field(default_factory=dict)


class Output(NamedTuple):
    """One source's manifests. As JSON they are compact, and no caller can change another's."""

    type: str = ""
    json: str = "[]"
    digest: str = ""
    notes: tuple[str, ...] = ()
    volatile: Volatile = Volatile()
    accesses: tuple[tuple[str, Access], ...] = ()  # those with which dependencies were fetched
    unanswered: tuple[Question, ...] = ()  # helm's lookups; if there are any, the rest is void
    withheld: tuple[tuple[Key, str], ...] = ()


def output_of(type_name: str, renders: Sequence[list[Document]], values: object, notes: list[str]) -> Output:
    manifests, volatile = find_volatile(
        [[each.manifest for each in deduplicated(one, notes.append)] for one in renders], values
    )
    digest = hashlib.sha256(json.dumps(list(map(volatile.hide, manifests)), sort_keys=True).encode()).hexdigest()
    return Output(type_name, json.dumps(manifests), digest, tuple(dict.fromkeys(notes)), volatile)


def combined(outputs: Sequence[Output], revisions: list[str], reads: Reads, gaps: Sequence[str] = ()) -> Rendered:
    latest: dict[Hashable, Manifest] = {}
    repeated: dict[Hashable, str] = {}
    volatile = Volatile()
    for output in outputs:
        manifests = json.loads(output.json)
        volatile = volatile.then(manifests, output.volatile)
        for manifest in manifests:
            key = key_of(manifest) if manifest["metadata"].get("name") else len(latest)
            if key in latest:
                repeated[key] = f"{key} appears more than once; the last one is used"
            latest[key] = manifest
    digest = hashlib.sha256(" ".join(each.digest for each in outputs).encode()).hexdigest()
    types, notes = [each.type for each in outputs], [note for each in outputs for note in each.notes]
    withheld = dict(pair for each in outputs for pair in each.withheld)
    return Rendered(
        list(latest.values()), revisions, types, list(repeated.values()), notes, digest, reads, volatile, gaps, withheld
    )
