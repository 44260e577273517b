"""A cache of the reports bucket, kept current by a watch, so that each poll need not read all of it."""

import asyncio
import contextlib

from kubebus.insight.records import decode
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.bus.messages import Report

_LOAD_SECONDS = 30.0


class Reports:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._reports: dict[str, Report] = {}
        self._loaded = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._epoch: object = None

    async def current(self) -> list[Report]:
        # After a reconnect or a wipe, the watch may have missed something.
        epoch = (await self._bus.reports.status()).stream_info.created, self._bus.reconnects
        if self._following is None or self._following.done() or epoch != self._epoch:
            self.close()
            self._epoch, self._reports, self._loaded = epoch, {}, asyncio.Event()
            self._following = asyncio.create_task(self._follow(self._reports, self._loaded))
        reports, loaded = self._reports, self._loaded
        await asyncio.wait_for(loaded.wait(), _LOAD_SECONDS)
        return list(reports.values())

    def close(self) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self, reports: dict[str, Report], loaded: asyncio.Event) -> None:
        with contextlib.suppress(*BUS_ERRORS):  # the next request starts over
            async with contextlib.aclosing(self._bus.follow(self._bus.reports)) as entries:
                async for entry in entries:
                    if entry is None:
                        loaded.set()
                    elif report := decode(Report, entry.value):
                        reports[entry.key] = report
                    else:
                        reports.pop(entry.key, None)
