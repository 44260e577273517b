"""`status.operationState` and `status.history`. All of an operation's progress is there, so any replica can go on."""

import hashlib
import time

from kubebus_application.models import HasSources, InvalidSpec, Request, revisions_in
from kubebus_application.reconcile.deployment import place_of
from kubebus_application.reconcile.last_sync import with_note
from kubebus_application.reconcile.status import Draft
from kubebus_engine import Manifest, Phase, SyncState, dig
from kubebus_engine.core.hooks import SyncPhase
from kubebus_engine.core.objects import epoch
from kubebus_engine.gitops.sync.state import Code, Result
from kubebus_runtime import timestamp

_LONGEST_MESSAGE, _MOST_RESULTS = 4000, 1000


class OperationState:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    @property
    def fields(self) -> Manifest:
        found: Manifest = self._draft.status.get("operationState") or {}
        return found

    @property
    def is_running(self) -> bool:
        return self.fields.get("phase") in (Phase.RUNNING, Phase.TERMINATING)

    @property
    def is_due(self) -> bool:
        """Whether one is running, or has been asked for."""
        return self.is_running or bool(self._draft.manifest.get("operation"))

    @property
    def is_terminating(self) -> bool:
        return bool(self.fields.get("phase") == Phase.TERMINATING)

    @property
    def awaits_retry(self) -> bool:
        return self.is_running and "finishedAt" in self.fields

    @property
    def request(self) -> Request:
        return Request.of(self.fields, "operation")

    def start(self) -> None:
        if not self.is_running:
            operation = self._draft.manifest["operation"]
            if dig(operation, "sync", "dryRun"):
                operation = with_note(operation, self._draft.status)
            self._draft.status["operationState"] = {
                "operation": operation,
                "phase": "Running",
                "startedAt": timestamp(),
            }

    def seconds_until_retry(self) -> float:
        delay = self.request.retry.delay(max(0, self.fields.get("retryCount", 1) - 1))
        return epoch(self.fields["finishedAt"]) + delay - time.time()

    def retry(self) -> None:
        for name in ("finishedAt", "syncResult"):
            self.fields.pop(name, None)
        if self.request.retry.refresh:
            pinned = ("revision", "revisions", "source", "sources")
            sync = {name: value for name, value in self.fields["operation"]["sync"].items() if name not in pinned}
            self.fields["operation"] = self.fields["operation"] | {"sync": sync}

    def pin(self, sources: HasSources, revisions: list[str]) -> None:
        """Fixes what is being synced, whatever happens to the spec or the branch from now on."""
        if "syncResult" not in self.fields:
            result = (
                {"revision": ""} | sources.source_fields() | (sources.revision_fields(revisions) if revisions else {})
            )
            metadata = dig(self._draft.manifest, "spec", "syncPolicy", "managedNamespaceMetadata")
            self.fields["syncResult"] = result | ({} if metadata is None else {"managedNamespaceMetadata": metadata})

    def for_engine(self) -> SyncState:
        result, started = self.fields["syncResult"], self.fields["startedAt"]
        # A hook carries this id, which tells it from that of an earlier operation or attempt.
        history = [each["id"] for each in self._draft.status.get("history", ())]
        parts = (self._draft.manifest["metadata"]["uid"], started, self.fields.get("retryCount", 0), history[-1:])
        results = [
            _from_entry(each) for each in result.get("resources", ()) if each.get("syncPhase") in list(SyncPhase)
        ]
        identity = hashlib.blake2b(repr(parts).encode(), digest_size=6).hexdigest()
        return SyncState(revisions_in(result)[0], started=int(epoch(started)), id=identity, results=results)

    def record(self, state: SyncState) -> None:
        if state.results:
            self.fields["syncResult"]["resources"] = list(map(_as_entry, _worth_storing(state)))
        self.fields["message"] = state.message[:_LONGEST_MESSAGE]

    def end(self, phase: Phase, message: str, *, may_retry: bool = True) -> bool:
        """Returns whether it is over. Otherwise it waits for another attempt."""
        retries, message = self.fields.get("retryCount", 0), message[:_LONGEST_MESSAGE]
        try:
            limit = self.request.retry.limit if may_retry and not self.is_terminating else 0
        except InvalidSpec:
            limit = 0
        self.fields["finishedAt"] = timestamp()
        if phase != Phase.SUCCEEDED and (limit < 0 or retries < limit):
            self.fields.update(retryCount=retries + 1, message=f"{message}; retry {retries + 1} follows")
            return False
        self.fields.update(phase=str(phase), message=message + (f" (retried {retries} times)" if retries else ""))
        self._draft.manifest.pop("operation", None)
        return True

    def add_to_history(self, limit: int) -> None:
        history, result = self._draft.status.get("history") or [], self.fields["syncResult"]
        entry = {name: result[name] for name in ("revision", "revisions", "source", "sources") if result.get(name)} | {
            "id": history[-1]["id"] + 1 if history else 0,
            "deployStartedAt": self.fields["startedAt"],
            "deployedAt": self.fields["finishedAt"],
            "initiatedBy": self.fields["operation"].get("initiatedBy", {}),
        }
        self._draft.put("history", [*history, entry][-limit:] if limit else None)


def _worth_storing(state: SyncState) -> list[Result]:
    """Thousands of results would not fit beside the list of objects. Hooks and failures come first, then changes."""
    if len(state.results) <= _MOST_RESULTS:
        return state.results
    needed = state.condensed().results
    others = (each for each in state.results if not (each.hook or each.failed or each.message == "unchanged"))
    return needed + list(others)[: max(0, _MOST_RESULTS - len(needed))]


def _as_entry(result: Result) -> Manifest:
    fields = {"version": result.version, "message": result.message[:_LONGEST_MESSAGE], "hookPhase": str(result.phase)}
    kind = {"hookType": str(result.sync_phase)} if result.hook else {"status": str(result.code)}
    return result.key.as_json() | fields | kind | {"syncPhase": str(result.sync_phase)}


def _from_entry(entry: Manifest) -> Result:
    place = place_of(entry)[0], entry["version"], SyncPhase(entry["syncPhase"]), 0, bool(entry.get("hookType"))
    phase = Phase(entry.get("hookPhase") or Phase.RUNNING)
    return Result(*place, Code(entry.get("status") or Code.SYNCED), phase, entry.get("message", ""))
