"""Makes triggers of what a pass reads in another cluster.

The watcher cannot see those clusters, because their credentials never cross the bus. So the replica that ran the pass
watches them itself. That ends with the replica, so a worker also asks for a slow periodic pass.
"""

import asyncio
import builtins
import contextlib
import copy
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Self

from cachetools import TTLCache

from kubebus_engine import Cluster, GroupKind, Key, Kind, Manifest, Selector, UnknownKind, dig, key_of
from kubebus_engine.cache.pool import WatchPool
from kubebus_engine.cache.versions import is_older
from kubebus_engine.client.connections import Connections
from kubebus_engine.client.wrapper import Answer, ClusterWrapper
from kubebus_engine.core.annotations import still_stored
from kubebus_engine.core.concurrency import in_background
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.api.state import Wake
from kubebus_runtime.bus.messages import ABSENT

if TYPE_CHECKING:
    from kubebus_runtime.api.reader import Reader

_LIFETIME_SECONDS = 1800.0
_MOST_ROOTS = 100_000
_PASS_SPACING_SECONDS = 1.0  # so that an object which never rests cannot keep a slot busy
_AFTER_LOSS_SECONDS = 5.0
_EDITS_PER_MINUTE = 10  # that wake one root under Watch.EDITS, so that a fight with a controller stays slow


class Watch(Enum):
    """Which changes to an object that was read ask for another pass."""

    ALL = auto()
    EDITS = auto()  # all but a change of status
    NOTHING = auto()


class _Triggers:
    """What one pass has read. It wakes the root once at most, since the next pass makes triggers of its own."""

    def __init__(self, wake: Wake | None, earlier: "_Triggers | None") -> None:
        self.versions: dict[Key, str] = {}
        self.edits: dict[Key, int | None] = {}  # see `_edits_of`; None for an object whose status counts too
        self.vouched: bytes | None = None
        self.wakes: deque[float] = earlier.wakes if earlier else deque(maxlen=_EDITS_PER_MINUTE)
        self.lists: set[tuple[GroupKind, str, Selector]] = set()
        self.problem: str | None = None  # empty where all that cannot be watched is a kind that is not served
        self.is_spent = False
        self._wake = wake
        self._began = time.monotonic()
        self._held: dict[Key, Manifest | None] | None = {}  # changes during the pass, often its own writes

    @property
    def is_finished(self) -> bool:
        return self.is_spent or time.monotonic() - self._began > _LIFETIME_SECONDS

    async def notice(self, change: str, manifest: Manifest) -> None:
        key = key_of(manifest)
        if key in self.versions or self._joins_a_list(key, manifest):
            now = None if change == "DELETED" else manifest
            if self._held is None:
                self._compare(key, now)
            else:
                self._held[key] = now

    def record(self, key: Key, found: Manifest | None, watch: Watch) -> None:
        self.versions[key] = version_of(found)
        if watch is Watch.ALL:
            self.edits[key] = None
        elif self.edits.get(key, 0) is not None:
            self.edits[key] = _edits_of(found)

    def lose(self, problem: str) -> None:
        if self._held is not None:
            self.problem = self.problem or problem
        elif self.versions or self.lists:
            self._wake_after(_AFTER_LOSS_SECONDS, next(iter(self.versions), Key("", "Cluster", "", "")))

    def end_pass(self) -> None:
        held, self._held = self._held or {}, None
        for key, now in held.items():
            self._compare(key, now)

    def _joins_a_list(self, key: Key, manifest: Manifest) -> bool:
        return any(
            kind == key.group_kind
            and namespace in ("", key.namespace)
            and selector.matches(dig(manifest, "metadata", "labels", default={}))
            for kind, namespace, selector in self.lists
        )

    def _compare(self, key: Key, now: Manifest | None) -> None:
        version, seen, edits = version_of(now), self.versions.get(key, ABSENT), self.edits.get(key)
        # The watch may be behind the pass.
        if self.is_spent or version == seen or is_older(version, seen) or edits == _edits_of(now):
            return
        due = self._began + _PASS_SPACING_SECONDS
        if edits is not None:
            due = max(due, self.wakes[0] + 60) if len(self.wakes) == _EDITS_PER_MINUTE else due
            self.wakes.append(max(due, time.monotonic()))
        self._wake_after(due - time.monotonic(), key)

    def _wake_after(self, seconds: float, key: Key) -> None:
        async def wake_later(wake: Wake) -> None:
            await asyncio.sleep(seconds)
            await wake(key)

        if self._wake and not self.is_spent:
            self.is_spent = True
            in_background(wake_later(self._wake))


def _edits_of(manifest: Manifest | None) -> int:
    """Changes with all but the status. Only a kind that has a generation tells the two apart."""
    metadata = dig(manifest, "metadata", default={})
    parts = ("uid", "generation", "labels", "annotations", "deletionTimestamp")
    state = [metadata.get(each) for each in parts] if "generation" in metadata else version_of(manifest)
    return hash(json.dumps(state, sort_keys=True))


class RemoteCluster(ClusterWrapper):
    """Another cluster, in which a change to anything that is read or written asks for a new pass."""

    def __init__(self, inner: Cluster, triggers: _Triggers, follow: Callable[[GroupKind], Awaitable[None]]) -> None:
        super().__init__(inner)
        self._triggers = triggers
        self._follow = follow
        self._watch = Watch.ALL

    def watching(self, watch: Watch) -> Self:
        """The same cluster, for reads of which fewer changes matter."""
        view = copy.copy(self)
        view._watch = watch
        return view

    def vouch(self, state: bytes) -> None:
        """Says that all that was read is in order, given `state`. Later passes ask `Reader.is_unchanged`."""
        self._triggers.vouched = state

    @property
    def problem(self) -> str:
        """Why the cluster refuses a watch, if it does."""
        return self._triggers.problem or ""

    @property
    def is_watched(self) -> bool:
        """False if some of what has been read cannot be watched, so that the worker has to poll."""
        return self._triggers.problem is None

    @property
    def is_unchanged(self) -> bool:
        """For a `Poll`: whether all that was read is still watched, and has not changed."""
        return self.is_watched and not self._triggers.is_finished

    async def is_namespaced(self, kind: Kind) -> bool:
        try:
            return await self.inner.is_namespaced(kind)
        except UnknownKind:
            if self._watch is not Watch.NOTHING:
                self._triggers.lose("")  # no watch shows a kind's arrival
            raise

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key = kind.key(name, namespace)
        await self._expect(key)
        found = await self.inner.get(kind, name, namespace)
        self._record(key, found)
        return found

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        if self._watch is not Watch.NOTHING:
            self._triggers.lists.add((kind.group_kind, namespace, selector))
            await self._follow(kind.group_kind)
        found = await super().list(kind, namespace, selector=selector, **options)
        for each in found:
            self._record(key_of(each), each)
        return found

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        await self._expect(key_of(target))
        answer = await send()
        self._record(key_of(target), still_stored(answer))
        return answer

    async def _expect(self, key: Key) -> None:
        if self._watch is not Watch.NOTHING:
            self._triggers.versions.setdefault(key, ABSENT)
            await self._follow(key.group_kind)

    def _record(self, key: Key, found: Manifest | None) -> None:
        if self._watch is not Watch.NOTHING:
            self._triggers.record(key, found, self._watch)


class RemoteClusters:
    """A replica's connections to other clusters, and its watches there. Make one, and keep it between passes."""

    def __init__(self) -> None:
        self.connections = Connections()
        self.watches = WatchPool(self.connections)
        self._triggers: TTLCache[tuple[Key, str], _Triggers] = TTLCache(_MOST_ROOTS, _LIFETIME_SECONDS)

    @contextlib.asynccontextmanager
    async def connect(
        self, reader: "Reader", kubeconfig: Manifest, *, name: str = "", probe: bool = True
    ) -> AsyncIterator[RemoteCluster]:
        """The reads in this block replace the root's earlier ones under the same `name`.

        With `probe`, it raises ConnectionFailed or StillConnecting rather than wait for a cluster that is down.
        """
        if earlier := self._triggers.get((reader.root, name)):
            earlier.is_spent = True
        triggers = self._triggers[reader.root, name] = _Triggers(reader.wake, earlier)
        followed: set[GroupKind] = set()

        async def follow(kind: GroupKind) -> None:
            if reader.wake and kind not in followed:
                await self.watches.follow(triggers, kubeconfig, [kind])
                followed.add(kind)

        if stand_in := reader.stand_in(name, kubeconfig):
            yield RemoteCluster(stand_in, triggers, follow)
            return
        try:
            async with self.connections.to(kubeconfig, probe=probe) as client:
                yield RemoteCluster(client, triggers, follow)
        finally:
            triggers.end_pass()
            if triggers.problem:
                reader.note_unwatched(triggers.problem)

    def is_unchanged(self, root: Key, name: str, state: bytes) -> bool:
        triggers = self._triggers.get((root, name))
        return bool(triggers and triggers.vouched == state and triggers.problem is None and not triggers.is_finished)
