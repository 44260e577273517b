"""The one sync. Each step starts or checks whatever it can, and returns rather than wait.

A command steps one Operation until it ends. A worker makes a new one in each pass, from the state that it has stored.
"""

import itertools
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, InputError
from kubebus_engine.core.hooks import DeletePolicy, SyncPhase, delete_policies, wave_of
from kubebus_engine.core.objects import CRD, Key, Manifest
from kubebus_engine.core.wording import listed
from kubebus_engine.gitops.comparison import Comparison
from kubebus_engine.gitops.sync.preflight import preflight
from kubebus_engine.gitops.sync.readiness import is_awaited, judge, last_written
from kubebus_engine.gitops.sync.state import Code, Phase, SyncState
from kubebus_engine.gitops.sync.tasks import Task, plan
from kubebus_engine.gitops.sync.writes import NotYet, Writes, is_abandoned, is_from, release_hook
from kubebus_engine.ssa.deletion import Evidence, Fate

SYNC_PHASES = (SyncPhase.PRE_SYNC, SyncPhase.SYNC, SyncPhase.POST_SYNC, SyncPhase.SYNC_FAIL)
_MOST_NAMED = 5
_APPS = {APPLICATION.group_kind, APPLICATION_SET.group_kind}


class Operation:
    """`save` is called wherever `state` has to be stored before the operation can safely go on. It is given the
    objects that may yet be written, so that a crash leaves none of them unrecorded.

    `elapsed` is how much of the timeout earlier processes have used up.
    """

    def __init__(
        self,
        comparison: Comparison,
        state: SyncState,
        *,
        phases: Collection[SyncPhase] = SYNC_PHASES,
        save: Callable[[Sequence[Manifest]], Awaitable[None]],
        on_progress: Callable[[SyncState], object] = lambda _: None,
        elapsed: float = 0.0,
    ) -> None:
        self.state = state
        self._live, self._comparison, self._options = comparison.live, comparison, comparison.options
        self._save, self._on_progress = save, on_progress
        self._writes = Writes(comparison)
        self._tasks = plan(comparison, state, phases)
        self._is_sync = SyncPhase.SYNC in phases
        self._is_idle = not (comparison.has_work or any(task.hook for task in self._tasks))
        self._began_at = time.monotonic() - elapsed
        self._deadline = self._began_at + self._options.timeout
        self._not_before = 0.0
        self._began = False
        self._failure = ""
        self._wave: tuple[SyncPhase, int, float] | None = None
        saved = {(result.key, result.sync_phase): result for result in state.results}
        for task in self._tasks:
            task.result = saved.get((task.key, task.phase))
        if self._options.wave_delay and elapsed:  # an earlier process may have written a wave a moment ago
            last = max((last_written(task.live, self._live.client.manager) for task in self._tasks), default=0)
            self._not_before = time.monotonic() + min(0, last + 1 - time.time()) + self._options.wave_delay

    @property
    def awaited(self) -> set[Key]:
        return {task.key for task in self._tasks if task.running or task.obstacle}

    @property
    def finished(self) -> bool:
        return self.state.finished

    @property
    def unfinished(self) -> list[Manifest]:
        """The objects that this operation may still write."""
        tasks = () if self.finished else self._tasks
        return [task.target for task in tasks if task.target and (task.running or not task.result)]

    async def step(self) -> None:
        if self.state.phase == Phase.TERMINATING:
            await self.terminate()
            return
        if not self._began:
            self._began = True
            await self._begin()
        while not self.state.finished and await self._advance():
            pass
        self._on_progress(self.state)

    async def terminate(self) -> None:
        """Deletes the hooks that are running, and nothing else."""
        self.state.phase = Phase.TERMINATING
        unfinished = [task for task in self._tasks if task.hook and (task.running or not task.result)]
        await self._tidy(unfinished, lambda _: True)
        for task in unfinished:
            self._settle(task, Phase.FAILED, "terminated")
        await self._finish(Phase.FAILED, "Operation terminated")

    async def _begin(self) -> None:
        self._note_skipped_prunes()
        await preflight(self._tasks, self._comparison, self._writes)
        refused = [task for task in self._tasks if task.problem]
        if refused and not self._options.dry_run and all(map(_stands_alone, refused)):
            self._hold_prunes(refused[0])  # it fails when its turn comes, and the others of its wave go ahead
            refused = []
        if refused:
            for task in refused:
                self._record(task, Code.SYNC_FAILED, Phase.FAILED, task.problem)
            self.state.phase, self.state.message = Phase.FAILED, _name(refused, lambda task: task.problem)
        elif self._is_sync and self._comparison.is_empty and not self._options.allow_empty:
            self.state.phase = Phase.FAILED
            self.state.message = "the files hold no objects to sync; if that is intended, use allow-empty"
        elif self._options.dry_run:
            for task in (task for task in self._tasks if task.phase != SyncPhase.SYNC_FAIL):
                verb = "pruned" if task.target is None else "configured" if task.live else "created"
                code = Code.PRUNED if task.target is None else Code.SYNCED
                self._record(task, code, Phase.SUCCEEDED, f"would be {verb}" if task.modified else "unchanged")
            self.state.phase, self.state.message = Phase.SUCCEEDED, "dry run: nothing was written"
        else:
            # An earlier operation may have been killed while it held these.
            for hook in self._comparison.live_hooks:
                if is_abandoned(hook, self._tasks):
                    await self._release(hook)

    def _hold_prunes(self, refused: Task) -> None:
        """What leaves may have been renamed to the object that is refused."""
        for task in self._tasks:
            if task.target is None and not task.result:
                self._record(task, Code.PRUNE_SKIPPED, Phase.SUCCEEDED, f"it stays while {refused.key} is refused")

    def _note_skipped_prunes(self) -> None:
        noted = {result.key for result in self.state.results}
        for pair in self._comparison.pairs if self._is_sync else ():
            skipped = pair.kept or (pair.prunable and not self._options.prune)
            if pair.live and skipped and pair.key not in noted:
                task = Task(pair.key, SyncPhase.SYNC, wave_of(pair.live), None, pair.live)
                self._record(task, Code.PRUNE_SKIPPED, Phase.SUCCEEDED, pair.kept or "pruning was not asked for")

    async def _advance(self) -> bool:
        """Returns whether more can be done at once."""
        remaining = self._remaining()
        if not remaining:
            await self._conclude()
            return False
        wave = [task for task in remaining if (task.phase, task.wave) == (remaining[0].phase, remaining[0].wave)]
        self._enter(wave[0])
        await self._start([task for task in wave if not task.result])
        # Nothing comes after the last wave, so by default it is waited for only if it holds a hook.
        is_last = len(wave) == len(remaining) and not self._holds_hook(wave[0])
        if not self._options.waves or ((is_last or self._is_idle) and not self._options.wait):
            for task in wave:
                self._settle(task, Phase.SUCCEEDED, "")
        elif time.monotonic() >= self._not_before:
            await self._observe([task for task in wave if task.running])
        else:
            for task in (task for task in wave if task.running):
                task.obstacle = "the delay between waves"
        waiting = [task for task in self._remaining() if task.obstacle]
        if not waiting:
            return True
        self.state.message = "waiting for " + _name(waiting, lambda task: task.obstacle)
        if time.monotonic() < self._deadline:
            return False
        for task in waiting:
            if not task.result:
                self._record(task, Code.SYNC_FAILED, Phase.RUNNING, "")
            self._settle(task, Phase.FAILED, f"timed out after {self._options.timeout:g} s: {task.obstacle}")
        return True

    def _remaining(self) -> list[Task]:
        """After a failure: the hooks that are still running, and then the SyncFail phase."""
        unfinished = [task for task in self._tasks if task.running or not task.result]
        failed = [task for task in self._tasks if task.result and task.result.failed]
        if not failed:
            return [task for task in unfinished if task.phase != SyncPhase.SYNC_FAIL]
        if not self._failure:
            # SyncFail hooks get a timeout of their own, which a resumed operation does not start again.
            self._deadline = min(time.monotonic(), self._began_at + self._options.timeout) + self._options.timeout
        self._failure = _name(failed, lambda task: task.result.message if task.result else "")
        may_start = not any(task.phase == SyncPhase.SYNC_FAIL for task in failed)
        return [
            task
            for task in unfinished
            if (task.hook and task.running) or (may_start and task.phase == SyncPhase.SYNC_FAIL)
        ]

    def _holds_hook(self, member: Task) -> bool:
        return any(task.hook and (task.phase, task.wave) == (member.phase, member.wave) for task in self._tasks)

    def _enter(self, first: Task | None) -> None:
        if self._wave and (first is None or self._wave[:2] != (first.phase, first.wave)):
            phase, wave, started = self._wave
            self._live.tracer.finish("wave", started, phase=phase, wave=wave)
            self._wave = None
            self._on_progress(self.state)
        if first and not self._wave:
            self._wave = (first.phase, first.wave, time.monotonic())

    async def _start(self, tasks: list[Task]) -> None:
        prunes = [task for task in tasks if task.target is None]
        # One object that waits for an approval holds back its whole wave.
        evidence = replace(self._comparison.evidence, confirmed=self._options.is_confirmed())
        for task in prunes:
            objection = evidence.objection(task.live or {})
            task.obstacle = objection.reason if objection and objection.fate is Fate.UNCONFIRMED else ""
        if any(task.obstacle for task in prunes):
            return
        start = partial(self._start_one, evidence=evidence)
        await concurrently(start, prunes)
        for kind, group in itertools.groupby((each for each in tasks if each.target), lambda each: each.key.group_kind):
            batch = list(group)
            if any(task.modified for task in batch):
                await self._save(self.unfinished)
                self._not_before = time.monotonic() + self._options.wave_delay
            await concurrently(start, batch)
            if kind == CRD:
                written = [task.target for task in batch if task.target and task.modified and task.running]
                await concurrently(self._writes.await_established, written)

    async def _start_one(self, task: Task, evidence: Evidence) -> None:
        try:
            if task.target is None:
                removal = await self._writes.prune(task.live or {}, evidence)
                if removal.fate == Fate.UNCONFIRMED:  # a Namespace, for something in it
                    raise NotYet(removal.reason)
                if removal.fate == Fate.KEPT:
                    self._record(task, Code.PRUNE_SKIPPED, Phase.SUCCEEDED, removal.reason)
                else:
                    self._record(task, Code.PRUNED, Phase.RUNNING if removal.live else Phase.SUCCEEDED, "pruned")
            else:
                verb = await self._apply(task, task.target)
                awaited = is_awaited(task, self._comparison.app.health, self._options.wave_delay)
                self._record(task, Code.SYNCED, Phase.RUNNING if awaited else Phase.SUCCEEDED, verb)
            task.obstacle = ""
        except NotYet as obstacle:
            task.obstacle = str(obstacle)
        except (ApiError, InputError) as error:
            self._record(task, Code.SYNC_FAILED, Phase.FAILED, str(error))

    async def _apply(self, task: Task, target: Manifest) -> str:
        if task.written_early or not task.modified:
            return task.written_early or "unchanged"
        with self._live.tracer.span("apply", object=task.key):
            return await self._writes.write(task, target)

    async def _observe(self, tasks: list[Task]) -> None:
        found = await self._live.fetch({task.key: task.kind for task in tasks})
        for task in tasks:
            phase, task.obstacle = judge(task, found[task.key], self._comparison.app.health)
            if phase != Phase.RUNNING:
                self._settle(task, phase, task.obstacle)
        if ended := [task for task in tasks if task.hook and not task.running]:
            await self._save(self.unfinished)
            await self._tidy(ended, lambda _: False)

    async def _conclude(self) -> None:
        if self._failure:
            lost = any(result.phase == Phase.ERROR for result in self.state.results)
            await self._finish(Phase.ERROR if lost else Phase.FAILED, self._failure)
        else:
            await self._finish(Phase.SUCCEEDED, "nothing had to change" if self._is_idle else "all tasks are done")

    async def _finish(self, phase: Phase, message: str) -> None:
        self._enter(None)
        policy = DeletePolicy.SUCCEEDED if phase == Phase.SUCCEEDED else DeletePolicy.FAILED

        def is_spent(task: Task) -> bool:
            blocks_deletion = task.phase == SyncPhase.PRE_DELETE and task.result is not None and task.result.failed
            return blocks_deletion or policy in delete_policies(task.target or {})

        terminated = self.state.phase == Phase.TERMINATING
        hooks = [task for task in self._tasks if task.hook and task.result]
        await self._tidy(hooks, lambda task: not terminated and is_spent(task))
        for result in self.state.results:
            if result.phase == Phase.RUNNING:
                result.phase = Phase.SUCCEEDED  # it was written, and nothing waits for it any more
        self.state.phase, self.state.message = phase, message
        await self._save(self.unfinished)

    async def _tidy(self, hooks: list[Task], deletes: Callable[[Task], bool]) -> None:
        """Takes the finalizer off what these hooks made, and deletes some of it."""
        found = await self._live.fetch({task.key: task.kind for task in hooks})
        for task in hooks:
            if isinstance(live := found[task.key], dict) and is_from(live, task):
                await self._release(live, delete=deletes(task))

    async def _release(self, hook: Manifest, *, delete: bool = False) -> None:
        try:
            await (self._writes.remove_hook(hook) if delete else release_hook(self._live, hook))
        except (ApiError, InputError) as error:
            self.state.warnings.append(f"cannot clean up after a hook: {error}")

    def _record(self, task: Task, code: Code, phase: Phase, message: str) -> None:
        task.result = task.outcome(code, phase, message)
        self.state.results.append(task.result)

    def _settle(self, task: Task, phase: Phase, message: str) -> None:
        if task.result and task.running:
            task.result.phase, task.result.message, task.obstacle = phase, message or task.result.message, ""


def _stands_alone(task: Task) -> bool:
    """The children of an app of apps are not parts of one whole, so that one's mistake need not stop the others."""
    return task.target is not None and not task.hook and task.key.group_kind in _APPS


def _name(tasks: list[Task], why: Callable[[Task], str]) -> str:
    return listed([f"{task.key}: {why(task)}" for task in tasks], _MOST_NAMED, "; ")
