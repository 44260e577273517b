"""The installation under test. Its services reach the API server through a proxy, with rights that can be revoked."""

import base64
import contextlib
import signal
import subprocess
import sys
from pathlib import Path

from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import SIGNPOST, ChartServer
from kubebus.stack.programs import program
from kubebus.stack.stack import Stack, StackOptions
from kubebus.stack.state import write_private
from kubebus.workers import BUILT_IN
from kubebus_engine import dump_yaml
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.process.settings import ServiceSettings
from tests.chaos import delivery
from tests.chaos.inputs import MARKER, REPOSITORY
from tests.support.nats_servers import nats_servers, recent_nats_server
from tests.support.proxy import FaultyProxy

WORKERS = (*BUILT_IN, "application")
RBAC = "rbac.authorization.k8s.io/v1"
GROUPS = (
    "",
    "apps",
    "batch",
    "networking.k8s.io",
    "argoproj.io",
    "route.openshift.io",
    "v2.edp.epam.com",
    "config.projectsveltos.io",
    "cluster.x-k8s.io",
    "gitlab.com",
    "kubebus.dev",
)
_ALWAYS_GRANTED = ("coordination.k8s.io", "apiextensions.k8s.io", "lib.projectsveltos.io")
# The marker as it is, and as it appears inside base64 at each of the three offsets.
_SPELLINGS = [MARKER.encode(), *(base64.b64encode(MARKER.encode()[skip:])[:32] for skip in range(3))]


def has_marker(text):
    return any(spelling in (text if isinstance(text, bytes) else text.encode()) for spelling in _SPELLINGS)


class World:
    def __init__(self, folder, exits, doomed):
        self.doomed = doomed
        self.destroyed_kinds = set()  # whose objects a fault itself has deleted
        self.former_uids = set()  # of the roots among those
        self.expectations = []
        self.wanted = self.traffic = self.checks = None  # the run sets them
        self.stack = exits.enter_context(Stack(folder, StackOptions(workers=(), watcher=False, managed_clusters=1)))
        self.supervisor = self.stack.supervisor
        # Without its own history of changes, the API server resumes watches from etcd, where compaction bites.
        self.api_server = self.stack.processes("kube-apiserver")[0]
        self.supervisor.stop(self.api_server)
        self.api_server.command.append("--watch-cache=false")
        self.supervisor.start(self.api_server)
        self.cluster = exits.enter_context(BlockingClient(self.stack.kubeconfig, manager="chaos"))
        self.managed = exits.enter_context(BlockingClient(self.stack.managed_kubeconfigs[0]))
        self.charts = exits.enter_context(ChartServer())
        self.charts.publish("3.2.5", "3.2.6")
        self.proxy = self.cluster.run(FaultyProxy(self.stack).__aenter__())
        exits.callback(lambda: self.cluster.run(self.proxy.__aexit__()))
        self._kubeconfig = write_private(folder / "proxied", dump_yaml(self.proxy.kubeconfig(token=self._account())))
        self.services, self.nats, self.logs, self.pauses = [], [], set(), []
        self.bus, self.messages, self.leaked_subjects = None, 0, set()

    def watchers(self):
        return [each for each in self.services if each.name == "watcher"]

    def workers(self):
        return [each for each in self.services if each.name != "watcher"]

    @contextlib.contextmanager
    def down(self, *processes, sig=signal.SIGKILL):
        self.supervisor.stop(*processes, sig=sig)
        yield
        self.supervisor.start(*processes)

    def etcdctl(self, *arguments):
        files = self.stack.control_plane.certificates
        command = [program("etcd").with_name("etcdctl"), f"--endpoints={self.stack.control_plane.etcd_url}"]
        command += [f"--cacert={files.ca}", f"--cert={files.cert}", f"--key={files.key}"]
        return subprocess.run([*command, *arguments], check=True, capture_output=True).stdout

    def expect(self, check, otherwise):
        """The round goes on until `check` is true, and fails with `otherwise` if it never is."""
        self.expectations.append((check, otherwise))

    def unmet(self):
        self.expectations = [each for each in self.expectations if not each[0]()]
        return [otherwise for _, otherwise in self.expectations]

    def queues(self):
        """The state of each queue, to tell a queue that is stuck from a change that was never published."""
        for worker in WORKERS:
            try:
                stream = self.cluster.run(self.bus.js.stream_info(self.bus.queue_stream(worker))).state
                consumer = self.cluster.run(self.bus.queue_info(worker))
            except BUS_ERRORS as error:
                yield f"the {worker} queue: {error!r}"
                continue
            yield (
                f"the {worker} queue: {stream.messages} stored up to {stream.last_seq}, "
                f"delivered up to {consumer.delivered.stream_seq}, {consumer.num_waiting} pulls waiting"
            )

    def grant(self, without=None):
        groups = [group for group in (*GROUPS, *_ALWAYS_GRANTED) if group != without]
        rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
        self.cluster.apply({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": "chaos"}, "rules": rules})

    @contextlib.contextmanager
    def running(self, *, servers=1, without=None):
        """Two of each service, on a NATS of their own."""
        self.nats, url = self._nats(servers)
        env = {"KUBECONFIG": str(self._kubeconfig), "KUBEBUS_NATS_URL": url, "KUBEBUS_NATS_REPLICAS": str(servers)}
        env["PYTHONPATH"] = str(Path(__file__).parents[2])
        # It polls so rarely that a lost event cannot be made up for.
        env |= {"KUBEBUS_APPLICATION_POLL_SECONDS": "3600", "KUBEBUS_APPLICATION_SOURCE_NAMESPACES": delivery.NAMESPACE}
        env["KUBEBUS_APPLICATION_CHECKOUTS"] = f"{REPOSITORY}={SIGNPOST},{delivery.checkout(self.stack.folder)}"
        self.services = [self.stack.service(name, env) for name in ("watcher", *WORKERS) for _ in range(2)]
        for service in self.services if without else ():
            service.command = [sys.executable, "-m", "tests.chaos.broken_build", without, "run", service.name]
        self.logs = {service.log for service in self.services}
        self.supervisor.start(*self.nats)
        self.bus = self.cluster.run(self._tap(url))
        try:
            self.supervisor.start(*self.services)
            yield
        finally:
            self.supervisor.stop(*self.services)
            self.cluster.run(self.bus.close())
            self.supervisor.stop(*self.nats)

    async def _tap(self, url):
        async def inspect(message):
            self.messages += 1
            if has_marker(message.data):
                self.leaked_subjects.add(message.subject)

        bus = Bus(ServiceSettings(nats_url=url), "chaos")
        await bus.connect(patient=True)
        await bus.nats.subscribe(">", cb=inspect)
        return bus

    def _nats(self, count):
        """A cluster runs the version that the manifests ship. A single server is the local one, which may be older."""
        token, binary = self.stack.state.secret("nats"), recent_nats_server() if count > 1 else None
        servers, addresses = nats_servers(self.stack.folder, count, binary, authorization={"token": token})
        return servers, ",".join(f"nats://{token}@{address}" for address in addresses)

    def _account(self):
        self.grant()
        account = {"name": "chaos", "namespace": "kubebus-system"}
        binding = {"apiVersion": RBAC, "kind": "ClusterRoleBinding", "metadata": {"name": "chaos"}}
        binding["roleRef"] = {"apiGroup": RBAC.partition("/")[0], "kind": "ClusterRole", "name": "chaos"}
        binding["subjects"] = [{"kind": "ServiceAccount"} | account]
        self.cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}, binding)
        kubectl = [self.stack.bin / "kubectl", f"--kubeconfig={self.stack.kubeconfig}", "-nkubebus-system"]
        kubectl.append(f"--cache-dir={self.stack.folder / 'kubectl'}")
        return subprocess.check_output([*kubectl, "create", "token", "chaos", "--duration=24h"], text=True).strip()
