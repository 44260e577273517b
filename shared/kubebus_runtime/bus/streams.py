"""The streams of one installation: their names, their configuration, and creating them.

They hold nothing that cannot be rebuilt, so any service that finds one missing creates it again.
"""

import contextlib
import re
from typing import Any

import nats.errors
import orjson
from nats.aio.client import Client as NatsClient
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from kubebus_runtime.bus import buckets
from kubebus_runtime.bus.connection import REQUEST_SECONDS, BusError, describe
from kubebus_runtime.process.settings import ServiceSettings

LEASE_SECONDS = 10.0
REGISTRATION_SECONDS = 15.0
_FEED_MESSAGES = 10_000
_FEED_SECONDS = 3600.0
# A message that waits for a retry counts as unacknowledged, so a low limit lets failing roots block the others.
_MAX_ACK_PENDING = 10_000_000
_REQUIRED_SETTINGS = ("retention", "max_msgs_per_subject", "max_age")
_DEFAULT_STORAGE = 512 * 2**20
# Each stream's share of KUBEBUS_NATS_STORAGE. That leaves room for 13 workers.
_REPORTS_SHARE, _OTHER_SHARE = 1 / 2, 1 / 32
# NATS's error codes.
_NO_ROOM = 10047
_SIZE_REQUIRED, _SIZE_TOO_LARGE = 10113, 10122
_MAX_ACK_PENDING_TOO_HIGH = 10121


class StreamRefused(nats.errors.Error):
    """NATS will not create a stream. Services retry, because its operator may still make room."""


class Streams:
    def __init__(self, client: NatsClient, js: JetStreamContext, settings: ServiceSettings) -> None:
        self._nats = client
        self._js = js
        self._settings = settings
        self._prefix = prefix = settings.installation
        self.reports = f"{prefix}_reports"
        self.leases = f"{prefix}_leases"
        self.replicas = f"{prefix}_replicas"
        self.feed = f"{prefix}_changes"
        self.lease_copies = 1  # as last seen; another service may have raised it above our own setting

    def queue(self, worker: str) -> str:
        return f"{self._prefix}_work_{worker}"

    @property
    def shared(self) -> list[str]:
        """The names of the streams that are not a worker's queue."""
        return [*map(buckets.stream_name, (self.reports, self.leases, self.replicas)), self.feed]

    def size_limit(self, name: str, storage: int) -> int:
        return int(storage * (_REPORTS_SHARE if name == buckets.stream_name(self.reports) else _OTHER_SHARE))

    async def ensure_shared(self) -> str:
        """Creates the buckets and the feed. The result changes whenever one of them has been lost."""
        feed = api.StreamConfig(
            name=self.feed,
            subjects=[f"{self._prefix}.changes.>"],
            retention=api.RetentionPolicy.LIMITS,
            max_msgs=_FEED_MESSAGES,
            max_msgs_per_subject=-1,
            max_age=_FEED_SECONDS,
        )
        configs = [
            buckets.stream_config(self.reports, 0),
            buckets.stream_config(self.leases, LEASE_SECONDS),
            buckets.stream_config(self.replicas, REGISTRATION_SECONDS),
            feed,
        ]
        found = {config.name: await self._ensure(config) for config in configs}
        self.lease_copies = found[buckets.stream_name(self.leases)].config.num_replicas or 1
        return ",".join(str(info.created) for info in found.values())

    async def ensure_queue(self, worker: str) -> api.ConsumerInfo:
        """Creates a queue that keeps one message for each root, and the consumer that the worker's replicas share."""
        await self._ensure(
            api.StreamConfig(
                name=self.queue(worker),
                subjects=[f"{self._prefix}.work.{worker}.*"],
                retention=api.RetentionPolicy.WORK_QUEUE,
                # At a size limit, refuse a new root's message, and keep those that wait. A root's message still
                # replaces its earlier one.
                discard=api.DiscardPolicy.NEW,
                max_msgs_per_subject=1,
                max_age=0,
            )
        )
        try:
            consumer: api.ConsumerInfo = await self._js.consumer_info(self.queue(worker), worker)
        except NotFoundError:
            return await self._add_largest_consumer(worker)
        if is_saturated(consumer):
            with contextlib.suppress(APIError):  # the account's limit may have been raised since
                await self._add_largest_consumer(worker)
        return consumer

    async def update(self, name: str, **changes: int) -> None:
        """Changes these settings of a stream. nats-py's `update_stream` would reset those that it does not know."""
        config = (await self._request(f"STREAM.INFO.{name}"))["config"]
        await self._request(f"STREAM.UPDATE.{name}", config | changes)

    async def _request(self, operation: str, body: Any = None) -> Any:
        payload = b"" if body is None else orjson.dumps(body)
        answer = orjson.loads((await self._nats.request(f"$JS.API.{operation}", payload, REQUEST_SECONDS)).data)
        if "error" in answer:
            APIError.from_error(answer["error"])
        return answer

    async def _add_largest_consumer(self, worker: str) -> api.ConsumerInfo:
        """The server and the account may each limit max_ack_pending. Only the error tells the server's limit."""
        wanted = _MAX_ACK_PENDING
        while True:
            try:
                return await self._add_consumer(worker, wanted)
            except APIError as error:
                limit = re.search(r"\d+$", error.description or "")
                if error.err_code != _MAX_ACK_PENDING_TOO_HIGH or not limit or int(limit[0]) >= wanted:
                    raise
                wanted = int(limit[0])

    async def _add_consumer(self, worker: str, max_ack_pending: int) -> api.ConsumerInfo:
        return await self._js.add_consumer(
            self.queue(worker),
            durable_name=worker,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=LEASE_SECONDS,
            max_deliver=-1,
            max_ack_pending=max_ack_pending,
            max_waiting=65_536,
        )

    async def _ensure(self, wanted: api.StreamConfig) -> api.StreamInfo:
        name = str(wanted.name)
        try:
            info = await self._js.stream_info(name)
        except NotFoundError:
            info = await self._create(wanted)
        # An old server accepts settings that it does not apply.
        for setting in _REQUIRED_SETTINGS:
            if (getattr(info.config, setting) or 0) != getattr(wanted, setting):
                raise BusError(f"the stream {name} has another {setting} than kubebus needs; delete the stream")
        return info

    async def _create(self, wanted: api.StreamConfig) -> api.StreamInfo:
        name, storage = str(wanted.name), self._settings.nats_storage
        wanted = wanted.evolve(num_replicas=self._settings.nats_replicas)
        try:
            try:
                return await self._js.add_stream(wanted, max_bytes=self.size_limit(name, storage) if storage else None)
            except APIError as error:
                if error.err_code not in (_SIZE_REQUIRED, _SIZE_TOO_LARGE):
                    raise
            return await self._js.add_stream(wanted, max_bytes=await self._size_within_account(name))
        except APIError as error:
            advice = "; make room, or set a lower KUBEBUS_NATS_STORAGE" if error.err_code == _NO_ROOM else ""
            raise StreamRefused(f"NATS refuses to create the stream {name}: {describe(error)}{advice}") from None

    async def _size_within_account(self, name: str) -> int:
        account, copies = await self._js.account_info(), self._settings.nats_replicas
        # A tier's limit is for one copy. Without tiers, every copy counts against the account's limit.
        tier = (account.tiers or {}).get(f"R{copies}")
        limits = (tier or account).limits
        allowed = limits.max_storage // (1 if tier else copies) if limits.max_storage > 0 else _DEFAULT_STORAGE
        size = self.size_limit(name, self._settings.nats_storage or min(allowed, _DEFAULT_STORAGE))
        return min(size, limits.storage_max_stream_bytes) if limits.storage_max_stream_bytes > 0 else size


def is_saturated(consumer: api.ConsumerInfo) -> bool:
    """Whether NATS holds back new messages because too many are unacknowledged."""
    return 0 < (consumer.config.max_ack_pending or 0) <= (consumer.num_ack_pending or 0)
