"""Carries out a `Sync` or an `Undeploy`: takes the engine one step further, live or in memory."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from kubebus_engine import Cluster, Conflict, EngineError, InputError, Manifest, dig, key_of, kind_of
from kubebus_engine.core.backoff import backoff
from kubebus_engine.gitops.comparison import compare
from kubebus_engine.gitops.live import RecordedState
from kubebus_engine.gitops.sync.journal import digest_of
from kubebus_engine.gitops.sync.operation import Operation
from kubebus_engine.gitops.sync.state import SyncState
from kubebus_engine.gitops.teardown import Teardown
from kubebus_runtime.api.outcome import Condition, Halt, Journal, Stalled, Steps, Sync, Undeploy
from kubebus_runtime.api.state import Mode
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.sync_record import SyncRecord
from kubebus_runtime.reconcile.writer import Writer

# Changes in our own cluster wake the root, so there a further look only serves the timeout. Other clusters are polled.
_OWN_CLUSTER_SECONDS = 30.0
_POLL_SECONDS = (1.0, 15.0)
_RETRY_SECONDS = (5.0, 300.0)


async def step_with_journal(
    write: Sync | Undeploy, journal: Journal, writer: Writer, follow: Callable[[Steps], Awaitable[None]]
) -> None:
    """For a worker that stores the progress itself. `follow` makes the writes by which it does so."""

    async def save(upcoming: Sequence[Manifest]) -> None:
        await follow(journal.save(upcoming))

    if (cluster := _destination(write, writer)) is None:
        return
    objects = journal.objects.on(cluster)
    try:
        if isinstance(write, Undeploy):
            parts = objects, write.manifests, write.app, write.options, journal.state, write.report
            await Teardown(*parts, save=save).step()
        else:
            sync = _as_run(write, writer)
            comparison = await compare(objects, sync.manifests, sync.app, sync.options)
            await Operation(comparison, journal.state, save=save, elapsed=time.time() - journal.state.started).step()
    except Conflict:
        raise
    except EngineError as error:
        journal.error = error


async def step_in_status(sync: Sync, root: Manifest, writer: Writer, statuses: StatusWriter) -> None:
    """Returns once the sync has succeeded. Until then it raises Halt, which frees the pass's slot."""

    async def store(record: SyncRecord) -> None:
        stored = record.as_json()
        await statuses.write(writer, await writer.live(root) or root, {sync.status_field: stored})
        # Without the record, each pass would start over and run the hooks again.
        if dig(await writer.live(root), "status", sync.status_field) != stored:
            raise Stalled("StatusNotStored", f"the CRD of {root['kind']} must keep status.{sync.status_field}")

    if (cluster := _destination(sync, writer)) is None:
        return
    try:
        record = SyncRecord.from_json(dig(root, "status", sync.status_field))
        record = await _step(_as_run(sync, writer), writer.damped(cluster), record, store)
    except InputError as error:
        raise Stalled("InvalidSync", str(error)) from None
    await store(record)
    if (state := record.state) and not state.succeeded:
        if state.finished:
            raise Halt(Condition.failed("SyncFailed", state.message), max(1.0, record.retry_at - time.time()))
        # Most things come up soon after they are applied, so the first looks are close together.
        shortest, longest = _POLL_SECONDS
        poll = min(max(shortest, (time.time() - state.started) / 4), longest)
        must_poll = sync.cluster or sync.options.wave_delay
        raise Halt(Condition.progressing("Syncing", state.message), poll if must_poll else _OWN_CLUSTER_SECONDS)


async def _step(
    sync: Sync, cluster: Cluster, record: SyncRecord, store: Callable[[SyncRecord], Awaitable[None]]
) -> SyncRecord:
    """Goes on with the sync that `record` describes, or starts one if anything differs."""
    digest, app = digest_of(sync.manifests), sync.app.on(cluster)
    last = record.state if record.digest == digest else None
    if last and last.finished and not last.succeeded and time.time() < record.retry_at:
        return record
    objects = RecordedState(cluster, record.inventory)
    objects.require_room(sync.manifests)
    comparison = await compare(objects, sync.manifests, app, sync.options)
    if last and last.succeeded and not comparison.has_work:
        return replace(record, inventory=objects.owned(app))
    state = last if last and not last.finished else SyncState(digest)
    state.warnings = comparison.warnings + [f"{pair.key} stays: {pair.kept}" for pair in comparison.pairs if pair.kept]
    failures = record.failures if last else 0

    def current(upcoming: Sequence[Manifest]) -> SyncRecord:
        inventory = objects.owned(app) | {key_of(each): kind_of(each) for each in upcoming}
        return SyncRecord(digest, state.condensed(), inventory, failures)

    async def save(upcoming: Sequence[Manifest]) -> None:
        if not state.finished:  # the caller stores the end, together with the time of the next try
            await store(current(upcoming))

    operation = Operation(comparison, state, save=save, elapsed=time.time() - state.started)
    await operation.step()
    record = current(operation.unfinished)
    if state.finished and not state.succeeded:
        return replace(
            record, failures=failures + 1, retry_at=int(time.time() + backoff(failures + 1, *_RETRY_SECONDS))
        )
    return replace(record, failures=0) if state.succeeded else record


def _destination(write: Sync | Undeploy, writer: Writer) -> Cluster | None:
    for manifest in write.manifests:
        writer.state.keep_secret(manifest)
    return writer.destination(write.cluster, write.manager, write.app.name)


def _as_run(sync: Sync, writer: Writer) -> Sync:
    """A preview shows where a sync leads. No controller runs there to end a hook or make a wave healthy."""
    if writer.state.mode is not Mode.OFFLINE:
        return sync
    return replace(sync, options=replace(sync.options, hooks=False, waves=False, confirmed=True))
