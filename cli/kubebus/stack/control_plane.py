"""The command lines of etcd, kube-apiserver, kube-controller-manager and nats-server."""

import base64
import json
import os
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path

from kubebus.stack.certificates import certificates
from kubebus.stack.programs import program
from kubebus.stack.state import State, write_private
from kubebus.stack.supervisor import Process, answers, listens
from kubebus_engine import Manifest, dump_yaml

_CONTROLLERS = (
    "garbagecollector,namespace,serviceaccount,deployment,replicaset,statefulset,job,"
    "ttl-after-finished,clusterrole-aggregation,pvc-protection"
)


def kubeconfig_for(name: str, server: str, ca: Path, token: str) -> Manifest:
    """A self-contained kubeconfig: it refers to no other file."""
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(ca.read_bytes()).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


class ControlPlane:
    """One etcd holds every cluster of a stack, each under a prefix of its own."""

    def __init__(self, folder: Path, state: State, *, throwaway: bool = False) -> None:
        self._throwaway = throwaway
        self._folder = folder
        self._state = state
        self.certificates = certificates(folder / "pki")
        self.etcd_url = f"https://127.0.0.1:{state.port('etcd')}"

    def kubeconfig(self, cluster: str = "") -> Path:
        return self._folder / (f"{cluster}.kubeconfig" if cluster else "kubeconfig")

    def server(self, cluster: str = "") -> str:
        return f"https://127.0.0.1:{self._state.port(f'kube-apiserver{cluster}')}"

    def tls(self, *, as_client: bool = False) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.certificates.ca)
        if as_client:
            context.load_cert_chain(self.certificates.cert, self.certificates.key)
        return context

    def etcd(self) -> Process:
        files, peer = self.certificates, f"https://127.0.0.1:{self._state.port('etcd-peer')}"
        flags: dict[str, object] = {
            "data-dir": self._folder / "etcd",
            "listen-client-urls": self.etcd_url,
            "advertise-client-urls": self.etcd_url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "logger": "zap",
            "log-level": "warn",
            # Without it, a watch of a quiet kind fails after 3 s with "Too large resource version".
            # Each notice goes to every kind's cache: at 250ms, an idle stack takes half a core.
            "experimental-watch-progress-notify-interval": "1s",
        }
        if self._throwaway:
            flags["unsafe-no-fsync"] = "true"
        for side in ("", "peer-"):
            flags |= {f"{side}cert-file": files.cert, f"{side}key-file": files.key}
            flags |= {f"{side}trusted-ca-file": files.ca, f"{side}client-cert-auth": "true"}
        return self._process("etcd", "etcd", flags, answers(f"{self.etcd_url}/health", self.tls(as_client=True)))

    def api_server(self, cluster: str = "") -> Process:
        files, server, token = self.certificates, self.server(cluster), self._state.secret(f"admin{cluster}")
        tokens = write_private(self._folder / "pki" / f"tokens{cluster}.csv", f"{token},admin,admin,system:masters\n")
        config = kubeconfig_for(cluster or "kubebus", server, files.ca, token)
        write_private(self.kubeconfig(cluster), dump_yaml(config))
        flags = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": server.rpartition(":")[2],
            "tls-cert-file": files.cert,
            "tls-private-key-file": files.key,
            "etcd-servers": self.etcd_url,
            "etcd-prefix": f"/{cluster or 'registry'}",
            "etcd-cafile": files.ca,
            "etcd-certfile": files.cert,
            "etcd-keyfile": files.key,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-issuer": f"https://{cluster or 'kubernetes'}.default.svc",
            "service-account-key-file": files.signing_key,
            "service-account-signing-key-file": files.signing_key,
            "service-cluster-ip-range": "10.96.0.0/16",
            "allow-privileged": "true",  # as in every real cluster
            "profiling": "false",
            "shutdown-watch-termination-grace-period": "1s",
        }
        if cluster:
            flags["disable-admission-plugins"] = "ServiceAccount"  # no controller manager creates the accounts
            flags["watch-cache"] = "false"  # nothing watches it for long, and idle caches cost CPU
        ready = answers(f"{server}/readyz", self.tls(), token)
        return self._process("kube-apiserver", f"kube-apiserver-{cluster}".rstrip("-"), flags, ready)

    def controller_manager(self) -> Process:
        flags = {
            "kubeconfig": self.kubeconfig(),
            "controllers": _CONTROLLERS,
            "secure-port": 0,
            "leader-elect": "false",
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        return self._process("kube-controller-manager", "kube-controller-manager", flags, lambda: True)

    def nats(self) -> tuple[Process, str]:
        """The server, and a URL that holds its credentials."""
        port, password = self._state.port("nats"), self._state.secret("nats")
        config = {
            "listen": f"127.0.0.1:{port}",
            "jetstream": {"store_dir": str(self._folder / "nats")},
            "authorization": {"user": "kubebus", "password": password},
        }
        path = write_private(self._folder / "nats.conf", json.dumps(config, indent=2, ensure_ascii=False))
        process = self._process("nats-server", "nats", {"config": path}, listens(port))
        return process, f"nats://kubebus:{password}@127.0.0.1:{port}"

    def _process(self, binary: str, name: str, flags: Mapping[str, object], is_ready: Callable[[], bool]) -> Process:
        command: list[str | Path] = [program(binary), *(f"--{flag}={value}" for flag, value in flags.items())]
        # The user's environment is left out: these programs would obey ETCD_*, KUBECONFIG and proxy variables.
        env = {"PATH": os.defpath, "HOME": str(self._folder)}
        if self._throwaway:
            env["GOGC"] = "400"  # fewer garbage collections, for about half as much memory again
        log = self._folder / "logs" / f"{name}.log"
        return Process(binary.removesuffix("-server"), command, log, is_ready, env, stop_seconds=5)
