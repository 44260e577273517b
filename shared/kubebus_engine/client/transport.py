"""HTTP to the API server, on raw JSON: deadlines, retries and errors."""

import asyncio
import contextlib
import ssl
import time
import urllib.parse
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

from kubebus_engine.client.credentials import Credentials
from kubebus_engine.client.session import Session
from kubebus_engine.core.backoff import backoff, jitter
from kubebus_engine.core.errors import ApiError, ConnectionFailed, InputError, api_error

if TYPE_CHECKING:
    from kubebus_engine.client.identity import Identity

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


RequestHook = Callable[[Call, str], tuple[Mapping[str, str], Callable[[RequestRecord], None]]]
request_hook: ContextVar[RequestHook | None] = ContextVar("request_hook", default=None)
"""For tracing. It is called before each attempt that any client makes in this context, with the call and the server.

It returns headers to add, and an observer for that one attempt.
"""


class Transport:
    """`timeout` bounds each attempt at a request, and 0 means no bound."""

    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.credentials = credentials
        self.observers: list[Callable[[RequestRecord], None]] = []
        self._timeout = timeout or None
        self._session: Session | None = None
        self._requests_open: Counter[Session] = Counter()

    async def close(self) -> None:
        sessions, self._session = {self._session, *self._requests_open}, None
        for session in filter(None, sessions):
            await session.close()

    async def send(self, call: Call) -> Any:
        """The decoded answer. A call is repeated only where doing it twice is harmless."""
        attempt = timeouts = 0
        while True:
            attempt += 1
            identity = await self.credentials.current()
            try:
                async with self._session_for(identity) as session:
                    response = await self._open(session, identity, call, total=self._timeout)
                    return _decode(await response.read())
            except (ApiError, ConnectionFailed) as error:
                timeouts += isinstance(error.__cause__, TimeoutError)
                delay = _retry_delay(error, call, attempt, timeouts)
                if delay is None:
                    raise
            await asyncio.sleep(delay)

    async def stream(self, call: Call, idle_seconds: float) -> AsyncGenerator[Any, None]:
        """None once the server has accepted the call, and then each whole line of its answer."""
        identity = await self.credentials.current()
        async with self._session_for(identity) as session:
            response = await self._open(session, identity, call, sock_read=idle_seconds)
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

    async def _open(self, session: Session, identity: "Identity", call: Call, **deadlines: Any) -> Any:
        import aiohttp

        url = identity.route.server + call.path
        if call.query:
            url += "?" + urllib.parse.urlencode(call.query)
        headers = {"Accept": call.accept, "Content-Type": call.content_type, "User-Agent": "kubebus"}
        timeout = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, **deadlines)
        observers = self.observers
        if hook := request_hook.get():
            added, observer = hook(call, identity.route.server)
            headers, observers = {**headers, **added}, [*observers, observer]
        started, status = time.monotonic(), 0
        try:
            response = await session.request(
                call.method, url, (*headers.items(), *identity.headers), timeout, call.body
            )
            status = response.status
        finally:
            seconds, dry_run = time.monotonic() - started, "dryRun" in call.query
            for observe in observers:
                observe(RequestRecord(call.verb, call.resource, call.namespace, status, seconds, dry_run))
        if status == 401:
            self.credentials.reject(identity)
            raise _unauthorized(await _error_from(response), identity.route.server)
        if status >= 300:
            raise await _error_from(response)
        return response

    @contextlib.asynccontextmanager
    async def _session_for(self, identity: "Identity") -> AsyncIterator[Session]:
        """Network errors inside it become ConnectionFailed. A replaced session closes with its last request."""
        import aiohttp

        replaced = None
        if self._session is None or self._session.route != identity.route:
            try:
                replaced, self._session = self._session, Session(identity.route)
            except InputError as error:
                raise ConnectionFailed(f"cannot use the credentials for {identity.route.server}: {error}") from None
        session = self._session
        self._requests_open[session] += 1
        try:
            if replaced and replaced not in self._requests_open:
                await replaced.close()
            yield session
        except (aiohttp.ClientError, OSError) as error:
            # When one connection has gone silent, the idle ones beside it have probably gone too.
            if isinstance(error, TimeoutError) and session is self._session:
                self._session = None
            problem = f"cannot reach the API server at {identity.route.server}: {session.explain(error)}"
            raise ConnectionFailed(problem) from error
        finally:
            self._requests_open[session] -= 1
            if not self._requests_open[session]:
                del self._requests_open[session]
                if session is not self._session:
                    await session.close()


async def _error_from(response: Any) -> ApiError:
    body = None
    with contextlib.suppress(orjson.JSONDecodeError):
        body = orjson.loads(await response.read())
    error = api_error(response.status, body, response.reason or "")
    if (retry_after := response.headers.get("Retry-After", "")).isdigit():
        error.details["retryAfterSeconds"] = int(retry_after)
    return error


def _unauthorized(error: ApiError, server: str) -> ApiError:
    """The server's own word is only "Unauthorized", which says neither which cluster it is nor what is wrong."""
    cause = (
        "refused the credentials, which may have expired"
        if server.startswith("https:")
        else "wants credentials, which are sent only over HTTPS"
    )
    return ApiError(error.status, error.reason, f"the API server at {server} {cause}: {error}", error.details)


def retry_after(error: Exception) -> float:
    """The server's Retry-After in seconds, capped and with jitter, or 0."""
    asked = error.details.get("retryAfterSeconds") if isinstance(error, ApiError) else None
    return min(float(asked), _LONGEST_RETRY_AFTER) + jitter(0.2) if asked else 0.0


def _retry_delay(error: ApiError | ConnectionFailed, call: Call, attempt: int, timeouts: int) -> float | None:
    status = error.status if isinstance(error, ApiError) else None
    if attempt >= _ATTEMPTS or isinstance(error.__cause__, ssl.SSLCertVerificationError):
        return None
    if isinstance(error.__cause__, TimeoutError):
        # A write may still be running on the server. A read is tried once more: each try takes the whole timeout.
        return 0.0 if call.method == "GET" and timeouts == 1 else None
    if status == 401:
        return 0.0 if attempt == 1 else None
    may_have_happened = status is None or status >= 500
    if status == 429 or (may_have_happened and call.method != "POST"):
        return retry_after(error) or backoff(attempt, 0.1, 1.0)
    return None


def _decode(data: bytes | bytearray) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        raise ConnectionFailed("the API server's answer is not JSON") from None
