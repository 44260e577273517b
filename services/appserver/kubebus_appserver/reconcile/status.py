"""The Ready condition, from the health of what was applied."""

from collections.abc import Sequence

from kubebus_engine import HealthStatus, health_of
from kubebus_runtime import Condition, Manifest

# Causes come before their effects: Pods wait for the migrations, and the Ingress needs the Pods.
_WAITING = {"Job": "Migrating", "Deployment": "RollingOut", "Ingress": "IngressPending"}
_BROKEN = {"Job": "MigrationFailed", "Deployment": "RolloutFailed"}


def condition_of(applied: Sequence[Manifest], url: str) -> Condition:
    """The message names every object that is not healthy. The first of them gives the reason."""
    problems = []
    for kind in _WAITING:
        for manifest in (child for child in applied if child["kind"] == kind):
            if (health := health_of(manifest)) and health.status is not HealthStatus.HEALTHY:
                detail = health.message or health.status.value
                problems.append((kind, health.status, f"{kind} {manifest['metadata']['name']}: {detail}"))
    if not problems:
        return Condition.ready(f"serving {url}")
    kind, status, _ = problems[0]
    message = "; ".join(text for _, _, text in problems)
    if status is HealthStatus.DEGRADED and kind in _BROKEN:
        advice = "; see its Pod's log, and delete the Job to run it again" if kind == "Job" else ""
        return Condition.stalled(_BROKEN[kind], problems[0][2] + advice)
    return Condition.progressing(_WAITING[kind], message)
