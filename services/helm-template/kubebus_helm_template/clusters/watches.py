"""Sees drift on managed clusters at once, so that a summary at rest need not ask them anything.

The replica that checks a summary watches the kinds of its objects, as metadata, and keeps none of it. A change to one
of those objects asks for a pass. The periodic pass still comes, and checks the cluster unless a watch vouches for it.
So if a watch fails or a replica dies, drift is still found within one period.
"""

import asyncio
import contextlib
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from kubebus_engine import Connections, EngineError, GroupKind, Key, Manifest, UnknownKind, changes_from_now, key_of
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.models import SECRET

_MOST_WATCHES = 500  # each holds a connection
_TRUSTED_SECONDS = 1800.0  # then the cluster is checked whatever the watches say, and idle subscriptions end
_WAKES_PER_MINUTE = 10  # so that a fight with a controller stays slow
_REVISION = re.compile(r"^(sh\.helm\.release\.v1\..*)\.v\d+$")


def release_key(release: ReleaseId) -> Key:
    """Stands for every revision of the release."""
    return SECRET.key(f"sh.helm.release.v1.{release.name}", release.namespace)


@dataclass(eq=False)
class Subscription:
    """One summary's interest in one cluster. `verified` names what its last whole check found in order."""

    wake: Callable[[Key], Awaitable[None]]
    began: float = 0.0
    verified: bytes | None = None
    is_dirty: bool = False
    is_final: bool = True  # false if the check has left something for a later one
    deployments: int = 0  # passes in a row that had new inputs to deploy
    problem: str = ""  # why some of its objects are not watched
    objects: dict[Key, bytes | None] = field(default_factory=dict)  # each with a digest of its last change
    _wakes: deque[float] = field(default_factory=lambda: deque(maxlen=_WAKES_PER_MINUTE))

    def vouches_for(self, state: bytes) -> bool:
        return self.verified == state and self.is_final and not (self.is_dirty or self.problem or self.has_expired)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.began > _TRUSTED_SECONDS

    def begin_check(self, *, is_deploying: bool) -> None:
        """A deployment's own writes are no reason to wake, so it starts out dirty."""
        self.began, self.verified, self.is_dirty, self.problem = time.monotonic(), None, is_deploying, ""
        self.is_final, self.deployments = True, self.deployments + 1 if is_deploying else 0

    def end_check(self, state: bytes, *, has_deployed: bool) -> bool:
        """Returns whether to check again at once, since only a check of what is now deployed starts the watches."""
        if not has_deployed:
            self.verified = state
        # Not again and again, if a template gives new inputs in every pass.
        return has_deployed and self.deployments == 1

    async def notice(self, key: Key, change: str, metadata: Manifest) -> None:
        # A kind with a generation says when only its status has changed.
        parts = ("uid", "generation", "labels", "annotations", "deletionTimestamp")
        state = digest([change, *map(metadata.get, parts)]) if "generation" in metadata else None
        if state and self.objects[key] == state:
            return
        self.objects[key], was_dirty, self.is_dirty = state, self.is_dirty, True
        if not was_dirty and (len(self._wakes) < _WAKES_PER_MINUTE or time.monotonic() - self._wakes[0] > 60):
            self._wakes.append(time.monotonic())
            await self.wake(key)


@dataclass
class _Watch:
    subscribers: set[Subscription] = field(default_factory=set)
    is_open: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class DriftWatches:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._subscriptions: dict[Key, Subscription] = {}
        self._watches: dict[tuple[bytes, GroupKind], _Watch] = {}

    def subscribe(self, summary: Key, wake: Callable[[Key], Awaitable[None]]) -> Subscription:
        return self._subscriptions.setdefault(summary, Subscription(wake, time.monotonic()))

    def recheck(self, summary: Key) -> None:
        """The next periodic pass is to check the cluster, even if nothing changes."""
        if subscription := self._subscriptions.get(summary):
            subscription.is_final = False

    def forget(self, summary: Key) -> None:
        if subscription := self._subscriptions.pop(summary, None):
            for watch in self._watches.values():
                watch.subscribers.discard(subscription)

    async def follow(self, summary: Key, kubeconfig: Manifest, keys: Iterable[Key]) -> None:
        """Returns once no later change can be missed, so call it before reading the objects."""
        if (subscription := self._subscriptions.get(summary)) is None:
            return
        keys, cluster, watches = list(keys), digest(kubeconfig), []
        subscription.objects = dict.fromkeys(keys) | subscription.objects
        for kind in {key.group_kind for key in keys}:
            if (watch := self._watches.get((cluster, kind))) is None:
                if len(self._watches) >= _MOST_WATCHES:
                    subscription.problem = f"this replica has {_MOST_WATCHES} watches already"
                    continue
                watch = self._watches[cluster, kind] = _Watch()
                watch.task = asyncio.create_task(self._run(watch, kubeconfig, kind))
            watch.subscribers.add(subscription)
            watches.append(watch)
        for watch in watches:
            await watch.is_open.wait()

    async def _run(self, watch: _Watch, kubeconfig: Manifest, kind: GroupKind) -> None:
        """Ends with its last subscriber, or at the first fault. The next check then starts another."""
        problem = ""
        try:
            async with (
                self._connections.to(kubeconfig) as client,
                contextlib.aclosing(changes_from_now(client, kind)) as changes,
            ):
                async for change in changes:
                    watch.is_open.set()
                    if change is None:
                        for summary in [key for key, each in self._subscriptions.items() if each.has_expired]:
                            self.forget(summary)
                        if not watch.subscribers:
                            return
                        continue
                    key = key_of(change.object)
                    key = key._replace(name=_REVISION.sub(r"\1", key.name))
                    for each in [each for each in watch.subscribers if key in each.objects]:
                        await each.notice(key, change.type, change.object["metadata"])
        except UnknownKind:
            pass  # an object of it is missing, so the check fails or brings the kind
        except EngineError as error:
            problem = f"{kind} cannot be watched: {error}"
        finally:
            del self._watches[digest(kubeconfig), kind]
            watch.is_open.set()
            for each in watch.subscribers:
                each.is_dirty, each.problem = True, problem or each.problem
