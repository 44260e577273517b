"""Health of Gateway API's kinds. Gateways report on themselves and each listener; routes and policies, per parent."""

from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    degraded,
    explain,
    find,
    healthy,
    is_outdated,
    not_seen_yet,
    progressing,
    state_of,
)

_MUST_HOLD = ("Accepted", "ResolvedRefs", "Programmed")
_MUST_NOT_HOLD = ("Conflicted", "PartiallyInvalid")
_PENDING = ("Pending", "Waiting", "NotReconciled", "AddressNotAssigned", "NoResources")


def gateway_class(manifest: Manifest) -> Health:
    return _judge(manifest, conditions_of(manifest), "Accepted")


def gateway(manifest: Manifest) -> Health:
    return _judge(
        manifest, conditions_of(manifest) + _conditions_in(dig(manifest, "status", "listeners")), "Programmed"
    )


def route(manifest: Manifest) -> Health | None:
    conditions = _conditions_in(dig(manifest, "status", "parents"))
    if not (conditions or dig(manifest, "spec", "parentRefs")):
        return None  # no controller will ever report on it
    # A controller may leave its old report behind for good, as when the route moves to another parent.
    current = [condition for condition in conditions if not is_outdated(condition, manifest)]
    return _judge(manifest, current or conditions, "Accepted")


def policy(manifest: Manifest) -> Health | None:
    """A policy gets no status until a route uses its target."""
    conditions = _conditions_in(dig(manifest, "status", "ancestors"))
    return _judge(manifest, conditions, "Accepted") if conditions else None


def _conditions_in(entries: object) -> list[Manifest]:
    return [condition for entry in maps_in(entries) for condition in maps_in(entry.get("conditions"))]


def _judge(manifest: Manifest, conditions: list[Manifest], goal: str) -> Health:
    if any(is_outdated(each, manifest) for each in conditions if each.get("type") in _MUST_HOLD):
        return not_seen_yet()
    unmet = [condition for condition in conditions if _is_unmet(condition) and not is_outdated(condition, manifest)]
    for condition in unmet:
        # Programmed is also False, for any reason, while a proxy starts. A lasting fault shows in another condition.
        is_fault = condition.get("reason") not in _PENDING and state_of(condition) != "Unknown"
        if is_fault and (condition["type"] != "Programmed" or condition.get("reason") == "AddressNotUsable"):
            return degraded(explain(condition))
    if unmet:
        return progressing(explain(unmet[0]))
    if find(conditions, goal, "True"):
        return healthy()
    return progressing(f"it has not been {goal.lower()} yet")


def _is_unmet(condition: Manifest) -> bool:
    if condition.get("type") in _MUST_HOLD:
        return state_of(condition) != "True"
    return condition.get("type") in _MUST_NOT_HOLD and state_of(condition) == "True"
