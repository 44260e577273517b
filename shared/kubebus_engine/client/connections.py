"""Connections to other clusters, kept while they are in use.

Passes share one probe for each cluster and wait for it only briefly, so a cluster that never answers
cannot fill the worker with waiting passes.
"""

import asyncio
import contextlib
import hashlib
import json
import time
from collections.abc import AsyncIterator

from kubebus_engine.client.client import Client
from kubebus_engine.core.concurrency import in_background
from kubebus_engine.core.errors import ConnectionFailed, EngineError
from kubebus_engine.core.objects import Manifest

_REQUEST_SECONDS = 20.0
_PROBE_SECONDS = 8.0
_PATIENCE_SECONDS = 1.0
_TRUSTED_SECONDS = 5.0
_IDLE_SECONDS = 180.0  # longer than between two retries, so that a cluster which is down is remembered


class StillConnecting(Exception):
    """The first probe has not ended yet. The longer it has run, the longer a pass should stay away."""

    def __init__(self, retry_after: float) -> None:
        super().__init__("waiting for its cluster or repository to answer")
        self.retry_after = retry_after


class _Connection:
    def __init__(self, kubeconfig: Manifest) -> None:
        self.client = Client(kubeconfig, timeout=_REQUEST_SECONDS)
        self.users = 0
        self.used = time.monotonic()
        self._answered = float("-inf")
        self._problem: str | None = None
        self._probe: asyncio.Task[None] | None = None
        self._probe_started = 0.0

    async def check(self) -> None:
        if time.monotonic() - self._answered < _TRUSTED_SECONDS:
            return
        if self._probe is None or self._probe.done():
            self._probe, self._probe_started = asyncio.create_task(self._ask()), time.monotonic()
        if (patience := self._probe_started + _PATIENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([self._probe], timeout=patience)
        if self._problem:
            raise ConnectionFailed(self._problem)
        if not self._probe.done():
            raise StillConnecting(min(2 * (time.monotonic() - self._probe_started), _PROBE_SECONDS))

    async def _ask(self) -> None:
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.client.version()
        except TimeoutError:
            self._problem = f"the cluster did not answer within {_PROBE_SECONDS:.0f} s"
        except EngineError as error:
            self._problem = f"cannot connect to the cluster: {error}"
        else:
            self._problem, self._answered = None, time.monotonic()


class Connections:
    def __init__(self) -> None:
        self._open: dict[bytes, _Connection] = {}

    @contextlib.asynccontextmanager
    async def to(self, kubeconfig: Manifest, *, probe: bool = False) -> AsyncIterator[Client]:
        """Keyed by content, so that rotated credentials get a new connection."""
        key = hashlib.sha256(json.dumps(kubeconfig, sort_keys=True).encode()).digest()
        if (connection := self._open.get(key)) is None:
            connection = self._open[key] = _Connection(kubeconfig)
            in_background(self._close_when_idle(key, connection))
        connection.users += 1
        try:
            if probe:
                await connection.check()
            yield connection.client
        finally:
            connection.users -= 1
            connection.used = time.monotonic()

    async def _close_when_idle(self, key: bytes, connection: _Connection) -> None:
        try:
            while connection.users or time.monotonic() - connection.used < _IDLE_SECONDS:
                await asyncio.sleep(_IDLE_SECONDS / 3)
        finally:
            del self._open[key]
            await connection.client.__aexit__()
