"""Health of any other kind, from the conventions that most controllers follow.

Degraded fails a sync, so it takes a word that says so. Any other doubt is Progressing, which only holds a wave.
"""

import re
from collections.abc import Iterator

from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.status import (
    Health,
    HealthStatus,
    conditions_of,
    degraded,
    explain,
    find,
    has_unseen_spec,
    healthy,
    is_outdated,
    not_seen_yet,
    progressing,
    state_of,
    suspended,
)

_BAD = re.compile(
    "fail(?!over|safe)|error|invalid|degraded|unhealthy|rejected|denied|forbidden|aborted|crash|deadlineexceeded",
    re.IGNORECASE,
)
_NEGATED = re.compile("^(No|Not|Without)[A-Z]")  # as in NoErrors
_PAST = re.compile("history|last|previous|recent", re.IGNORECASE)
_STATE_FIELD = re.compile(r"(?!last|previous)\w*(phase|state|status|health)", re.IGNORECASE)
_GOOD = re.compile(
    "accepted|active|applied|available|bound|completed?|deployed|established|exists|green|healthy|installed|ok|online"
    "|provisioned|ready|reconciled|running|succeeded|success(ful)?|synced|valid"
)
_PAUSED = {"paused", "suspended", "hibernated", "stopped"}
_BUSY = {"creating", "deploying", "initializing", "inprogress", "pending", "progressing", "provisioning", "updating"}
# The condition that sums an object up, by preference.
_SUMMARIES = ("Ready", "Available", "Healthy", "Succeeded", "Complete", "Completed", "Reconciled", "Synced", "Accepted")
# Conditions that are True when all is well, such as DatabaseReady.
_POSITIVE = (*_SUMMARIES, "Applied", "Deployed", "Installed", "Programmed", "Progressing", "Successful", "Valid")


def generic(manifest: Manifest) -> Health | None:
    if is_suspended(manifest):
        return suspended()
    if has_unseen_spec(manifest):
        return not_seen_yet()
    current = [condition for condition in conditions_of(manifest) if not is_outdated(condition, manifest)]
    health = _from_alarms(current) or _from_summary(manifest)
    if health and health.status is HealthStatus.HEALTHY:
        return next(_doubts(manifest), health)
    return health


def reports_status(manifest: Manifest) -> Health:
    """An override for a kind whose controller always writes a status, so that silence means "not yet"."""
    return generic(manifest) or progressing("there is no status yet")


def is_suspended(manifest: Manifest) -> bool:
    return any(dig(manifest, "spec", field) is True for field in ("suspend", "suspended", "paused"))


def _is_bad(word: object) -> bool:
    return bool(_BAD.search(str(word))) and not _NEGATED.match(str(word))


def _is_unmet(condition: Manifest) -> bool:
    """Knative and Cluster API mark with the severity Info what is False but no fault."""
    is_positive = str(condition.get("type")).endswith(_POSITIVE)
    return is_positive and state_of(condition) == "False" and condition.get("severity") != "Info"


def _from_alarms(conditions: list[Manifest]) -> Health | None:
    """From conditions that overrule Ready."""
    verdicts = {"Stalled": degraded, "Reconciling": progressing, "Paused": suspended, "Suspended": suspended}
    for condition in conditions:
        if state_of(condition) == "True" and (verdict := verdicts.get(str(condition.get("type")))):
            return verdict(explain(condition))
    for condition in conditions:
        if state_of(condition) == "True" and _is_bad(condition.get("type")):
            return degraded(explain(condition))
        if _is_unmet(condition) and (_is_bad(condition.get("reason")) or condition.get("severity") == "Error"):
            return degraded(explain(condition))
    return None


def _from_summary(manifest: Manifest) -> Health | None:
    reported = _from_words(manifest)
    if reported and reported.status in (HealthStatus.DEGRADED, HealthStatus.SUSPENDED):
        return reported
    # Only Ready and Available are sure to mean more than a phase does.
    summaries = (find(conditions_of(manifest), type_) for type_ in (_SUMMARIES[:2] if reported else _SUMMARIES))
    if (summary := next(filter(None, summaries), None)) is None:
        return reported
    if is_outdated(summary, manifest):
        return not_seen_yet()
    # Succeeded is Unknown until the work has ended. Complete can be True of work that has failed.
    has_failed = str(reason := summary.get("reason")).endswith("Failed") and _is_bad(reason)
    if has_failed or (summary["type"], state_of(summary)) == ("Succeeded", "False"):
        return degraded(explain(summary))
    verdict = {"True": healthy, "False": progressing, "Unknown": progressing}.get(state_of(summary))
    return verdict(explain(summary)) if verdict else reported


def _doubts(manifest: Manifest) -> Iterator[Health]:
    """Parts that are unwell, in an object that calls itself well."""
    for condition in conditions_of(manifest):
        if str(condition.get("type")).endswith("Healthy") and _is_unmet(condition):
            yield progressing(explain(condition))
    for name, value in manifest["status"].items():
        if name != "conditions" and not _PAST.search(name):
            for part in [value] if isinstance(value, dict) else maps_in(value):
                for field, word in part.items():
                    if _STATE_FIELD.fullmatch(field) and isinstance(word, str) and word.isalpha() and _is_bad(word):
                        yield progressing(f"status.{name} has the {field} {word}")


def _from_words(manifest: Manifest) -> Health | None:
    """The worst of what the status says in single words."""
    status, found = manifest.get("status"), []
    message = text if isinstance(text := dig(status, "message"), str) else ""
    for field in ("phase", "state", "status", "health"):
        if not (isinstance(word := dig(status, field), str) and word):
            continue
        lower, is_phase = word.lower(), field in ("phase", "state")  # the other two are often free text
        if (_is_bad(word) and (is_phase or word.isalpha())) or lower == "red":
            found.append(degraded(message or word))
        elif lower in _PAUSED:
            found.append(suspended(message or word))
        elif _GOOD.fullmatch(lower):
            found.append(healthy(message or word))
        elif lower in _BUSY or (is_phase and not found):
            found.append(progressing(message or word))
    return max(found, key=lambda health: list(HealthStatus).index(health.status), default=None)
