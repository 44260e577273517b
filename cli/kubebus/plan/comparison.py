"""Compares what the roots want before a change with what they want after it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kubebus.plan.changes import change_between
from kubebus.plan.masking import Secrets
from kubebus.plan.result import HOME, Change, Risk
from kubebus.plan.risks import loss_of
from kubebus.plan.risks.removal import Leftover, leftover_of, sync_options
from kubebus_engine import EngineError, Key, Manifest, dig
from kubebus_engine.core import fields
from kubebus_engine.core.objects import maps_in
from kubebus_engine.ssa.diff import writable
from kubebus_engine.ssa.ignore import IgnoreRule, ignored_paths
from kubebus_runtime.offline.outputs import Deployed

Place = tuple[str, Key]  # a cluster, and an object in it


class Root(NamedTuple):
    manifest: Manifest
    via: tuple[Key, ...] = ()
    error: str = ""
    notes: Sequence[str] = ()
    file: str = ""  # where it was found, unless another root gives it


@dataclass
class Wanted:
    """One side. `roots` has all of them, and `objects` has what those that were rendered want.

    `home` is what our own cluster would hold, given or deployed. `reads` are inputs that a worker has not found there.
    """

    roots: Mapping[Key, Root]
    objects: Sequence[Deployed]
    home: Mapping[Key, Manifest]
    reads: set[Key]

    def __post_init__(self) -> None:
        self.places: dict[Place, dict[Key, Deployed]] = defaultdict(dict)
        self.clusters: dict[Key, set[str]] = defaultdict(set)
        for each in sorted(self.objects, key=lambda each: each.owner):
            self.places[each.cluster, each.key][each.owner] = each
            for root in (*each.via, each.owner):
                self.clusters[root].add(each.cluster)


def as_written(lineage: tuple[Key, ...]) -> tuple[Key, ...]:
    """Nobody writes a ClusterSummary, so what it deploys counts as its profile's."""
    return lineage[:-1] if lineage[-1].kind == "ClusterSummary" and lineage[:-1] else lineage


class Comparison:
    """`unknown` are roots whose file cannot be read on one side. `notes` fills as `changes` is read."""

    def __init__(self, base: Wanted, head: Wanted, secrets: Secrets, unknown: set[Key], context: int = 3) -> None:
        self.notes: list[str] = []
        self._base, self._head, self._secrets, self._context = base, head, secrets, context
        self._unreadable, self._unknown = unknown, self._with_descendants(unknown)

    def changes(self) -> Iterator[Change]:
        for place in sorted(self._base.places.keys() | self._head.places.keys()):
            sides = [side.places.get(place, {}) for side in (self._base, self._head)]
            old, new = ({owner: each for owner, each in side.items() if owner not in self._unknown} for side in sides)
            # An object that a failed root has on its other side is neither new nor gone.
            is_known = place[1] not in self._unreadable and self._unknown.isdisjoint({*sides[0], *sides[1]})
            if ((old and new) or is_known) and (change := self._change(old, new)):
                *via, owner = as_written((*change.via, change.owner))
                yield replace(change, owner=owner, via=tuple(via))

    def _with_descendants(self, unknown: set[Key]) -> set[Key]:
        """The roots whose objects cannot be compared. What a failed root would have given is not known either."""
        sides = (self._base.roots, self._head.roots)
        failed = unknown | {key for side in sides for key, root in side.items() if root.error}
        below = {key for side in sides for key, root in side.items() if failed.intersection(root.via)}
        return failed | {key for key in below if len({side[key].via if key in side else None for side in sides}) > 1}

    def _change(self, old: dict[Key, Deployed], new: dict[Key, Deployed]) -> Change | None:
        if not new:
            return self._between(next(iter(old.values())), None)
        joined = [each for owner, each in new.items() if owner not in old]
        if not joined:
            return next(filter(None, (self._between(old[owner], each) for owner, each in new.items())), None)
        before, after = next(iter(old.values()), None), joined[0]
        rivals = [owner for owner in new if owner != after.owner]
        change = self._between(before, after, rivals)
        risks = {Risk.SHARED: f"it is also wanted by {', '.join(map(str, rivals))}"} if rivals else {}
        if before and not rivals and (loss := loss_of(before.manifest)) and not self._leftover(before):
            risks = {Risk.DATA_LOSS: f"{before.owner} may delete it before its new owner takes it over: {loss}"}
        if not risks:
            return change
        version = after.manifest["apiVersion"]
        change = change or Change("update", after.cluster or HOME, version, after.key, after.owner, after.via, "")
        return replace(change, risks={**change.risks, **risks})

    def _between(self, before: Deployed | None, after: Deployed | None, rivals: Sequence[Key] = ()) -> Change | None:
        if (before and after and before.manifest == after.manifest) or (current := after or before) is None:
            return None
        owner = (self._head if after else self._base).roots[current.owner].manifest
        old, new = (each and each.volatile.hide(each.manifest) for each in (before, after))
        change = change_between(
            current.cluster,
            old,
            self._without_ignored(old, new, owner, current) if old and new else new,
            current.owner,
            current.via,
            sensitive=[path for each in (before, after) if each for path in each.sensitive],
            secrets=self._secrets,
            leftover=None if after else self._leftover(current),
            rivals=rivals,
            options=sync_options(owner),
            context=self._context,
        )
        if change and after and any(each and each.volatile.fields for each in (before, after)):
            # An API server would refuse the words that stand for generated values.
            live = before and writable(before.manifest)
            return replace(change, before=live, after=writable(after.volatile.keep(after.manifest, live)))
        return change

    def _without_ignored(self, old: Manifest, new: Manifest, owner: Manifest, where: Deployed) -> Manifest:
        """A sync leaves the fields of `ignoreDifferences` as they are."""
        if sync_options(owner).get("RespectIgnoreDifferences") == "false":
            return new
        try:
            paths = ignored_paths(map(IgnoreRule.parse, maps_in(dig(owner, "spec", "ignoreDifferences"))), old)
        except EngineError:
            return new
        kept = new
        for path in paths:
            kept = fields.replaced(kept, path, fields.lookup(old, path))
        if kept != new:
            self.notes.append(f"{where.key} has an edit that the ignoreDifferences of {where.owner} keeps from it")
        return kept

    def _leftover(self, dropped: Deployed, seen: frozenset[Key] = frozenset()) -> Leftover | None:
        """Why it would stay. It does if its owner leaves git too, but stays in the cluster."""
        if root := self._head.roots.get(dropped.owner):
            has_moved = bool(now := self._head.clusters[dropped.owner]) and dropped.cluster not in now
            return leftover_of(dropped.manifest, root.manifest, owner_goes=False, cluster_goes=has_moved)
        own = leftover_of(dropped.manifest, self._base.roots[dropped.owner].manifest, owner_goes=True)
        parents = (each for each in self._base.places.get(("", dropped.owner), {}).values() if each.owner not in seen)
        if (parent := next(parents, None)) and (above := self._leftover(parent, seen | {dropped.owner, parent.owner})):
            is_certain = above.is_certain or bool(own and own.is_certain)
            return Leftover(f"{dropped.owner} stays: {above.reason}", is_certain)
        return own
