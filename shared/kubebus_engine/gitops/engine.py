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
from kubebus_engine.core.hooks import hook_phases
from kubebus_engine.core.objects import Manifest, dig
from kubebus_engine.core.tracing import Span, Tracer
from kubebus_engine.gitops.app import INSTANCE_LABEL, App
from kubebus_engine.gitops.comparison import Comparison, compare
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

    async def run(self) -> Callable[[], Awaitable[None]]:
        """Loads the cache, and returns the function that stops it."""
        with self._live.tracer.span("list"):
            await self.cache.ensure_synced()
        return self.cache.invalidate

    async def compare(self, targets: Iterable[Manifest], app: App, options: SyncOptions = _DEFAULTS) -> Comparison:
        return await compare(self._live, targets, app.on(self.client), options)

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
        comparison.options = replace(options, hooks=options.hooks and with_hooks)

        async def save(_: object) -> None:
            if keeps_journal and with_hooks:
                await journal.save(state)

        await self._run_to_end(Operation(comparison, state, save=save, on_progress=on_progress))
        return state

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
        app, report, state = app.on(self.client), Deletion(), SyncState("deleted")
        teardown = Teardown(
            self._live, list(targets), app, options, state, report, save=_save_nothing, on_progress=on_progress
        )
        await teardown.find_due_hooks()
        await self._run_to_end(teardown)
        if report.complete:
            journal = Journal(self.client, app)
            await journal.load()
            await journal.clear()
        return report

    async def _run_to_end(self, operation: Operation | Teardown) -> None:
        changed, pause, awaited = asyncio.Event(), _SHORTEST_PAUSE, operation.awaited

        async def wake(new: Entry | None, old: Entry | None) -> None:
            if (entry := new or old) and entry.key in awaited:
                changed.set()

        unsubscribe = self.cache.on_resource_updated(wake)
        try:
            while True:
                changed.clear()
                await operation.step()
                if operation.finished:
                    return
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


async def _save_nothing(_: object) -> None:
    return
