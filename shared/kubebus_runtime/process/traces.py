"""Turns OpenTelemetry on for a service, if the standard variables ask for it. Otherwise it is never imported."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from kubebus_engine import InputError
from kubebus_runtime.process.logs import log

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_PROTOCOL = "http/protobuf"
_FLUSH_SECONDS = 3.0

tracer: "Tracer | None" = None
"""None while tracing is off."""


def is_wanted(environment: Mapping[str, str]) -> bool:
    """A setting that we cannot follow is logged, and stops nothing: these are often set for a whole cluster."""

    def otlp(name: str) -> str:
        return environment.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or environment.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    exporters = {name.strip() for name in environment.get("OTEL_TRACES_EXPORTER", "").lower().split(",")} - {""}
    disabled = environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    if disabled or "none" in exporters or not (exporters or otlp("ENDPOINT")):
        return False
    if exporters and "otlp" not in exporters:
        log.warning("traces are off: OTEL_TRACES_EXPORTER must be otlp")
        return False
    if otlp("PROTOCOL").strip().lower() not in ("", _PROTOCOL):
        log.warning(f"traces are off: OTEL_EXPORTER_OTLP_PROTOCOL must be {_PROTOCOL}, usually on port 4318")
        return False
    return True


@contextlib.contextmanager
def exporting_traces(service: str) -> Iterator[None]:
    """Spans are sent in batches from a thread, so a slow collector holds up no pass."""
    global tracer
    if not is_wanted(os.environ):
        yield
        return
    from importlib.metadata import version

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import set_tracer_provider

    resource = Resource({"service.version": version("kubebus")}).merge(Resource.create())
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": f"kubebus-{service}"}))
    try:
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ValueError as error:
        raise InputError(f"an OTEL_* variable is not valid: {error}") from None
    set_tracer_provider(provider)  # so that a worker's own spans join the trace
    tracer = provider.get_tracer("kubebus")
    try:
        yield
    finally:
        tracer = None
        # The SDK would wait for a dead collector for longer than a Pod has to stop.
        flushing = threading.Thread(target=provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)
