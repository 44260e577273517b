"""What is checked before an operation writes anything."""

from collections import Counter, defaultdict
from collections.abc import Callable

from kubebus_engine.core.annotations import is_terminating
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, InputError, UnknownKind
from kubebus_engine.core.hooks import SyncPhase
from kubebus_engine.core.objects import NAMESPACE, Key, Kind, Manifest, coming_kinds, dig, key_of
from kubebus_engine.gitops.comparison import Comparison, Pair
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.sync.tasks import Task, in_order
from kubebus_engine.gitops.sync.writes import Writes
from kubebus_engine.ssa.holders import addresses_of, find_holders, shares_address, without_addresses
from kubebus_engine.ssa.ownership import is_applied

_NAMESPACE = Kind("v1", "Namespace")
_MOST_PAIRINGS = 10_000


async def preflight(tasks: list[Task], comparison: Comparison, writes: Writes) -> None:
    """Sets `problem` on each task that is bound to fail. The one write is the app's own namespace."""
    live = comparison.live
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
        if task.target is None and task.live is not None and not is_terminating(task.live):
            if is_empty and not options.allow_empty:
                task.problem = "the files hold no objects, and pruning everything needs allow-empty"
            elif options.confirmed is False and (objection := comparison.evidence.objection(task.live)):
                task.problem = f"{objection.reason}, and this sync is not confirmed"


async def _provide_namespace(tasks: list[Task], comparison: Comparison, live: LiveState, writes: Writes) -> None:
    """No dry run can succeed in a namespace that does not exist."""
    key, options = _NAMESPACE.key(comparison.app.namespace), comparison.options
    task = next((task for task in tasks if task.key == key and task.target and not task.hook), None)
    is_declared, is_due = key in comparison.evidence.wanted, task is not None and task.live is None
    if key.name and not is_declared and options.is_on("CreateNamespace") and (tasks or options.namespace_metadata):
        given = {name: value for name in ("labels", "annotations") if (value := dig(options.namespace_metadata, name))}
        untracked = _NAMESPACE.manifest(key.name, **given)
        found = (await live.read({key: _NAMESPACE}, comparison.inventory.snapshot))[key]
        existing = found if isinstance(found, dict) else None
        is_managed = existing and options.namespace_metadata is not None
        if is_due := found is None or bool(
            is_managed and not is_applied(untracked, existing or {}, live.client.manager)
        ):
            first = min([0, *(each.wave for each in tasks[:1])])
            tasks.insert(0, task := Task(key, SyncPhase.PRE_SYNC, first, untracked, existing))
    if task and task.target and is_due and not options.dry_run:
        try:
            if refusal := live.refusal(key):
                raise InputError(refusal)
            task.written_early, task.dry_run_passed = await writes.write(task, task.target), True
        except (ApiError, InputError) as error:
            task.problem = str(error)


async def _dry_run_all(tasks: list[Task], writes: Writes) -> None:
    changing = [(task, task.target) for task in tasks if task.target and task.modified and not task.result]
    new = {task.key for task, _ in changing if task.live is None}
    new_names = Counter(key.name for key in new)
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
            if not _may_pass_later(
                str(error), lambda name: new_names[name] > (task.key in new and name == task.key.name)
            ):
                task.problem = str(error)

    await concurrently(dry_run, changing)


async def _order_after_holders(tasks: list[Task], comparison: Comparison, live: LiveState) -> None:
    """Lets an object wait for a node port or the like that this sync frees, and prunes the holder in time."""
    by_key = {task.key: task for task in tasks if not task.hook}
    outgoing: dict[object, list[tuple[Pair, Manifest]]] = defaultdict(list)  # by kind, and by each address
    for pair in comparison.pairs:
        if freed := _freed_by(pair, comparison):
            for index in (pair.key.group_kind, *addresses_of(freed)):
                outgoing[index].append((pair, freed))
    # A refused object is weighed against every outgoing one of its kind. Past this many pairings, the refusals stand.
    may_weigh = sum(len(outgoing[task.key.group_kind]) for task in tasks if task.problem) <= _MOST_PAIRINGS

    def can_go_first(holder: Pair, task: Task) -> bool:
        if (first := by_key.get(holder.key)) is None or first.wave <= task.wave:
            return True
        return holder.target is None and not comparison.options.is_on("PruneLast", holder.live)

    for task in by_key.values():
        if not (task.target and task.modified and not task.result):
            continue
        # A dry run does not show that a cluster IP is taken, and there is none in a namespace that is still to come.
        indexes = [task.key.group_kind] if task.problem and may_weigh else addresses_of(task.target)
        candidates = (each for index in indexes for each in outgoing[index])
        if not (rivals := {pair.key: (pair, freed) for pair, freed in candidates if can_go_first(pair, task)}):
            continue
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


def _may_pass_later(refusal: str, is_to_come: Callable[[str], bool]) -> bool:
    """Admission can need what this sync has yet to create: a ServiceAccount, a Role, a webhook's backend."""
    if "failed calling webhook" in refusal:
        return True
    lacks_something = "not found" in refusal or "was found" in refusal
    return lacks_something and any(map(is_to_come, refusal.replace('"', " ").split()))
