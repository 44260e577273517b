"""What services and commands do on the bus: publish, register, and read the buckets and queues.

Only features of NATS 2.9 are used.
"""

import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import datetime

import orjson
from nats.js import api
from nats.js.kv import KeyValue

from kubebus_engine import dig
from kubebus_runtime.bus import buckets
from kubebus_runtime.bus.connection import BUS_ERRORS, REQUEST_SECONDS, BusError, Connection
from kubebus_runtime.bus.messages import Change, Event, Registration, key_id, now
from kubebus_runtime.bus.spans import publish_span
from kubebus_runtime.bus.storage import StorageAwareJetStream
from kubebus_runtime.bus.streams import LEASE_SECONDS, REGISTRATION_SECONDS, Streams
from kubebus_runtime.process.settings import ServiceSettings

__all__ = ["BUS_ERRORS", "LEASE_SECONDS", "REGISTRATION_SECONDS", "Bus", "BusError"]


class Bus(Connection):
    def __init__(
        self, settings: ServiceSettings, name: str, on_link: Callable[[str | None], None] = lambda _: None
    ) -> None:
        super().__init__(settings, name, on_link)
        self.prefix = settings.installation
        self.js = StorageAwareJetStream(self.nats)
        self.streams = Streams(self.nats, self.js, settings)
        self.feed_stream = self.streams.feed
        self.reports = buckets.bind(self.js, self.streams.reports)
        self.leases = buckets.bind(self.js, self.streams.leases)
        self.replicas = buckets.bind(self.js, self.streams.replicas)

    async def ensure_shared(self) -> str:
        return await self.streams.ensure_shared()

    def queue_stream(self, worker: str) -> str:
        return self.streams.queue(worker)

    async def enqueue(self, worker: str, event: Event) -> None:
        # No Nats-Msg-Id header: deduplication would drop an event that repeats an earlier one.
        subject = f"{self.prefix}.work.{key_id(worker, event.root)}"
        with publish_span(worker, event) as headers:
            await self.js.publish(subject, event.model_dump_json().encode(), headers=headers)

    async def announce(self, change: Change) -> None:
        """Puts a change on the feed, without waiting to hear that it was stored."""
        group = change.object.group.replace(".", "_") or "core"
        subject = f"{self.prefix}.changes.{group}.{change.object.kind}"
        await self.nats.publish(subject, change.model_dump_json().encode())

    async def queue_info(self, worker: str) -> api.ConsumerInfo:
        info: api.ConsumerInfo = await self.js.consumer_info(self.queue_stream(worker), worker)
        return info

    async def oldest_wait(self, worker: str, info: api.ConsumerInfo) -> float:
        """Seconds for which the next message to be delivered has waited."""
        if not info.num_pending or info.delivered is None:
            return 0.0
        request = {"seq": info.delivered.stream_seq + 1, "next_by_subj": f"{self.prefix}.work.{worker}.*"}
        subject = f"$JS.API.STREAM.MSG.GET.{self.queue_stream(worker)}"
        answer = orjson.loads((await self.nats.request(subject, orjson.dumps(request), REQUEST_SECONDS)).data)
        stored = dig(answer, "message", "time")
        return max(0.0, (now() - datetime.fromisoformat(stored)).total_seconds()) if stored else 0.0

    def follow(self, bucket: KeyValue) -> AsyncGenerator[KeyValue.Entry | None, None]:
        """Yields what a bucket holds, then None, then each change. Delete markers are included."""
        return buckets.follow(self.nats, bucket)

    async def entries(self, bucket: KeyValue) -> AsyncIterator[KeyValue.Entry]:
        """Yields what a bucket holds now. Delete markers are included."""
        async with contextlib.aclosing(self.follow(bucket)) as entries:
            while (entry := await anext(entries)) is not None:
                yield entry

    async def purge_dropped_report(self, key: str, revision: int) -> None:
        """Removes the marker that a deleted report has left behind."""
        await buckets.purge_marker(self.js, self.streams.reports, key, revision)

    async def register(self, registration: Registration) -> None:
        if "nats_replicas" in self._settings.model_fields_set:
            registration = registration.model_copy(update={"nats_replicas": self._settings.nats_replicas})
        await self.replicas.put(_replica_key(registration), registration.model_dump_json().encode())
        if self.server_is_older_than(2, 10):
            # After a restart, NATS 2.9 loses track of a bucket's keys once the bucket is empty, and then grants
            # a lease to everyone who asks. So the leases bucket is never left empty.
            await self.write_lease_barrier()

    async def deregister(self, registration: Registration) -> None:
        if self.nats.is_connected:
            with contextlib.suppress(*BUS_ERRORS):
                await self.replicas.delete(_replica_key(registration))

    @property
    def may_accept_conflicting_updates(self) -> bool:
        """A cluster older than 2.11 can accept two updates that expect the same revision."""
        return max(self._settings.nats_replicas, self.streams.lease_copies) > 1 and self.server_is_older_than(2, 11)

    async def write_lease_barrier(self) -> None:
        """Stores an entry in the leases bucket that is not a lease."""
        await self.leases.delete("barrier")

    async def release_lease(self, name: str, revision: int) -> int:
        """Returns the revision that the next holder must expect."""
        return await buckets.delete(self.js, self.streams.leases, name, revision)


def _replica_key(registration: Registration) -> str:
    return f"{registration.service}.{re.sub(r'[^-A-Za-z0-9]', '_', registration.replica)}"
