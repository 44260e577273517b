"""One pipeline of 20 stages by 100 applications, and a chart repository with an index of 27 MB."""

import hashlib

from benchmarks.harness import Bench
from benchmarks.measure import at_once, peak_rss_mib
from benchmarks.suites.helm_fleet import seconds_until_ready
from kubebus.demo.chart_server import ChartServer
from kubebus_applicationset.sets.elements import elements_of
from kubebus_engine import dump_yaml, load_yaml
from kubebus_engine.core.argo_cd import APPLICATION_SET
from tests.applicationset.pipelines import Inputs
from tests.support.fleet import register_cluster
from tests.support.services import metric, running, wait_until_quiet
from tests.support.waiting import eventually

_INPUTS = Inputs("delivery")
_INDEX_BYTES = 27 * 10**6


def run(bench: Bench) -> dict[str, float]:
    bench.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _INPUTS.namespace}})
    return _pipeline(bench) | _index(bench)


def _pipeline(bench: Bench) -> dict[str, float]:
    cluster, watcher = bench.cluster, bench.stack.processes("watcher")
    names, stages = [f"app{n}" for n in range(bench.size(100))], [f"s{n}" for n in range(bench.size(20))]
    cluster.apply(_INPUTS.server())
    cluster.run(at_once(cluster.client.create, (each for name in names for each in _INPUTS.application(name))))
    with running(bench.stack, "applicationset") as worker:

        def settled() -> float:
            wait_until_quiet(worker)
            return metric(worker + watcher, "kubebus_api_requests_total")

        start = settled()
        cluster.apply(_INPUTS.pipeline(*names), *map(_INPUTS.stage, stages))
        eventually(lambda: metric(watcher, "kubebus_roots", state="ready") == len(stages) + 1, 300, every=0.5)
        deployed = settled()
        made = cluster.get(APPLICATION_SET, "demo", _INPUTS.namespace)
        if len(elements_of(made)) != len(names) * len(stages):
            raise RuntimeError("the set does not have every element")
        tag = [{"op": "replace", "path": "/spec/generators/0/list/elements/0/imageTag", "value": "1.2.3"}]
        cluster.patch(APPLICATION_SET, "demo", _INPUTS.namespace, tag)
        return {"large_pipeline_requests": deployed - start, "large_pipeline_tag_requests": settled() - deployed}


def _index(bench: Bench) -> dict[str, float]:
    stack, versions = bench.stack, [f"1.0.{n}" for n in range(bench.size(10))]
    register_cluster(bench.cluster, "one", _INPUTS.namespace, stack.add_managed_clusters(1)[0], {"fleet": "bench"})
    with ChartServer() as charts, running(stack, "helm-template") as worker:
        charts.publish(*versions)
        charts.files["index.yaml"] = _padded(charts.files["index.yaml"], bench.size(_INDEX_BYTES))
        chart = {"repositoryURL": charts.url, "chartName": "signpost", "releaseNamespace": "large"}
        entries = [chart | {"chartVersion": each, "releaseName": f"app-{n}"} for n, each in enumerate(versions)]
        spec = {"clusterSelector": {"matchLabels": {"fleet": "bench"}}, "helmCharts": entries}
        seconds = bench.cluster.run(seconds_until_ready(bench.cluster.client, "large", spec))
        return {"large_index_mib": peak_rss_mib(worker[0]), "large_index_seconds": seconds}


def _padded(index: bytes, size: int) -> bytes:
    """With other charts of 200 versions each, whose entries are as long as a public repository's."""
    text, number = dump_yaml({"apiVersion": "v1", "entries": load_yaml(index.decode())["entries"]}), 0
    parts, length = [text], len(text)
    while length < size:
        name, version = f"chart-{number // 200}", f"2.{number % 200}.0"
        entry = f"  {name}:\n" * (number % 200 == 0) + f"  - name: {name}\n    version: {version}\n"
        entry += f"    digest: {hashlib.sha256(entry.encode()).hexdigest()}\n    urls:\n    - {name}-{version}.tgz\n"
        entry += f"    description: {'What it is for. ' * 20}End.\n    keywords:\n" + "    - keyword\n" * 30
        parts.append(entry)
        length, number = length + len(entry), number + 1
    return "".join(parts).encode()
