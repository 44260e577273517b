"""The streams of one installation: their names, their configuration, and creating them.

They hold nothing that cannot be rebuilt, so any service that finds one missing creates it again.
"""

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from kubebus_runtime.bus import buckets
from kubebus_runtime.bus.connection import BusError
from kubebus_runtime.process.settings import ServiceSettings

LEASE_SECONDS = 10.0
REGISTRATION_SECONDS = 15.0
_FEED_MESSAGES = 10_000
_FEED_SECONDS = 3600.0
# A message that waits for a retry counts as unacknowledged, so a low limit lets failing roots block the others.
_MAX_ACK_PENDING = 10_000_000
_REQUIRED_SETTINGS = ("retention", "max_msgs_per_subject", "max_age")


class Streams:
    def __init__(self, js: JetStreamContext, settings: ServiceSettings) -> None:
        self._js = js
        self._settings = settings
        self._prefix = prefix = settings.installation
        self.reports = f"{prefix}_reports"
        self.leases = f"{prefix}_leases"
        self.replicas = f"{prefix}_replicas"
        self.feed = f"{prefix}_changes"

    def queue(self, worker: str) -> str:
        return f"{self._prefix}_work_{worker}"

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
        return ",".join([str((await self._ensure(config)).created) for config in configs])

    async def ensure_queue(self, worker: str) -> None:
        """Creates a queue that keeps one message for each root, and the consumer that the worker's replicas share."""
        await self._ensure(
            api.StreamConfig(
                name=self.queue(worker),
                subjects=[f"{self._prefix}.work.{worker}.*"],
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.OLD,
                max_msgs_per_subject=1,
                max_age=0,
            )
        )
        try:
            await self._js.consumer_info(self.queue(worker), worker)
        except NotFoundError:
            await self._add_consumer(worker, _MAX_ACK_PENDING)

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
            info = await self._js.add_stream(wanted, num_replicas=self._settings.nats_replicas)
        # An old server accepts settings that it does not apply.
        for setting in _REQUIRED_SETTINGS:
            if (getattr(info.config, setting) or 0) != getattr(wanted, setting):
                raise BusError(f"the stream {name} has another {setting} than kubebus needs; delete the stream")
        return info
