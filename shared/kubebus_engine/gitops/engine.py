"""The high-level interface: compare, sync and delete an app."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from kubebus_engine.cache.cache import CacheSettings, ClusterCache
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.core.annotations import TRACKING_ID, annotation
from kubebus_engine.core.errors import EngineError, InputError
from kubebus_engine.core.hooks import DELETE_PHASES, SyncPhase, hook_phases
from kubebus_engine.core.objects import Manifest, dig
from kubebus_engine.core.tracing import Span, Tracer
from kubebus_engine.gitops.app import INSTANCE_LABEL, App
from kubebus_engine.gitops.comparison import Comparer, Comparison
from kubebus_engine.gitops.live import ListedState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.sync.journal import Journal, digest_of
from kubebus_engine.gitops.sync.operation import SYNC_PHASES, Operation
from kubebus_engine.gitops.sync.state import SyncState
from kubebus_engine.gitops.teardown import Deletion, Teardown

Progress = Callable[[SyncState], object]

_DEFAULTS = SyncOptions()
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def keep_tracked(manifest: Manifest, is_root: bool) -> tuple[None, bool]:
    """For `CacheSettings.inspect`: keeps the whole of each object that some app may be compared with."""
    return None, is_root and bool(
        annotation(manifest, TRACKING_ID) or dig(manifest, "metadata", "labels", INSTANCE_LABEL)
    )


class Engine:
    """Each call lists the cluster again, until `run` has started the cache."""

    def __init__(
        self, client: Client, cache: ClusterCache | None = None, *, on_span: Callable[[Span], object] | None = None
    ) -> None:
        self.client = client
        self.cache = cache or ClusterCache(client, CacheSettings(inspect=keep_tracked))
        self._live = ListedState(client, self.cache, Tracer(on_span))
        self._comparer = Comparer(self._live)

    async def run(self) -> Callable[[], Awaitable[None]]:
        """Loads the cache, and returns the function that stops it."""
        with self._live.tracer.span("list"):
            await self.cache.ensure_synced()
        return self.cache.invalidate

    async def compare(self, targets: Iterable[Manifest], app: App, options: SyncOptions = _DEFAULTS) -> Comparison:
        return await self._comparer.compare(targets, app.on(self.client), options)

    async def sync(
        self,
        targets: Iterable[Manifest],
        app: App,
        options: SyncOptions = _DEFAULTS,
        *,
        revision: str = "",
        resume: SyncState | None = None,
        on_progress: Progress = lambda _: None,
    ) -> SyncState:
        """Runs an operation to its end. A failure is returned, not raised; cancelling terminates it.

        A sync that was killed goes on by itself. `resume` is for a caller that stores the state in its own place.
        """
        targets = list(targets)
        comparison = await self.compare(targets, app, options)
        digest = digest_of(targets)
        journal = Journal(self.client, comparison.app, digest)
        has_hooks = any(phase in SYNC_PHASES for hook in comparison.hooks for phase in hook_phases(hook.target or {}))
        keeps_journal = has_hooks and not options.dry_run
        interrupted = await journal.load() if keeps_journal else None
        state = resume or interrupted or SyncState(revision or digest)
        state.warnings = list(comparison.warnings)
        is_unfinished = journal.has_record or resume is not None
        with_hooks = options.run_hooks or comparison.has_work or is_unfinished or not comparison.pairs
        save = journal.save if keeps_journal and with_hooks else _save_nothing
        operation = Operation(self._live, comparison, state, with_hooks=with_hooks, save=save, on_progress=on_progress)
        return await self._drive(operation)

    async def delete(
        self,
        app: App,
        options: SyncOptions = _DEFAULTS,
        *,
        targets: Iterable[Manifest] = (),
        on_progress: Progress = lambda _: None,
    ) -> Deletion:
        """Deletes the app's objects that nothing protects, and waits until they are gone. `targets` supply hooks."""
        if options.dry_run:
            raise InputError("a deletion has no dry run")
        app, targets = app.on(self.client), list(targets)
        teardown = Teardown(self._live, app, options, targets)
        report = teardown.report
        before, after = ([each for each in targets if phase in hook_phases(each)] for phase in DELETE_PHASES)

        async def run_hooks(phase: SyncPhase, hooks: list[Manifest]) -> None:
            comparison = await self.compare(hooks, app, replace(options, prune=False))
            state = SyncState("deleted")
            await self._drive(
                Operation(self._live, comparison, state, phases=[phase], save=_save_nothing, on_progress=on_progress)
            )
            if not state.succeeded:
                report.errors.append(f"a {phase} hook failed: {state.message}")

        if before and await teardown.is_approved() and report.remaining and not await teardown.have_hooks_run():
            await run_hooks(SyncPhase.PRE_DELETE, before)
        if not report.errors and await teardown.run():
            journal = Journal(self.client, app)
            await journal.load()
            await journal.clear()
            if after and not await teardown.have_hooks_run():
                await run_hooks(SyncPhase.POST_DELETE, after)
            if not report.errors:
                await teardown.delete_what_hooks_needed()
        await teardown.list_kept_definitions()
        return report

    async def _drive(self, operation: Operation) -> SyncState:
        changed, pause, awaited = asyncio.Event(), _SHORTEST_PAUSE, operation.awaited

        async def wake(new: Entry | None, old: Entry | None) -> None:
            if (entry := new or old) and entry.key in awaited:
                changed.set()

        unsubscribe = self.cache.on_resource_updated(wake)
        try:
            while True:
                changed.clear()
                await operation.step()
                if operation.state.finished:
                    return operation.state
                pause = min(pause * 1.5, _LONGEST_PAUSE) if awaited == operation.awaited else _SHORTEST_PAUSE
                awaited = operation.awaited
                await asyncio.sleep(_SHORTEST_PAUSE)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause - _SHORTEST_PAUSE):
                        await changed.wait()
        except asyncio.CancelledError:
            with contextlib.suppress(EngineError):
                await operation.terminate()
            raise
        finally:
            unsubscribe()


async def _save_nothing(_: SyncState) -> None:
    return
