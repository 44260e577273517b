"""A pass mostly asks for what the root's last pass asked for, so those requests can all go out at once.

They are live reads like any other, only made sooner. Nothing is kept from one pass to the next but names.
"""

import asyncio
import contextlib
import json

from cachetools import LRUCache

from kubebus_engine import Client, Key, Kind, Manifest

Address = tuple[Kind, str, str]  # with a name and a namespace
Request = asyncio.Task[Manifest | None]

_MOST_READS = 24
_REMEMBERED_BYTES = 2 * 2**20
_BYTES_PER_ENTRY = 100


class ReadAhead:
    """One pass's early reads, and the names that it asked for before its first write or claim."""

    def __init__(self) -> None:
        self.asked: list[Address] = []
        self._answers: dict[Address, Request] = {}
        self.is_over = False

    def start(self, client: Client, addresses: list[Address]) -> list[Request]:
        self._answers = {address: asyncio.create_task(client.get(*address)) for address in addresses}
        return list(self._answers.values())

    def take(self, address: Address) -> Request | None:
        if not self.is_over and len(self.asked) < _MOST_READS:
            self.asked.append(address)
        return self._answers.pop(address, None)

    def discard(self) -> None:
        self._answers = {}

    def end(self) -> None:
        """Whatever is read after a write or a claim must be newer than that."""
        self.is_over = True
        self.discard()


class ReadHistory:
    """The names that the last pass over each recent root read."""

    def __init__(self, client: Client) -> None:
        self._client = client
        # By hash and as JSON, which takes far less memory. A collision would only waste some reads.
        self._asked: LRUCache[int, str] = LRUCache(_REMEMBERED_BYTES, lambda text: len(text) + _BYTES_PER_ENTRY)
        self._under_way: set[Request] = set()

    def prefetch(self, root: Key, ahead: ReadAhead) -> list[Request]:
        asked = json.loads(self._asked.get(hash(root), "[]"))
        if len(self._under_way) + len(asked) > _MOST_READS:
            return []  # a busy replica gains nothing, and each read takes a connection
        requests = ahead.start(self._client, [(Kind(*kind), name, namespace) for kind, name, namespace in asked])
        for request in requests:
            # A request that the pass never uses is left to finish, because cancelling it would close its connection.
            self._under_way.add(request)
            request.add_done_callback(self._finished)
        return requests

    def record(self, root: Key, asked: list[Address]) -> None:
        self._asked.pop(hash(root), None)
        if asked:
            with contextlib.suppress(ValueError):  # too large to remember
                self._asked[hash(root)] = json.dumps(asked)

    def _finished(self, request: Request) -> None:
        self._under_way.discard(request)
        if not request.cancelled():
            request.exception()  # marks it as handled, so that asyncio does not log it
