"""Health of any other kind, from the conventions that most controllers follow."""

import re

from kubebus_engine.core.objects import Manifest, dig
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    degraded,
    explain,
    find,
    healthy,
    progressing,
    state_of,
    suspended,
)

_BAD = re.compile("fail|error|invalid|degraded", re.IGNORECASE)
_GOOD = {"ready", "running", "healthy", "succeeded", "successful", "completed", "active", "available", "bound"}


def generic(manifest: Manifest) -> Health | None:
    if dig(manifest, "spec", "suspend") is True or dig(manifest, "spec", "paused") is True:
        return suspended()
    generation, observed = dig(manifest, "metadata", "generation"), dig(manifest, "status", "observedGeneration")
    if generation is not None and observed is not None and str(generation) != str(observed):
        return progressing("the controller has not seen the latest spec")
    return _from_conditions(conditions_of(manifest)) or _from_phase(manifest)


def reports_status(manifest: Manifest) -> Health:
    """An override for a kind whose controller always writes a status, so that silence means "not yet"."""
    return generic(manifest) or progressing("there is no status yet")


def _from_conditions(conditions: list[Manifest]) -> Health | None:
    holding = [condition for condition in conditions if state_of(condition) == "True"]
    for condition in holding:
        if condition.get("type") in ("Reconciling", "Stalled"):
            return (degraded if condition["type"] == "Stalled" else progressing)(explain(condition))
    for condition in holding:
        if _BAD.search(str(condition.get("type"))):
            return degraded(explain(condition))
    ready = find(conditions, "Ready") or find(conditions, "Available") or {}
    if state_of(ready) == "False" and _BAD.search(str(ready.get("reason"))):
        return degraded(explain(ready))
    verdict = {"True": healthy, "False": progressing, "Unknown": progressing}.get(state_of(ready))
    return verdict(explain(ready)) if verdict else None


def _from_phase(manifest: Manifest) -> Health | None:
    for field in ("phase", "state"):
        if (word := dig(manifest, "status", field)) and isinstance(word, str):
            verdict = degraded if _BAD.search(word) else healthy if word.lower() in _GOOD else progressing
            message = dig(manifest, "status", "message")
            return verdict(message if message and isinstance(message, str) else word)
    return None
