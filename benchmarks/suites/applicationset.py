"""From a change of one image stream to the updated set, with few and with many pipelines in one namespace."""

from benchmarks.harness import Bench, percentile
from benchmarks.measure import at_once, latencies, peak_rss_mib
from kubebus_engine import Manifest
from kubebus_engine.core.argo_cd import APPLICATION_SET
from tests.applicationset.pipelines import Inputs
from tests.support.services import metric, running, wait_until_quiet
from tests.support.waiting import eventually

_INPUTS = Inputs("delivery")


def run(bench: Bench) -> dict[str, float]:
    cluster, samples, figures, made = bench.cluster, bench.size(200), {}, 0
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _INPUTS.namespace}}
    cluster.apply(namespace, _INPUTS.server(), *_INPUTS.application("common"))
    watcher = bench.stack.processes("watcher")
    shared = {"KUBEBUS_APPLICATIONSET_SHARED_NAMESPACES": "delivery-dev,delivery-qa"}  # all deploy `common` there
    with running(bench.stack, "applicationset", shared) as worker:
        for size in (100, 1000):
            count = bench.size(size)
            cluster.run(at_once(cluster.client.create, (each for n in range(made, count) for each in _pipeline(n))))
            made = count
            eventually(lambda count=count: metric(watcher, "kubebus_roots", state="ready") == 3 * count, 600, every=1)
            wait_until_quiet(worker)

            async def change(number: int, marker: str, count: int = count) -> None:
                stream = _INPUTS.stream(f"app{number * 7919 % count}")
                await cluster.client.patch(stream, {"spec": {"imageName": f"registry.example.com/{marker}"}})

            def counts() -> list[float]:
                changes = metric(watcher, "kubebus_changes_total", kind="CodebaseImageStream.v2.edp.epam.com")
                return [metric(worker + watcher, "kubebus_api_requests_total"), changes]

            before = counts()
            times = cluster.run(latencies(cluster.client, APPLICATION_SET, _INPUTS.namespace, change, samples))
            wait_until_quiet(worker)
            requests, changes = (after - earlier for after, earlier in zip(counts(), before, strict=True))
            figures |= {f"applicationset_{size}_p{percent}_ms": percentile(times, percent) for percent in (50, 99)}
            figures[f"applicationset_{size}_requests_per_change"] = requests / changes
        growth = figures["applicationset_1000_p50_ms"] / figures["applicationset_100_p50_ms"]
        return figures | {"applicationset_p50_growth": growth, "worker_mib": peak_rss_mib(worker[0])}


def _pipeline(number: int) -> list[Manifest]:
    """Two stages and two applications: one of its own, and one that all share."""
    name = f"pipeline{number}"
    pipeline = _INPUTS.pipeline(f"app{number}", "common", name=name)
    return [*_INPUTS.application(f"app{number}"), pipeline, _INPUTS.stage("dev", name), _INPUTS.stage("qa", name)]
