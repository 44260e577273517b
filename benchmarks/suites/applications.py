"""Many small Applications, against Argo CD's controller with its rate limits lifted and server-side apply."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Bench, say
from benchmarks.measure import at_once, changes, peak_rss_mib
from kubebus.blocking import wait_for
from kubebus.stack.supervisor import Process
from kubebus_engine import Kind, dig, dump_yaml
from tests.application.manifests import APPLICATION, SELF_HEAL, application, project
from tests.support import argocd
from tests.support.upstream import upstream_crds_installed

CONFIG_MAP = Kind("v1", "ConfigMap")
_OBJECTS, _DRIFTS, _PATIENCE = 5, 9, 600
_UNLIMITED = {"ARGOCD_K8S_CLIENT_QPS": "10000", "ARGOCD_K8S_CLIENT_BURST": "10000", "ARGOCD_SYNC_WAVE_DELAY": "0"}


class Figures(NamedTuple):
    seconds: float
    drift_seconds: float
    mib: float


def run(bench: Bench) -> dict[str, float]:
    """One run each, because Argo CD's takes minutes."""
    count = bench.size(200)
    with (
        tempfile.TemporaryDirectory(prefix="kubebus-apps-") as folder,
        upstream_crds_installed(bench.cluster, "argocd-*"),
    ):
        url = _repository(Path(folder), count)
        with argocd.application_controller(bench.stack, bench.cluster, "theirs", _UNLIMITED):
            names = ("argocd-application-controller", "argocd-repo-server", "redis")
            theirs = _measure(bench, "theirs", url, count, _processes(bench, *names))
        with _worker(bench, "ours") as worker:
            ours = _measure(bench, "ours", url, count, [worker, *_processes(bench, "watcher", "nats")])
    return {
        "apps_vs_argocd": theirs.seconds / ours.seconds,
        "drift_vs_argocd": ours.drift_seconds / theirs.drift_seconds,
        "memory_vs_argocd": ours.mib / theirs.mib,
        **{f"apps_{name}": value for name, value in ours._asdict().items()},
        **{f"apps_argocd_{name}": value for name, value in theirs._asdict().items()},
    }


def _repository(folder: Path, count: int) -> str:
    for number in range(count):
        names = (f"app-{number}-{index}" for index in range(_OBJECTS))
        maps = (
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}} for name in names
        )
        (folder / f"app-{number}").mkdir()
        (folder / f"app-{number}" / "maps.yaml").write_text("---\n".join(map(dump_yaml, maps)))
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the apps", "--no-gpg-sign"]):
        subprocess.run([*git, *arguments], check=True)
    return folder.as_uri()


@contextlib.contextmanager
def _worker(bench: Bench, home: str) -> Iterator[Process]:
    bench.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}}, project(home=home))
    settings = {"KUBEBUS_APPLICATION_NAMESPACE": home, "KUBEBUS_APPLICATION_ALLOW_FILE_URLS": "true"}
    bench.stack.supervisor.start(worker := bench.stack.service("application", settings))
    try:
        yield worker
    finally:
        bench.stack.supervisor.stop(worker)


def _processes(bench: Bench, *names: str) -> list[Process]:
    return [each for name in names for each in bench.stack.processes(name)]


def _measure(bench: Bench, home: str, url: str, count: int, processes: list[Process]) -> Figures:
    cluster, policy = bench.cluster, SELF_HEAL | {"syncOptions": ["ServerSideApply=true"]}
    apps = [application(f"{home}-{n}", url, home, home, {"path": f"app-{n}"}, syncPolicy=policy) for n in range(count)]
    for each in apps:
        del each["metadata"]["finalizers"]

    async def deploy() -> float:
        synced = set()
        async with changes(cluster.client, APPLICATION, home) as next_change:
            started = time.monotonic()
            await at_once(cluster.client.apply, apps)
            while len(synced) < count:
                if dig(app := await next_change(), "status", "sync", "status") == "Synced":
                    synced.add(app["metadata"]["name"])
            return time.monotonic() - started

    seconds = cluster.run(deploy())
    if sum(each["metadata"]["name"].startswith("app-") for each in cluster.list(CONFIG_MAP, home)) != count * _OBJECTS:
        raise RuntimeError(f"{home} does not hold every object")
    wait_for(lambda: not any("operation" in each for each in cluster.list(APPLICATION, home)), _PATIENCE, every=1)
    # Each in another app, because both wait longer before they repair the same app again.
    drift = statistics.median(_repair_seconds(bench, f"app-{n}-0", home) for n in range(min(count, _DRIFTS)))
    figures = Figures(seconds, drift, sum(map(peak_rss_mib, processes)))
    say(f"  {home}: {figures}")
    for each in apps:
        cluster.delete(APPLICATION, each["metadata"]["name"], home)
    return figures


def _repair_seconds(bench: Bench, name: str, namespace: str) -> float:
    started = time.monotonic()
    bench.cluster.patch(CONFIG_MAP, name, namespace, {"data": {"a": "edited"}})
    if not wait_for(
        lambda: dig(bench.cluster.get(CONFIG_MAP, name, namespace), "data", "a") == "b", _PATIENCE, every=0.01
    ):
        raise RuntimeError(f"{name} was not repaired")
    return time.monotonic() - started
