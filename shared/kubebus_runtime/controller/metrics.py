"""Prometheus metrics that the workers share. No label holds an object's name."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

from kubebus_engine.client.transport import RequestRecord
from kubebus_runtime.api.outcome import State
from kubebus_runtime.bus.messages import Event, now
from kubebus_runtime.bus.spans import describe_pass
from kubebus_runtime.process.logs import log
from kubebus_runtime.reconcile.execution import Result

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

API_REQUESTS = Counter(
    "kubebus_api_requests", "Requests to the API server. Code 0 is no answer.", ["verb", "resource", "code"]
)
BUS_FULL = Gauge("kubebus_bus_full", "1 while NATS refuses this replica's messages for lack of storage.")
PASSES = Counter("kubebus_passes", "Finished passes, by the state they ended in.", ["worker", "kind", "outcome"])
PASS_SECONDS = Histogram("kubebus_pass_seconds", "How long a pass took.", ["worker"], buckets=_SECONDS)
PASSES_RUNNING = Gauge("kubebus_passes_running", "Passes under way in this replica.", ["worker"])
CHANGE_TO_WRITE = Histogram(
    "kubebus_change_to_write_seconds",
    "From the watcher seeing a change to the end of the pass that wrote because of it.",
    ["worker"],
    buckets=_SECONDS,
)
MESSAGES_SET_ASIDE = Counter(
    "kubebus_messages_set_aside",
    "Messages that did not end in a pass: busy, malformed or interrupted.",
    ["worker", "reason"],
)


def count_request(record: RequestRecord) -> None:
    API_REQUESTS.labels(record.verb, record.resource, record.status).inc()


def start_at_zero(worker: str, kinds: Iterable[str]) -> None:
    """Prometheus cannot see the first increase of a series that appears above zero."""
    for metric in (PASS_SECONDS, PASSES_RUNNING, CHANGE_TO_WRITE):
        metric.labels(worker)
    for reason in ("busy", "malformed", "interrupted"):
        MESSAGES_SET_ASIDE.labels(worker, reason)
    for kind in kinds:
        for outcome in (*(state.value for state in State), "gone"):
            PASSES.labels(worker, kind, outcome)


def observe(worker: str, event: Event, result: Result, changes: int, seconds: float, *, is_requeue: bool) -> None:
    """The end of a pass, in metrics, its span and the log."""
    if result.ignored:
        return
    condition = result.condition
    outcome = "gone" if result.gone else condition.state.value
    describe_pass(outcome, condition.reason, changes)
    PASSES.labels(worker, event.root.kind, outcome).inc()
    PASS_SECONDS.labels(worker).observe(seconds)
    if changes and event.cause.is_edit and not is_requeue:
        CHANGE_TO_WRITE.labels(worker).observe(max(0.0, (now() - event.cause.seen_at).total_seconds()))
    (log.warning if condition.state in (State.FAILED, State.STALLED) else log.info)(
        "pass finished",
        outcome=outcome,
        reason=condition.reason,
        message=condition.message,
        cause=f"{event.cause.object} {event.cause.type}",
        writes=changes,
        seconds=round(seconds, 4),
    )


def set_aside(worker: str, reason: str) -> None:
    describe_pass(reason)
    MESSAGES_SET_ASIDE.labels(worker, reason).inc()
