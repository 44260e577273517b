"""The status page, in a real browser."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from kubebus.stack.control_plane import ControlPlane, kubeconfig_for
from kubebus.stack.prometheus import Prometheus
from kubebus.stack.state import State, write_private
from kubebus.stack.supervisor import Supervisor
from kubebus_applicationset.promotions.promotion import RECORD, Promotion
from kubebus_engine import Key, with_metadata
from kubebus_helm_template.models import ClusterSummary
from kubebus_runtime import owner_reference
from kubebus_runtime.bus.messages import Change, Report, key_id, now
from kubebus_runtime.process.settings import ServiceSettings
from tests.applicationset.delivery import MANUAL, World, inputs
from tests.runtime.mirror import Mirror
from tests.support import mirrors
from tests.support.browser import MARKUP
from tests.support.mirrors import config_map, mirror
from tests.support.services import ask_for_pass, fetch, running, with_bus
from tests.support.waiting import condition, eventually

GREEN = "rgb(19, 107, 56)"
PHONE = {"width": 390, "height": 800}


@contextlib.contextmanager
def serving(env):
    command = [sys.executable, "-m", "kubebus", "ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | env) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGCONT)
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="module")
def prometheus(stack):
    prometheus = Prometheus(stack.folder, stack.state, stack.control_plane)
    prometheus.follow(stack.supervisor.processes)
    stack.supervisor.start(process := prometheus.process())
    yield prometheus
    stack.supervisor.stop(process)


@pytest.fixture(scope="module")
def server(stack, prometheus):
    with serving(stack.env | {"KUBEBUS_PROMETHEUS_URL": prometheus.url}) as server:
        yield server


@pytest.fixture(scope="module")
def address(server):
    return server[1]


@pytest.fixture(scope="module")
def worker(stack, cluster, prometheus):
    mirrors.install(cluster)
    with running(stack, mirrors.WORKER, mirrors.ENV) as processes:
        prometheus.follow(stack.supervisor.processes)
        yield processes


@pytest.fixture
def nats_of_its_own(tmp_path):
    plane = ControlPlane(tmp_path, State(tmp_path))
    nats, url = plane.nats()
    with contextlib.closing(Supervisor()) as supervisor:
        supervisor.start(nats)
        yield supervisor, plane, nats, url


def in_a_thread(function, *arguments):
    """Playwright keeps an event loop running in this thread, so code that starts its own needs another."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def green_texts(page, within="body *"):
    script = "(nodes, green) => nodes.filter((n) => getComputedStyle(n).color === green).map((n) => n.textContent)"
    return page.locator(within).evaluate_all(script, GREEN)


def answer(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=10)
    try:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("127.0.0.1", 200), ("example.com", 403), ("localhost.example.com:80", 403), ("", 403)],
)
def test_only_its_own_host_name_is_answered(address, host, status):
    assert [answer(address, path, Host=host) for path in ("/", "/api/overview")] == [status, status]


def test_it_is_read_only_and_on_loopback(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    assert answer(address, "/api/overview", "POST") == 405
    assert answer(address, "/server.py") == 404
    assert answer(address, "/api/explanation") == 400


def test_the_page_follows_the_cluster(cluster, namespace, worker, address, page):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": namespace}}
    cluster.apply(secret | {"stringData": {"token": "hunter2"}})
    cluster.apply(mirror(namespace, "needy", source="input"), mirror(namespace, "marked", source=MARKUP))
    condition(cluster, *cluster.apply(mirror(namespace, "leaky", leakSecret="key")), "InternalError")
    finished, complaints = [], []
    page.on("requestfinished", lambda request: finished.append(request))
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(address)
    page.get_by_label("Filter roots").fill(namespace)
    rows, detail = page.locator(".root"), page.locator("#explanation")
    expect(rows.locator(".badge")).to_have_text(["failed", "waiting", "waiting"])
    expect(page.locator("#watcher")).to_contain_text("1 active")

    rows.filter(has_text="marked").click()
    expect(detail.locator(".notice")).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (0, "kubebus")

    rows.filter(has_text="leaky").click()
    detail.get_by_role("link", name=f"Secret {namespace}/key").first.click()
    expect(detail.locator("li")).to_have_text(f"Mirror {namespace}/leakyfailedread it")
    expect(page.locator("#tree li")).to_have_text(f"Secret {namespace}/key")

    rows.filter(has_text="needy").click()
    expect(detail.locator("li")).to_have_text(f"ConfigMap {namespace}/inputabsent")
    cluster.apply(config_map(namespace, "input", a="1"))
    expect(page.locator("#changes")).not_to_have_text("0.0 changes/s")
    expect(page.locator(".lane", has_text="mirror").locator(".moving")).to_contain_text("passes/s")
    expect(rows.filter(has_text="needy").locator(".badge")).to_have_text("ready")
    expect(detail).to_contain_text(f"Woken byConfigMap {namespace}/input added")
    expect(page.locator("#tree li li")).to_have_text(f"ConfigMap {namespace}/needy-copy")

    passes, _, *times = (page.locator("figure").nth(index) for index in range(4))
    expect(passes.locator(".legend")).to_contain_text(re.compile(r"failed [1-9].*waiting [1-9].*ready [1-9].*no data"))
    expect(passes.locator("rect.failed").first).to_be_visible()
    for chart in times:
        expect(chart.locator(".legend")).to_contain_text(re.compile(r"p50 up to [\d.]+ m?s"))
    assert json.loads(fetch(f"{address}api/history"))["queued"].keys() >= {"mirror"}

    assert complaints == []
    assert all(request.url.startswith(address) for request in finished)
    received = "".join(request.response().text() for request in list(finished))
    assert "cannot use" in received
    assert "hunter2" not in received and "aHVudGVyMg" not in received


def test_the_view_is_in_the_url_and_focus_follows_it(cluster, namespace, worker, address, page):
    cluster.apply(mirror(namespace, "a", source="lost-key"), mirror(namespace, "b", source="other"))
    page.goto(address)
    search, rows, detail = page.get_by_label("Filter roots"), page.locator(".root"), page.locator("#detail")
    search.press_sequentially(f"{namespace} LOST-key")  # the second word is only in a message
    expect(rows.locator(".name")).to_have_text([f"Mirror {namespace}/a"])
    page.reload()
    expect(search).to_have_value(f"{namespace} LOST-key")
    expect(rows).to_have_count(1)
    search.fill(namespace)
    expect(rows).to_have_count(2)

    # The focused row changes, and changes places with the other.
    first = rows.filter(has_text=f"{namespace}/a")
    first.focus()
    cluster.apply(config_map(namespace, "lost-key"))
    expect(rows.locator(".badge")).to_have_text(["waiting", "ready"])
    expect(first).to_be_focused()

    page.keyboard.press("Enter")
    expect(detail).to_be_focused()
    expect(detail.locator("h2")).to_have_text(f"Mirror {namespace}/a")
    link = detail.locator("dd a")
    link.focus()
    expect(detail.locator("dl")).not_to_have_text(detail.locator("dl").text_content())  # the ages have moved on
    expect(link).to_be_focused()
    for each in (link, first.locator(".name")):
        expect(each).to_have_css("text-decoration-line", "underline")
    page.keyboard.press("Escape")
    expect(first).to_be_focused()

    page.go_back()
    expect(detail).to_contain_text("Choose a root")
    expect(search).to_have_value(namespace)
    page.go_back()
    expect(search).to_have_value(f"{namespace} LOST-key")
    page.go_back()
    expect(search).to_have_value("")


def test_a_paused_root_keeps_its_tree_and_a_phone_shows_it(cluster, namespace, worker, address, page):
    copies = [f"{'long-' * 12}{number}" for number in range(7)]  # in another namespace, so with no owner reference
    (root,) = cluster.apply(mirror(namespace, namespace, copies=copies, copyNamespace="default"))
    condition(cluster, root)
    cluster.patch(Mirror.KIND, namespace, namespace, {"metadata": {"annotations": {"kubebus.dev/paused": "true"}}})
    page.set_viewport_size(PHONE)
    page.goto(f"{address}?filter={namespace}+paused")
    page.locator(".root").click()
    expect(page.locator("#explanation h2")).to_be_in_viewport(ratio=1)
    expect(page.locator("#tree li li a", has_text="ConfigMap default/")).to_have_count(len(copies))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    edges = page.locator("#detail .badge").evaluate_all(
        "(all) => all.map((each) => each.getBoundingClientRect().right)"
    )
    assert 0 < max(edges) < PHONE["width"]
    cluster.patch(Mirror.KIND, namespace, namespace, {"metadata": {"annotations": {"kubebus.dev/paused": None}}})


def test_the_grid_shows_each_cluster_under_each_profile(cluster, namespace, address, page):
    def summary(profile, on, status, message=""):
        metadata = {"name": f"{profile}-sveltos-{on}", "namespace": namespace}
        metadata["labels"] = {"projectsveltos.io/cluster-profile-name": profile}
        spec = {"clusterNamespace": namespace, "clusterName": on, "clusterType": "Sveltos"}
        kind = ClusterSummary.KIND
        cluster.apply({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec})
        release = {"releaseName": "app", "releaseNamespace": "apps", "status": "Managing", "chartVersion": "1.2.3"}
        features = [{"featureID": "Helm", "status": status, "failureMessage": message}]
        stored = {"featureSummaries": features, "helmReleaseSummaries": [release]}
        cluster.patch(kind, metadata["name"], namespace, {"status": stored}, "status")

    summary("dns", "north", "Provisioned")
    summary("dns", "south", "Provisioned")
    summary("web", "south", "Failed", MARKUP)
    page.goto(address)
    rows = page.locator("#grid tbody tr", has_text=namespace)
    expect(rows).to_have_text([f"{namespace}/southProvisioned1.2.3Failed1.2.3", f"{namespace}/northProvisioned1.2.3"])
    expect(page.locator("#grid thead")).to_contain_text("web0 of 1 done, 1 failed")
    failed = rows.get_by_role("link", name="Failed")
    assert MARKUP in failed.get_attribute("title")
    failed.click()
    expect(page.locator("#explanation h2")).to_have_text(f"ClusterSummary {namespace}/web-sveltos-south")


def test_a_pipeline_shows_its_tags_and_leads_down_to_its_workloads(cluster, namespace, address, page):
    gate = {"qualityGates": [MANUAL | {"stepName": MARKUP}]}

    def delivered():
        world = World(*inputs(("dev", {"triggerType": "Auto"}), ("prod", gate)))
        world.build(api="v1")
        world.ask("prod", {"api": "v1"})
        return world.run.objects.values()

    for each in in_a_thread(delivered):
        if each["kind"] in ("CDPipeline", "Stage", "Promotion", "ApplicationSet", "Application"):
            annotations = {
                name: text for name, text in each["metadata"].get("annotations", {}).items() if name != RECORD
            }
            metadata = {"name": each["metadata"]["name"], "labels": each["metadata"].get("labels", {})}
            copy = each | {"metadata": metadata | {"namespace": namespace, "annotations": annotations}}
            if "requestedBy" in copy["spec"]:
                copy["spec"] = copy["spec"] | {"requestedBy": "admin"}
            (made,) = cluster.apply(copy)
            if each["kind"] == "Promotion":
                cluster.patch(Promotion.KIND, metadata["name"], namespace, {"status": each["status"]}, "status")
            elif metadata["name"] == "demo-prod-api":
                workload = config_map(namespace, "workload", a="1")
                cluster.apply(with_metadata(workload, ownerReferences=[owner_reference(made)]))

    page.goto(f"{address}?filter={namespace}")
    rows = page.locator("#stages table", has_text=namespace).locator("tbody tr")
    expect(rows.nth(0).locator(".badge")).to_have_text(["Succeeded", "AwaitingApproval"])
    expect(rows.nth(0)).to_contain_text(f"admin✓ deploy → {MARKUP}")
    expect(rows.nth(1).locator("td")).to_have_text(
        [re.compile("v1 Healthyverified"), re.compile("Healthynot verified")]
    )
    expect(rows.nth(2).locator("td")).to_have_text(["not deployed"] * 2)
    assert page.locator("img").count() == 0
    rows.nth(1).get_by_role("link").last.click()
    expect(page.locator("#explanation h2")).to_have_text(f"Application {namespace}/demo-prod-api")
    expect(page.locator("#tree li li")).to_have_text(f"ConfigMap {namespace}/workload")


def test_a_roots_age_outlasts_its_passes_and_restarts_with_its_state(stack, cluster, namespace, worker, address):
    def reported(check):
        def find():
            roots = json.loads(fetch(f"{address}api/overview?search={namespace}"))["roots"]
            return roots and check(roots[0]) and roots[0]

        return eventually(find)

    (root,) = cluster.apply(mirror(namespace, source="input"))
    first = reported(lambda each: each["state"] == "waiting")
    in_a_thread(ask_for_pass, stack, "mirror", root)
    assert reported(lambda each: each["finished_at"] != first["finished_at"])["since"] == first["since"]
    cluster.apply(mirror(namespace, source="input", metadata={"annotations": {"kubebus.dev/paused": "true"}}))
    assert reported(lambda each: each["state"] == "paused")["since"] > first["since"]
    cluster.apply(config_map(namespace, "input"), mirror(namespace, source="input"))
    assert reported(lambda each: each["state"] == "ready")["since"] == condition(cluster, root)["lastTransitionTime"]


def test_neither_a_hanging_server_nor_a_stopped_worker_looks_well(stack, cluster, namespace, worker, server, page):
    process, address = server
    condition(cluster, *cluster.apply(mirror(namespace)))
    page.clock.install()
    page.goto(f"{address}?filter={namespace}")
    eventually(lambda: green_texts(page, ".root .badge") == ["ready"])

    process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: page.clock.fast_forward(9000) or page.locator("#verdict").text_content() == "stale")
        expect(page.locator("#age")).to_have_text(re.compile(r"data is \d+s old"))
        assert green_texts(page) == []
    finally:
        process.send_signal(signal.SIGCONT)
    eventually(lambda: green_texts(page, ".root .badge") == ["ready"])

    stack.supervisor.stop(*worker)
    try:
        expect(page.get_by_role("alert")).to_contain_text("No replica of mirror is active")
        expect(page.locator(".lane", has_text="mirror")).to_contain_text("in flight")
        assert green_texts(page, ".root *, header *, .lane:has-text('mirror') *") == []
    finally:
        stack.supervisor.start(*worker)


def test_it_names_an_overdue_root_a_silent_api_server_and_a_lost_nats(tmp_path, nats_of_its_own, page):
    supervisor, plane, nats, url = nats_of_its_own
    root, deployment = Key("gitlab.com", "GitLab", "code", "forge"), Key("apps", "Deployment", "code", "puma")
    report = Report(
        worker="appserver",
        root=root,
        pass_id="1",
        fingerprint="",
        cause=Change(object=root, type="added"),
        state="progressing",
        reason="Migrating",
        message="",
        objects=[],
        lists=[],
        missing_kinds=[],
        children=[deployment],
        since=now() - timedelta(minutes=5),
        degraded=[deployment],
    )

    async def store(bus):
        await bus.ensure_shared()
        await bus.reports.put(key_id("appserver", root), report.model_dump_json().encode())

    with socket.create_server(("127.0.0.1", 0)) as silent:
        in_a_thread(with_bus, ServiceSettings(nats_url=url), store)
        config = kubeconfig_for("silent", f"https://127.0.0.1:{silent.getsockname()[1]}", plane.certificates.ca, "t")
        env = {"KUBEBUS_NATS_URL": url, "KUBECONFIG": str(write_private(tmp_path / "config", json.dumps(config)))}
        with serving(env) as (_, address):
            page.goto(address)
            alert = page.get_by_role("alert")
            expect(page.locator(".root")).to_contain_text(
                re.compile(r"overdue.*for \d+m.*Degraded: Deployment code/puma")
            )
            expect(page.locator("#charts")).to_contain_text("KUBEBUS_PROMETHEUS_URL")
            expect(alert).to_contain_text(re.compile(r"Cannot reach the API server since \d"))
            expect(page.locator("#cluster.down")).to_contain_text("cannot be reached")
            expect(alert).not_to_contain_text("watcher")

            supervisor.stop(nats)
            expect(alert).to_contain_text(re.compile(r"Cannot reach NATS since \d"))
            expect(alert).not_to_contain_text("password")
            expect(page.locator("#verdict")).to_have_text("stale")
            supervisor.start(nats)
            expect(alert).not_to_contain_text("NATS")
