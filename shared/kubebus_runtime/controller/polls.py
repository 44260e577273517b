"""Lets a root look at an outside system, such as git, without reading the cluster again.

A pass may leave a `Poll` behind. The replica keeps it with all that the pass read. When that pass's own message comes
back, nothing that it read has changed, or the watcher would have replaced the message. So the poll runs in its place.
A push may have replaced a message about a change. The new report then shows an old version, and the watcher asks again.
"""

import json
import time
from dataclasses import dataclass, replace

from cachetools import TLRUCache
from nats.aio.msg import Msg

from kubebus_engine import Cluster, EngineError, Key, Manifest, with_metadata
from kubebus_runtime.api.reads import Reads
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.bus.messages import Event
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.wrappers import Tracked

_MOST_ROOTS = 10_000
_LIFETIME_SECONDS = 1740.0  # watches of other clusters end after half an hour, and then a whole pass has to renew them


@dataclass(slots=True)
class _Resting:
    result: Result
    reads: Reads
    root: str  # as JSON, which takes far less memory
    sequence: int  # of its message in the queue
    until: float


class Polls:
    def __init__(self) -> None:
        self._resting: TLRUCache[Key, _Resting] = TLRUCache(_MOST_ROOTS, lambda _key, each, _now: each.until)

    def keep(self, event: Event, message: Msg, result: Result, state: PassState) -> None:
        """After a whole pass."""
        self._resting.pop(event.root, None)
        if result.poll and state.mode is Mode.LIVE and (root := state.latest(event.root)):
            until, sequence = time.monotonic() + _LIFETIME_SECONDS, message.metadata.sequence.stream
            self._resting[event.root] = _Resting(
                replace(result, writes=[]), state.reads, _packed(root), sequence, until
            )

    async def run(self, event: Event, message: Msg, cluster: Cluster, state: PassState) -> Result | None:
        """None if a whole pass is needed."""
        resting, sequence = self._resting.get(event.root), message.metadata.sequence.stream
        if not (resting and resting.result.poll and (resting.sequence == sequence or state.pushed_at)):
            return None
        try:
            if (polled := await resting.result.poll(root := json.loads(resting.root), state.pushed_at)) is None:
                return None
            own = replace(state, reads=resting.reads)
            if polled.root != root:
                root = await Tracked(cluster, own).replace(polled.root, validate=False)
        except EngineError:
            return None  # the pass will name the cause, or read the root that has changed
        state.reads, state.changes, resting.sequence, resting.root = own.reads, own.changes, sequence, _packed(root)
        state.seen[event.root] = {root["apiVersion"]: root}
        return replace(resting.result, condition=polled.condition, requeue_after=polled.requeue_after)


def _packed(root: Manifest) -> str:
    return json.dumps(with_metadata(root, managedFields=None), separators=(",", ":"))
