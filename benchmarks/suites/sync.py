"""A first sync of many ConfigMaps, against Argo CD and against kubectl. Ours is timed as a whole command."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Bench
from kubebus.blocking import wait_for
from kubebus_engine import App, Client, Engine, Kind, dig, dump_yaml, read_manifests
from tests.support import argocd
from tests.support.upstream import upstream_crds_installed

APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
CONFIG_MAP = Kind("v1", "ConfigMap")
_ARGO_NAMESPACE = "bench-argocd"
_ARGO_PATIENCE = 150


def run(bench: Bench) -> dict[str, float]:
    few, many = bench.size(500), bench.size(2000)
    with tempfile.TemporaryDirectory(prefix="kubebus-sync-") as temporary:
        small, large = _repository(Path(temporary, "small"), few), _repository(Path(temporary, "large"), many)
        # Argo CD goes first, while its cache has the least to load.
        with upstream_crds_installed(bench.cluster, "argocd-applications", "argocd-appprojects"):
            argo = bench.take_turns(
                {
                    "kubebus": lambda run: _kubebus(bench, small, f"few-ours-{run}", few),
                    "argocd": lambda run: _argocd(bench, small, f"few-argocd-{run}", few),
                }
            )
        kubectl = bench.take_turns(
            {
                "kubebus": lambda run: _kubebus(bench, large, f"ours-{run}", many),
                "kubectl": lambda run: _kubectl(bench, large, f"kubectl-{run}", many),
            }
        )
        requests = asyncio.run(_unchanged_round(bench, large, "ours-0"))
    return {
        "sync_vs_argocd": argo["argocd"] / argo["kubebus"],
        "sync_500_seconds": argo["kubebus"],
        "sync_500_argocd_seconds": argo["argocd"],
        "sync_vs_kubectl": kubectl["kubectl"] / kubectl["kubebus"],
        "sync_2000_seconds": kubectl["kubebus"],
        "sync_2000_kubectl_seconds": kubectl["kubectl"],
        "sync_unchanged_round_requests": requests,
    }


def _repository(folder: Path, count: int) -> Path:
    folder.mkdir()
    maps = (
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"map-{number}"}, "data": {"n": str(number)}}
        for number in range(count)
    )
    (folder / "maps.yaml").write_text("---\n".join(map(dump_yaml, maps)))
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the maps", "--no-gpg-sign"]):
        subprocess.run([*git, *arguments], check=True)
    return folder


def _kubebus(bench: Bench, folder: Path, namespace: str, count: int) -> float:
    return _command(bench, [sys.executable, "-m", "kubebus", "sync", str(folder), "--app", namespace], namespace, count)


def _kubectl(bench: Bench, folder: Path, namespace: str, count: int) -> float:
    apply = ["apply", "--server-side", "-f", str(folder), "--cache-dir", str(bench.stack.folder / "kubectl-cache")]
    return _command(bench, [str(bench.stack.bin / "kubectl"), *apply], namespace, count)


def _command(bench: Bench, command: list[str], namespace: str, count: int) -> float:
    _create_namespace(bench, namespace)
    env = os.environ | {"KUBECONFIG": str(bench.stack.kubeconfig)}
    started = time.monotonic()
    done = subprocess.run([*command, "-n", namespace], env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr}")
    _check(bench, namespace, count)
    return seconds


def _argocd(bench: Bench, folder: Path, namespace: str, count: int) -> float:
    """From the request to its success. Argo CD runs only for its turn, and has compared the app beforehand."""
    _create_namespace(bench, namespace)
    spec = {
        "project": "default",
        "source": {"repoURL": folder.as_uri(), "path": ".", "targetRevision": "HEAD"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
    }
    metadata = {"name": namespace, "namespace": _ARGO_NAMESPACE}

    def await_status(wanted: str, *path: str) -> None:
        def status() -> object:
            return dig(bench.cluster.get(APPLICATION, namespace, _ARGO_NAMESPACE), "status")

        if not wait_for(lambda: dig(status(), *path) == wanted, _ARGO_PATIENCE, every=0.25):
            raise RuntimeError(f"Argo CD never reported {wanted}: {str(status())[:2000]}")

    with argocd.application_controller(bench.stack, bench.cluster, _ARGO_NAMESPACE):
        bench.cluster.apply(
            {"apiVersion": APPLICATION.api_version, "kind": APPLICATION.kind, "metadata": metadata, "spec": spec}
        )
        await_status("OutOfSync", "sync", "status")
        started = time.monotonic()
        bench.cluster.patch(APPLICATION, namespace, _ARGO_NAMESPACE, {"operation": {"sync": {}}})
        await_status("Succeeded", "operationState", "phase")
        seconds = time.monotonic() - started
    bench.cluster.delete(APPLICATION, namespace, _ARGO_NAMESPACE)
    _check(bench, namespace, count)
    return seconds


async def _unchanged_round(bench: Bench, folder: Path, namespace: str) -> int:
    """The requests of a sync on a running cache, which is what a round of `--watch` is. Watches do not count."""
    async with Client(bench.stack.kubeconfig) as client:
        engine, verbs = Engine(client), list[str]()
        stop = await engine.run()
        try:
            targets, app = read_manifests(folder), App(namespace, namespace)
            await engine.sync(targets, app)
            client.on_request(lambda request: verbs.append(request.verb))
            if not (state := await engine.sync(targets, app)).succeeded:
                raise RuntimeError(state.message)
        finally:
            await stop()
    return sum(verb != "watch" for verb in verbs)


def _create_namespace(bench: Bench, name: str) -> None:
    bench.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})


def _check(bench: Bench, namespace: str, count: int) -> None:
    found = sum(each["metadata"]["name"].startswith("map-") for each in bench.cluster.list(CONFIG_MAP, namespace))
    if found != count:
        raise RuntimeError(f"{namespace} holds {found} of {count} ConfigMaps")
