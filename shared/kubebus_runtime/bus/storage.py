"""Notices when NATS refuses messages for lack of storage. Its connection and its API look healthy meanwhile."""

import time
from typing import Any

from nats.aio.client import Client as NatsClient
from nats.js import JetStreamContext, api
from nats.js.errors import APIError

from kubebus_runtime.bus.connection import REQUEST_SECONDS

# By NATS's error code.
_ADVICE = {
    10002: "free some of the account's storage, or raise its limit",
    10023: "free some of the server's storage, or raise its max_file_store",
    10077: "raise KUBEBUS_NATS_STORAGE if a stream is full, or else check the server's disk",
}
# Small messages may still fit while large ones do not, so one success proves nothing. Every refused
# write is retried sooner than this.
_RECOVERY_SECONDS = 4.0


class StorageAwareJetStream(JetStreamContext):
    """Every write to a queue or a bucket goes through `publish`."""

    def __init__(self, nats: NatsClient) -> None:
        super().__init__(nats, timeout=REQUEST_SECONDS)
        self._last_refusal: tuple[str, float] | None = None

    @property
    def storage_problem(self) -> str | None:
        if self._last_refusal and time.monotonic() - self._last_refusal[1] < _RECOVERY_SECONDS:
            return self._last_refusal[0]
        return None

    async def publish(self, *arguments: Any, **options: Any) -> api.PubAck:
        try:
            return await super().publish(*arguments, **options)
        except APIError as error:
            if advice := _ADVICE.get(error.err_code or 0):
                self._last_refusal = f"NATS cannot store messages ({error.description}); {advice}", time.monotonic()
            raise
