"""Keeps one watcher active, through a Kubernetes Lease. Two at once would only cost extra passes."""

import asyncio
import contextlib
from collections.abc import Callable

from kubebus_engine import Client, Conflict, EngineError, Kind, Manifest, dig
from kubebus_engine.cache.versions import is_older
from kubebus_engine.core.backoff import jitter
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.bus.messages import ABSENT, now
from kubebus_runtime.process.logs import log
from kubebus_watcher.clock import Clock

_LEASE = Kind("coordination.k8s.io/v1", "Lease")
_LEASE_SECONDS = 10
_RENEW_DEADLINE_SECONDS = 7.0
_RENEW_SECONDS = 2.0
_RETRY_SECONDS = 1.0


class Election:
    """`on_rollback` is called when the Lease is found to be older than we have written it."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        on_problem: Callable[[str | None], None],
        on_rollback: Callable[[], None],
        clock: Clock,
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._on_problem = on_problem
        self._on_rollback = on_rollback
        self._clock = clock
        self._read_version = ABSENT
        self.version_before_acquiring = ABSENT
        self.written_version = ABSENT
        self._problem: str | None = None
        # Machines' clocks disagree, so the Lease counts as expired once we have seen it unchanged for its duration.
        self._observed: tuple[object, float] = (None, 0.0)

    async def acquire(self) -> None:
        while not await self._try_acquire_or_renew():
            await asyncio.sleep(jitter(_RETRY_SECONDS))
        self.version_before_acquiring = self._read_version

    async def keep_renewing(self) -> None:
        """Returns once the lease may be someone else's."""
        deadline = self._clock() + _RENEW_DEADLINE_SECONDS
        delay = _RENEW_SECONDS
        while True:
            await asyncio.sleep(delay)
            started = self._clock()
            if started > deadline:
                return
            if await self._try_acquire_or_renew(deadline - started):
                deadline, delay = started + _RENEW_DEADLINE_SECONDS, _RENEW_SECONDS
            else:
                delay = _RETRY_SECONDS

    async def release(self) -> None:
        """Lets a standby take over without waiting."""
        with contextlib.suppress(EngineError, TimeoutError):
            async with asyncio.timeout(_RENEW_SECONDS):
                lease = await self._client.get(_LEASE, self._name, self._namespace)
                if lease and dig(lease, "spec", "holderIdentity") == self._identity:
                    await self._client.replace(lease | {"spec": lease["spec"] | {"holderIdentity": ""}})

    async def stored_version(self, *, cached: bool) -> str:
        """The Lease's version in etcd or, with `cached`, in the API server's watch cache."""
        return version_of(await self._client.get(_LEASE, self._name, self._namespace, cached=cached))

    async def _try_acquire_or_renew(self, seconds: float = _RENEW_DEADLINE_SECONDS) -> bool:
        held, problem = False, None
        try:
            async with asyncio.timeout(seconds):
                held = await self._write_if_available(await self._client.get(_LEASE, self._name, self._namespace))
        except Conflict:
            pass
        except (EngineError, TimeoutError) as error:
            problem = str(error) or "the API server did not answer in time"
            if problem != self._problem:
                log.warning("cannot use the watcher's Lease", namespace=self._namespace, error=problem)
        self._problem = problem
        self._on_problem(problem)
        return held

    async def _write_if_available(self, lease: Manifest | None) -> bool:
        self._read_version = version_of(lease)
        if is_rolled_back(self._read_version, self.written_version):
            self.written_version = ABSENT
            self._on_rollback()
        stamp = now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        ours = {"holderIdentity": self._identity, "leaseDurationSeconds": _LEASE_SECONDS, "renewTime": stamp}
        if lease is None:
            lease = _LEASE.manifest(self._name, self._namespace) | {"spec": ours | {"acquireTime": stamp}}
            self.written_version = version_of(await self._client.create(lease))
            return True
        spec = lease.get("spec") or {}
        if spec != self._observed[0]:
            self._observed = (spec, self._clock())
        if spec.get("holderIdentity") != self._identity:
            expired = self._clock() - self._observed[1] > spec.get("leaseDurationSeconds", _LEASE_SECONDS)
            if spec.get("holderIdentity") and not expired:
                return False
            ours |= {"acquireTime": stamp, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        self.written_version = version_of(await self._client.replace(lease | {"spec": spec | ours}))
        return True


def is_rolled_back(found: str, written: str) -> bool:
    """Whether the Lease has lost a write that an active watcher made."""
    return written != ABSENT and (found == ABSENT or is_older(found, written))
