"""Each fault is a context manager: it begins on entry and has ended on exit."""

import contextlib
import json
import os
import shutil
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.measure import at_once
from kubebus.blocking import wait_for
from kubebus.crds import crds_of, install_crds
from kubebus.workers import BUILT_IN, built_in_workers
from kubebus_applicationset.models import CDPipeline
from kubebus_runtime.api.crds import CRD
from kubebus_runtime.bus.bus import BUS_ERRORS, LEASE_SECONDS
from kubebus_runtime.bus.messages import key_id
from kubebus_runtime.process.settings import ServiceSettings
from kubebus_watcher.replication import Replication
from tests.applicationset.pipelines import Inputs
from tests.chaos.inputs import DELIVERY, PIPELINES
from tests.chaos.restores import etcd_restored, orphaned_while_down, roots_restored
from tests.chaos.world import GROUPS
from tests.support.services import metric
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Fault:
    """Faults with different targets may be injected together, in the order of FAULTS."""

    name: str
    inject: Callable
    target: str
    seconds: float = 3
    weight: float = 1
    recovery_seconds: float = 30
    spares: str = ""  # what must be left alone meanwhile, or the fault would have no effect
    alone: bool = False  # with no other fault, and with no input added or removed in its round

    def fits_with(self, other):
        if self.alone or other.alone:
            return False
        return self.target not in (other.target, other.spares) and other.target != self.spares


def _worker(world, random):
    return random.choice(world.workers())


def _active_watcher(world, _random):
    watchers = world.watchers()
    return eventually(lambda: [each for each in watchers if metric([each], "kubebus_watcher_leader")])[0]


def _killed(choose):
    @contextlib.contextmanager
    def inject(world, random):
        process = choose(world, random)
        time.sleep(random.uniform(0, 1))
        os.kill(process.pid, signal.SIGKILL)  # the supervisor starts it again
        yield

    return inject


def _paused(choose):
    @contextlib.contextmanager
    def inject(world, random):
        process = choose(world, random)
        if process.name != "watcher":  # best in the middle of a pass
            wait_for(lambda: metric([process], "kubebus_passes_running"), 2, every=0.005)
        started = time.time()
        os.kill(process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(process.pid, signal.SIGCONT)
            world.pauses.append((process.log, started, time.time()))

    return inject


@contextlib.contextmanager
def _api_server_restarted(world, _random):
    # A controller manager that stays up can back off for a minute, and the appserver waits for its Job controller.
    with world.down(*world.stack.processes("kube-controller-manager")), world.down(world.api_server):
        yield


def _nats_restarted(world, random):
    return world.down(*world.nats, sig=random.choice([signal.SIGKILL, signal.SIGINT]))


@contextlib.contextmanager
def _nats_wiped(world, _random):
    with world.down(*world.nats):
        for server in world.nats:
            shutil.rmtree(server.log.with_name("store"))
        yield


def _stream_leader(world, random):
    stream = random.choice(["KV_kubebus_leases", "KV_kubebus_reports", *map(world.bus.queue_stream, BUILT_IN)])

    def leader():
        with contextlib.suppress(*BUS_ERRORS):
            return world.cluster.run(world.bus.js.stream_info(stream)).cluster.leader

    name = eventually(leader)
    return next(server for server in world.nats if server.name == name)


def _nats_leader_killed(world, random):
    return world.down(_stream_leader(world, random))


@contextlib.contextmanager
def _nats_server_wiped(world, random):
    """As when a Pod with an emptyDir is replaced: the server comes back under its name, with nothing."""
    with world.down(server := _stream_leader(world, random)):
        shutil.rmtree(server.log.with_name("store"))
    replication = Replication(world.bus, ServiceSettings(), time.monotonic)

    def has_every_copy():
        world.cluster.run(replication.check([], BUILT_IN))
        return all(stream.current == len(world.nats) for stream in replication.streams)

    world.expect(has_every_copy, "the wiped server has not got its copies back")
    yield


@contextlib.contextmanager
def _malformed_messages(world, random):
    real = key_id("applicationset", CDPipeline.KIND.key(random.choice(PIPELINES), DELIVERY.namespace))
    for subject in (real, f"{random.choice(list(BUILT_IN))}.nobody"):
        body = random.choice([b"", b"\xff\x00", b'{"root": 5}', b"[" * 5000])
        world.cluster.run(world.bus.nats.publish(f"kubebus.work.{subject}", body))
    yield


@contextlib.contextmanager
def _proxy_set(world, **settings):
    before = {name: getattr(world.proxy, name) for name in settings}
    vars(world.proxy).update(settings)
    yield
    vars(world.proxy).update(before)


def _refusing(status):
    def inject(world, random):
        share, dice = random.choice([0.3, 1.0]), type(random)(random.random())
        return _proxy_set(world, failing=lambda _: status if dice.random() < share else None)

    return inject


@contextlib.contextmanager
def _silent_watches(world, _random):
    world.proxy.silence()
    world.expect(lambda: not world.proxy.has_silent_watches, "a silent watch is still open")
    yield


@contextlib.contextmanager
def _compacted(world, _random):
    before = world.proxy.expired_watches
    with _proxy_set(world, cut_watches=True):  # so that they fall behind
        yield
        status = json.loads(world.etcdctl("endpoint", "status", "-wjson"))
        world.etcdctl("compact", str(status[0]["Status"]["header"]["revision"]))
    world.expect(lambda: world.proxy.expired_watches > before, "no watch has had a 410 yet")


@contextlib.contextmanager
def _route_crd_removed(world, _random):
    name = "routes.route.openshift.io"
    world.cluster.delete(CRD, name)
    eventually(lambda: world.cluster.get(CRD, name) is None)
    world.destroyed_kinds.add("Route")
    yield
    crds = [crd for crd in crds_of(built_in_workers(), stand_ins=True) if crd["metadata"]["name"] == name]
    world.cluster.run(install_crds(world.cluster.client, crds))


@contextlib.contextmanager
def _permission_revoked(world, random):
    world.grant(without=random.choice(GROUPS))
    yield
    world.grant()


@contextlib.contextmanager
def _always_failing(world, _random):
    """They go on failing for the rest of the run. The fault ends when each has failed once."""
    world.proxy.failing = lambda request: 403 if "/namespaces/doomed/codebases" in request.path else None
    world.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "doomed"}})
    pipelines = (Inputs("doomed").pipeline("app", name=f"p{number}") for number in range(world.doomed))
    world.cluster.run(at_once(world.cluster.client.create, pipelines, 4))
    watchers = world.watchers()
    eventually(lambda: metric(watchers, "kubebus_roots", state="failed") >= world.doomed, 600, every=1)
    yield


_PAST_THE_LEASE = LEASE_SECONDS + 2
NATS_LEADER_KILLED = Fault("NATS leader killed", _nats_leader_killed, "nats", weight=4)
NATS_SERVER_WIPED = Fault("one NATS server of three wiped", _nats_server_wiped, "nats", weight=4)
NEED_A_NATS_CLUSTER = (NATS_LEADER_KILLED, NATS_SERVER_WIPED)
RESTORES = (
    Fault("roots restored with new UIDs", roots_restored, "roots", weight=0.3, alone=True),
    Fault("orphan deletion with the workers down", orphaned_while_down, "roots", weight=0.3, alone=True),
    Fault("etcd restored", etcd_restored(restart_api_server=False), "etcd", weight=0.3, alone=True),
)
ALWAYS_FAILING = Fault("objects that always fail", _always_failing, "proxy")
SILENT_WATCHES = Fault("watches go silent", _silent_watches, "proxy", recovery_seconds=90)
FAULTS = (
    Fault("malformed messages", _malformed_messages, "queue"),
    Fault("Route CRD removed", _route_crd_removed, "crd", weight=0.7),
    Fault("permission revoked", _permission_revoked, "rights"),
    Fault("watcher paused", _paused(_active_watcher), "watcher", _PAST_THE_LEASE, 0.5),
    Fault("watcher killed", _killed(_active_watcher), "watcher"),
    Fault("worker paused", _paused(_worker), "worker", _PAST_THE_LEASE, 0.7),
    Fault("worker killed", _killed(_worker), "worker", weight=2),
    *NEED_A_NATS_CLUSTER,
    Fault("NATS restarted", _nats_restarted, "nats"),
    Fault("NATS wiped", _nats_wiped, "nats"),
    Fault("HTTP 429", _refusing(429), "proxy"),
    Fault("HTTP 500", _refusing(500), "proxy"),
    Fault("watches cut mid-line", lambda world, _: _proxy_set(world, cut_watches=True), "proxy"),
    Fault("etcd compacted", _compacted, "proxy", spares="watcher"),  # a new leader lists afresh
    Fault("API server restarted", _api_server_restarted, "proxy", 1, 0.5),
    *RESTORES,
    Fault("etcd restored, API server restarted", etcd_restored(restart_api_server=True), "etcd", 1, 0.3, alone=True),
)
