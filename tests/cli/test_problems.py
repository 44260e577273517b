"""What counts as trouble, for `kubebus status` and the status page."""

from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kubebus.errors import CommandError
from kubebus.insight.overview import Overview, RootState, StreamState, WatchedKind, WatcherState, WorkerState
from kubebus.insight.text import print_overview
from kubebus.ui.history import read_history
from kubebus.ui.problems import service_problems
from kubebus_engine import Key, key_of, kind_of
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.messages import Change, Report, StreamCopies, now
from kubebus_runtime.controller.reports import degraded_children

ROOT = Key("gitlab.com", "GitLab", "code", "forge")
WATCHER = WatcherState(active=["w"], standby=[], changes=0, kinds=[])
WORKER = WorkerState(
    name="routes", replicas=["r"], queued=0, in_flight=0, oldest_wait_seconds=0, deliveries=0, roots={}, overdue=0
)
NO_WATCHER = {"active": [], "kinds": [WatchedKind(kind="Secret", objects=0, error="timed out")]}


def overview(watcher=None, worker=None, copies=3):
    stream = StreamCopies(name="leases", wanted=3, current=copies)
    return Overview(
        watcher=WATCHER.model_copy(update=watcher),
        workers=[WORKER.model_copy(update=worker)],
        roots=[],
        streams=[StreamState.model_validate(stream, from_attributes=True)],
    )


@pytest.mark.parametrize(
    ("changes", "api_server_answers", "texts"),
    [
        ({}, True, []),
        ({"watcher": NO_WATCHER}, True, ["No watcher is active", "Secret cannot be watched"]),
        ({"watcher": NO_WATCHER}, False, []),
        ({"worker": {"replicas": []}}, False, ["No replica of routes"]),
        ({"worker": {"oldest_wait_seconds": 59}}, True, []),
        ({"worker": {"oldest_wait_seconds": 60}}, True, ["routes is behind"]),
        ({"copies": 1}, True, ["The NATS stream leases has 1 of 3 copies"]),
    ],
)
def test_banners(changes, api_server_answers, texts):
    problems = service_problems(overview(**changes), api_server_answers=api_server_answers)
    assert all(problem.text.startswith(text) for problem, text in zip(problems, texts, strict=True))


@pytest.mark.parametrize("copies", [1, 3])
def test_status_shows_a_shortfall_of_copies(copies, capsys):
    print_overview(overview(copies=copies), every_root=False)
    assert (f"leases has {copies} of 3 copies" in capsys.readouterr().out) == (copies < 3)


@pytest.mark.parametrize(
    ("state", "minutes", "degraded", "overdue"),
    [
        ("progressing", 1, [], False),
        ("progressing", 11, [], True),
        ("progressing", 1, [ROOT], True),
        ("ready", 11, [], False),
    ],
)
def test_when_a_root_is_overdue(state, minutes, degraded, overdue):
    empty = {"objects": [], "lists": [], "missing_kinds": [], "children": [], "reason": "", "message": ""}
    report = Report(
        worker="appserver",
        root=ROOT,
        pass_id="1",
        fingerprint="",
        cause=Change(object=ROOT, type="added"),
        state=state,
        since=now() - timedelta(minutes=minutes),
        degraded=degraded,
        **empty,
    )
    root = RootState.of(report)
    assert (root.overdue, root.needs_attention) == (overdue, overdue)


def test_a_deployment_past_its_progress_deadline_is_reported_as_degraded():
    def deployment(name, reason):
        status = {"observedGeneration": 1, "conditions": [{"type": "Progressing", "reason": reason}]}
        metadata = {"name": name, "namespace": "code", "generation": 1}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {}, "status": status}

    children = [deployment("late", "ProgressDeadlineExceeded"), deployment("rolling", "ReplicaSetUpdated")]
    state = PassState()
    for child in children:
        state.remember(kind_of(child), key_of(child), child)
    assert degraded_children([*map(key_of, children), ROOT], state) == [key_of(children[0])]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://me:hunter2@{host}/elsewhere", "HTTP 404"),
        ("http://me:hunter2@{host}/", "not Prometheus"),
        ("me:hunter2@{host}", "not an http"),
        ("https://me:hunter2@{host}", "does not answer"),
    ],
)
async def test_a_wrong_prometheus_is_named_without_its_password(url, cause):
    async def page(_):
        return web.Response(text="<html>")

    application = web.Application()
    application.router.add_get("/api/v1/query_range", page)
    async with TestServer(application, host="127.0.0.1") as server:
        with pytest.raises(CommandError, match=cause) as raised:
            await read_history(url.format(host=f"127.0.0.1:{server.port}"))
    assert "hunter2" not in str(raised.value)
