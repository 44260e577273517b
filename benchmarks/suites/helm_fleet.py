"""Thirty releases on three clusters: one ClusterProfile, against a shell loop of the same helm."""

import subprocess
import time

from benchmarks.harness import Bench
from benchmarks.measure import changes, peak_rss_mib
from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import ChartServer
from kubebus_engine import Client, Kind, Manifest, dig, key_of
from kubebus_helm_template.models import ClusterProfile
from kubebus_runtime.reconcile.status import ready_condition
from tests.support.fleet import register_cluster

CLUSTERS = 3
LOOP = """
for kubeconfig in "$@"; do
  for number in $(seq "$RELEASES"); do
    helm upgrade --install "app-$number" bench/signpost --version "$VERSION" --kubeconfig "$kubeconfig" \
      --namespace "$NAMESPACE" --create-namespace --set "cluster=$(basename "$kubeconfig" .kubeconfig)"
  done
done
"""


def run(bench: Bench) -> dict[str, float]:
    stack, cluster, releases = bench.stack, bench.cluster, bench.size(10)
    kubeconfigs = stack.add_managed_clusters(CLUSTERS)
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fleet"}})
    for kubeconfig in kubeconfigs:
        register_cluster(cluster, kubeconfig.stem, "fleet", kubeconfig, {"fleet": "bench"})
    stack.supervisor.start(worker := stack.service("helm-template"))
    env = {"PATH": f"{stack.bin}:/usr/bin:/bin", "HOME": str(stack.folder / "home")}

    def check(namespace: str, count: int, version: str) -> None:
        for kubeconfig in kubeconfigs:
            with BlockingClient(kubeconfig) as managed:
                made = [each["data"] for each in managed.list(Kind("v1", "ConfigMap"), namespace)]
            if [(each["version"], each["cluster"]) for each in made] != [(version, kubeconfig.stem)] * count:
                raise RuntimeError(f"{kubeconfig.stem} does not have the releases of {namespace}")

    def loop(run: int, count: int = releases) -> float:
        namespace, version = f"loop-{run}-{count}", f"1.0.{run}"
        settings = env | {"RELEASES": str(count), "VERSION": version, "NAMESPACE": namespace}
        started = time.monotonic()
        subprocess.run(["sh", "-ec", LOOP, "loop", *kubeconfigs], env=settings, check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - started
        check(namespace, count, version)
        return seconds

    def ours(run: int, count: int = releases) -> float:
        # Each run has a version of its own, so that the download is part of it.
        name, version = f"ours-{run}-{count}", f"1.0.{run}"
        chart = {"repositoryURL": charts.url, "chartName": "signpost", "chartVersion": version}
        chart |= {"releaseNamespace": name, "values": "cluster: {{ .Cluster.metadata.name }}"}
        entries = [chart | {"releaseName": f"app-{number}"} for number in range(count)]
        spec = {"clusterSelector": {"matchLabels": {"fleet": "bench"}}, "helmCharts": entries}
        seconds = cluster.run(seconds_until_ready(cluster.client, name, spec))
        check(name, count, version)
        return seconds

    with ChartServer() as charts:
        charts.publish(*(f"1.0.{run}" for run in range(bench.runs + 1)))
        subprocess.run(
            [stack.bin / "helm", "repo", "add", "bench", charts.url], env=env, check=True, capture_output=True
        )
        # An API server builds its OpenAPI document for whoever asks first, which is neither side's cost.
        loop(bench.runs, 1)
        ours(bench.runs, 1)
        seconds = bench.take_turns({"loop": loop, "kubebus": ours})
    return {
        "helm_fleet_vs_loop": seconds["loop"] / seconds["kubebus"],
        "helm_fleet_seconds": seconds["kubebus"],
        "helm_fleet_loop_seconds": seconds["loop"],
        "worker_mib": peak_rss_mib(worker),
    }


async def seconds_until_ready(client: Client, name: str, spec: Manifest) -> float:
    """By a watch, because polling would take CPU from one side only."""
    kind = ClusterProfile.KIND
    profile = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": spec}
    async with changes(client, kind, "") as next_profile:
        started = time.monotonic()
        await client.create(profile)
        while key_of(profile).name != name or dig(ready_condition(profile), "status") != "True":
            profile = await next_profile()
        return time.monotonic() - started
