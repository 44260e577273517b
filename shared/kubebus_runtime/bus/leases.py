"""Leases that keep two replicas from working on one thing at once.

The queue cannot do that alone: a message that replaces one in flight goes straight to another replica.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

from cachetools import TTLCache
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError

from kubebus_runtime.bus.bus import BUS_ERRORS, LEASE_SECONDS, Bus
from kubebus_runtime.process.logs import log

RENEW_SECONDS = LEASE_SECONDS / 3
_MARGIN_SECONDS = 1.0
_VALID_SECONDS = LEASE_SECONDS - _MARGIN_SECONDS
_RETRY_SECONDS = 0.25
_REMEMBERED_RELEASES = 4096


class Busy(Exception):
    """Another pass holds the lease."""


class LeaseLost(Exception):
    """The lease may be someone else's by now."""


class Grant(NamedTuple):
    revision: int
    was_free: bool  # nobody else can have written under this lease since we asked for it


class Leases:
    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        # The revisions of our recent releases. Each saves two round trips when we want that lease again.
        self._released: TTLCache[str, int] = TTLCache(_REMEMBERED_RELEASES, LEASE_SECONDS)

    async def acquire(self, name: str, holder: bytes) -> Grant:
        grant = await self._take(name, holder)
        if self.bus.may_accept_conflicting_updates and not await self._is_latest(name, grant.revision):
            raise Busy
        return grant

    async def _is_latest(self, name: str, revision: int) -> bool:
        # Such a cluster checks an update before it replicates it. Once a later write has been stored, every
        # competing update has been stored too, so reading the key shows who won.
        await self.bus.write_lease_barrier()
        try:
            return (await self.bus.leases.get(name)).revision == revision
        except KeyNotFoundError:
            return False

    async def _take(self, name: str, holder: bytes) -> Grant:
        asked = time.monotonic()
        released = self._released.pop(name, 0)
        with contextlib.suppress(KeyWrongLastSequenceError):
            revision = await self.bus.leases.update(name, holder, last=released)
            # A holder stops writing _MARGIN_SECONDS before its lease expires. If NATS answered faster than
            # that, no other holder can have written since we asked.
            return Grant(revision, was_free=time.monotonic() - asked < _MARGIN_SECONDS)
        try:
            revision = await self.bus.leases.update(name, holder, last=await self._last_release(name))
        except KeyWrongLastSequenceError:
            raise Busy from None
        return Grant(revision, was_free=False)

    async def _last_release(self, name: str) -> int:
        """The revision of the lease's delete marker, or 0 if that has expired. Raises Busy while the lease is held."""
        try:
            await self.bus.leases.get(name)
        except KeyNotFoundError as absent:
            return int(absent.entry.revision) if absent.entry else 0
        raise Busy

    async def renew(self, name: str, holder: bytes, revision: int) -> int:
        try:
            try:
                return await self.bus.leases.update(name, holder, last=revision)
            except KeyWrongLastSequenceError:
                # An earlier renewal that timed out may have been stored after all.
                entry = await self.bus.leases.get(name)
                if entry.value != holder:
                    raise LeaseLost from None
                return await self.bus.leases.update(name, holder, last=entry.revision)
        except (KeyWrongLastSequenceError, KeyNotFoundError):
            raise LeaseLost from None

    async def release(self, name: str, revision: int) -> None:
        with contextlib.suppress(*BUS_ERRORS):  # the lease is lost already, or will expire
            self._released[name] = await self.bus.release_lease(name, revision)


class Holder:
    """The leases of one pass."""

    def __init__(self, leases: Leases, pass_id: str) -> None:
        self.pass_id = pass_id
        self._leases = leases
        self._value = pass_id.encode()
        self._revisions: dict[str, int] = {}
        self._valid_until = time.monotonic() + _VALID_SECONDS

    async def acquire(self, name: str) -> bool:
        """Raises Busy. Returns whether nobody else can have written under this lease during the call."""
        if name in self._revisions:
            return True
        self._revisions[name], was_free = await self._leases.acquire(name, self._value)
        return was_free

    def check(self) -> None:
        """Raises if renewal is overdue, as it is when the process was paused."""
        if time.monotonic() > self._valid_until:
            raise LeaseLost

    @contextlib.asynccontextmanager
    async def kept(self, still_working: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Renews the leases while the block runs. If one is lost, it cancels the block and raises LeaseLost."""
        keepers: list[asyncio.Task[None]] = []

        async def keep() -> None:
            with contextlib.suppress(LeaseLost):
                await self._keep(still_working)
            deadline.reschedule(0)

        # Most passes end before the first renewal, and so need no task.
        loop, started = asyncio.get_running_loop(), time.monotonic()
        timer = loop.call_later(RENEW_SECONDS, lambda: keepers.append(loop.create_task(keep())))
        try:
            async with asyncio.timeout(None) as deadline:
                yield
        except (TimeoutError, asyncio.CancelledError) as error:
            log.warning("pass cancelled", seconds=round(time.monotonic() - started, 4))
            if isinstance(error, TimeoutError) and deadline.expired():
                raise LeaseLost from None
            raise
        finally:
            timer.cancel()
            for keeper in keepers:
                keeper.cancel()

    async def _keep(self, still_working: Callable[[], Awaitable[None]]) -> None:
        delay = 0.0
        while True:
            await asyncio.sleep(delay)
            self.check()
            started = time.monotonic()
            try:
                async with asyncio.timeout(self._valid_until - started):
                    for name, revision in list(self._revisions.items()):
                        self._revisions[name] = await self._leases.renew(name, self._value, revision)
                    await still_working()
            except BUS_ERRORS:
                delay = _RETRY_SECONDS
            else:
                self._valid_until, delay = started + _VALID_SECONDS, RENEW_SECONDS

    async def release(self) -> None:
        while self._revisions:
            await self._leases.release(*self._revisions.popitem())
