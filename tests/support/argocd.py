"""Real Argo CD components against a local stack, on loopback. The upstream CRDs must be installed."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from kubebus.stack.programs import conda_program
from kubebus.stack.state import free_port, write_private
from kubebus.stack.supervisor import Process, answers, listens
from kubebus_engine import dump_yaml, load_yaml

VERSION = "3.4.3"
# The renderers that this version ships with, as nearly as conda-forge has them.
_RENDERERS = (("helm", "kubernetes-helm", "3.19.0"), ("kustomize", "kustomize", "5.8.1"))
_NEVER_LISTENING = Path(__file__).with_name("never_listening.py")


@contextlib.contextmanager
def applicationset_controller(stack, cluster, namespace, env=None, *, with_repo_server=False):
    with _installation(stack, cluster, namespace, env) as component, contextlib.ExitStack() as started:
        probe = f"127.0.0.1:{free_port()}"
        flags = {"probe-addr": probe, "namespace": namespace}
        flags |= {name: f"127.0.0.1:{free_port()}" for name in ("metrics-addr", "webhook-addr", "argocd-repo-server")}
        if with_repo_server:
            flags["argocd-repo-server"] = started.enter_context(_repo_server(stack, component))["repo-server"]
        with _running(stack, component("applicationset-controller", flags, listens(int(probe.rpartition(":")[2])))):
            yield


@contextlib.contextmanager
def application_controller(stack, cluster, namespace, env=None):
    """With the repo server and Redis. Applications in `namespace` can use the project `default` and file:// URLs."""
    with _installation(stack, cluster, namespace, env) as component, _repo_server(stack, component) as addresses:
        flags = {"namespace": namespace, "commit-server": f"127.0.0.1:{free_port()}", "metrics-port": 0}
        controller = component("application-controller", addresses | flags, lambda: _has_started(controller))
        controller.command = [sys.executable, "-I", _NEVER_LISTENING, *controller.command]
        controller.log.unlink(missing_ok=True)
        with _running(stack, controller):
            yield controller


def with_own_renderers():
    """An environment in which Argo CD uses its own helm and kustomize, and not ours."""
    folders = [str(conda_program(*each).parent) for each in _RENDERERS]
    return {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}


@contextlib.contextmanager
def api_server(stack, cluster, namespace, env=None):
    """Gives its process and its address. It asks for no login."""
    with _installation(stack, cluster, namespace, env) as component, _repo_server(stack, component) as addresses:
        port = free_port()
        flags = {"address": "127.0.0.1", "port": port, "metrics-address": "127.0.0.1", "metrics-port": free_port()}
        flags |= {"namespace": namespace, "dex-server": f"127.0.0.1:{free_port()}", "insecure": 1, "disable-auth": 1}
        server = component("server", addresses | flags, answers(f"http://127.0.0.1:{port}/healthz"))
        with _running(stack, server):
            yield server, f"127.0.0.1:{port}"


@contextlib.contextmanager
def client(stack, cluster, namespace):
    """Gives a function that runs the `argocd` command against its API server, and returns its output.

    With `--core` the command would start that server itself, but it then insists on a Pod for the repo server.
    """
    with api_server(stack, cluster, namespace) as (server, address):

        def run(*arguments):
            command = [server.command[0], f"--server={address}", "--plaintext", *arguments]
            env = server.env | {"ARGOCD_BINARY_NAME": "argocd"}
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        yield run


@contextlib.contextmanager
def _repo_server(stack, component):
    """With Redis. Gives the addresses of both."""
    redis_port, repo_port, repo_metrics = free_port(), free_port(), free_port()
    redis_server = conda_program("redis-server", "redis-server", "8.8.0")
    command = [redis_server, "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
    redis = Process("redis", command, stack.folder / "logs" / "redis.log", listens(redis_port))
    flags = {"redis": f"127.0.0.1:{redis_port}", "address": "127.0.0.1", "port": repo_port}
    flags |= {"metrics-address": "127.0.0.1", "metrics-port": repo_metrics}
    repo_server = component("repo-server", flags, answers(f"http://127.0.0.1:{repo_metrics}/healthz"))
    with _running(stack, redis), _running(stack, repo_server):
        yield {"redis": flags["redis"], "repo-server": f"127.0.0.1:{repo_port}"}


def _has_started(controller):
    # It has no port to ask. This is the last thing that it logs before it takes up Applications.
    return "Starting secretInformer" in controller.log.read_text(errors="replace")


@contextlib.contextmanager
def _running(stack, process):
    try:
        stack.supervisor.start(process)
        yield
    finally:
        stack.supervisor.stop(process)


@contextlib.contextmanager
def _installation(stack, cluster, namespace, extra_env=None):
    def named(name):
        return {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "argocd"}}

    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    projects = [
        {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": named(name), "spec": anything}
        for name in ("default", namespace)
    ]
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"server.secretkey": os.urandom(16).hex()}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": named("argocd-cm")},
        secret | {"metadata": named("argocd-secret")},
        *projects,
    )
    with tempfile.TemporaryDirectory(prefix="argocd-") as home:
        config = load_yaml(stack.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = namespace
        env = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": f"{stack.bin}{os.pathsep}{os.environ['PATH']}",
            "KUBECONFIG": str(write_private(Path(home, "kubeconfig"), dump_yaml(config))),
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
        } | (extra_env or {})

        def component(name, flags, is_ready):
            command = [conda_program("argocd", "argocd-cli", VERSION), *(f"--{k}={v}" for k, v in flags.items())]
            own_env = env | {"ARGOCD_BINARY_NAME": f"argocd-{name}"}
            log = stack.folder / "logs" / f"argocd-{name}.log"
            return Process(f"argocd-{name}", command, log, is_ready, own_env, stop_seconds=2)

        yield component
