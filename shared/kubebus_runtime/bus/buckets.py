"""Key-value buckets: what kubebus needs of them beyond the public interface of nats-py.

A bucket is a stream with agreed names and headers. Only this module knows them, or builds a `KeyValue` by hand.
"""

import contextlib
import math
from collections.abc import AsyncGenerator

from nats.aio.client import Client as NatsClient
from nats.js import JetStreamContext, api
from nats.js.kv import KeyValue

from kubebus_runtime.bus.connection import BUS_ERRORS, REQUEST_SECONDS

_SILENCE_SECONDS = 0.5


def stream_name(bucket: str) -> str:
    return f"KV_{bucket}"


def stream_config(bucket: str, ttl_seconds: float) -> api.StreamConfig:
    """With a `ttl_seconds` of 0, keys never expire."""
    return api.StreamConfig(
        name=stream_name(bucket),
        subjects=[_subject(bucket, ">")],
        retention=api.RetentionPolicy.LIMITS,
        discard=api.DiscardPolicy.NEW,
        allow_rollup_hdrs=True,
        deny_delete=True,
        max_msgs_per_subject=1,
        max_age=ttl_seconds,
    )


def bind(js: JetStreamContext, bucket: str) -> KeyValue:
    """As `js.key_value`, but the bucket need not exist yet, and reads always go to the stream's leader.

    A follower may answer a direct read with an old value.
    """
    return KeyValue(name=bucket, stream=stream_name(bucket), pre=_subject(bucket, ""), js=js, direct=False)


async def delete(js: JetStreamContext, bucket: str, key: str, revision: int) -> int:
    """As `KeyValue.delete(key, last=revision)`, but returns the revision of the delete marker."""
    headers = {"KV-Operation": "DEL", api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(revision)}
    return (await js.publish(_subject(bucket, key), headers=headers)).seq


async def purge_marker(js: JetStreamContext, bucket: str, key: str, revision: int) -> None:
    """Removes a delete marker, but not a value that has been stored under its key since."""
    await js.purge_stream(stream_name(bucket), revision + 1, _subject(bucket, key))


async def follow(nats: NatsClient, bucket: KeyValue) -> AsyncGenerator[KeyValue.Entry | None, None]:
    """Yields what a bucket holds, then None, then each change. Delete markers are included."""
    watcher = await bucket.watchall(inactive_threshold=30)
    try:
        # If a key changes during the first read, nats-py sends its None too early or never. So we read
        # on to the stream's last message, or until a working connection has gone silent.
        position, last, silences = 0, math.inf, 0
        while position < last and silences < 2:
            try:
                entry, silences = await watcher.updates(_SILENCE_SECONDS), 0
            except TimeoutError:
                silences += 1
                await nats.flush(int(REQUEST_SECONDS))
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


def _subject(bucket: str, key: str) -> str:
    return f"$KV.{bucket}.{key}"
