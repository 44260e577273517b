"""What the active watcher runs: a cache that lasts until etcd is restored, and within it one session after another."""

import asyncio
import contextlib

from kubebus_engine import CacheSettings, ClusterCache
from kubebus_engine.cache.watch import WatchTimings
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.controller.service import Service
from kubebus_runtime.process.cancellation import cancel_until_done
from kubebus_runtime.process.logs import log
from kubebus_watcher.clock import Clock
from kubebus_watcher.filters import Filters
from kubebus_watcher.restores import STALE_API_SERVER, Restores
from kubebus_watcher.session import Session
from kubebus_watcher.settings import WatcherSettings

_CHECK_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 10.0


class Leader:
    """One term as the active watcher."""

    def __init__(self, settings: WatcherSettings, service: Service, restores: Restores, clock: Clock) -> None:
        self.current: tuple[ClusterCache, Session] | None = None
        self.is_polling = False
        self._settings = settings
        self._client = service.client
        self._bus = service.bus
        self._probes = service.probes
        self._restores = restores
        self._clock = clock
        self._checkpoint_compared = False
        self._after_restore = False

    async def run(self) -> None:
        while True:
            self._restores.noticed.clear()
            self._after_restore |= self._restores.resync_due
            self.is_polling = self._restores.resync_due and await self._restores.api_server_is_stale()
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(self._watch())
                try:
                    await (self._poll_until_restarted() if self.is_polling else self._restores.noticed.wait())
                finally:
                    await cancel_until_done(watching)

    async def _poll_until_restarted(self) -> None:
        log.error("the API server is stale", error=STALE_API_SERVER)
        self._probes.report("api-server", STALE_API_SERVER, restart_helps=False)
        try:
            while await self._restores.api_server_is_stale():
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._probes.report("api-server", None)
        # Its lists may have been stale too, and so may the passes that made them.
        self._restores.notice("the API server's watch cache has caught up with etcd")

    async def _watch(self) -> None:
        async def on_restored() -> None:
            self._restores.notice("the cluster's resource version is lower than the watches have shown")

        # Each renewal of the Lease looks for a restore, so the cache need not.
        timings = WatchTimings(restore_check=None, poll=_POLL_SECONDS if self.is_polling else None)
        filters, namespaces = Filters(), self._settings.watch_namespaces
        settings = CacheSettings(namespaces, metadata_only=True, inspect=filters.inspect, timings=timings)
        async with ClusterCache(self._client, settings) as cache:
            cache.on_restored(on_restored)
            interrupted = False
            while True:
                self._probes.report("reports", "not loaded yet")
                try:
                    await self._run_session(cache, self._new_session(cache, filters, interrupted))
                except* BUS_ERRORS as errors:
                    log.warning("starting over with NATS", error=repr(errors.exceptions[0]))
                finally:
                    self.current = None
                    self._probes.report("reports", None)
                interrupted = True
                await asyncio.sleep(_RETRY_SECONDS)

    def _new_session(self, cache: ClusterCache, filters: Filters, interrupted: bool) -> Session:
        session = Session(self._bus, cache, filters, self._settings, self._clock, sweep_first=interrupted)
        # After a restore, reports stay ahead of the cluster until their roots have had a pass. That is no news.
        if not self._after_restore:
            session.triggers.on_older_version = lambda key: self._restores.notice(f"{key} is older than a pass read it")
        return session

    async def _run_session(self, cache: ClusterCache, session: Session) -> None:
        """Returns when messages may have been missed."""
        reconnects, store = self._bus.reconnects, await self._bus.ensure_shared()
        if not self._checkpoint_compared:
            await self._restores.compare_checkpoint()
            self._checkpoint_compared = True
        self.current = (cache, session)
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(session.run()), tasks.create_task(self._keep_checkpoint(session))]
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(session.loaded.wait(), _CHECK_SECONDS)
            while reconnects == self._bus.reconnects and store == await self._bus.ensure_shared():
                if session.loaded.is_set():
                    self._probes.report("reports", None)
                await asyncio.sleep(_CHECK_SECONDS)
            for task in running:
                task.cancel()

    async def _keep_checkpoint(self, session: Session) -> None:
        """First makes the resync that a restore calls for."""
        await session.loaded.wait()
        if self._restores.resync_due:
            session.resync_all()
            while not session.publisher.is_drained:
                await asyncio.sleep(_CHECK_SECONDS)
            self._restores.resync_due = self.is_polling or self._restores.noticed.is_set()
        while True:
            await self._restores.save_checkpoint()
            await asyncio.sleep(_CHECK_SECONDS)
