"""The spans of one trace: a change, its messages, their passes, and each API request of a pass.

The trace crosses the queue in the message's `traceparent` header. No span holds a body, a message, an error's text, or
the name or namespace in a request, because any of those may have come from a Secret.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import structlog
from nats.aio.msg import Msg

from kubebus_engine.client.transport import Call, RequestRecord, request_hook
from kubebus_runtime.bus.messages import Change, Event
from kubebus_runtime.process import traces

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span

# A message is delivered again for each retry and each requeue, which may go on for months.
_SAME_TRACE_SECONDS = 60.0


@contextlib.contextmanager
def publish_span(worker: str, event: Event) -> Iterator[dict[str, str] | None]:
    """Around the publishing of an event. Gives the headers for its message."""
    if traces.tracer is None:
        yield None
        return
    with _span(f"publish {worker}", "PRODUCER", _change_span(event.cause), _about_message(worker, event)) as span:
        yield _headers_of(span)


@contextlib.contextmanager
def pass_span(worker: str, event: Event, message: Msg, pass_id: str) -> Iterator[None]:
    """Around all that a worker does with a message. API requests inside it are traced, on whichever cluster."""
    if traces.tracer is None:
        yield
        return
    from opentelemetry.context import Context
    from opentelemetry.trace import Link, get_current_span
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    parent, links = TraceContextTextMapPropagator().extract(message.headers or {}), []
    publisher = get_current_span(parent).get_span_context()
    delivery, stored = message.metadata.num_delivered, message.metadata.timestamp
    attributes = _about_message(worker, event)
    if delivery == 1 and publisher.is_valid:
        traces.tracer.start_span(f"queue {worker}", parent, attributes=attributes, start_time=_start(stored)).end()
    elif publisher.is_valid and time.time() - stored.timestamp() > _SAME_TRACE_SECONDS:
        parent, links = Context(), [Link(publisher)]
    attributes |= {"kubebus.pass_id": pass_id, "kubebus.delivery": delivery}
    with (
        _span(f"pass {worker}", "CONSUMER", parent, attributes, links=links) as span,
        structlog.contextvars.bound_contextvars(trace_id=f"{span.get_span_context().trace_id:032x}"),
    ):
        before = request_hook.set(_request_span)
        try:
            yield
        finally:
            request_hook.reset(before)


def describe_pass(outcome: str, reason: str = "", writes: int = 0) -> None:
    """Records how the current pass ended."""
    if traces.tracer is None:
        return
    from opentelemetry.trace import StatusCode, get_current_span

    span = get_current_span()
    span.set_attributes({"kubebus.outcome": outcome, "kubebus.reason": reason, "kubebus.writes": writes})
    if outcome in ("failed", "stalled", "interrupted"):
        span.set_status(StatusCode.ERROR, reason or outcome)


@lru_cache(maxsize=1024)
def _change_span(change: Change) -> "Context":
    """The root of a trace, made when a change first wakes a root. All the roots that it wakes share it."""
    from opentelemetry.context import Context
    from opentelemetry.trace import set_span_in_context

    assert traces.tracer
    attributes = {"kubebus.object": str(change.object), "kubebus.resource_version": change.resource_version}
    name = f"{change.type} {change.object.kind}"
    span = traces.tracer.start_span(name, Context(), attributes=attributes, start_time=_start(change.seen_at))
    span.end()
    return set_span_in_context(span, Context())


def _request_span(call: Call, server: str) -> tuple[Mapping[str, str], Callable[[RequestRecord], None]]:
    from opentelemetry.trace import SpanKind, StatusCode

    if traces.tracer is None:  # a task that a pass left behind, while the service stops
        return {}, lambda _: None
    url = urlsplit(server)
    attributes: dict[str, str | int] = {
        "http.request.method": call.method,
        "server.address": url.hostname or "",
        "server.port": url.port or (443 if url.scheme == "https" else 80),
    }
    span = traces.tracer.start_span(f"{call.verb} {call.resource}", kind=SpanKind.CLIENT, attributes=attributes)

    def end(record: RequestRecord) -> None:
        span.set_attribute("kubebus.dry_run", record.dry_run)
        if record.status:
            span.set_attribute("http.response.status_code", record.status)
        # Not finding an object is how a pass learns that it has to make it.
        if not record.status or (record.status >= 400 and record.status != 404):
            span.set_attribute("error.type", str(record.status or "no answer"))
            span.set_status(StatusCode.ERROR)
        span.end()

    return _headers_of(span), end


@contextlib.contextmanager
def _span(name: str, kind: str, parent: "Context", attributes: Mapping[str, Any], **rest: Any) -> Iterator["Span"]:
    """Of an exception, only the type is recorded."""
    from opentelemetry.trace import SpanKind, StatusCode

    assert traces.tracer
    with traces.tracer.start_as_current_span(
        name, parent, SpanKind[kind], attributes, record_exception=False, set_status_on_exception=False, **rest
    ) as span:
        try:
            yield span
        except BaseException as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR)
            raise


def _about_message(worker: str, event: Event) -> dict[str, str | int]:
    return {"messaging.system": "nats", "messaging.destination.name": worker, "kubebus.root": str(event.root)}


def _headers_of(span: "Span") -> dict[str, str]:
    from opentelemetry.trace import set_span_in_context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers, set_span_in_context(span))
    return headers


def _start(moment: datetime) -> int:
    """In nanoseconds, and never in the future, though another machine's clock may be ahead."""
    return min(int(moment.timestamp() * 1e9), time.time_ns())
