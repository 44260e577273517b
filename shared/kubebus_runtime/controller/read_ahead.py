"""A pass mostly asks for what the root's last pass asked for, so those requests can all go out at once.

They are live reads like any other, only made sooner. Nothing is kept from one pass to the next but names.
"""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable

from cachetools import LRUCache

from kubebus_engine import Client, Cluster, Key, Kind, Manifest, key_of, kind_of
from kubebus_engine.client.wrapper import Answer, ClusterWrapper
from kubebus_runtime.api.state import PassState

Address = tuple[Kind, str, str]  # with a name and a namespace
Request = asyncio.Task[Manifest | None]

_MOST_READS = 24
_REMEMBERED_BYTES = 2 * 2**20
_BYTES_PER_ENTRY = 100


class ReadAhead(ClusterWrapper):
    """Answers from `early` requests until the pass acts: what is read after a write or a claim must be newer."""

    def __init__(self, inner: Cluster, state: PassState, early: dict[Address, Request]) -> None:
        super().__init__(inner)
        self.asked: dict[Address, None] = {}  # in order
        self._state, self._early = state, early

    def discard(self) -> None:
        self._early.clear()

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        if self._state.has_acted:
            return await self.inner.get(kind, name, namespace)
        if len(self.asked) < _MOST_READS:
            self.asked[kind, name, namespace] = None
        early = self._early.pop((kind, name, namespace), None)
        return await (early or self.inner.get(kind, name, namespace))

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        if len(self.asked) == 1:  # a new root's first child is written unread, and the next pass will read it
            self.asked[kind_of(target), key_of(target).name, key_of(target).namespace] = None
        return await send()


class ReadHistory:
    """The names that the last pass over each recent root read."""

    def __init__(self, client: Client) -> None:
        self._client = client
        # By hash and as JSON, which takes far less memory. A collision would only waste some reads.
        self._asked: LRUCache[int, str] = LRUCache(_REMEMBERED_BYTES, lambda text: len(text) + _BYTES_PER_ENTRY)
        self._under_way: set[Request] = set()

    def prefetch(self, root: Key) -> dict[Address, Request]:
        stored = json.loads(self._asked.get(hash(root), "[]"))
        asked: list[Address] = [(Kind(*kind), name, namespace) for kind, name, namespace in stored]
        if len(self._under_way) + len(asked) > _MOST_READS:
            return {}  # a busy replica gains nothing, and each read takes a connection
        requests = {address: asyncio.create_task(self._client.get(*address)) for address in asked}
        for request in requests.values():
            # A request that the pass never uses is left to finish, because cancelling it would close its connection.
            self._under_way.add(request)
            request.add_done_callback(self._finished)
        return requests

    def record(self, root: Key, cluster: Cluster, *, is_gone: bool = False) -> None:
        self._asked.pop(hash(root), None)
        if isinstance(cluster, ReadAhead) and not is_gone:
            with contextlib.suppress(ValueError):  # too large to remember
                self._asked[hash(root)] = json.dumps(list(cluster.asked))

    def _finished(self, request: Request) -> None:
        self._under_way.discard(request)
        if not request.cancelled():
            request.exception()  # marks it as handled, so that asyncio does not log it
