"""Judges an object by its status, and an app by its objects."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from kubebus_engine.core.annotations import HOOK_FINALIZER, IGNORE_HEALTH, annotation, finalizers_of, is_terminating
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_engine.core.hooks import is_ordinary
from kubebus_engine.core.objects import GroupKind, Manifest, kind_of
from kubebus_engine.health.generic import reports_status
from kubebus_engine.health.products import application
from kubebus_engine.health.rules import rule_for
from kubebus_engine.health.scripts import Script
from kubebus_engine.health.status import Health, HealthRule, HealthStatus, progressing, unknown

__all__ = ["Health", "HealthOverrides", "HealthStatus", "app_health", "application", "health_of", "reports_status"]

HealthOverrides = Mapping[GroupKind, HealthRule]
NO_OVERRIDES: HealthOverrides = MappingProxyType({})


def health_of(manifest: Manifest, overrides: HealthOverrides = NO_OVERRIDES) -> Health | None:
    """None for an object that has no health, such as a ConfigMap. Never raises.

    An override comes before its kind's rule, and leaves the answer to that rule by returning None.
    A Lua script has the last word.
    """
    try:
        if is_terminating(manifest) and HOOK_FINALIZER not in finalizers_of(manifest):
            return progressing("Pending deletion")
        kind = kind_of(manifest).group_kind
        override = overrides.get(kind)
        answer = override(manifest) if override else None
        return answer if answer or isinstance(override, Script) else rule_for(kind)(manifest)
    except Exception as error:
        return unknown(f"its health cannot be judged: {error}")


def ignores_health(manifest: Manifest) -> bool:
    return annotation(manifest, IGNORE_HEALTH) == "true"


def app_health(
    objects: Iterable[tuple[Manifest | None, Manifest | None]], overrides: HealthOverrides = NO_OVERRIDES
) -> HealthStatus:
    """The worst health among an app's (target, live) pairs. It is Missing only when nothing is live."""
    pairs = [(each, live) for target, live in objects if (each := live or target) and is_ordinary(each)]
    counted = [(each, live) for each, live in pairs if not ignores_health(each)]
    if not any(live for _, live in pairs):
        absent = any(kind_of(each).group_kind != APPLICATION.group_kind for each, _ in counted)
        return HealthStatus.MISSING if absent else HealthStatus.HEALTHY
    statuses = {HealthStatus.HEALTHY}
    for _, live in counted:
        if live and (health := health_of(live, overrides)):
            doubtful = health.status in (HealthStatus.MISSING, HealthStatus.UNKNOWN)
            if not (doubtful and kind_of(live).group_kind == APPLICATION.group_kind):
                statuses.add(health.status)
    return max(statuses, key=list(HealthStatus).index)
