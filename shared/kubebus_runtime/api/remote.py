"""Makes triggers of what a pass reads in another cluster.

The watcher cannot see those clusters, because their credentials never cross the bus. So the replica that ran the pass
watches them itself. That ends with the replica, so a worker also asks for a slow periodic pass.
"""

import asyncio
import builtins
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING

from cachetools import TTLCache

from kubebus_engine import (
    Cluster,
    Connections,
    GroupKind,
    Key,
    Kind,
    Manifest,
    Selector,
    UnknownKind,
    WatchPool,
    dig,
    key_of,
)
from kubebus_engine.cache.versions import is_older
from kubebus_engine.client.wrapper import Answer, ClusterWrapper
from kubebus_engine.core.annotations import still_stored
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.api.state import Wake
from kubebus_runtime.bus.messages import ABSENT

if TYPE_CHECKING:
    from kubebus_runtime.api.reader import Reader

_LIFETIME_SECONDS = 1800.0
_MOST_ROOTS = 100_000
_PASS_SPACING_SECONDS = 1.0  # so that an object which never rests cannot keep a slot busy
_AFTER_LOSS_SECONDS = 5.0


class _Triggers:
    """What one pass has read. It wakes the root once at most, since the next pass makes triggers of its own."""

    def __init__(self, wake: Wake | None) -> None:
        self.versions: dict[Key, str] = {}
        self.lists: set[tuple[GroupKind, str, Selector]] = set()
        self.problem: str | None = None  # empty where all that cannot be watched is a kind that is not served
        self.is_spent = False
        self._wake = wake
        self._began = time.monotonic()
        self._held: dict[Key, str] | None = {}  # changes during the pass, many of which are its own writes
        self._waking: asyncio.Task[None] | None = None

    @property
    def is_finished(self) -> bool:
        return self.is_spent or time.monotonic() - self._began > _LIFETIME_SECONDS

    async def notice(self, change: str, manifest: Manifest) -> None:
        key = key_of(manifest)
        if key in self.versions or self._joins_a_list(key, manifest):
            version = ABSENT if change == "DELETED" else version_of(manifest)
            if self._held is None:
                self._compare(key, version)
            else:
                self._held[key] = version

    def lose(self, problem: str) -> None:
        if self._held is not None:
            self.problem = self.problem or problem
        elif self.versions or self.lists:
            self._wake_after(_AFTER_LOSS_SECONDS, next(iter(self.versions), Key("", "Cluster", "", "")))

    def end_pass(self) -> None:
        held, self._held = self._held or {}, None
        for key, version in held.items():
            self._compare(key, version)

    def _joins_a_list(self, key: Key, manifest: Manifest) -> bool:
        return any(
            kind == key.group_kind
            and namespace in ("", key.namespace)
            and selector.matches(dig(manifest, "metadata", "labels", default={}))
            for kind, namespace, selector in self.lists
        )

    def _compare(self, key: Key, version: str) -> None:
        seen = self.versions.get(key, ABSENT)
        if version != seen and not is_older(version, seen):  # the watch may be behind the pass
            self._wake_after(self._began + _PASS_SPACING_SECONDS - time.monotonic(), key)

    def _wake_after(self, seconds: float, key: Key) -> None:
        async def wake_later(wake: Wake) -> None:
            await asyncio.sleep(seconds)
            await wake(key)

        if self._wake and not self.is_spent:
            self.is_spent, self._waking = True, asyncio.create_task(wake_later(self._wake))


class RemoteCluster(ClusterWrapper):
    """Another cluster, in which a change to anything that is read or written asks for a new pass."""

    def __init__(self, inner: Cluster, triggers: _Triggers, follow: Callable[[GroupKind], Awaitable[None]]) -> None:
        super().__init__(inner)
        self._triggers = triggers
        self._follow = follow

    @property
    def is_watched(self) -> bool:
        """False if some of what has been read cannot be watched, so that the worker has to poll."""
        return self._triggers.problem is None

    async def is_namespaced(self, kind: Kind) -> bool:
        try:
            return await self.inner.is_namespaced(kind)
        except UnknownKind:
            self._triggers.lose("")  # no watch shows a kind's arrival
            raise

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key = kind.key(name, namespace)
        await self._expect(key)
        found = await self.inner.get(kind, name, namespace)
        self._triggers.versions[key] = version_of(found)
        return found

    async def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: Selector = Selector(),
        metadata_only: bool = False,
        cached: bool = False,
    ) -> builtins.list[Manifest]:
        self._triggers.lists.add((kind.group_kind, namespace, selector))
        await self._follow(kind.group_kind)
        found = await super().list(kind, namespace, selector=selector, metadata_only=metadata_only, cached=cached)
        self._triggers.versions |= {key_of(each): version_of(each) for each in found}
        return found

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        await self._expect(key_of(target))
        answer = await send()
        self._triggers.versions[key_of(target)] = version_of(still_stored(answer))
        return answer

    async def _expect(self, key: Key) -> None:
        self._triggers.versions.setdefault(key, ABSENT)
        await self._follow(key.group_kind)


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
        self.forget(reader.root, name)
        triggers = self._triggers[reader.root, name] = _Triggers(reader.wake)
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

    def forget(self, root: Key, name: str = "") -> None:
        """For reads that no longer matter."""
        if triggers := self._triggers.pop((root, name), None):
            triggers.is_spent = True
