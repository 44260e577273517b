"""What is checked before an operation writes anything."""

from kubebus_engine.core.annotations import is_terminating
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, InputError, UnknownKind
from kubebus_engine.core.hooks import SyncPhase
from kubebus_engine.core.objects import NAMESPACE, Key, Kind, Manifest, key_of
from kubebus_engine.gitops.comparison import Comparison, Pair, coming_kinds
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.sync.tasks import Task, in_order
from kubebus_engine.gitops.sync.writes import Writes
from kubebus_engine.ssa.holders import find_holders, shares_address, without_addresses

_NAMESPACE = Kind("v1", "Namespace")


async def preflight(tasks: list[Task], comparison: Comparison, live: LiveState, writes: Writes) -> None:
    """Sets `problem` on each task that is bound to fail. The one write is the app's own namespace."""
    _guard_prunes(tasks, comparison)
    if not any(task.problem for task in tasks):
        await _provide_namespace(tasks, comparison, live, writes)
    if not any(task.problem for task in tasks):
        with live.tracer.span("dry-run"):
            await _dry_run_all(tasks, writes)
            await _order_after_holders(tasks, comparison, live)


def _guard_prunes(tasks: list[Task], comparison: Comparison) -> None:
    options, is_empty = comparison.options, not any(pair.target for pair in comparison.pairs)
    for task in tasks:
        if task.target is None and task.live is not None:
            if is_empty and not options.allow_empty:
                task.problem = "the files hold no objects, and pruning everything needs allow-empty"
            elif options.confirmed is False and (objection := comparison.evidence.objection(task.live)):
                task.problem = f"{objection.reason}, and this sync is not confirmed"


async def _provide_namespace(tasks: list[Task], comparison: Comparison, live: LiveState, writes: Writes) -> None:
    """No dry run can succeed in a namespace that does not exist."""
    key, options = _NAMESPACE.key(comparison.app.namespace), comparison.options
    task = next((task for task in tasks if task.key == key and task.target and not task.hook), None)
    if task is None and options.is_on("CreateNamespace") and tasks:
        found = await live.read({key: _NAMESPACE}, comparison.inventory.snapshot)
        if found[key] is None:
            untracked: Manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name}}
            tasks.insert(0, task := Task(key, SyncPhase.PRE_SYNC, min(0, tasks[0].wave), untracked))
    if task and task.target and task.live is None and not options.dry_run:
        try:
            await writes.write(task, task.target)
            task.dry_run_passed, task.created_early = True, True
        except (ApiError, InputError) as error:
            task.problem = str(error)


async def _dry_run_all(tasks: list[Task], writes: Writes) -> None:
    changing = [(task, task.target) for task in tasks if task.target and task.modified and not task.result]
    new = {task.key for task, _ in changing if task.live is None}
    changing_kinds = coming_kinds(target for _, target in changing)

    async def dry_run(work: tuple[Task, Manifest]) -> None:
        task, target = work
        if (
            task.dry_run_passed
            or task.key.group_kind in changing_kinds
            or Key(*NAMESPACE, "", task.key.namespace) in new
        ):
            return
        try:
            await writes.dry_run(task, target)
        except UnknownKind:
            return
        except (ApiError, InputError) as error:
            if not _may_pass_later(str(error), new - {task.key}):
                task.problem = str(error)

    await concurrently(dry_run, changing)


async def _order_after_holders(tasks: list[Task], comparison: Comparison, live: LiveState) -> None:
    """Lets an object wait for a node port or the like that this sync frees, and prunes the holder in time."""
    by_key = {task.key: task for task in tasks if not task.hook}
    outgoing = [(pair, freed) for pair in comparison.pairs if (freed := _freed_by(pair, comparison))]

    def can_go_first(holder: Pair, task: Task) -> bool:
        if (first := by_key.get(holder.key)) is None or first.wave <= task.wave:
            return True
        return holder.target is None and not comparison.options.is_on("PruneLast", holder.live)

    for task in by_key.values():
        if not (task.target and task.modified and not task.result):
            continue
        # A dry run does not show that a cluster IP is taken, and there is none in a namespace that is still to come.
        rivals = {
            pair.key: (pair, freed)
            for pair, freed in outgoing
            if (task.problem or shares_address(freed, task.target)) and can_go_first(pair, task)
        }
        leaving, options = [freed for _, freed in rivals.values()], comparison.apply_options(task.target)
        try:
            holders = await find_holders(live.client, task.target, task.live, leaving, options)
        except (ApiError, UnknownKind) as error:
            task.problem = task.problem and str(error)
            continue
        for holder in holders:
            task.problem = ""
            task.holders.append(rivals[key_of(holder)][0])
            if first := by_key.get(key_of(holder)):
                first.wave = min(first.wave, task.wave)
    if any(task.holders for task in tasks):
        tasks[:] = in_order(tasks)


def _freed_by(pair: Pair, comparison: Comparison) -> Manifest | None:
    """The part of a live object that this sync gives up: all of it, or some of a Service's addresses."""
    if pair.target is None:
        return pair.live if is_terminating(pair.live) or (pair.prunable and comparison.options.prune) else None
    if pair.live and pair.diff and pair.diff.predicted and pair.modified and not pair.refused:
        freed = without_addresses(pair.live, [pair.diff.predicted])
        return freed if shares_address(freed, pair.live) else None
    return None


def _may_pass_later(refusal: str, new: set[Key]) -> bool:
    """Admission can need what this sync has yet to create: a ServiceAccount, a Role, a webhook's backend."""
    if "failed calling webhook" in refusal:
        return True
    lacks_something = "not found" in refusal or "was found" in refusal
    return lacks_something and any(f'"{key.name}"' in refusal or f" {key.name} " in refusal for key in new)
