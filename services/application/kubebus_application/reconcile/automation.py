"""Decides whether an Application syncs by itself. No I/O."""

from typing import NamedTuple

from kubebus_application.models import ApplicationSpec, Automated, revisions_in
from kubebus_application.reconcile.last_sync import last_sync, subject_of
from kubebus_engine import Comparison, Manifest, Phase, SyncStatus, dig

_HEAL_DELAYS = (0, 2, 6, 18, 54, 162, 300)
_CALM_SECONDS = 330  # after this long without a repair, the delays start over
_MOST_SELECTED = 500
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
    last, has_new_metadata = last_sync(status), has_new_namespace_metadata(application)
    if not (differing or has_new_metadata):
        return Verdict()
    if error := emptiness(policy, comparison):
        return Verdict(error=error)
    revisions = revisions_in(status["sync"])
    request: Manifest = spec.revision_fields(revisions) | spec.source_fields()
    request |= {"prune": policy.prune, "syncOptions": list(spec.sync_policy.sync_options)}
    if last.subject == subject_of(spec, revisions) and not (has_new_metadata and last.phase == Phase.SUCCEEDED):
        if last.phase != Phase.SUCCEEDED:
            return Verdict(error=f"the last sync to {', '.join(revisions)} failed: {last.message}")
        if not policy.self_heal:
            return Verdict()
        elapsed = now - last.finished
        repairs = last.repairs if elapsed < _CALM_SECONDS else 0
        if (wait := _HEAL_DELAYS[min(repairs, len(_HEAL_DELAYS) - 1)] - elapsed) > 0:
            return Verdict(wait=wait)
        request |= {"autoHealAttemptsCount": repairs + 1}
        # A repair runs no hooks. Past this many objects, naming them would take too much room.
        selection: Manifest = {"resources": [pair.key.as_json() for pair in differing]}
        request |= selection if len(differing) <= _MOST_SELECTED else {"syncStrategy": {"apply": {}}}
    sync = {name: value for name, value in request.items() if value}
    return Verdict(
        {"sync": sync, "initiatedBy": {"automated": True}, "retry": spec.sync_policy.retry or _DEFAULT_RETRY}
    )


def emptiness(policy: Automated | None, comparison: Comparison) -> str:
    """The error for a source that renders nothing, where that would prune everything."""
    pairs = comparison.pairs
    is_empty = not any(pair.target for pair in pairs) and any(pair.prunable for pair in pairs)
    refuses = policy and policy.prune and not policy.allow_empty and is_empty
    return "an automated sync would prune every object; set automated.allowEmpty if that is intended" if refuses else ""


def has_new_namespace_metadata(application: Manifest) -> bool:
    wanted = dig(application, "spec", "syncPolicy", "managedNamespaceMetadata")
    last = last_sync(application["status"])
    return wanted is not None and bool(last.subject) and wanted != last.namespace_metadata
