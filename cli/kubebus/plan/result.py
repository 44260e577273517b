"""What a plan says. Everything here that reaches a report is masked already."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal, NamedTuple

from kubebus_engine import Key, Manifest
from kubebus_engine.core.wording import counted

HOME = "in-cluster"  # the cluster that holds the roots, under Argo CD's name for it

Action = Literal["create", "update", "delete"]
ACTIONS: tuple[Action, ...] = ("create", "update", "delete")


class Risk(StrEnum):
    DATA_LOSS = "data-loss"
    IMMUTABLE = "immutable"
    RESTART = "restart"
    LEFT_BEHIND = "left-behind"
    PRIVILEGE = "privilege"
    SHARED = "shared"


class Image(NamedTuple):
    """`before` is None for a new container."""

    before: str | None
    after: str


@dataclass(frozen=True)
class Change:
    """`risks` has the reason for each. `before` and `after` are not masked, so no report shows them."""

    action: Action
    cluster: str
    api_version: str
    key: Key
    owner: Key
    via: tuple[Key, ...]
    diff: str
    risks: Mapping[Risk, str] = field(default_factory=dict)
    images: tuple[Image, ...] = ()
    is_replaceable: bool = False  # if its update is refused, it is deleted and made again
    before: Manifest | None = field(default=None, repr=False, compare=False)
    after: Manifest | None = field(default=None, repr=False, compare=False)


class Failure(NamedTuple):
    """With `blocks`, the command exits with 1."""

    owner: Key | None
    side: Literal["base", "head", "both"]
    message: str
    blocks: bool = True

    @classmethod
    def of(cls, owner: Key | None, before: str, after: str, *, is_touched: bool = True) -> "Failure":
        """From each side's message, of which one may be empty."""
        side: Literal["base", "head", "both"] = "base" if not after else "both" if before else "head"
        return cls(owner, side, after or before, bool(after) and is_touched)


@dataclass
class Plan:
    """`head` is None for the working tree. Against a live cluster, `base` is None too."""

    changes: list[Change] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    base: str | None = None
    head: str | None = None
    unread: list[str] = field(default_factory=list)  # changed files that no root reads

    def by_owner(self) -> dict[Key, list[Change]]:
        groups: dict[Key, list[Change]] = {}
        for change in sorted(self.changes, key=lambda each: (*each.via, each.owner)):
            groups.setdefault(change.owner, []).append(change)
        return {owner: sorted(each, key=lambda one: (one.cluster, one.key[1:])) for owner, each in groups.items()}

    def in_order(self) -> list[Change]:
        return [change for changes in self.by_owner().values() for change in changes]

    def images(self) -> dict[Image, list[Change]]:
        found: dict[Image, list[Change]] = {}
        for change in self.in_order():
            for image in change.images:
                found.setdefault(image, []).append(change)
        return found

    def risks(self) -> list[tuple[Risk, Change]]:
        """The gravest first."""
        order = (Risk.DATA_LOSS, Risk.IMMUTABLE, Risk.PRIVILEGE, Risk.SHARED, Risk.LEFT_BEHIND, Risk.RESTART)
        changes = self.in_order()
        return [(risk, change) for risk in order for change in changes if risk in change.risks]

    def without_diffs(self, kinds: Iterable[str]) -> "Plan":
        """The changes to these kinds are still listed, with their risks."""
        names = {each.lower() for each in kinds}
        names |= {"customresourcedefinition"} if "crd" in names else set()
        changes = [replace(each, diff="") if each.key.kind.lower() in names else each for each in self.changes]
        return replace(self, changes=changes)

    def headline(self) -> str:
        clusters = {change.cluster for change in self.changes}
        text = f"{tally(self.changes)} in {counted(len(clusters), 'cluster')}" if self.changes else "no changes"
        if any(error.blocks or error.side == "base" for error in self.errors):
            return f"incomplete, with {text}" if self.changes else "incomplete; see its errors"
        if self.unread and not self.changes:
            return f"no changes found, but no root reads {counted(len(self.unread), 'changed file')}"
        return text


def tally(changes: Iterable[Change]) -> str:
    counts = Counter(change.action for change in changes)
    return ", ".join(f"{counts[action]} to {action}" for action in ACTIONS if counts[action])
