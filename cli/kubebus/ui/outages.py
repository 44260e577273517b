"""Checks in the background that NATS and the API server answer, so the page can say since when one has not."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from nats.js.errors import NotFoundError

from kubebus_engine import ApiError, Client, ConnectionFailed, EngineError, Kind
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.bus.messages import now

_CHECK_SECONDS = 1.0
# Shorter than the watcher takes to give up its Lease, so the API server is named before the watcher can be blamed.
_ANSWER_SECONDS = 4.0


class Outage(NamedTuple):
    since: datetime
    cause: str


class Monitor:
    """`check` raises while its server cannot be used."""

    def __init__(self, check: Callable[[], Awaitable[None]]) -> None:
        self.outage: Outage | None = None
        self._check = check

    async def run(self) -> None:
        while True:
            await self.check_now()
            await asyncio.sleep(_CHECK_SECONDS)

    async def check_now(self) -> None:
        started = now()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._check()
        except (EngineError, *BUS_ERRORS) as error:
            cause = "it does not answer" if isinstance(error, TimeoutError) else str(error)
            self.outage = Outage(self.outage.since if self.outage else started, cause)
        else:
            self.outage = None


async def check_nats(bus: Bus) -> None:
    if not bus.nats.is_connected:
        raise ConnectionError("the connection was lost")
    with contextlib.suppress(NotFoundError):  # that is an answer too
        await bus.replicas.status()


async def check_api_server(client: Client) -> None:
    """Reads an object, because /version is answered even while etcd is down."""
    try:
        await client.get(Kind("v1", "Namespace"), "default", metadata_only=True)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:  # the page needs no right to read Namespaces
            raise
    except ConnectionFailed as error:
        raise ConnectionError(str(error).removeprefix(f"cannot reach the API server at {client.server}: ")) from None
