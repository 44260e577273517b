"""Decides whether an Application syncs by itself. No I/O."""

from typing import NamedTuple

from kubebus_application.models import ApplicationSpec, HasSources, epoch, revisions_in
from kubebus_application.reconcile.status import has_new_namespace_metadata
from kubebus_engine import Comparison, Manifest, Phase, SyncStatus, dig

_HEAL_DELAYS = (0, 2, 6, 18, 54, 162, 300)
_CALM_SECONDS = 330  # after this long without a repair, the delays start over
_DEFAULT_RETRY = {"limit": 5}


class Verdict(NamedTuple):
    operation: Manifest | None = None
    error: str = ""
    wait: float | None = None


def decide(application: Manifest, spec: ApplicationSpec, comparison: Comparison, now: float) -> Verdict:
    """`application` has the status of this very comparison."""
    policy, status = spec.automated, application["status"]
    if policy is None or status["sync"]["status"] != SyncStatus.OUT_OF_SYNC:
        return Verdict()
    differing = [pair for pair in comparison.pairs if pair.modified or (pair.prunable and policy.prune)]
    has_new_metadata = has_new_namespace_metadata(application)
    if not (differing or has_new_metadata):
        return Verdict()
    if policy.prune and not policy.allow_empty and differing and not any(pair.target for pair in comparison.pairs):
        return Verdict(error="an automated sync would prune every object; set automated.allowEmpty if that is intended")
    revisions, last = revisions_in(status["sync"]), status.get("operationState")
    request: Manifest = spec.revision_fields(revisions) | spec.source_fields()
    request |= {"prune": policy.prune, "syncOptions": list(spec.sync_policy.sync_options)}
    if _has_tried(last, spec, revisions) and not (has_new_metadata and last["phase"] == Phase.SUCCEEDED):
        if last["phase"] != Phase.SUCCEEDED:
            return Verdict(error=f"the last sync to {', '.join(revisions)} failed: {last.get('message')}")
        if not policy.self_heal:
            return Verdict()
        elapsed = now - epoch(last.get("finishedAt"))
        repairs = dig(last, "operation", "sync", "autoHealAttemptsCount", default=0) if elapsed < _CALM_SECONDS else 0
        if (wait := _HEAL_DELAYS[min(repairs, len(_HEAL_DELAYS) - 1)] - elapsed) > 0:
            return Verdict(wait=wait)
        request |= {"autoHealAttemptsCount": repairs + 1, "resources": [pair.key.as_json() for pair in differing]}
    sync = {name: value for name, value in request.items() if value}
    return Verdict(
        {"sync": sync, "initiatedBy": {"automated": True}, "retry": spec.sync_policy.retry or _DEFAULT_RETRY}
    )


def _has_tried(last: Manifest | None, spec: ApplicationSpec, revisions: list[str]) -> bool:
    result = dig(last, "syncResult")
    if result is None or dig(last, "operation", "sync", "dryRun"):
        return False
    return revisions_in(result) == revisions and HasSources.of(last, "syncResult").blocks == spec.blocks
