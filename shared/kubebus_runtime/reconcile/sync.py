"""Carries out a `Sync`: takes the engine one step further, and keeps its progress in the root's status."""

import time

from kubebus_engine import InputError, Manifest, dig
from kubebus_engine.gitops.stepwise import SyncRecord, sync_step
from kubebus_runtime.api.outcome import Condition, Halt, Stalled, Sync
from kubebus_runtime.api.state import Mode
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.writer import Writer

# Changes in our own cluster wake the root, so there a further look only serves the timeout. Other clusters are polled.
_OWN_CLUSTER_SECONDS = 30.0
_POLL_SECONDS = (1.0, 15.0)


async def advance(sync: Sync, root: Manifest, writer: Writer, statuses: StatusWriter) -> None:
    """Returns once the sync has succeeded. Until then it raises Halt, which frees the pass's slot."""
    for manifest in sync.manifests:
        writer.state.keep_secret(manifest)
    if writer.state.mode is not Mode.LIVE:
        writer.log("sync", sync.app.name)
        return

    async def save(record: SyncRecord) -> None:
        stored = record.as_json()
        await statuses.write(writer, await writer.live(root) or root, {sync.status_field: stored})
        # Without the record, each pass would start over and run the hooks again.
        if dig(await writer.live(root), "status", sync.status_field) != stored:
            raise Stalled("StatusNotStored", f"the CRD of {root['kind']} must keep status.{sync.status_field}")

    try:
        record = SyncRecord.from_json(dig(root, "status", sync.status_field))
        cluster = writer.logged(writer.guarded(sync.cluster) if sync.cluster else writer.cluster)
        record = await sync_step(cluster, sync.manifests, sync.app, sync.options, record, save)
    except InputError as error:
        raise Stalled("InvalidSync", str(error)) from None
    await save(record)
    if (state := record.state) and not state.succeeded:
        if state.finished:
            raise Halt(Condition.failed("SyncFailed", state.message), max(1.0, record.retry_at - time.time()))
        # Most things come up soon after they are applied, so the first looks are close together.
        shortest, longest = _POLL_SECONDS
        poll = min(max(shortest, (time.time() - state.started) / 4), longest)
        raise Halt(Condition.progressing("Syncing", state.message), poll if sync.cluster else _OWN_CLUSTER_SECONDS)
