"""The loop. A round starts on the timer, on request, when the files change and when the watch reports drift."""

import asyncio
import contextlib
import time
from dataclasses import replace

from kubebus.agent.metrics import Exporter
from kubebus.agent.source import Source
from kubebus.output.console import Style, note
from kubebus.output.display import one_line
from kubebus.output.sync_report import Progress, print_sync
from kubebus_engine import App, Engine, EngineError, Entry, Key, Manifest, SyncOptions, SyncState, health_of
from kubebus_engine.core.annotations import is_terminating
from kubebus_engine.core.backoff import backoff
from kubebus_engine.core.objects import same_json
from kubebus_engine.gitops.sync.state import Phase
from kubebus_engine.ssa.diff import normalise
from kubebus_engine.ssa.ignore import ignored_paths

_COALESCE_SECONDS = 0.2
_FILE_POLL_SECONDS = 0.5
_FIRST_RETRY_SECONDS = 2.0


class Agent:
    def __init__(
        self, engine: Engine, app: App, options: SyncOptions, source: Source, exporter: Exporter, style: Style
    ) -> None:
        self._engine, self._app, self._options = engine, app, options
        self._source, self._exporter, self._style = source, exporter, style
        self._wake = asyncio.Event()
        self._requested = True
        self._files = source.fingerprint()
        self._parsed: tuple[list[object], list[Manifest]] | None = None
        self._keys: set[Key] = set()
        self._failures, self._retry_at = 0, 0.0
        self._syncing: asyncio.Task[SyncState] | None = None
        self._state: SyncState | None = None

    def request_sync(self) -> None:
        self._requested = True
        self._exporter.operation = "sync"
        self._wake.set()

    async def run(self, resync_seconds: float) -> None:
        self._engine.cache.on_resource_updated(self._notice)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_files())
            while True:
                self._wake.clear()
                with self._exporter.round():
                    await self._round(resync_seconds)
                pause = self._retry_at - time.monotonic() if self._failures else resync_seconds
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._wake.wait()
                await asyncio.sleep(_COALESCE_SECONDS)

    async def _round(self, longest_retry: float) -> None:
        requested, self._requested = self._requested, False
        is_due = requested or time.monotonic() >= self._retry_at
        try:
            if (targets := await self._targets()) is None:
                self._requested |= requested
                return
            has_work = await self._compare(targets)
            if not (is_due and (has_work or requested or self._failures)):
                return
            succeeded = await self._sync(targets)
            await self._compare(targets)
        except EngineError as error:
            if is_due:
                note(f"error: this round is skipped: {one_line(error)}")
            self._exporter.sync_status, succeeded = "Unknown", False
        finally:
            self._exporter.operation = "sync" if self._requested else ""
        if is_due:
            self._failures = 0 if succeeded else self._failures + 1
            delay = backoff(self._failures, _FIRST_RETRY_SECONDS, longest_retry) if self._failures else 0
            self._retry_at = time.monotonic() + delay

    async def _targets(self) -> list[Manifest] | None:
        """None while the files are changing: half a checkout must not be pruned by."""
        files = self._files
        if self._parsed is None or self._parsed[0] != files:
            targets = await self._source.read()
            if await asyncio.to_thread(self._source.fingerprint) != files:
                return None
            self._parsed = files, targets
            self._app = replace(self._app, volatile=self._source.volatile, withheld=self._source.withheld)
        return self._parsed[1]

    async def _compare(self, targets: list[Manifest]) -> bool:
        comparison = await self._engine.compare(targets, self._app, self._options)
        self._keys = {pair.key for pair in comparison.pairs}
        self._exporter.sync_status, self._exporter.health_status = comparison.status, comparison.health
        return comparison.has_work

    async def _sync(self, targets: list[Manifest]) -> bool:
        progress, self._exporter.operation = Progress(), "sync"

        def on_progress(state: SyncState) -> None:
            self._state = state
            progress(state)

        revision = await asyncio.to_thread(self._source.revision)
        sync = self._engine.sync(targets, self._app, self._options, revision=revision, on_progress=on_progress)
        self._syncing = asyncio.create_task(sync)
        try:
            state = await self._syncing
        except asyncio.CancelledError:
            if (own := asyncio.current_task()) and own.cancelling():
                raise
            state = SyncState(revision, Phase.FAILED, "Operation terminated, because the files have changed")
        finally:
            self._syncing = self._state = None
        self._exporter.count_sync(state.phase)
        print_sync(state, self._style)
        return state.succeeded

    async def _follow_files(self) -> None:
        """A change counts once the files have stood still between two looks."""
        earlier, superseded = self._files, None
        while True:
            await asyncio.sleep(_FILE_POLL_SECONDS)
            files = await asyncio.to_thread(self._source.fingerprint)
            if files == earlier and files != self._files:
                self._files, superseded = files, self._syncing
                self.request_sync()
            elif files == self._files and (earlier != files or self._requested):
                self._wake.set()
            earlier = files
            # A wave that will never be healthy must not hold up its own fix. A hook is left to finish.
            if superseded and superseded is self._syncing and self._state and not _runs_a_hook(self._state):
                superseded.cancel()
                superseded = None

    async def _notice(self, new: Entry | None, old: Entry | None) -> None:
        concerns_app = any(each and (each.key in self._keys or self._app.manages(each)) for each in (new, old))
        if concerns_app and not (
            new and old and new.manifest and old.manifest and self._alike(new.manifest, old.manifest)
        ):
            self._wake.set()

    def _alike(self, new: Manifest, old: Manifest) -> bool:
        """Whether the update changes neither the diff nor the health, as a busy status does not."""
        ignored = ignored_paths(self._app.ignore, new)
        healths = [(health := health_of(each, self._app.health)) and health.status for each in (new, old)]
        same_state = healths[0] == healths[1] and is_terminating(new) == is_terminating(old)
        return same_state and same_json(normalise(new, ignored), normalise(old, ignored))


def _runs_a_hook(state: SyncState) -> bool:
    return any(result.hook and result.phase == Phase.RUNNING for result in state.results)
