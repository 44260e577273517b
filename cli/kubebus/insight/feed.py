"""The watcher's feed of changes: its recent past, and then each change as it comes."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from kubebus.insight.records import decode
from kubebus_engine import GroupKind
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Change

_STORED_MESSAGE_SECONDS = 3.0


@dataclass(frozen=True)
class Filter:
    """An empty field matches every change."""

    kinds: frozenset[GroupKind] = frozenset()
    namespace: str = ""
    name: str = ""
    types: frozenset[str] = frozenset()

    def matches(self, change: Change) -> bool:
        key = change.object
        return (
            (not self.kinds or key.group_kind in self.kinds)
            and self.namespace in ("", key.namespace)
            and self.name in ("", key.name)
            and (not self.types or change.type in self.types)
        )


async def changes(bus: Bus, since: datetime, *, follow: bool) -> AsyncIterator[Change]:
    # A plain subscription outlives a wipe of the stream. It starts before the replay, so no change is missed.
    subjects = f"{bus.prefix}.changes.>"
    live = await bus.nats.subscribe(subjects)
    stored = [change async for change in _stored(bus, subjects) if change.seen_at >= since]
    for change in stored:
        yield change
    if follow:
        shown = set(stored)
        async for message in live.messages:
            if (fresh := decode(Change, message.data)) and fresh not in shown:
                yield fresh


async def _stored(bus: Bus, subjects: str) -> AsyncIterator[Change]:
    state = (await bus.js.stream_info(bus.feed_stream)).state
    if not state.messages:
        return
    subscription = await bus.js.subscribe(subjects, stream=bus.feed_stream, ordered_consumer=True)
    try:
        with contextlib.suppress(TimeoutError):  # the last ones have expired meanwhile
            position = 0
            while position < state.last_seq:
                message = await subscription.next_msg(_STORED_MESSAGE_SECONDS)
                position = message.metadata.sequence.stream
                if change := decode(Change, message.data):
                    yield change
    finally:
        await subscription.unsubscribe()
