"""The connection to NATS and the streams on it. Only features of NATS 2.9 are used.

Nothing here is precious: whoever finds a stream missing creates it again.
"""

import asyncio
import contextlib
import math
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import datetime
from typing import Any

import nats.errors
import orjson
from nats.aio.client import Client as NatsClient
from nats.js import api
from nats.js.errors import NotFoundError
from nats.js.kv import KeyValue

from kubebus_engine import EngineError, InputError, dig
from kubebus_runtime.bus.messages import Change, Event, Registration, key_id, now
from kubebus_runtime.bus.spans import publish_span
from kubebus_runtime.process.cancellation import mend_wait_for
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import ServiceSettings

LEASE_SECONDS = 10.0
REGISTRATION_SECONDS = 15.0
BUS_ERRORS = (nats.errors.Error, TimeoutError, OSError)
_REQUEST_SECONDS = 3.0
_SILENCE_SECONDS = 0.5
_FEED_MESSAGES = 10_000
_FEED_SECONDS = 3600.0
_MOST_KEYS = 10_000_000
_PROMISED = ("retention", "max_msgs_per_subject", "max_age")


class BusError(EngineError):
    """NATS cannot be reached, or is not set up as kubebus needs."""


class Bus:
    def __init__(
        self, settings: ServiceSettings, name: str, on_link: Callable[[str | None], None] = lambda _: None
    ) -> None:
        mend_wait_for()
        self._settings = settings
        self._name = name
        self._on_link = on_link
        self._last_error = ""
        self.prefix = settings.installation
        self.nats = NatsClient()
        self.js = self.nats.jetstream(timeout=_REQUEST_SECONDS)
        self.closed = asyncio.Event()
        self.reconnects = 0
        self.reports = self._bucket("reports")
        self.leases = self._bucket("leases")
        self.replicas = self._bucket("replicas")

    async def connect(self, *, patient: bool = False) -> None:
        """A service is `patient` and tries for ever; a command fails at once."""

        async def lost() -> None:
            self._on_link("disconnected")

        async def back() -> None:
            self.reconnects += 1
            self._last_error = ""
            self._on_link(None)
            if patient:
                log.info("reconnected to NATS")

        async def failed(error: Exception) -> None:
            problem = str(error) or type(error).__name__
            was_reset = isinstance(error, ConnectionResetError | BrokenPipeError)
            if was_reset and self.nats.is_connecting:
                # NATS hangs up on a client that it refuses, and the reset can overtake the reason.
                problem = "the connection was reset during login, probably for an Authorization Violation"
            elif was_reset and self._last_error and not self.nats.is_connected:
                # Closing a failed connection reports its reset, which would hide why it failed.
                return
            if patient and problem != self._last_error:
                log.warning("NATS error", error=problem)
            self._last_error = problem

        async def closed() -> None:
            self.closed.set()

        try:
            await self.nats.connect(
                [url.strip() for url in self._settings.nats_url.get_secret_value().split(",")],
                name=f"{self.prefix}-{self._name}",
                max_reconnect_attempts=-1 if patient else 1,
                reconnect_time_wait=0.5 if patient else 0,  # type: ignore[arg-type]
                ping_interval=10,
                disconnected_cb=lost,
                reconnected_cb=back,
                error_cb=failed,
                closed_cb=closed,
                **self._credentials(),
            )
        except (*BUS_ERRORS, ValueError) as error:
            raise self.failure(self._last_error or type(error).__name__) from None
        self._on_link(None)

    async def close(self) -> None:
        with contextlib.suppress(*BUS_ERRORS):
            await asyncio.wait_for(self.nats.close(), _REQUEST_SECONDS)

    def failure(self, cause: str) -> BusError:
        credentials, _, server = self._settings.nats_url.get_secret_value().rpartition("@")
        advice = ", and percent-encode its password" if credentials else ""
        return BusError(f"cannot use NATS at {server}: {cause}; check KUBEBUS_NATS_URL{advice}")

    @property
    def may_accept_rival_updates(self) -> bool:
        """An old cluster can let two updates pass that expect the same revision."""
        return self._settings.nats_replicas > 1 and self._is_older_than(2, 11)

    async def ensure_shared(self) -> str:
        """Creates the buckets and the feed. The answer changes whenever any of them was lost."""
        feed = api.StreamConfig(
            name=self.feed_stream,
            subjects=[f"{self.prefix}.changes.>"],
            retention=api.RetentionPolicy.LIMITS,
            max_msgs=_FEED_MESSAGES,
            max_msgs_per_subject=-1,
            max_age=_FEED_SECONDS,
        )
        streams = [
            self._bucket_config("reports", 0),
            self._bucket_config("leases", LEASE_SECONDS),
            self._bucket_config("replicas", REGISTRATION_SECONDS),
            feed,
        ]
        return ",".join([await self._ensure_stream(stream) for stream in streams])

    async def ensure_queue(self, worker: str) -> None:
        """One waiting message per key, shared by all of a worker's replicas."""
        stream = self.queue_stream(worker)
        await self._ensure_stream(
            api.StreamConfig(
                name=stream,
                subjects=[f"{self.prefix}.work.{worker}.*"],
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.OLD,
                max_msgs_per_subject=1,
                max_age=0,
            )
        )
        try:
            await self.js.consumer_info(stream, worker)
        except NotFoundError:
            # Each key in backoff keeps a pending slot, so a low limit would let failing keys stop the rest.
            await self.js.add_consumer(
                stream,
                durable_name=worker,
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=LEASE_SECONDS,
                max_deliver=-1,
                max_ack_pending=_MOST_KEYS,
                max_waiting=65_536,
            )

    def queue_stream(self, worker: str) -> str:
        return f"{self.prefix}_work_{worker}"

    @property
    def feed_stream(self) -> str:
        return f"{self.prefix}_changes"

    async def oldest_wait(self, worker: str, info: api.ConsumerInfo) -> float:
        """Seconds for which the next message to be delivered has waited."""
        if not info.num_pending or info.delivered is None:
            return 0.0
        request = {"seq": info.delivered.stream_seq + 1, "next_by_subj": f"{self.prefix}.work.{worker}.*"}
        subject = f"$JS.API.STREAM.MSG.GET.{self.queue_stream(worker)}"
        answer = orjson.loads((await self.nats.request(subject, orjson.dumps(request), _REQUEST_SECONDS)).data)
        stored = dig(answer, "message", "time")
        return max(0.0, (now() - datetime.fromisoformat(stored)).total_seconds()) if stored else 0.0

    async def follow(self, bucket: KeyValue) -> AsyncGenerator[KeyValue.Entry | None, None]:
        """What a bucket holds, then None, then each change. The markers of deleted keys are included."""
        watcher = await bucket.watchall(inactive_threshold=30)
        try:
            # When a key changes meanwhile, the library's end mark comes early or not at all. So we read
            # on to the stream's last message, or until a working connection has gone silent.
            position, last, silences = 0, math.inf, 0
            while position < last and silences < 2:
                try:
                    entry, silences = await watcher.updates(_SILENCE_SECONDS), 0
                except TimeoutError:
                    silences += 1
                    await self.nats.flush(int(_REQUEST_SECONDS))
                    continue
                if entry is None:
                    state = (await bucket.status()).stream_info.state
                    last = state.last_seq if state.messages else 0
                else:
                    position = entry.revision or 0
                    yield entry
            yield None
            async for entry in watcher:
                if entry is not None:
                    yield entry
        finally:
            with contextlib.suppress(*BUS_ERRORS):
                await watcher.stop()

    async def entries(self, bucket: KeyValue) -> AsyncIterator[KeyValue.Entry]:
        """What a bucket holds now, the markers of deleted keys included."""
        async with contextlib.aclosing(self.follow(bucket)) as entries:
            while (entry := await anext(entries)) is not None:
                yield entry

    async def purge_dropped_reports(self) -> None:
        """Removes the markers that deleted reports leave, but no report that has come since."""
        bucket = f"{self.prefix}_reports"
        markers = [entry async for entry in self.entries(self.reports) if entry.operation]
        for marker in markers:
            await self.js.purge_stream(f"KV_{bucket}", (marker.revision or 0) + 1, f"$KV.{bucket}.{marker.key}")

    async def queue_info(self, worker: str) -> api.ConsumerInfo:
        info: api.ConsumerInfo = await self.js.consumer_info(self.queue_stream(worker), worker)
        return info

    async def enqueue(self, worker: str, event: Event) -> None:
        # No Nats-Msg-Id: deduplication would drop the second A of A, B, A.
        subject = f"{self.prefix}.work.{key_id(worker, event.root)}"
        with publish_span(worker, event) as headers:
            await self.js.publish(subject, event.model_dump_json().encode(), headers=headers)

    async def announce(self, change: Change) -> None:
        """Puts a change on the feed, without waiting to hear that it was stored."""
        group = change.object.group.replace(".", "_") or "core"
        subject = f"{self.prefix}.changes.{group}.{change.object.kind}"
        await self.nats.publish(subject, change.model_dump_json().encode())

    async def register(self, registration: Registration) -> None:
        await self.replicas.put(_replica_key(registration), registration.model_dump_json().encode())
        if self._is_older_than(2, 10):
            # If a bucket that it has restored falls empty, 2.9 loses track of keys and grants a lease to all who ask.
            await self.mark_leases()

    async def mark_leases(self) -> None:
        """Stores a marker that is nobody's lease."""
        await self.leases.delete("barrier")

    async def deregister(self, registration: Registration) -> None:
        if self.nats.is_connected:
            with contextlib.suppress(*BUS_ERRORS):
                await self.replicas.delete(_replica_key(registration))

    async def release_lease(self, name: str, revision: int) -> int:
        """As `leases.delete`, but returns the revision that the next holder must name."""
        headers = {"KV-Operation": "DEL", api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(revision)}
        return (await self.js.publish(f"$KV.{self.prefix}_leases.{name}", headers=headers)).seq

    def _is_older_than(self, major: int, minor: int) -> bool:
        version = self.nats.connected_server_version
        return (version.major, version.minor) < (major, minor)

    def _bucket(self, name: str) -> KeyValue:
        # Not direct: a follower may answer a direct read with an old value.
        bucket = f"{self.prefix}_{name}"
        return KeyValue(name=bucket, stream=f"KV_{bucket}", pre=f"$KV.{bucket}.", js=self.js, direct=False)

    def _bucket_config(self, name: str, seconds: float) -> api.StreamConfig:
        bucket = f"{self.prefix}_{name}"
        return api.StreamConfig(
            name=f"KV_{bucket}",
            subjects=[f"$KV.{bucket}.>"],
            retention=api.RetentionPolicy.LIMITS,
            discard=api.DiscardPolicy.NEW,
            allow_rollup_hdrs=True,
            deny_delete=True,
            max_msgs_per_subject=1,
            max_age=seconds,
        )

    async def _ensure_stream(self, wanted: api.StreamConfig) -> str:
        name = str(wanted.name)
        try:
            info = await self.js.stream_info(name)
        except NotFoundError:
            info = await self.js.add_stream(wanted, num_replicas=self._settings.nats_replicas)
        # An old server accepts settings that it does not apply.
        for setting in _PROMISED:
            if (getattr(info.config, setting) or 0) != getattr(wanted, setting):
                raise BusError(f"the stream {name} has another {setting} than kubebus needs; delete the stream")
        return str(info.created)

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


def _replica_key(registration: Registration) -> str:
    return f"{registration.service}.{re.sub(r'[^-A-Za-z0-9]', '_', registration.replica)}"
