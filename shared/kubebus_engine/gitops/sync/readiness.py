"""Whether a task that has started is done, so that the next wave may begin."""

from kubebus_engine.core.errors import ApiError
from kubebus_engine.core.fields import managed_by
from kubebus_engine.core.objects import Manifest, dig, epoch
from kubebus_engine.gitops.live import Reading
from kubebus_engine.gitops.sync.state import Phase
from kubebus_engine.gitops.sync.tasks import Task
from kubebus_engine.health import HealthOverrides, HealthStatus, health_of, ignores_health
from kubebus_engine.health.status import conditions_of


def is_awaited(task: Task, overrides: HealthOverrides, wave_delay: float) -> bool:
    """Whether a task that has been applied holds up the next wave until it is judged."""
    return bool(task.hook or (wave_delay and task.modified) or health_of(task.live or {}, overrides))


def last_written(live: Manifest | None, manager: str) -> float:
    """In Unix time, cut to whole seconds."""
    times = [each["time"] for each in managed_by(live or {}, [manager]) if each.get("time")]
    return epoch(max(times, default=None))


def judge(task: Task, live: Reading, overrides: HealthOverrides) -> tuple[Phase, str]:
    if isinstance(live, ApiError):
        return Phase.RUNNING, f"it cannot be read: {live}"
    if task.target is None:
        lingers = live is not None and live["metadata"]["uid"] == dig(task.live, "metadata", "uid")
        return (Phase.RUNNING, "it is still being deleted") if lingers else (Phase.SUCCEEDED, "")
    if live is None:
        return Phase.ERROR, "it vanished while the sync waited for it"
    health = health_of(live, overrides)
    if health is None or (ignores_health(live) and not task.hook):
        return Phase.SUCCEEDED, ""
    if _conditions_are_old(live):
        return Phase.RUNNING, "its conditions describe an earlier spec"
    if health.status == HealthStatus.HEALTHY:
        return Phase.SUCCEEDED, ""
    fails = health.status == HealthStatus.DEGRADED or (task.hook and health.status == HealthStatus.UNKNOWN)
    return Phase.FAILED if fails else Phase.RUNNING, str(health)


def _conditions_are_old(live: Manifest) -> bool:
    """Many controllers stamp the generation on each condition, and not on the status."""
    stamps = [stamp for each in conditions_of(live) if isinstance(stamp := each.get("observedGeneration"), int)]
    unstamped = dig(live, "status", "observedGeneration") is None
    return unstamped and bool(stamps) and bool(max(stamps) < dig(live, "metadata", "generation", default=0))
