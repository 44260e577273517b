import http.client
import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import mirrors
from tests.support.mirrors import config_map, mirror
from tests.support.waiting import PATIENCE, condition

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=\"document.title='broken'\">"


@pytest.fixture(scope="module")
def address(stack):
    command = [sys.executable, "-m", "kubebus", "ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | stack.env) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH; install it to test the status page")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        yield browser.new_page()
        browser.close()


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


def test_the_page_follows_the_cluster(cluster, namespace, run_worker, address, page):
    mirrors.install(cluster)
    run_worker(mirrors.WORKER, mirrors.ENV)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": namespace}}
    cluster.apply(secret | {"stringData": {"token": "hunter2"}})
    cluster.apply(mirror(namespace, "needy", source="input"), mirror(namespace, "marked", source=MARKUP))
    condition(cluster, *cluster.apply(mirror(namespace, "leaky", leakSecret="key")), "InternalError")
    finished, complaints = [], []
    page.on("requestfinished", lambda request: finished.append(request))
    page.on("pageerror", lambda error: complaints.append(error))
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

    assert complaints == []
    assert all(request.url.startswith(address) for request in finished)
    received = "".join(request.response().text() for request in list(finished))
    assert "cannot use" in received
    assert "hunter2" not in received and "aHVudGVyMg" not in received
