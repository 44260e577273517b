"""The local stack: what runs, in which order, and the `stack.json` that describes it."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from kubebus.blocking import BlockingClient
from kubebus.crds import crds_of, install_crds, install_policies
from kubebus.errors import CommandError
from kubebus.stack.control_plane import ControlPlane
from kubebus.stack.programs import KUBEBUS, program
from kubebus.stack.prometheus import Prometheus
from kubebus.stack.state import State, lock_folder, write_private
from kubebus.stack.supervisor import Process, Supervisor, answers
from kubebus.workers import BUILT_IN, built_in_workers, load_worker
from kubebus_engine import Kind, Manifest, kind_of, read_manifests
from kubebus_runtime.api.crds import CRD

_SOURCE_NAMESPACES = "KUBEBUS_APPLICATION_SOURCE_NAMESPACES"
_NAMESPACE = Kind("v1", "Namespace")
_TOOLS = ("kubectl", "helm")
_WEBHOOK = "webhook"  # named among the workers, but its port allows one replica
# Where the stack's own services connect is never taken from the user's environment.
_NOT_INHERITED = ("KUBEBUS_NATS_", "KUBEBUS_HTTP_ADDRESS", "KUBERNETES_SERVICE_")


@dataclass(frozen=True)
class StackOptions:
    workers: tuple[str, ...] = tuple(BUILT_IN)
    replicas: int = 1
    managed_clusters: int = 0
    crds: Path | None = None
    watcher: bool = True
    prometheus: bool = False
    nats_url: str | None = None  # of a server that is running already
    throwaway: bool = False  # faster, but its data may not survive a crash of the machine


class Stack:
    """`with Stack(folder, options) as stack` runs everything, and leaves no process behind."""

    def __init__(self, folder: Path, options: StackOptions, progress: Callable[[str], None] = lambda _: None) -> None:
        self.folder = folder
        self.options = options
        self.bin = folder / "bin"
        self.env: dict[str, str] = {}
        self.managed_kubeconfigs: list[Path] = []
        self.prometheus: Prometheus | None = None
        self._progress = progress
        self._started: Counter[str] = Counter()
        self._ready = False

    def __enter__(self) -> Self:
        crds = self.prepare()
        self._lock = lock_folder(self.folder)
        self.supervisor = Supervisor(self._write_description)
        try:
            self.state = State(self.folder)
            self.control_plane = ControlPlane(self.folder, self.state, throwaway=self.options.throwaway)
            if self.options.prometheus:
                self.prometheus = Prometheus(self.folder, self.state, self.control_plane)
            self._start(*crds)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._ready = False
        try:
            self.supervisor.stop(*(each for each in self.supervisor.processes if each.metrics_url))
        finally:
            self.supervisor.close()
            self._lock.release()

    def prepare(self) -> tuple[list[Manifest], list[Manifest]]:
        """Checks the options and downloads the programs, but starts nothing. Returns our CRDs and the user's."""
        others = [name for name in self.options.workers if name not in (*BUILT_IN, _WEBHOOK, "notifications")]
        workers = built_in_workers() + [load_worker(name) for name in others]
        given = (
            [each for each in read_manifests(self.options.crds) if kind_of(each) == CRD] if self.options.crds else []
        )
        if self.options.crds and not given:
            raise CommandError(f"{self.options.crds} holds no CustomResourceDefinition")
        for name in ("etcd", "kube-apiserver", "kube-controller-manager", *_TOOLS):
            program(name)
        if not self.options.nats_url:
            program("nats-server")
        if self.options.prometheus:
            program("prometheus")
        return crds_of(workers, stand_ins=True), given

    @property
    def kubeconfig(self) -> Path:
        return self.control_plane.kubeconfig()

    @property
    def search_path(self) -> str:
        """A PATH that finds the stack's kubectl and helm first."""
        return f"{self.bin}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    def processes(self, name: str) -> list[Process]:
        return [process for process in self.supervisor.processes if process.name == name]

    def service(self, name: str, env: Mapping[str, str] | None = None) -> Process:
        """A replica of the watcher or of a worker, for `supervisor.start`."""
        self._started[name] += 1
        label = f"{name}-{self._started[name]}"
        address = f"127.0.0.1:{self.state.port(label)}"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        own = {"KUBEBUS_HTTP_ADDRESS": address, "PATH": self.search_path}
        return Process(
            name,
            [*KUBEBUS, "run", name],
            self.folder / "logs" / f"{label}.log",
            answers(f"http://{address}/readyz"),
            inherited | self.env | own | dict(env or {}),
            metrics_url=f"http://{address}/metrics",
            stop_seconds=25,
        )

    def add_managed_clusters(self, count: int) -> list[Path]:
        """Starts more API servers, and returns their kubeconfigs."""
        names = [f"managed-{len(self.managed_kubeconfigs) + number + 1}" for number in range(count)]
        servers = [self.control_plane.api_server(name) for name in names]
        kubeconfigs = [self.control_plane.kubeconfig(name) for name in names]
        self.managed_kubeconfigs += kubeconfigs
        self.supervisor.start(*servers)
        return kubeconfigs

    def _start(self, crds: list[Manifest], given_crds: list[Manifest]) -> None:
        plane, options = self.control_plane, self.options
        self.bin.mkdir(exist_ok=True)
        for tool in _TOOLS:
            (self.bin / tool).unlink(missing_ok=True)
            (self.bin / tool).symlink_to(program(tool))
        self._progress("Starting etcd, NATS and the API server")
        nats, nats_url = ([], options.nats_url) if options.nats_url else self._nats()
        self.env = {"KUBECONFIG": str(self.kubeconfig), "KUBEBUS_NATS_URL": nats_url}
        if self.prometheus:
            self.env["KUBEBUS_PROMETHEUS_URL"] = self.prometheus.url
        self.supervisor.start(plane.etcd(), *nats)
        self.supervisor.start(plane.api_server())
        self._progress("Installing CRDs")
        with BlockingClient(self.kubeconfig) as cluster:
            namespace = os.environ.get("KUBEBUS_NAMESPACE") or "kubebus-system"
            cluster.apply(_NAMESPACE.manifest(namespace))
            cluster.run(install_crds(cluster.client, crds, given_crds))
            cluster.run(install_policies(cluster.client))
            if "application" in options.workers:  # a pipeline's set is in its team's namespace, and its project here
                home = os.environ.get("KUBEBUS_APPLICATION_NAMESPACE") or "argocd"
                cluster.apply(_NAMESPACE.manifest(home))
                self.env[_SOURCE_NAMESPACES] = os.environ.get(_SOURCE_NAMESPACES, "*")
        # After the CRDs: the garbage collector looks for new kinds only twice a minute.
        self.supervisor.start(plane.controller_manager())
        if options.managed_clusters:
            self._progress("Starting the managed clusters")
            self.add_managed_clusters(options.managed_clusters)
        names = ["watcher"] * options.watcher
        names += [name for name in options.workers for _ in range(1 if name == _WEBHOOK else options.replicas)]
        self._progress(f"Starting {', '.join(dict.fromkeys(names))}")
        prometheus = [self.prometheus.process()] if self.prometheus else []
        self.supervisor.start(*map(self.service, names), *prometheus)
        self._ready = True
        self._write_description()

    def _nats(self) -> tuple[list[Process], str]:
        process, url = self.control_plane.nats()
        return [process], url

    def _write_description(self) -> None:
        if not self.folder.exists():
            return
        if self.prometheus:
            self.prometheus.follow(self.supervisor.processes)
        processes = [
            {"name": each.name, "pid": each.pid, "log": str(each.log), "metrics_url": each.metrics_url}
            | _creation_time(each.pid)
            for each in self.supervisor.processes
            if each.popen
        ]
        description = {
            "env": self.env,
            "bin": str(self.bin),
            "managed_kubeconfigs": [str(path) for path in self.managed_kubeconfigs],
            "prometheus_url": self.prometheus.url if self.prometheus else None,
            "processes": processes,
            "supervisor": {"pid": os.getpid()} | _creation_time(os.getpid()),
            "ready": self._ready,
        }
        write_private(self.folder / "stack.json", json.dumps(description, indent=2))


def _creation_time(pid: int) -> dict[str, float]:
    """The system reuses process ids, so `down` checks this too before it sends a signal."""
    try:
        return {"created": psutil.Process(pid).create_time()}
    except psutil.Error:
        return {}
