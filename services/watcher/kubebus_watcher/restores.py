"""Notices that etcd was restored from a snapshot. Every root then needs a pass.

The cluster hands out versions a second time after a restore, so a report can match an object whose content it
never saw. And the cluster's version may have passed the old ones before anyone looks. The watcher's own Lease
shows a restore even then: nobody else writes it, so it stays at the snapshot's version until a watcher reads it.
The last version written is kept on the bus, so that the next watcher can compare too.
"""

import asyncio
import contextlib

from nats.js.errors import KeyNotFoundError
from pydantic import ValidationError

from kubebus_engine import EngineError
from kubebus_engine.cache.versions import is_older
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.bus.messages import ABSENT, CHECKPOINT_KEY, Checkpoint
from kubebus_runtime.process.logs import log
from kubebus_watcher.election import Election, is_rolled_back

STALE_API_SERVER = (
    "kube-apiserver's watch cache is from before a restore of etcd, so the watcher polls; restart every kube-apiserver"
)
_RETRY_SECONDS = 1.0


class Restores:
    def __init__(self, bus: Bus, election: Election) -> None:
        self.noticed = asyncio.Event()
        self.resync_due = False
        self._bus = bus
        self._election = election
        self._saved = ABSENT

    def notice(self, evidence: str) -> None:
        log.warning("etcd seems to have been restored; every root will get a pass", evidence=evidence)
        self.resync_due = True
        self.noticed.set()

    async def compare_checkpoint(self) -> None:
        """For a watcher that has just been elected."""
        with contextlib.suppress(KeyNotFoundError, ValidationError):
            checkpoint = Checkpoint.model_validate_json((await self._bus.reports.get(CHECKPOINT_KEY)).value or b"")
            if is_rolled_back(self._election.version_before_acquiring, checkpoint.lease_version):
                self.notice("the watcher's Lease is older than the last watcher left it")

    async def save_checkpoint(self) -> None:
        """Does nothing while a resync is due, so that a watcher which takes over meanwhile finds the restore too."""
        version = self._election.written_version
        if not self.resync_due and version not in (ABSENT, self._saved):
            with contextlib.suppress(*BUS_ERRORS):
                await self._bus.reports.put(
                    CHECKPOINT_KEY, Checkpoint(lease_version=version).model_dump_json().encode()
                )
                self._saved = version

    async def api_server_is_stale(self) -> bool:
        """One that was not restarted replays the lost changes to each watch, and sends none of the new ones."""
        while True:
            try:
                cached = await self._election.stored_version(cached=True)
                return is_older(await self._election.stored_version(cached=False), cached)
            except EngineError:
                await asyncio.sleep(_RETRY_SECONDS)
