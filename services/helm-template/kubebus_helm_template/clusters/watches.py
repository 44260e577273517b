"""Sees drift on managed clusters at once, so that a summary at rest need not ask them anything.

The replica that checks a summary watches the kinds of its objects, as metadata, and keeps none of it. A change to one
of those objects asks for a pass. The periodic pass still comes, and checks the cluster unless a watch vouches for it.
So if a watch fails or a replica dies, drift is still found within one period.
"""

import math
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from cachetools import TTLCache

from kubebus_engine import Key, Manifest, WatchPool, key_of
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.models import SECRET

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
    deployments: int = 0  # checks in a row that ended with a finished deployment
    problem: str = ""  # why some of its objects are not watched
    objects: dict[Key, bytes | None] = field(default_factory=dict)  # each with a digest of its last change
    _wakes: deque[float] = field(default_factory=lambda: deque(maxlen=_WAKES_PER_MINUTE))

    def vouches_for(self, state: bytes) -> bool:
        return self.verified == state and self.is_final and not (self.is_dirty or self.problem or self.is_finished)

    @property
    def is_finished(self) -> bool:
        return time.monotonic() - self.began > _TRUSTED_SECONDS

    def begin_check(self, *, is_deploying: bool) -> None:
        """A deployment's own writes are no reason to wake, so it starts out dirty."""
        self.began, self.verified, self.is_dirty, self.problem = time.monotonic(), None, is_deploying, ""
        self.is_final = True

    def end_check(self, state: bytes, *, has_deployed: bool, has_repaired: bool) -> bool:
        """Returns whether to check again at once, since only a check of what is now deployed starts the watches."""
        if not (has_deployed or has_repaired):
            self.verified = state
        self.deployments = self.deployments + 1 if has_deployed else 0
        return self.deployments == 1  # not again and again, if a template gives new inputs in every pass

    async def notice(self, change: str, manifest: Manifest) -> None:
        key, metadata = key_of(manifest), manifest["metadata"]
        if (key := key._replace(name=_REVISION.sub(r"\1", key.name))) not in self.objects:
            return
        # A kind with a generation says when only its status has changed.
        parts = ("uid", "generation", "labels", "annotations", "deletionTimestamp")
        state = digest([change, *map(metadata.get, parts)]) if "generation" in metadata else None
        if state and self.objects[key] == state:
            return
        self.objects[key], was_dirty, self.is_dirty = state, self.is_dirty, True
        if not was_dirty and (len(self._wakes) < _WAKES_PER_MINUTE or time.monotonic() - self._wakes[0] > 60):
            self._wakes.append(time.monotonic())
            await self.wake(key)

    def lose(self, problem: str) -> None:
        """With no problem, the kind is not served. Then an object of it is missing, and the next check finds that."""
        self.is_dirty, self.problem = True, problem or self.problem


class DriftWatches:
    def __init__(self, pool: WatchPool) -> None:
        self._pool = pool
        self._subscriptions: TTLCache[Key, Subscription] = TTLCache(math.inf, _TRUSTED_SECONDS)

    def subscribe(self, summary: Key, wake: Callable[[Key], Awaitable[None]]) -> Subscription:
        found = self._subscriptions[summary] = self._subscriptions.get(summary) or Subscription(wake, time.monotonic())
        return found

    def recheck(self, summary: Key) -> None:
        """The next periodic pass is to check the cluster, even if nothing changes."""
        if subscription := self._subscriptions.get(summary):
            subscription.is_final = False

    def forget(self, summary: Key) -> None:
        if subscription := self._subscriptions.pop(summary, None):
            subscription.began = -math.inf

    async def follow(self, summary: Key, kubeconfig: Manifest, keys: Iterable[Key]) -> None:
        """Returns once no later change can be missed, so call it before reading the objects."""
        if subscription := self._subscriptions.get(summary):
            objects: dict[Key, bytes | None] = dict.fromkeys(keys)
            subscription.objects = objects | subscription.objects
            await self._pool.follow(subscription, kubeconfig, {key.group_kind for key in objects})
