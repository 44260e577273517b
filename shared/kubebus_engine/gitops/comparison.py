"""Pairs an app's files with its live objects, and finds what differs."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from kubebus_engine.cache.store import Entry
from kubebus_engine.core.annotations import (
    COMPARE_OPTIONS,
    annotation_items,
    is_terminating,
    object_option,
    with_metadata,
)
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, EngineError, InputError, UnknownKind
from kubebus_engine.core.hooks import DELETE_PHASES, hook_phases, is_hook, is_ordinary
from kubebus_engine.core.objects import (
    VOLUMES,
    Key,
    Kind,
    Manifest,
    coming_kinds,
    dig,
    key_of,
    kind_of,
    merge_patch,
    same_json,
)
from kubebus_engine.gitops import ignored
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.definitions import dropped_definitions
from kubebus_engine.gitops.inventory import Inventory
from kubebus_engine.gitops.live import LiveState, Reading
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.health import HealthStatus, app_health
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.ssa.apply import ApplyOptions
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, judge_deletion
from kubebus_engine.ssa.diff import Diff, DiffOptions, local_diff, server_diff, writable
from kubebus_engine.ssa.ignore import IgnoreRule, with_live_values


class SyncStatus(StrEnum):
    SYNCED = "Synced"
    OUT_OF_SYNC = "OutOfSync"
    UNKNOWN = "Unknown"


@dataclass(slots=True)
class Pair:
    """`problem` is why it cannot be compared, `refused` why the server would not take the target, and `kept` why
    a live object without a target stays. `ignored_changes` are the ignored fields that the files have changed."""

    key: Key
    target: Manifest | None = field(repr=False)
    live: Manifest | None = field(default=None, repr=False)
    diff: Diff | None = None
    problem: str = ""
    refused: str = ""
    kept: str = ""
    shared_with: str = ""
    ignored_changes: set[IgnoreRule] = field(default_factory=set)

    @property
    def modified(self) -> bool:
        changes = self.refused or is_terminating(self.live) or (self.diff and self.diff.modified)
        return self.target is not None and bool(changes)

    @property
    def needs_write(self) -> bool:
        return self.modified or bool(self.ignored_changes)

    @property
    def prunable(self) -> bool:
        return self.target is None and not (self.kept or self.problem or is_terminating(self.live))

    @property
    def status(self) -> SyncStatus:
        if self.problem:
            return SyncStatus.UNKNOWN
        extraneous = not (self.target or self.kept) and "IgnoreExtraneous" not in annotation_items(
            self.live, COMPARE_OPTIONS
        )
        return SyncStatus.OUT_OF_SYNC if self.modified or extraneous else SyncStatus.SYNCED


@dataclass
class Comparison:
    """Hooks never count, so they are listed apart from the pairs."""

    live: LiveState = field(repr=False)
    app: App
    options: SyncOptions
    inventory: Inventory
    evidence: Evidence = field(init=False, repr=False)  # for pruning what the files no longer hold
    pairs: list[Pair] = field(default_factory=list)
    hooks: list[Pair] = field(default_factory=list)
    live_hooks: list[Manifest] = field(default_factory=list, repr=False)
    warnings: list[str] = field(default_factory=list)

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
        return any(pair.needs_write or pair.problem or (pair.prunable and self.options.prune) for pair in self.pairs)

    def evidence_to_recreate(self, target: Manifest) -> Evidence:
        """`Force=true` for the whole app is no request to lose data. On the object itself, it is."""
        is_own_wish = object_option(target, "Force") == "true"

        def is_ours(live: Manifest) -> bool:
            return is_own_wish or self.app.manages(Entry.of(live))

        return Evidence(Cause.RECREATED, is_ours, refusal=self.app.refusal, with_data=is_own_wish, successor=target)

    def may_recreate(self, pair: Pair) -> bool:
        if not (pair.target and pair.live and self.options.is_on("Force", pair.target)):
            return False
        return self.evidence_to_recreate(pair.target).objection(pair.live) is None

    def apply_options(self, target: Manifest, ignored_changes: set[IgnoreRule] | None = None) -> ApplyOptions:
        """How a sync writes this target."""
        key, rules = key_of(target), self.app.ignore
        ignored_managers = {manager for rule in rules if rule.covers(key) for manager in rule.managers}
        keep = ignored.without(rules, ignored_changes, target) if ignored_changes else rules
        return ApplyOptions(
            keep=(*(keep if self.options.is_on("RespectIgnoreDifferences") else ()), *self.app.keep_for(key)),
            take_over=tuple(name for name in self.options.earlier_managers(target) if name not in ignored_managers),
            # The server binds a claim by filling in its spec, and refuses a replacement that lacks those fields.
            replace=self.options.is_on("Replace", target) and key.group_kind not in VOLUMES,
            validate=self.options.is_on("Validate", target),
        )


async def compare(live: LiveState, targets: Iterable[Manifest], app: App, options: SyncOptions) -> Comparison:
    """Makes only reads and dry runs."""
    targets = list(targets)
    snapshot = await live.snapshot({app.namespace, *(key_of(target).namespace for target in targets)} - {""})
    comparison = Comparison(live, app, options, Inventory(app, snapshot), warnings=snapshot.warnings)
    declared = await _place(targets, comparison)
    managed = {key: kind for key, kind in comparison.inventory.managed().items() if key not in declared}
    wanted = {pair.key: kind_of(pair.target or {}) for pair in comparison.pairs if not pair.problem}
    found = await live.read(managed | wanted, snapshot)
    for pair in comparison.pairs:
        if isinstance(reading := found.get(pair.key), ApiError):
            pair.problem = f"cannot be read: {reading}"
        elif reading:
            pair.live, pair.shared_with = reading, app.rival(Entry.of(reading))
        if pair.shared_with:
            comparison.warnings.append(f"{pair.key} is shared with the app {pair.shared_with}; a sync takes it over")
    volatile = app.volatile.among((pair.target or {}, pair.live) for pair in comparison.pairs if not pair.problem)
    for pair in comparison.pairs:
        pair.target = app.mark(writable(volatile.keep(pair.target or {}, pair.live)))
    await _add_leftovers(comparison, {key: found[key] for key in sorted(managed)})
    earlier = {key_of(each): each for each in comparison.live_hooks}
    for hook in comparison.hooks:
        hook.target = writable(volatile.keep(hook.target or {}, earlier.get(hook.key)))
    with live.tracer.span("diff", objects=len(comparison.pairs)):
        await _diff(comparison)
    if options.selects:
        comparison.pairs = [pair for pair in comparison.pairs if options.selects(pair.key)]
    return comparison


async def _place(targets: list[Manifest], comparison: Comparison) -> set[Key]:
    """Lists the targets, each in its namespace. Returns every key under which an object may be declared."""

    async def scope_of(kind: Kind) -> bool | EngineError:
        try:
            return await comparison.live.client.is_namespaced(kind)
        except (UnknownKind, ApiError) as error:
            return error

    app, placed = comparison.app, dict[Key, Pair]()
    declared: set[Key] = set()
    kinds = list({kind_of(target) for target in targets})
    scopes = dict(zip(kinds, await concurrently(scope_of, kinds), strict=True))
    coming = coming_kinds(targets)
    for given in targets:
        target = without_duplicates(given, comparison.warnings.append)
        kind, scope, problem = kind_of(target), scopes[kind_of(target)], ""
        if isinstance(scope, UnknownKind) and kind.group_kind in coming:
            scope = dig(coming[kind.group_kind], "scope") != "Cluster"
        target = with_metadata(target, namespace=key_of(target).namespace or app.namespace if scope else None)
        key = key_of(target)
        keys = [key] if isinstance(scope, bool) else [key, key._replace(namespace="")]
        if isinstance(scope, EngineError):
            may_come = comparison.options.is_on("SkipDryRunOnMissingResource", target)
            problem = "" if may_come and isinstance(scope, UnknownKind) else str(scope)
        if all(map(app.refusal, keys)):
            problem = app.refusal(key) or ""
        problem = problem or comparison.live.refusal(key) or ""
        if is_hook(target):
            comparison.hooks.append(Pair(key, target, problem=problem))
            continue
        declared.update(keys)
        if not is_ordinary(target):
            continue
        if not key.name:
            raise InputError(f"{key.kind} has no metadata.name; only a hook can use generateName")
        if key in placed:
            comparison.warnings.append(f"{key} is given more than once; the last one is used")
        placed[key] = Pair(key, target, problem=problem)
    comparison.pairs = list(placed.values())
    comparison.evidence = comparison.inventory.evidence(
        Cause.DROPPED, comparison.options, declared | _sync_hooks(comparison)
    )
    return declared


async def _diff(comparison: Comparison) -> None:
    """Asks the server again only where the target or the live version has changed since the last comparison."""
    client, app = comparison.live.client, comparison.app
    before, now = comparison.live.diffs.get(app.name, {}), dict[Key, tuple[object, Diff]]()
    follows_files = app.ignore and comparison.options.settings.get("RespectIgnoreDifferences") != "true"

    async def diff(pair: Pair) -> None:
        await asyncio.sleep(0)  # most diffs need no request, and thousands of them would hold up everything else
        target = pair.target or {}
        if follows_files and target:
            kept = with_live_values(target, pair.live, app.keep_for(pair.key)) if pair.live else target
            pair.target = ignored.with_hashes(kept, app.ignore)
            pair.ignored_changes = ignored.changed_in_files(kept, pair.live or kept, app.ignore, client.manager)
        how = _diff_options(comparison, target)
        inputs = [pair.target, dig(pair.live, "metadata", "resourceVersion"), how]
        try:
            if pair.key in before and same_json(before[pair.key][0], inputs):
                pair.diff = before[pair.key][1]
            else:
                pair.diff = await server_diff(client, pair.target, pair.live, how)
            now[pair.key] = (inputs, pair.diff)
        except (ApiError, UnknownKind) as error:
            pair.refused = str(error)
            pair.diff = local_diff(pair.live, merge_patch(pair.live, pair.target), how)

    await concurrently(diff, [pair for pair in comparison.pairs if not pair.problem])
    comparison.live.diffs[app.name] = now
    comparison.warnings += [
        f"{pair.key}: the files have changed an ignored field, and the next sync writes it"
        for pair in comparison.pairs
        if pair.ignored_changes
    ]


def _sync_hooks(comparison: Comparison) -> set[Key]:
    """An object that the files have turned into one of these is the hook's to replace, and hooks are never pruned."""
    return {hook.key for hook in comparison.hooks if set(hook_phases(hook.target or {})).difference(DELETE_PHASES)}


async def _add_leftovers(comparison: Comparison, found: dict[Key, Reading]) -> None:
    """Adds the app's live objects that the files no longer hold. Each is judged again as it was read."""
    paired = {dig(pair.live, "metadata", "uid") for pair in comparison.pairs}
    hooks = _sync_hooks(comparison)
    leftovers: list[Manifest] = []
    for key, live in found.items():
        if isinstance(live, ApiError):
            comparison.warnings.append(f"{key} cannot be read, so it is not pruned: {live}")
        elif live and live["metadata"]["uid"] not in paired and comparison.inventory.holds(Entry.of(live)):
            (comparison.live_hooks if is_hook(live) or key in hooks else leftovers).append(live)
    for live in leftovers:
        objection = await judge_deletion(comparison.live.client, live, replace(comparison.evidence, gaps=()))
        kept = objection.reason if objection and objection.fate == Fate.KEPT else ""
        doubt = "" if kept or not (gaps := comparison.evidence.gaps) else f"it is not pruned, because {gaps[0]}"
        comparison.pairs.append(Pair(key_of(live), None, live, kept=kept, problem=doubt))
    for live in await dropped_definitions(comparison.live, comparison.inventory, comparison.evidence.wanted):
        if objection := Evidence.naming(live).objection(live):
            comparison.pairs.append(Pair(objection.key, None, live, kept=objection.reason))


def _diff_options(comparison: Comparison, target: Manifest) -> DiffOptions:
    app, options = comparison.app, comparison.options
    write, hashes = comparison.apply_options(target), (ignored.HASHES_RULE,) if app.ignore else ()
    return DiffOptions(
        write=replace(write, keep=(*write.keep, *hashes)),
        ignore=(*app.ignore, *hashes),
        include_mutations=options.is_on("IncludeMutationWebhook"),
        ignore_aggregated_roles=options.is_on("IgnoreAggregatedRoles"),
        secret_annotations=app.secret_annotations,
    )
