"""The watcher and a worker as an installation of their own, with a NATS that the test may break."""

import shutil
import signal
import urllib.error

import pytest

from kubebus.stack.control_plane import ControlPlane
from kubebus.stack.state import State, write_private
from kubebus_engine import dump_yaml, key_of
from kubebus_runtime.bus.messages import UNKNOWN, Change, Registration, Report, key_id
from tests.support import mirrors
from tests.support.mirrors import config_map, copied, mirror
from tests.support.proxy import FaultyProxy
from tests.support.services import fetch, log_lines, metric, on_bus, passes, running, wait_until_quiet
from tests.support.waiting import condition, eventually


@pytest.fixture
def nats(stack, tmp_path):
    process, url = ControlPlane(tmp_path, State(tmp_path)).nats()
    stack.supervisor.start(process)
    yield process, url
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


def test_a_standby_takes_over_and_wakes_only_what_changed(stack, cluster, namespace, env, worker):
    with running(stack, "watcher", env, replicas=2) as watchers:
        two_mirrors(cluster, namespace)
        wait_until_quiet(worker)
        (leader,) = (each for each in watchers if metric([each], "kubebus_watcher_leader"))
        before = passes(worker)
        stack.supervisor.stop(leader, sig=signal.SIGKILL)
        cluster.apply(config_map(namespace, "a", value="new"))
        eventually(lambda: copied(cluster, namespace, "a-copy") == {"value": "new"})
        wait_until_quiet(worker)
        assert passes(worker) == before + 1


def test_wiping_nats_loses_nothing(stack, cluster, namespace, env, worker, nats, tmp_path):
    with running(stack, "watcher", env) as (watcher,):
        two_mirrors(cluster, namespace)
        pids = [each.pid for each in (watcher, *worker)]
        stack.supervisor.stop(nats[0], sig=signal.SIGKILL)
        for process in (watcher, *worker):
            eventually(lambda process=process: probe(process, "/readyz").startswith("503"))
        shutil.rmtree(tmp_path / "nats")
        cluster.apply(config_map(namespace, "a", value="new"))
        stack.supervisor.start(nats[0])
        eventually(lambda: copied(cluster, namespace, "a-copy") == {"value": "new"})
        wait_until_quiet(worker)
        cluster.apply(config_map(namespace, "b", value="new"))
        eventually(lambda: copied(cluster, namespace, "b-copy") == {"value": "new"})
        assert [each.pid for each in (watcher, *worker)] == pids
        eventually(lambda: [probe(each, "/readyz") for each in (watcher, *worker)] == ["ok", "ok"])


def test_a_cache_that_is_behind_the_worker_costs_no_pass_and_a_dead_watch_shows(
    stack, cluster, namespace, env, worker, proxy, tmp_path
):
    through_proxy = {"KUBECONFIG": str(write_private(tmp_path / "proxied", dump_yaml(proxy.kubeconfig())))}
    with running(stack, "watcher", env | through_proxy) as (watcher,):
        two_mirrors(cluster, namespace)
        wait_until_quiet(worker)
        before = passes(worker)
        proxy.silence("configmaps")
        cluster.apply(mirror(namespace, "c", source="a"))
        eventually(lambda: any(each.path.endswith("/configmaps/c-copy") for each in list(proxy.requests)))
        wait_until_quiet(worker)
        assert passes(worker) == before + 1

        proxy.cut_watches = True
        proxy.failing = lambda request: 403 if "mirrors" in request.path else None
        cluster.apply(mirror(namespace, "d"))
        eventually(lambda: "503 watches: Mirror.test.kubebus.dev" in probe(watcher, "/readyz"))
        proxy.cut_watches, proxy.failing = False, None
        condition(cluster, mirror(namespace, "d"))
        eventually(lambda: probe(watcher, "/readyz") == "ok")


def test_the_sweep_runs_every_root(stack, cluster, namespace, env, worker):
    with running(stack, "watcher", env | {"KUBEBUS_SWEEP_SECONDS": "1"}):
        two_mirrors(cluster, namespace)
        swept = {f"Mirror {namespace}/{name} sweep" for name in "ab"}
        eventually(lambda: swept <= {line.get("cause") for line in log_lines(*worker)})


def test_a_failed_root_whose_retry_was_lost_runs_again(stack, cluster, namespace, env):
    key = key_of(*cluster.apply(mirror(namespace)))
    with running(stack, mirrors.WORKER, env):

        async def store_a_failure(bus):
            (replica,) = [Registration.model_validate_json(each.value) async for each in bus.entries(bus.replicas)]
            reads = {"objects": [(key, UNKNOWN)], "lists": [], "missing_kinds": [], "children": []}
            ending = {
                "state": "failed",
                "reason": "RequestFailed",
                "message": "",
                "cause": Change(object=key, type="added"),
            }
            report = Report(worker="mirror", root=key, pass_id="p", fingerprint=replica.fingerprint, **reads, **ending)
            await bus.reports.put(key_id("mirror", key), report.model_dump_json().encode())

        on_bus(stack, store_a_failure, nats_url=env["KUBEBUS_NATS_URL"], installation=namespace)
        with running(stack, "watcher", env):
            condition(cluster, mirror(namespace))
