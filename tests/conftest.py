"""One real stack for each test process: etcd, the API server, NATS and the watcher. Modules start their workers."""

import compileall
import contextlib
import os
import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

from kubebus.blocking import BlockingClient
from kubebus.stack.stack import Stack, StackOptions
from kubebus_engine import Client, Kind
from tests.support.fast import FastTests, was_left_out
from tests.support.nats_container import nats_container
from tests.support.pages import CHECKOUT
from tests.support.services import running
from tests.support.upstream import upstream_crds_installed
from tests.support.upstream_files import UpstreamMissing

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests that use `stack` are split by folder, so the same ones share a stack in the same order in every run.
_SECOND_PROCESS = {"engine", "helm_template", "plan", "routes", "runtime", "safety", "watcher"}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="Only the tests that need no server and no download.")


def pytest_configure(config):
    if config.getoption("--fast"):
        config.pluginmanager.register(FastTests())
    # With PYTHONDONTWRITEBYTECODE set, each process that a test starts would compile our sources again.
    for folder in ("cli", "services", "shared"):
        compileall.compile_dir(CHECKOUT / folder, quiet=2)
    # Whatever a test forgets to pass, it cannot reach the user's own cluster or bus.
    for name in list(os.environ):
        if name.startswith(("KUBEBUS_", "KUBERNETES_SERVICE_")) and name != "KUBEBUS_CACHE_DIR":
            del os.environ[name]
    os.environ["KUBECONFIG"] = "/nonexistent/kubeconfig"
    # A shell's background job ignores SIGINT, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each process starts on its fixed share. The other tests go, a file at a time, to whichever process is free."""
    if not hasattr(config, "workerinput"):  # there is only one process
        return
    shares = {item: _fixed_share(item) for item in items}
    items.sort(key=lambda item: shares[item] or "the rest")
    for item in items:
        item.add_marker(pytest.mark.xdist_group(shares[item] or f"{item.path.parent.name}.{item.path.stem}"))


def _fixed_share(item):
    if "container_nats_url" not in item.fixturenames:  # a module's own fixture named `stack` does not use it
        return None
    return "second" if item.path.parent.name in _SECOND_PROCESS else "first"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(UpstreamMissing):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    if report.skipped and os.environ.get("CI") and not was_left_out(report):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def container_nats_url():
    """NATS in a container where a Docker engine can run it. Otherwise None, and the stack runs the local program."""
    with nats_container() as url:
        yield url


@pytest.fixture(scope="session")
def stack(tmp_path_factory, container_nats_url):
    options = StackOptions(workers=(), nats_url=container_nats_url, throwaway=True)
    with Stack(tmp_path_factory.mktemp("stack"), options) as stack:
        yield stack


@pytest.fixture(scope="session")
def cluster(stack):
    with BlockingClient(stack.kubeconfig, manager="test") as cluster:
        yield cluster


@pytest.fixture
async def client(stack):
    async with Client(stack.kubeconfig) as client:
        yield client


@pytest.fixture(scope="session")
def managed_kubeconfig(stack):
    """A second real API server, started when a test first asks for it."""
    return stack.add_managed_clusters(1)[0]


@pytest.fixture
def namespace(cluster):
    name = f"t-{uuid.uuid4().hex[:8]}"
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    yield name
    cluster.delete(Kind("v1", "Namespace"), name)


@pytest.fixture(scope="module")
def run_worker(stack):
    """`run_worker(name, env, replicas)` gives processes that last until the module ends."""
    with contextlib.ExitStack() as started:
        yield lambda *arguments, **options: started.enter_context(running(stack, *arguments, **options))


@pytest.fixture(scope="module")
def upstream_crds(cluster):
    """`upstream_crds("edp-*", ...)` installs those files in place of our CRDs until the module ends."""
    with contextlib.ExitStack() as installed:
        yield lambda *patterns: installed.enter_context(upstream_crds_installed(cluster, *patterns))
