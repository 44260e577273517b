"""A cluster and a bus in memory, and an event loop whose clock skips every wait, for tests of the watcher's timing."""

import asyncio
import contextlib
import copy
import selectors
from types import SimpleNamespace

from nats.js.errors import KeyNotFoundError

from kubebus_engine import Conflict, ConnectionFailed, Kind, Selector, dig, key_of


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        self.now += timeout
        return super().select(0)


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = _SkippingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


def now():
    return asyncio.get_running_loop().time()


class FakeCluster:
    """As much of a Client as the watcher uses. Its watches deliver `lag` seconds late."""

    server = "fake"

    def __init__(self):
        self.revision, self.lag, self.is_down = 0, 0.0, False
        self.reads = []
        self.discovery = SimpleNamespace(resource=self._resource)
        self._objects = {}
        # The API server's watch cache. It ignores what etcd stores at a revision that it has already passed.
        self._history, self._cached, self._cached_revision = [], {}, 0

    def put(self, manifest):
        key = key_of(manifest)
        self.revision += 1
        stored = manifest | {"metadata": manifest["metadata"] | {"resourceVersion": str(self.revision)}}
        self._record("MODIFIED" if key in self._objects else "ADDED", stored)
        self._objects[key] = stored
        return stored

    def version(self, key):
        return dig(self._objects.get(key), "metadata", "resourceVersion", default="")

    def snapshot(self):
        return self.revision, dict(self._objects)

    def restore(self, snapshot):
        self.revision, self._objects = snapshot[0], dict(snapshot[1])

    def restart_api_server(self):
        self._history, self._cached, self._cached_revision = [], dict(self._objects), self.revision

    async def get(self, kind, name, namespace="", *, metadata_only=False, cached=False):
        self._check()
        key = Kind("/".join([getattr(kind, "group", ""), "v1"]).lstrip("/"), kind.kind).key(name, namespace)
        self.reads.append(key)
        return copy.deepcopy((self._cached if cached else self._objects).get(key))

    async def list(self, kind, namespace="", *, selector=Selector(), metadata_only=False):
        self._check()
        found = [each for key, each in self._objects.items() if key.kind == kind.kind]
        return [each for each in found if selector.matches(each["metadata"].get("labels", {}))]

    async def create(self, manifest):
        return await self.replace(manifest)

    async def replace(self, manifest):
        self._check()
        if manifest["metadata"].get("resourceVersion", "") != self.version(key_of(manifest)):
            raise Conflict(409, "Conflict", "the object has been modified")
        return self.put(manifest)

    async def pages(self, resource, namespace, metadata_only, query=None):
        yield await self.list(resource.kind), str(self.revision)

    async def events(self, resource, namespace, metadata_only, version, *_):
        self._check()
        history, position = self._history, 0
        yield None
        while history is self._history and not self.is_down:
            while position < len(history) and history[position][0] + self.lag <= now():
                _, change, manifest = history[position]
                position += 1
                if manifest["kind"] == resource.kind.kind and int(manifest["metadata"]["resourceVersion"]) > int(
                    version
                ):
                    yield {"type": change, "object": manifest}
            await asyncio.sleep(0.02)
        raise ConnectionFailed("the watch was cut")

    async def _resource(self, kind):
        return SimpleNamespace(kind=Kind("v1", kind.kind), namespaced=True)

    def _record(self, change, manifest):
        if self.revision > self._cached_revision:
            self._history.append((now(), change, manifest))
            self._cached[key_of(manifest)], self._cached_revision = manifest, self.revision

    def _check(self):
        if self.is_down:
            raise ConnectionFailed("the API server is down")


class FakeBucket:
    def __init__(self):
        self.entries, self.followers, self.revision = {}, [], 0

    async def put(self, key, value):
        self.revision += 1
        entry = SimpleNamespace(key=key, value=value, operation=None if value else "DEL", revision=self.revision)
        self.entries[key] = entry
        for follower in self.followers:
            follower.put_nowait(entry)

    async def get(self, key):
        if key not in self.entries:
            raise KeyNotFoundError
        return self.entries[key]


class FakeBus:
    """`events` has everything that was published. Of those, `queued` wait for a worker."""

    reconnects = 0
    room = -1  # a queue's size limit, where each event takes one byte

    def __init__(self):
        self.reports, self.leases, self.replicas = FakeBucket(), FakeBucket(), FakeBucket()
        self.events, self.queued, self.failures, self.registered = [], 0, 0, {}
        self.streams = SimpleNamespace(shared=[], size_limit=lambda *_: 0)
        self.js = SimpleNamespace(stream_info=self._stream_info)

    async def enqueue(self, worker, event):
        await asyncio.sleep(0.001)
        if self.failures:
            self.failures -= 1
            raise TimeoutError
        self.events.append(event)
        self.queued += 1

    async def queue_info(self, worker):
        return SimpleNamespace(num_pending=self.queued, num_ack_pending=0)

    async def follow(self, bucket):
        changes = asyncio.Queue()
        for entry in [*bucket.entries.values(), None]:
            changes.put_nowait(entry)
        with contextlib.ExitStack() as stack:
            bucket.followers.append(changes)
            stack.callback(bucket.followers.remove, changes)
            while True:
                yield await changes.get()

    async def register(self, registration):
        self.registered[registration.replica] = registration

    def queue_stream(self, worker):
        return worker

    async def _stream_info(self, name):
        config = SimpleNamespace(num_replicas=1, max_bytes=self.room)
        return SimpleNamespace(config=config, state=SimpleNamespace(bytes=self.queued), cluster=None)

    async def _do_nothing(self, *_):
        return 0

    async def purge_dropped_report(self, key, revision):
        if self.reports.entries[key].revision <= revision:
            del self.reports.entries[key]

    ensure_shared = announce = deregister = oldest_wait = _do_nothing
