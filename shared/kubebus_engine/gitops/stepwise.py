"""A sync for a controller: each call does what can be done at once, and returns rather than wait.

All that the next call needs is in a `SyncRecord`, which the caller stores, so any process can make that call.
The record also lists what was applied. Pruning goes by that list, so nothing else in the cluster is listed.
"""

import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.backoff import backoff
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.objects import Key, Kind, Manifest
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.comparison import Comparer
from kubebus_engine.gitops.live import RecordedState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.sync.journal import digest_of
from kubebus_engine.gitops.sync.operation import Operation
from kubebus_engine.gitops.sync.state import SyncState

_RETRY_SECONDS = (5.0, 300.0)


@dataclass(frozen=True)
class SyncRecord:
    """`state` is that of the last operation, and `digest` stands for the manifests that it synced.

    After `failures` failed operations in a row, the next one starts at `retry_at`, in Unix time.
    """

    digest: str = ""
    state: SyncState | None = None
    inventory: dict[Key, Kind] = field(default_factory=dict)
    failures: int = 0
    retry_at: int = 0

    def as_json(self) -> dict[str, Any]:
        objects = [
            {"apiVersion": kind.api_version, "kind": kind.kind, "namespace": key.namespace, "name": key.name}
            for key, kind in sorted(self.inventory.items())
        ]
        stored = {"digest": self.digest, "inventory": objects, "failures": self.failures, "retryAt": self.retry_at}
        return stored | ({"operation": self.state.as_json()} if self.state else {})

    @classmethod
    def from_json(cls, data: Any) -> Self:
        if not data:
            return cls()
        try:
            kinds = [(Kind(each["apiVersion"], each["kind"]), each) for each in data["inventory"]]
            inventory = {kind.key(each["name"], each["namespace"]): kind for kind, each in kinds}
            state = SyncState.from_json(data["operation"]) if "operation" in data else None
            return cls(data["digest"], state, inventory, data["failures"], data["retryAt"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the stored progress of the sync is damaged: {error!r}") from None


async def sync_step(
    cluster: Cluster,
    targets: Iterable[Manifest],
    app: App,
    options: SyncOptions,
    record: SyncRecord,
    save: Callable[[SyncRecord], Awaitable[None]],
) -> SyncRecord:
    """Takes the sync that `record` describes one step further, or starts one if anything differs.

    `save` must store the record before it returns. It is called before each write that the next call must know of.
    """
    if options.wave_delay:
        raise InputError("a sync that runs step by step cannot delay its waves")
    targets = list(targets)
    digest = digest_of(targets)
    last = record.state if record.digest == digest else None
    if last and last.finished and not last.succeeded and time.time() < record.retry_at:
        return record
    live = RecordedState(cluster, record.inventory)
    comparison = await Comparer(live).compare(targets, app.on(cluster), options)
    if last and last.succeeded and not comparison.has_work:
        return replace(record, inventory=live.owned(comparison.app))
    state = last if last and not last.finished else SyncState(digest)
    state.warnings = list(comparison.warnings)
    failures = record.failures if last else 0

    def current() -> SyncRecord:
        inventory = live.owned(comparison.app) | operation.unfinished
        return SyncRecord(digest, _condensed(state), inventory, failures)

    async def save_current(_: SyncState) -> None:
        if not state.finished:  # the caller stores the end, together with the time of the next try
            await save(current())

    operation = Operation(live, comparison, state, save=save_current, elapsed=time.time() - state.started)
    await operation.step()
    if state.succeeded:
        return replace(current(), failures=0)
    if state.finished:
        retry_at = int(time.time() + backoff(failures + 1, *_RETRY_SECONDS))
        return replace(current(), failures=failures + 1, retry_at=retry_at)
    return current()


def _condensed(state: SyncState) -> SyncState:
    """Only hooks and failures need a record. For the other objects, comparing again shows what is left to do."""
    return replace(state, results=[each for each in state.results if each.hook or each.failed])
