"""HTTP to the API server, on raw JSON: deadlines, retries and errors."""

import asyncio
import contextlib
import time
import urllib.parse
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from kubebus_engine.client.credentials import Credentials
from kubebus_engine.core.backoff import backoff, jitter
from kubebus_engine.core.errors import ApiError, ConnectionFailed, api_error

JSON = "application/json"
_ATTEMPTS = 4
_CONNECT_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 30.0


@dataclass(frozen=True, slots=True)
class Call:
    """One request. `verb`, `resource` and `namespace` only describe it, for metrics."""

    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: Any = field(default=None, repr=False)
    content_type: str = JSON
    accept: str = JSON
    verb: str = "get"
    resource: str = ""
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class RequestRecord:
    """One attempt at a request. `status` is 0 when no answer came."""

    verb: str
    resource: str
    namespace: str
    status: int
    seconds: float
    dry_run: bool


class Transport:
    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.credentials = credentials
        self.observers: list[Callable[[RequestRecord], None]] = []
        self._timeout = timeout
        self._api_clients: dict[tuple[str, ...], Any] = {}

    async def close(self) -> None:
        for api_client in self._api_clients.values():
            await api_client.close()

    async def send(self, call: Call) -> Any:
        """The decoded answer. A call is repeated only where doing it twice is harmless."""
        attempt = 0
        while True:
            attempt += 1
            try:
                with self._network_errors():
                    response = await self._open(call, total=self._timeout)
                    return _decode(await response.read())
            except (ApiError, ConnectionFailed) as error:
                delay = _retry_delay(error, call, attempt)
                if delay is None:
                    raise
            await asyncio.sleep(delay)

    async def stream(self, call: Call, idle_seconds: float) -> AsyncGenerator[Any, None]:
        """None once the server has accepted the call, and then each whole line of its answer."""
        with self._network_errors():
            response = await self._open(call, sock_read=idle_seconds)
            try:
                yield None
                # aiohttp's own line reader refuses lines that a large object can reach.
                pending = bytearray()
                async for chunk in response.content.iter_any():
                    pending += chunk
                    if b"\n" in chunk:
                        *lines, pending = pending.split(b"\n")
                        for line in filter(None, lines):
                            yield _decode(line)
                if pending.strip():
                    raise ConnectionFailed("the watch was cut in the middle of an event")
            finally:
                response.close()

    async def _open(self, call: Call, **deadlines: float) -> Any:
        import aiohttp

        if self.credentials.stale:
            await self.credentials.refresh()
        url = self.credentials.configuration.host + call.path
        if call.query:
            url += "?" + urllib.parse.urlencode(call.query)
        headers = {"Accept": call.accept, "Content-Type": call.content_type, "User-Agent": "kubebus"}
        started, status = time.monotonic(), 0
        try:
            answer = await self._api_client().call_api(
                call.method,
                url,
                headers | self.credentials.headers,
                call.body,
                _request_timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, **deadlines),
            )
            status = answer.status
        finally:
            seconds, dry_run = time.monotonic() - started, "dryRun" in call.query
            for observe in self.observers:
                observe(RequestRecord(call.verb, call.resource, call.namespace, status, seconds, dry_run))
        if status >= 300:
            raise await self._refusal(answer.response)
        return answer.response

    async def _refusal(self, response: Any) -> ApiError:
        body = None
        with contextlib.suppress(orjson.JSONDecodeError):
            body = orjson.loads(await response.read())
        error = api_error(response.status, body, response.reason or "")
        if (retry_after := response.headers.get("Retry-After", "")).isdigit():
            error.details["retryAfterSeconds"] = int(retry_after)
        if response.status == 401:
            self.credentials.reject()
        return error

    def _api_client(self) -> Any:
        # Certificates are fixed when a client is made, so rotated ones need a new client.
        configuration = self.credentials.configuration
        identity = (configuration.host, configuration.ssl_ca_cert, configuration.cert_file)
        if identity not in self._api_clients:
            from kubernetes.aio.client.api_client import ApiClient

            self._api_clients[identity] = ApiClient(configuration)
        return self._api_clients[identity]

    @contextlib.contextmanager
    def _network_errors(self) -> Any:
        import aiohttp

        try:
            yield
        except (aiohttp.ClientError, OSError) as error:
            cause = "it did not answer in time" if isinstance(error, TimeoutError) else _cause(error)
            server = self.credentials.configuration.host
            raise ConnectionFailed(f"cannot reach the API server at {server}: {cause}") from error


def retry_after(error: Exception) -> float:
    """How long the server asked us to stay away, or 0."""
    asked = error.details.get("retryAfterSeconds") if isinstance(error, ApiError) else None
    return min(float(asked), _LONGEST_RETRY_AFTER) + jitter(0.2) if asked else 0.0


def _retry_delay(error: ApiError | ConnectionFailed, call: Call, attempt: int) -> float | None:
    status = error.status if isinstance(error, ApiError) else None
    if attempt >= _ATTEMPTS or isinstance(error.__cause__, TimeoutError):
        return None
    if status == 401:
        return 0.0 if attempt == 1 else None
    may_have_happened = status is None or status >= 500
    if status == 429 or (may_have_happened and call.method != "POST"):
        return retry_after(error) or backoff(attempt, 0.1, 1.0)
    return None


def _cause(error: Exception) -> str:
    cause = getattr(error, "os_error", error)
    return getattr(cause, "strerror", None) or str(cause) or type(cause).__name__


def _decode(data: bytes | bytearray) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        raise ConnectionFailed("the API server's answer is not JSON") from None
