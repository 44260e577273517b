"""Pairs an app's files with its live objects, and finds what differs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from kubebus_engine.cache.store import Entry
from kubebus_engine.core.annotations import COMPARE_OPTIONS, annotation_items, is_terminating, with_metadata
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, EngineError, InputError, UnknownKind
from kubebus_engine.core.hooks import DELETE_PHASES, hook_phases, is_hook, is_ordinary
from kubebus_engine.core.objects import (
    CRD,
    GroupKind,
    Key,
    Kind,
    Manifest,
    dig,
    key_of,
    kind_of,
    merge_patch,
    same_json,
)
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState, Reading
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.health import HealthStatus, app_health
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.ssa.apply import ApplyOptions
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, judge_deletion
from kubebus_engine.ssa.diff import Diff, DiffOptions, local_diff, server_diff, writable


class SyncStatus(StrEnum):
    SYNCED = "Synced"
    OUT_OF_SYNC = "OutOfSync"
    UNKNOWN = "Unknown"


@dataclass(slots=True)
class Pair:
    """`problem` is why it cannot be compared, `refused` why the server would not take the target, and `kept` why
    a live object without a target would not be pruned."""

    key: Key
    target: Manifest | None = field(repr=False)
    live: Manifest | None = field(default=None, repr=False)
    diff: Diff | None = None
    problem: str = ""
    refused: str = ""
    kept: str = ""
    shared_with: str = ""

    @property
    def modified(self) -> bool:
        changes = self.refused or is_terminating(self.live) or (self.diff and self.diff.modified)
        return self.target is not None and bool(changes)

    @property
    def prunable(self) -> bool:
        return self.target is None and not (self.kept or self.problem or is_terminating(self.live))

    @property
    def status(self) -> SyncStatus:
        if self.problem:
            return SyncStatus.UNKNOWN
        extraneous = self.target is None and "IgnoreExtraneous" not in annotation_items(self.live, COMPARE_OPTIONS)
        return SyncStatus.OUT_OF_SYNC if self.modified or extraneous else SyncStatus.SYNCED


@dataclass
class Comparison:
    """Hooks never count, so they are listed apart from the pairs."""

    app: App
    options: SyncOptions
    inventory: Inventory
    pairs: list[Pair] = field(default_factory=list)
    hooks: list[Pair] = field(default_factory=list)
    live_hooks: list[Manifest] = field(default_factory=list, repr=False)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def evidence(self) -> Evidence:
        """For pruning what the files no longer hold."""
        wanted = {pair.key for pair in self.pairs + self.hooks if pair.target}
        return self.inventory.evidence(Cause.DROPPED, self.options, wanted)

    @property
    def is_empty(self) -> bool:
        """Whether there is no object to sync, not even a hook."""
        return not (self.hooks or any(pair.target for pair in self.pairs))

    @property
    def status(self) -> SyncStatus:
        return max((pair.status for pair in self.pairs), key=list(SyncStatus).index, default=SyncStatus.SYNCED)

    @property
    def health(self) -> HealthStatus:
        return app_health(((pair.target, pair.live) for pair in self.pairs), self.app.health)

    @property
    def has_work(self) -> bool:
        """Whether a sync would write anything, or fail."""
        return any(pair.modified or pair.problem or (pair.prunable and self.options.prune) for pair in self.pairs)

    def apply_options(self, target: Manifest) -> ApplyOptions:
        """How a sync writes this target."""
        key = key_of(target)
        ignored_managers = {manager for rule in self.app.ignore if rule.covers(key) for manager in rule.managers}
        return ApplyOptions(
            keep=self.app.ignore if self.options.is_on("RespectIgnoreDifferences") else (),
            take_over=tuple(name for name in self.options.earlier_managers(target) if name not in ignored_managers),
            replace=self.options.is_on("Replace", target),
            validate=self.options.is_on("Validate", target),
        )


class Comparer:
    """Remembers each diff, and asks again only once the target or the live version has changed."""

    def __init__(self, live: LiveState) -> None:
        self._live = live
        self._diffs: dict[str, dict[Key, tuple[object, Diff]]] = {}

    async def compare(self, targets: Iterable[Manifest], app: App, options: SyncOptions) -> Comparison:
        targets = list(targets)
        snapshot = await self._live.snapshot({app.namespace, *(key_of(target).namespace for target in targets)} - {""})
        comparison = Comparison(app, options, Inventory(app, snapshot), warnings=snapshot.warnings)
        declared = await self._place(targets, comparison)
        managed = {key: kind for key, kind in comparison.inventory.managed().items() if key not in declared}
        wanted = {pair.key: kind_of(pair.target or {}) for pair in comparison.pairs if not pair.problem}
        found = await self._live.read(managed | wanted, snapshot)
        for pair in comparison.pairs:
            if isinstance(reading := found.get(pair.key), ApiError):
                pair.problem = f"cannot be read: {reading}"
            elif reading:
                pair.live, pair.shared_with = reading, app.rival(Entry.of(reading))
        comparison.warnings += [
            f"{pair.key} is shared with the app {pair.shared_with}; a sync takes it over"
            for pair in comparison.pairs
            if pair.shared_with
        ]
        await _add_leftovers(self._live, comparison, {key: found[key] for key in sorted(managed)})
        with self._live.tracer.span("diff", objects=len(comparison.pairs)):
            await self._diff(comparison)
        return comparison

    async def _place(self, targets: list[Manifest], comparison: Comparison) -> set[Key]:
        """Lists the targets, each in its namespace. Returns every key under which an object may be declared."""
        app, placed = comparison.app, dict[Key, Pair]()
        declared: set[Key] = set()
        kinds = list({kind_of(target) for target in targets})
        scopes = dict(zip(kinds, await concurrently(self._scope, kinds), strict=True))
        coming = coming_kinds(targets)
        for given in targets:
            target = without_duplicates(given, comparison.warnings.append)
            kind, scope, problem = kind_of(target), scopes[kind_of(target)], ""
            if isinstance(scope, UnknownKind) and kind.group_kind in coming:
                scope = coming[kind.group_kind]
            target = with_metadata(target, namespace=key_of(target).namespace or app.namespace if scope else None)
            key = key_of(target)
            keys = [key] if isinstance(scope, bool) else [key, key._replace(namespace="")]
            if isinstance(scope, EngineError):
                may_come = comparison.options.is_on("SkipDryRunOnMissingResource", target)
                problem = "" if may_come and isinstance(scope, UnknownKind) else str(scope)
            if all(map(app.refusal, keys)):
                problem = app.refusal(key) or ""
            problem = problem or self._live.refusal(key) or ""
            if is_hook(target):
                comparison.hooks.append(Pair(key, writable(target), problem=problem))
                continue
            declared.update(keys)
            if not is_ordinary(target):
                continue
            if not key.name:
                raise InputError(f"{key.kind} has no metadata.name; only a hook can use generateName")
            if key in placed:
                comparison.warnings.append(f"{key} is given more than once; the last one is used")
            placed[key] = Pair(key, app.mark(writable(target)), problem=problem)
        comparison.pairs = list(placed.values())
        return declared

    async def _scope(self, kind: Kind) -> bool | EngineError:
        try:
            return await self._live.client.is_namespaced(kind)
        except (UnknownKind, ApiError) as error:
            return error

    async def _diff(self, comparison: Comparison) -> None:
        before = self._diffs.get(comparison.app.name, {})
        now: dict[Key, tuple[object, Diff]] = {}

        async def diff(pair: Pair) -> None:
            how = _diff_options(comparison, pair.target or {})
            inputs = [pair.target, dig(pair.live, "metadata", "resourceVersion"), how]
            try:
                if pair.key in before and same_json(before[pair.key][0], inputs):
                    pair.diff = before[pair.key][1]
                else:
                    pair.diff = await server_diff(self._live.client, pair.target, pair.live, how)
                now[pair.key] = (inputs, pair.diff)
            except (ApiError, UnknownKind) as error:
                pair.refused = str(error)
                pair.diff = local_diff(pair.live, merge_patch(pair.live, pair.target), how)

        await concurrently(diff, [pair for pair in comparison.pairs if not pair.problem])
        self._diffs[comparison.app.name] = now


def coming_kinds(targets: Iterable[Manifest]) -> dict[GroupKind, bool]:
    """The kinds that the CRDs among these targets define, and whether each is namespaced."""
    specs = (target.get("spec") for target in targets if kind_of(target).group_kind == CRD)
    return {
        GroupKind(str(dig(spec, "group")), str(dig(spec, "names", "kind"))): dig(spec, "scope") != "Cluster"
        for spec in specs
    }


async def _add_leftovers(state: LiveState, comparison: Comparison, found: dict[Key, Reading]) -> None:
    """Adds the app's live objects that the files no longer hold. Each is judged again as it was read."""
    paired = {dig(pair.live, "metadata", "uid") for pair in comparison.pairs}
    # An object that the files have turned into a hook is the hook's to replace, and hooks are never pruned.
    hooks = {hook.key for hook in comparison.hooks if set(hook_phases(hook.target or {})).difference(DELETE_PHASES)}
    leftovers: list[Manifest] = []
    for key, live in found.items():
        if isinstance(live, ApiError):
            comparison.warnings.append(f"{key} cannot be read, so it is not pruned: {live}")
        elif live and live["metadata"]["uid"] not in paired and comparison.inventory.holds(Entry.of(live)):
            (comparison.live_hooks if is_hook(live) or key in hooks else leftovers).append(live)
    for live in leftovers:
        objection = await judge_deletion(state.client, live, comparison.evidence)
        kept = objection.reason if objection and objection.fate == Fate.KEPT else ""
        comparison.pairs.append(Pair(key_of(live), None, live, kept=kept))


def _diff_options(comparison: Comparison, target: Manifest) -> DiffOptions:
    app, options = comparison.app, comparison.options
    return DiffOptions(
        write=comparison.apply_options(target),
        ignore=app.ignore,
        include_mutations=options.is_on("IncludeMutationWebhook"),
        ignore_aggregated_roles=options.is_on("IgnoreAggregatedRoles"),
        secret_annotations=app.secret_annotations,
    )
