"""A healthy profile's time to deploy beside 200 unreachable clusters, over its time alone."""

import contextlib
import socket
import statistics
import time
from pathlib import Path

from benchmarks.harness import Bench, say
from benchmarks.suites.helm_fleet import seconds_until_ready
from kubebus.demo.chart_server import ChartServer
from kubebus_engine import Manifest, dig, dump_yaml, load_yaml
from kubebus_helm_template.models import ClusterProfile, ClusterSummary
from tests.support.fleet import register_cluster
from tests.support.waiting import eventually

RELEASES = 3


def run(bench: Bench) -> dict[str, float]:
    stack, cluster, count = bench.stack, bench.cluster, bench.size(200)
    cluster.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in ("up", "down")))
    (managed,) = stack.add_managed_clusters(1)
    register_cluster(cluster, "healthy", "up", managed, {"fleet": "up"})
    stack.supervisor.start(stack.service("helm-template"))

    def spec(fleet: str, namespace: str) -> Manifest:
        chart = {"repositoryURL": charts.url, "chartName": "signpost", "chartVersion": "1.0.0"}
        chart |= {"releaseNamespace": namespace, "values": "cluster: {{ .Cluster.metadata.name }}"}
        entries = [chart | {"releaseName": f"app-{number}"} for number in range(RELEASES)]
        return {"clusterSelector": {"matchLabels": {"fleet": fleet}}, "helmCharts": entries}

    def healthy(phase: str, runs: int) -> float:
        results = []
        for name in (f"{phase}-{run}" for run in range(runs)):
            results.append(cluster.run(seconds_until_ready(cluster.client, name, spec("up", name))))
            say(f"  {name}: {results[-1]:.3g} s")
        return statistics.median(results)

    def failed() -> int:
        features = (dig(each, "status", "featureSummaries") for each in cluster.list(ClusterSummary.KIND, "down"))
        return sum(bool(each) and each[0].get("failureReason") == "ConnectionFailed" for each in features)

    with ChartServer() as charts, contextlib.ExitStack() as sockets:
        charts.publish("1.0.0")
        healthy("warm-up", 1)
        alone = healthy("alone", bench.runs)
        for number in range(count):
            server = sockets.enter_context(socket.socket())
            server.bind(("127.0.0.1", 0))
            if number % 2:
                server.listen()  # half of them never answer, and the others refuse at once
            (kubeconfig := stack.folder / "down.kubeconfig").write_text(_at_port(managed, server.getsockname()[1]))
            register_cluster(cluster, f"down-{number}", "down", kubeconfig, {"fleet": "down"})
        kind, started = ClusterProfile.KIND, time.monotonic()
        profile = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "down"}}
        cluster.apply(profile | {"spec": spec("down", "down")})
        eventually(lambda: len(cluster.list(ClusterSummary.KIND, "down")) == count, 600, every=0.5)
        arriving = healthy("behind-first-passes", 1)
        eventually(lambda: failed() == count, 600, every=1)
        say(f"  all {count} had failed after {time.monotonic() - started:.0f} s")
        beside = healthy("beside", bench.runs)
    return {
        "healthy_beside_unreachable": beside / alone,
        "healthy_behind_first_passes": arriving / alone,
        "healthy_alone_seconds": alone,
    }


def _at_port(kubeconfig: Path, port: int) -> str:
    config = load_yaml(kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
    return dump_yaml(config)
