"""A health result, and the readers of status that the rules share."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from kubebus_engine.core.objects import Manifest, dig, maps_in


class HealthStatus(StrEnum):
    """From best to worst."""

    HEALTHY = "Healthy"
    SUSPENDED = "Suspended"
    PROGRESSING = "Progressing"
    MISSING = "Missing"
    DEGRADED = "Degraded"
    UNKNOWN = "Unknown"


class Health(NamedTuple):
    status: HealthStatus
    message: str = ""

    def __str__(self) -> str:
        return f"{self.status}: {self.message}" if self.message else str(self.status)


HealthRule = Callable[[Manifest], Health | None]


def _maker(status: HealthStatus) -> Callable[..., Health]:
    return lambda message="": Health(status, str(message or ""))


healthy = _maker(HealthStatus.HEALTHY)
suspended = _maker(HealthStatus.SUSPENDED)
progressing = _maker(HealthStatus.PROGRESSING)
degraded = _maker(HealthStatus.DEGRADED)
unknown = _maker(HealthStatus.UNKNOWN)


def conditions_of(manifest: Manifest) -> list[Manifest]:
    return maps_in(dig(manifest, "status", "conditions"))


def state_of(condition: Manifest) -> str:
    """`True`, `False` or `Unknown`, also where YAML has read the word as a boolean."""
    return str(condition.get("status"))


def find(conditions: list[Manifest], type_: str, state: str | None = None) -> Manifest | None:
    matching = (each for each in conditions if each.get("type") == type_ and state in (None, state_of(each)))
    return next(matching, None)


def explain(condition: Manifest) -> str:
    return str(condition.get("message") or condition.get("reason") or "")


def count(manifest: Manifest, field: str) -> int:
    return int(dig(manifest, "status", field, default=0))


def is_stale(manifest: Manifest) -> bool:
    return int(dig(manifest, "metadata", "generation", default=0)) > count(manifest, "observedGeneration")


def has_unseen_spec(manifest: Manifest) -> bool:
    """Unlike `is_stale`, it is false if the status names no generation."""
    return is_outdated(dig(manifest, "status"), manifest)


def is_outdated(report: object, manifest: Manifest) -> bool:
    """Whether a status or a condition says that it is about another generation."""
    generation, observed = dig(manifest, "metadata", "generation"), dig(report, "observedGeneration")
    return generation is not None and observed is not None and str(generation) != str(observed)


def not_seen_yet() -> Health:
    return progressing("the controller has not seen the latest spec")
