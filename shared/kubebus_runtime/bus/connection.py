"""The connection to NATS: credentials, reconnection, and errors that say what to check."""

import asyncio
import contextlib
import ssl
from collections.abc import Callable
from typing import Any

import nats.errors
from nats.aio.client import Client as NatsClient
from nats.js.errors import APIError

from kubebus_engine import EngineError, InputError
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import ServiceSettings

BUS_ERRORS = (nats.errors.Error, TimeoutError, OSError)
REQUEST_SECONDS = 3.0


class BusError(EngineError):
    """NATS cannot be reached, or is not set up as kubebus needs."""


def describe(error: BaseException) -> str:
    return (error.description if isinstance(error, APIError) else None) or str(error) or type(error).__name__


class Connection:
    """`on_link` is called with the problem when the connection is lost, and with None when it works."""

    def __init__(self, settings: ServiceSettings, name: str, on_link: Callable[[str | None], None]) -> None:
        self._settings = settings
        self._name = f"{settings.installation}-{name}"
        self._on_link = on_link
        self._last_error = ""
        self.nats = NatsClient()
        self.closed = asyncio.Event()
        self.reconnects = 0

    async def connect(self, *, patient: bool = False) -> None:
        """With `patient`, as in a service, it retries for ever. Otherwise it raises BusError at once."""

        async def on_disconnected() -> None:
            self._on_link("disconnected")

        async def on_reconnected() -> None:
            self.reconnects += 1
            self._last_error = ""
            self._on_link(None)
            if patient:
                log.info("reconnected to NATS")

        async def on_error(error: Exception) -> None:
            problem = describe(error)
            was_reset = isinstance(error, ConnectionResetError | BrokenPipeError)
            if was_reset and self.nats.is_connecting:
                # NATS closes the socket of a client that it refuses, sometimes before the client has read why.
                problem = "the connection was reset during login, probably for an Authorization Violation"
            elif was_reset and self._last_error and not self.nats.is_connected:
                # Closing a failed connection reports its reset, which would hide why it failed.
                return
            if patient and problem != self._last_error:
                log.warning("NATS error", error=problem)
            self._last_error = problem

        async def on_closed() -> None:
            self.closed.set()

        try:
            await self.nats.connect(
                [url.strip() for url in self._settings.nats_url.get_secret_value().split(",")],
                name=self._name,
                max_reconnect_attempts=-1 if patient else 1,
                reconnect_time_wait=0.5 if patient else 0,  # type: ignore[arg-type]
                ping_interval=10,
                disconnected_cb=on_disconnected,
                reconnected_cb=on_reconnected,
                error_cb=on_error,
                closed_cb=on_closed,
                **self._credentials(),
            )
        except (*BUS_ERRORS, ValueError) as error:
            raise self.failure(self._last_error or type(error).__name__) from None
        self._on_link(None)

    async def close(self) -> None:
        with contextlib.suppress(*BUS_ERRORS):
            await asyncio.wait_for(self.nats.close(), REQUEST_SECONDS)

    def failure(self, cause: str) -> BusError:
        credentials, _, server = self._settings.nats_url.get_secret_value().rpartition("@")
        advice = ", and percent-encode its password" if credentials else ""
        return BusError(f"cannot use NATS at {server}: {cause}; check KUBEBUS_NATS_URL{advice}")

    def server_is_older_than(self, major: int, minor: int) -> bool:
        version = self.nats.connected_server_version
        return (version.major, version.minor) < (major, minor)

    def _credentials(self) -> dict[str, Any]:
        settings = self._settings
        options: dict[str, Any] = {}
        if settings.nats_user and settings.nats_password:
            options |= {"user": settings.nats_user, "password": settings.nats_password.get_secret_value()}
        if settings.nats_credentials:
            if not settings.nats_credentials.is_file():
                raise InputError(f"KUBEBUS_NATS_CREDENTIALS: there is no file {settings.nats_credentials}")
            options["user_credentials"] = str(settings.nats_credentials)
        if settings.nats_ca or settings.nats_cert:
            try:
                options["tls"] = tls = ssl.create_default_context(cafile=settings.nats_ca)
                if settings.nats_cert:
                    tls.load_cert_chain(settings.nats_cert, settings.nats_key)
            except OSError as error:
                raise InputError(f"KUBEBUS_NATS_CA, _CERT or _KEY cannot be used: {error}") from None
        return options
