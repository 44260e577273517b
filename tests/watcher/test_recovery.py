"""The watcher and a worker as an installation of their own, with a NATS that the test may break."""

import contextlib
import shutil
import signal
import urllib.error

import pytest
from nats.js.errors import APIError

from kubebus.stack.state import write_private
from kubebus_engine import dump_yaml
from tests.support import mirrors
from tests.support.mirrors import config_map, copied, mirror
from tests.support.nats_servers import nats_servers
from tests.support.proxy import FaultyProxy
from tests.support.services import fetch, log_lines, metric, on_bus, running, wait_until_quiet
from tests.support.waiting import condition, eventually


@pytest.fixture
def nats(stack, tmp_path):
    (process,), (address,) = nats_servers(tmp_path, jetstream={"max_file_store": 2**21})
    stack.supervisor.start(process)
    yield process, f"nats://{address}"
    stack.supervisor.stop(process)


@pytest.fixture
def env(cluster, namespace, nats):
    mirrors.install(cluster)
    own = {"KUBEBUS_INSTALLATION": namespace, "KUBEBUS_WATCH_NAMESPACES": namespace, "KUBEBUS_NATS_URL": nats[1]}
    return mirrors.ENV | own


@pytest.fixture
def worker(stack, env):
    with running(stack, mirrors.WORKER, env) as worker:
        yield worker


@pytest.fixture
def proxy(stack, cluster):
    proxy = cluster.run(FaultyProxy(stack).__aenter__())
    yield proxy
    cluster.run(proxy.__aexit__())


def two_mirrors(cluster, namespace):
    cluster.apply(*(config_map(namespace, name, value="old") for name in "ab"))
    for root in cluster.apply(*(mirror(namespace, name, source=name) for name in "ab")):
        condition(cluster, root)


def probe(process, path):
    try:
        return fetch(process.metrics_url.replace("/metrics", path)).strip()
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


def test_wiping_nats_loses_nothing(stack, cluster, namespace, env, worker, nats):
    with running(stack, "watcher", env) as (watcher,):
        two_mirrors(cluster, namespace)
        pids = [each.pid for each in (watcher, *worker)]
        stack.supervisor.stop(nats[0], sig=signal.SIGKILL)
        for process in (watcher, *worker):
            eventually(lambda process=process: probe(process, "/readyz").startswith("503"))
        shutil.rmtree(nats[0].log.with_name("store"))
        cluster.apply(config_map(namespace, "a", value="new"))
        stack.supervisor.start(nats[0])
        eventually(lambda: copied(cluster, namespace, "a-copy") == {"value": "new"})
        wait_until_quiet(worker)
        cluster.apply(config_map(namespace, "b", value="new"))
        eventually(lambda: copied(cluster, namespace, "b-copy") == {"value": "new"})
        assert [each.pid for each in (watcher, *worker)] == pids
        eventually(lambda: [probe(each, "/readyz") for each in (watcher, *worker)] == ["ok", "ok"])


def test_a_dead_watch_of_a_root_kind_shows(stack, cluster, namespace, env, worker, proxy, tmp_path):
    through_proxy = {"KUBECONFIG": str(write_private(tmp_path / "proxied", dump_yaml(proxy.kubeconfig())))}
    with running(stack, "watcher", env | through_proxy) as (watcher,):
        two_mirrors(cluster, namespace)
        proxy.cut_watches = True
        proxy.failing = lambda request: 403 if "mirrors" in request.path else None
        cluster.apply(mirror(namespace, "d"))
        eventually(lambda: "503 watches: Mirror.test.kubebus.dev" in probe(watcher, "/readyz"))
        proxy.cut_watches, proxy.failing = False, None
        condition(cluster, mirror(namespace, "d"))
        eventually(lambda: probe(watcher, "/readyz") == "ok")


def test_at_the_storage_limit_services_say_so_and_then_catch_up(stack, cluster, namespace, env, worker):
    own = {"nats_url": env["KUBEBUS_NATS_URL"], "installation": namespace}

    async def fill(bus):
        await bus.js.add_stream(name="neighbour", subjects=["neighbour"])
        for size in (100_000, 1000, 10):
            with contextlib.suppress(APIError):
                for _ in range(1000):
                    await bus.js.publish("neighbour", b"x" * size)

    with running(stack, "watcher", env) as (watcher,):
        two_mirrors(cluster, namespace)
        services = (watcher, *worker)

        def both_report_it():
            on_bus(stack, fill, **own)  # leases and registrations expire, and leave a little room
            return all("503" in (answer := probe(each, "/readyz")) and "max_file_store" in answer for each in services)

        eventually(both_report_it)
        cluster.apply(config_map(namespace, "a", value="new"))
        for each in services:
            assert "NATS is out of storage" in [line["event"] for line in log_lines(each)]
        eventually(lambda: both_report_it() and metric(services, "kubebus_bus_full") == 2)
        on_bus(stack, lambda bus: bus.js.delete_stream("neighbour"), **own)
        eventually(lambda: copied(cluster, namespace, "a-copy") == {"value": "new"})
        eventually(lambda: [probe(each, "/readyz") for each in services] == ["ok", "ok"])
