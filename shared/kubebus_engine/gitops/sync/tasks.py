"""What an operation has to do, and in which order."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from kubebus_engine.core.annotations import HOOK_FINALIZER, OPERATION, finalizers_of, with_metadata
from kubebus_engine.core.hooks import SyncPhase, hook_phases, wave_of
from kubebus_engine.core.objects import NAMESPACE, Key, Kind, Manifest, coming_kinds, dig, key_of, kind_of
from kubebus_engine.gitops.comparison import Comparison, Pair
from kubebus_engine.gitops.sync.state import Code, Phase, Result, SyncState
from kubebus_engine.ssa.ignore import IgnoreRule

_KINDS = """
    Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret
    SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole
    ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob
    IngressClass Ingress APIService
"""
_KIND_RANKS = {kind: rank for rank, kind in enumerate(_KINDS.split())}
_PHASE_RANKS = {phase: rank for rank, phase in enumerate(SyncPhase)}


@dataclass(slots=True, eq=False)
class Task:
    """One object in one phase. With no target, it is a prune."""

    key: Key
    phase: SyncPhase
    wave: int
    target: Manifest | None = field(repr=False)
    live: Manifest | None = field(default=None, repr=False)
    hook: bool = False
    modified: bool = True
    ignored_changes: set[IgnoreRule] = field(default_factory=set)
    dry_run_passed: bool = False  # the server has accepted a dry run
    written_early: str = ""  # what was done to it before the dry runs
    problem: str = ""  # why it can never start
    obstacle: str = ""  # why it cannot start, or end, yet
    holders: list[Pair] = field(default_factory=list)  # outgoing objects that have a port or the like that it needs
    result: Result | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.target or self.live or {})

    @property
    def running(self) -> bool:
        return self.result is not None and self.result.phase == Phase.RUNNING

    def outcome(self, code: Code, phase: Phase, message: str) -> Result:
        return Result(self.key, self.kind.version, self.phase, self.wave, self.hook, code, phase, message)


def plan(comparison: Comparison, state: SyncState, phases: Collection[SyncPhase]) -> list[Task]:
    tasks = list(_hook_tasks(comparison, state, phases)) if comparison.options.hooks else []
    if SyncPhase.SYNC not in phases:
        return in_order(tasks)
    for pair in comparison.pairs:
        if pair.target is not None:
            task = Task(pair.key, SyncPhase.SYNC, wave_of(pair.target), pair.target, pair.live)
            task.modified, task.ignored_changes, task.problem = pair.needs_write, pair.ignored_changes, pair.problem
            task.dry_run_passed = pair.live is not None and not (pair.refused or pair.ignored_changes)
            if pair.shared_with and comparison.options.is_on("FailOnSharedResource"):
                task.problem = f"it is shared with the app {pair.shared_with}, and FailOnSharedResource is set"
            tasks.append(task)
    return in_order(tasks + _prune_tasks(comparison, tasks))


def in_order(tasks: Iterable[Task]) -> list[Task]:
    """By phase, wave, kind and name, but with each Namespace and CRD ahead of whatever needs it."""
    ordered = sorted(tasks, key=_rank)
    providers: dict[object, Task] = {}
    for task in reversed(ordered):
        if task.target is not None:
            providers.update(dict.fromkeys(coming_kinds([task.target]), task))
            if task.key.group_kind == NAMESPACE:
                providers[task.key.name] = task
    placed: dict[Task, None] = {}
    for task in ordered:
        for need in (task.key.namespace, task.key.group_kind) if task.target is not None else ():
            if (provider := providers.get(need)) and provider is not task and provider not in placed:
                provider.phase, provider.wave = task.phase, task.wave
                placed[provider] = None
        placed[task] = None
    return list(placed)


def _rank(task: Task) -> tuple[object, ...]:
    key = task.key
    return _PHASE_RANKS[task.phase], task.wave, _KIND_RANKS.get(key.kind, len(_KIND_RANKS)), key.kind, key.name, key


def _hook_tasks(comparison: Comparison, state: SyncState, phases: Collection[SyncPhase]) -> Iterator[Task]:
    tasks: dict[tuple[Key, SyncPhase], Task] = {}
    for pair in comparison.hooks:
        source = pair.target or {}
        for phase in (phase for phase in hook_phases(source) if phase in phases):
            suffix = f"{state.revision[:7]}-{phase}-{state.started}".lower()
            hook = with_metadata(
                source,
                name=pair.key.name or dig(source, "metadata", "generateName", default="") + suffix,
                annotations=dig(source, "metadata", "annotations") | {OPERATION: f"{state.id}/{phase}"},
                finalizers=list(dict.fromkeys([*finalizers_of(source), HOOK_FINALIZER])),
            )
            task = Task(key_of(hook), phase, wave_of(hook), comparison.app.mark(hook), hook=True, problem=pair.problem)
            if (task.key, phase) in tasks:
                state.warnings.append(f"the {phase} hook {task.key} is given more than once; the last one is used")
            tasks[task.key, phase] = task
    yield from tasks.values()


def _prune_tasks(comparison: Comparison, others: list[Task]) -> list[Task]:
    """What was applied last is pruned first. An object that is still going has a task too, so later waves wait."""
    options = comparison.options
    leaving = (pair.live for pair in comparison.pairs if not (pair.target or pair.kept or pair.problem))
    doomed = list(filter(None, leaving)) if options.prune else []
    waves = sorted({wave_of(live) for live in doomed})
    mirrored = dict(zip(waves, reversed(waves), strict=True))
    last = 1 + max([*waves, *(task.wave for task in others if task.phase == SyncPhase.SYNC)], default=0)
    return [
        Task(
            key_of(live),
            SyncPhase.SYNC,
            last if options.is_on("PruneLast", live) else mirrored[wave_of(live)],
            None,
            live,
        )
        for live in doomed
    ]
