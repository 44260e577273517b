"""What drift detection costs a managed cluster at rest, and how soon it repairs an edit."""

import subprocess
import time

from benchmarks.harness import Bench
from benchmarks.measure import peak_rss_mib
from benchmarks.suites.helm_fleet import seconds_until_ready
from kubebus.blocking import BlockingClient, wait_for
from kubebus.demo.chart_server import ChartServer
from kubebus_engine import Kind, dig
from tests.support.fleet import register_cluster, requests_served
from tests.support.services import wait_until_quiet

CONFIG_MAP = Kind("v1", "ConfigMap")


def run(bench: Bench) -> dict[str, float]:
    stack, cluster = bench.stack, bench.cluster
    (kubeconfig,) = stack.add_managed_clusters(1)
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fleet"}})
    register_cluster(cluster, "one", "fleet", kubeconfig, {"fleet": "bench"})
    stack.supervisor.start(worker := stack.service("helm-template"))

    def upgrade(run: int) -> float:
        command = [stack.bin / "helm", "upgrade", "--install", "plain", f"{charts.url}/signpost-1.0.0.tgz"]
        command += [f"--kubeconfig={kubeconfig}", "--namespace=plain", "--create-namespace", f"--set=cluster=r{run}"]
        started = time.monotonic()
        subprocess.run(command, env={"HOME": str(stack.folder / "home")}, check=True, capture_output=True)
        return time.monotonic() - started

    def repair(_: int) -> float:
        wait_until_quiet([worker])
        started = time.monotonic()
        managed.patch(CONFIG_MAP, "app", "watched", {"data": {"version": "edited"}})
        if not wait_for(
            lambda: dig(managed.get(CONFIG_MAP, "app", "watched"), "data", "version") == "1.0.0", 90, every=0.02
        ):
            raise RuntimeError("the edit was not repaired")
        return time.monotonic() - started

    with ChartServer() as charts, BlockingClient(kubeconfig, manager="kubectl-edit") as managed:
        charts.publish("1.0.0")
        chart = {"repositoryURL": charts.url, "chartName": "signpost", "chartVersion": "1.0.0"}
        spec = {"clusterSelector": {"matchLabels": {"fleet": "bench"}}, "syncMode": "ContinuousWithDriftDetection"}
        spec |= {"helmCharts": [chart | {"releaseName": "app", "releaseNamespace": "watched"}]}
        cluster.run(seconds_until_ready(cluster.client, "watched", spec))
        wait_until_quiet([worker])
        before = requests_served(kubeconfig)
        time.sleep(bench.size(120))
        idle = requests_served(kubeconfig) - before
        upgrade(-1)
        seconds = bench.take_turns({"helm": upgrade, "kubebus": repair})
    return {
        "fleet_idle_requests": idle,
        "fleet_drift_vs_upgrade": seconds["kubebus"] / seconds["helm"],
        "fleet_drift_seconds": seconds["kubebus"],
        "worker_mib": peak_rss_mib(worker),
    }
