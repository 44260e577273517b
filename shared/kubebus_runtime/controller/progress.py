"""What a report says about a root's progress: since when it has been in its state, and what holds it up."""

from datetime import datetime

from nats.js.errors import KeyNotFoundError
from nats.js.kv import KeyValue
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from kubebus_engine import HealthStatus, Key, Manifest, dig, health_of
from kubebus_runtime.api.outcome import State
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.messages import Report, now
from kubebus_runtime.reconcile.status import ready_condition

_TIME = TypeAdapter(AwareDatetime)


def ready_since(root: Key, state: PassState) -> datetime | None:
    """From the root's Ready condition, which costs no request. None if its status cannot hold one."""
    ready = ready_condition(_seen(root, state))
    try:
        return _TIME.validate_python(dig(ready, "lastTransitionTime")) if dig(ready, "status") == "True" else None
    except ValidationError:
        return None


async def unready_since(reports: KeyValue, name: str, state: State) -> datetime:
    """From the previous report. The Ready condition's time does not move between, say, waiting and failed."""
    try:
        previous = Report.model_validate_json((await reports.get(name)).value or b"")
    except (KeyNotFoundError, ValidationError):
        return now()
    return (previous.since or previous.finished_at) if previous.state == state else now()


def degraded_children(children: list[Key], state: PassState) -> list[Key]:
    healths = ((key, health_of(child)) for key in children if (child := _seen(key, state)))
    return [key for key, health in healths if health and health.status is HealthStatus.DEGRADED]


def _seen(key: Key, state: PassState) -> Manifest | None:
    return next(iter(state.seen.get(key, {}).values()), None)
