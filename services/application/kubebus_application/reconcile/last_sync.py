"""The last real sync of an Application. A dry run takes its place in status, and so carries a note of it."""

import hashlib
import json
from typing import NamedTuple

from kubebus_application.models import HasSources, revisions_in
from kubebus_engine import Manifest, Phase, dig
from kubebus_engine.core.objects import epoch

_NOTE = "kubebus.dev/last-sync"


class LastSync(NamedTuple):
    """What automation needs to know of the last sync. `subject` stands for its sources and revisions."""

    subject: str = ""
    phase: str = ""
    message: str = ""
    finished: float = 0.0
    repairs: int = 0
    namespace_metadata: Manifest | None = None


def last_sync(status: Manifest) -> LastSync:
    last = status.get("operationState")
    if dig(last, "operation", "sync", "dryRun"):
        notes = [each["value"] for each in dig(last, "operation", "info", default=()) if each["name"] == _NOTE]
        return LastSync(*json.loads(notes[-1])) if notes else _from_history(status)
    if (result := dig(last, "syncResult")) is None:
        return LastSync()
    return LastSync(
        subject_of(HasSources.of(last, "syncResult"), revisions_in(result)),
        dig(last, "phase", default=""),
        dig(last, "message", default=""),
        epoch(dig(last, "finishedAt")),
        dig(last, "operation", "sync", "autoHealAttemptsCount", default=0),
        result.get("managedNamespaceMetadata"),
    )


def subject_of(sources: HasSources, revisions: list[str]) -> str:
    return hashlib.blake2b(json.dumps([sources.blocks, revisions], sort_keys=True).encode(), digest_size=12).hexdigest()


def with_note(dry_run: Manifest, status: Manifest) -> Manifest:
    """For the `operation` of a dry run that is about to replace `status.operationState`."""
    last = last_sync(status) if status.get("operationState") else _from_history(status)
    note = {"name": _NOTE, "value": json.dumps(last)}
    return dry_run | {"info": [*(dry_run.get("info") or ()), note]}


def _from_history(status: Manifest) -> LastSync:
    """Argo CD's API server clears `operationState` when it asks for a dry run. A failure still shows as a condition."""
    for condition in dig(status, "conditions", default=()):
        if condition["type"] == "SyncError":
            subject = subject_of(HasSources.of(status, "sync", "comparedTo"), revisions_in(status.get("sync")))
            return LastSync(subject, Phase.FAILED, condition["message"].partition(" failed: ")[2])
    entry = (status.get("history") or [None])[-1]
    return LastSync(subject_of(HasSources.of(entry), revisions_in(entry)), Phase.SUCCEEDED) if entry else LastSync()
