"""One trace from a change to each API request, as a real OTLP receiver sees it."""

import base64
import contextlib
import os
import subprocess
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import structlog
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from kubebus_engine import Client, Key
from kubebus_runtime.bus.messages import Change, Event, now
from kubebus_runtime.bus.spans import pass_span, publish_span
from kubebus_runtime.process import traces
from tests.connecting.servers import ApiServer
from tests.support import mirrors
from tests.support.services import log_lines, running, wait_until_quiet
from tests.support.waiting import condition, eventually

ROOT = Key("", "ConfigMap", "ns", "a")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def received(receiver):
    def plain(attributes):
        return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}

    return [
        SimpleNamespace(
            name=span.name,
            trace=span.trace_id.hex(),
            id=span.span_id,
            parent=span.parent_span_id,
            failed=span.status.code == span.status.STATUS_CODE_ERROR,
            attributes=plain(batch.resource.attributes) | plain(span.attributes),
        )
        for body in receiver.bodies
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in batch.scope_spans
        for span in scope.spans
    ]


def test_one_trace_runs_from_a_change_to_each_request(stack, cluster, namespace, mirror_crd, receiver):
    value = "correct-horse-battery"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": namespace}}
    env = {
        "KUBEBUS_INSTALLATION": "traced",
        "KUBEBUS_WATCH_NAMESPACES": namespace,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "600000",  # so that only stopping sends the spans
    }
    with running(stack, "watcher", env), running(stack, mirrors.WORKER, mirrors.ENV | env) as worker:
        leaking = mirrors.mirror(namespace, "leaking", leakSecret="s")
        _, leaking = cluster.apply(secret | {"stringData": {"password": value}}, leaking)
        source, root = cluster.apply(
            mirrors.config_map(namespace, "source", a="1"), mirrors.mirror(namespace, source="source")
        )
        condition(cluster, leaking, "InternalError")
        eventually(lambda: mirrors.copied(cluster, namespace) == {"a": "1"})
        wait_until_quiet(worker)
        (source,) = cluster.apply(mirrors.config_map(namespace, "source", a="2"))
        eventually(lambda: mirrors.copied(cluster, namespace) == {"a": "2"})
    spans = received(receiver)

    def only(name, parent):
        (span,) = (each for each in spans if each.name == name and each.parent == parent.id)
        assert span.trace == parent.trace
        return span

    version = source["metadata"]["resourceVersion"]
    (change,) = (each for each in spans if each.attributes.get("kubebus.resource_version") == version)
    assert (change.name, change.parent) == ("modified ConfigMap", b"")
    publish = only("publish mirror", change)
    assert only("queue mirror", publish).attributes["kubebus.root"].endswith(f"{namespace}/{root['metadata']['name']}")
    done = only("pass mirror", publish)
    assert (change.attributes["service.name"], done.attributes["service.name"]) == ("kubebus-watcher", "kubebus-mirror")
    assert (done.attributes["kubebus.outcome"], done.failed) == ("ready", False)
    assert only("get mirrors", done).attributes["http.response.status_code"] == 200
    assert only("patch configmaps", done).attributes["http.request.method"] == "PATCH"
    logged = {line["pass_id"] for line in log_lines(*worker) if line.get("trace_id") == change.trace}
    assert logged == {done.attributes["kubebus.pass_id"]}

    assert any(each.failed and each.attributes.get("kubebus.reason") == "InternalError" for each in spans)
    assert any(each.name == "get secrets" for each in spans)
    everything = b"".join(receiver.bodies)
    assert value.encode() not in everything
    assert base64.b64encode(value.encode()) not in everything


@pytest.fixture
def finished(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(traces, "tracer", provider.get_tracer("test"))
    return exporter.get_finished_spans


def published(root=ROOT, change=None):
    event = Event(root=root, cause=change or Change(object=root, type="added"))
    with publish_span("w", event) as headers:
        return event, headers


def handling(event, headers, delivery=1, age=0):
    metadata = SimpleNamespace(num_delivered=delivery, timestamp=now() - timedelta(seconds=age))
    return pass_span("w", event, SimpleNamespace(headers=headers, metadata=metadata), "id")


def test_all_roots_that_one_change_wakes_share_its_trace(finished):
    change = Change(object=ROOT, type="modified")
    for name in "bc":
        published(ROOT._replace(name=name), change)
    assert [span.name for span in finished()] == ["modified ConfigMap", "publish w", "publish w"]
    assert len({span.context.trace_id for span in finished()}) == 1


@pytest.mark.parametrize(("delivery", "age", "same_trace"), [(1, 3600, True), (2, 1, True), (2, 3600, False)])
def test_a_late_retry_starts_a_trace_that_links_to_the_first(finished, delivery, age, same_trace):
    with handling(*published(), delivery, age):
        pass
    _, publish, *_, done = finished()
    assert (done.context.trace_id == publish.context.trace_id) == same_trace
    assert [link.context.span_id for link in done.links] == ([] if same_trace else [publish.context.span_id])


@pytest.mark.parametrize("headers", [None, {"traceparent": "nonsense"}])
def test_a_message_with_no_trace_starts_one_and_an_exception_is_not_quoted(finished, headers):
    event = Event(root=ROOT, cause=Change(object=ROOT, type="added"))
    with contextlib.suppress(ValueError), handling(event, headers):
        raise ValueError("hunter2")
    (done,) = finished()
    assert (done.parent, done.attributes["error.type"]) == (None, "ValueError")
    assert "hunter2" not in done.to_json()


async def test_any_client_is_traced_inside_a_pass_and_none_outside(finished):
    with ApiServer(serving=None) as api:
        context = {"name": "a", "context": {"cluster": "a"}}
        config = {"clusters": [{"name": "a", "cluster": {"server": api.url}}], "contexts": [context]}
        async with Client(config | {"current-context": "a"}) as client:
            api.answers.append(503)
            with handling(*published()):
                await client.version()
            await client.version()
    requests = [span for span in finished() if span.name == "get version"]
    assert [span.attributes.get("error.type") for span in requests] == ["503", None]
    told = [seen["traceparent"].split("-")[2] if "traceparent" in seen else None for seen in api.seen]
    assert told == [*(f"{span.context.span_id:016x}" for span in requests), None]


ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector.test:4318"}


@pytest.mark.parametrize(
    ("environment", "wanted", "warns"),
    [
        ({"OTEL_SERVICE_NAME": "a", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False, False),
        (ENDPOINT, True, False),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector.test/traces"}, True, False),
        ({"OTEL_TRACES_EXPORTER": "otlp"}, True, False),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "TRUE"}, False, False),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False, False),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "zipkin"}, False, True),
        (ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, False, True),
    ],
)
def test_which_variables_turn_it_on(monkeypatch, environment, wanted, warns):
    monkeypatch.setattr(traces, "log", log := structlog.testing.CapturingLogger())
    assert (traces.is_wanted(environment), bool(log.calls)) == (wanted, warns)


OFF = """
import sys, kubebus.main, kubebus_watcher, kubebus_runtime.controller.consumer
from kubebus_runtime.bus import spans
with spans.traces.exporting_traces("a"), spans.publish_span("w", None) as headers, spans.pass_span("w", None, None, ""):
    spans.describe_pass("ready")
print(headers, [name for name in sys.modules if name.startswith(("opentelemetry", "google.protobuf"))])
"""


def test_off_it_adds_no_header_and_imports_nothing():
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    assert subprocess.check_output([sys.executable, "-c", OFF], env=env, text=True) == "None []\n"
