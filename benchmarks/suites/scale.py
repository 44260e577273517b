"""What grows with the number of objects, and what more replicas buy."""

import statistics

from benchmarks.harness import Bench, percentile, say
from benchmarks.measure import at_once, peak_rss_mib
from benchmarks.widgets.rig import Rig
from tests.support.services import metric, passes, wait_until_quiet
from tests.support.waiting import eventually


def run(bench: Bench) -> dict[str, float]:
    return _replicas(bench) | _size(bench)


def _replicas(bench: Bench) -> dict[str, float]:
    """Each pass waits half a second, so a replica's 16 slots allow 32 a second."""
    figures = {}
    for replicas in (1, 2, 4):
        rig = Rig(bench, f"replicas-{replicas}", bench.size(160 * replicas), wait=0.5)
        watcher, *workers = rig.kubebus(replicas)
        bench.stack.supervisor.start(*workers)
        figures[f"waiting_passes_per_second_{replicas}_replicas"] = rig.drain([watcher])
        bench.stack.supervisor.stop(watcher, *workers)
    return figures


def _size(bench: Bench) -> dict[str, float]:
    supervisor, samples = bench.stack.supervisor, bench.size(60)
    small, large = Rig(bench, "small", bench.size(1000)), Rig(bench, "large", bench.size(10_000))
    small_processes, (watcher, worker) = small.kubebus(), large.kubebus()
    small.drain(small_processes)
    figures = {"backlog_10k_per_second": large.drain([watcher, worker])}
    wait_until_quiet([worker])
    p50 = bench.take_turns(
        {
            name: lambda _, rig=rig: statistics.median(rig.latencies(samples))
            for name, rig in (("1k", small), ("10k", large))
        }
    )
    figures |= {"latency_10x_objects": p50["10k"] / p50["1k"]} | {f"latency_{name}_p50_ms": p50[name] for name in p50}
    figures["worker_mib"] = peak_rss_mib(worker)
    supervisor.stop(*small_processes, worker)

    say("  a full sweep")
    worker = large.service("worker", KUBEBUS_SELECTOR="!changed-settings")  # so every root runs again
    supervisor.start(worker)
    eventually(lambda: passes([worker]))
    during = large.latencies(samples)
    if not bench.quick and not metric([watcher], "kubebus_queue_held_back"):
        raise RuntimeError("the sweep ended before the measurement did")
    figures |= {f"latency_in_sweep_p{percent}_ms": percentile(during, percent) for percent in (50, 99)}
    supervisor.stop(worker)

    say("  filling up to 50,000 objects")
    labels = {"app.kubernetes.io/name": "filler", "app.kubernetes.io/part-of": "bench"}
    fillers = (
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"filler-{n}", "namespace": "large", "labels": labels},
        }
        for n in range(3 * large.count)
    )
    bench.cluster.run(at_once(bench.cluster.client.create, fillers))
    eventually(lambda: metric([watcher], "kubebus_watched_objects") >= 5 * large.count, 120, every=1)
    return figures | {"watcher_mib_50k": peak_rss_mib(watcher)}
