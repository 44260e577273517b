"""kubebus against kopf and against a bare client: a backlog, then single changes."""

import statistics
from collections import defaultdict
from functools import partial

from benchmarks.harness import Bench
from benchmarks.measure import peak_rss_mib
from benchmarks.widgets.rig import Rig
from kubebus.stack.supervisor import Process
from tests.support.services import metric, wait_until_quiet


def run(bench: Bench) -> dict[str, float]:
    also: dict[str, list[float]] = defaultdict(list)

    def turn(contender: str, number: int, **options: float) -> float:
        rig = Rig(bench, f"{contender}-{number}", bench.size(1000))
        processes = getattr(rig, contender)(**options)
        rate = rig.drain(processes)
        for part, spent in _cpu_by_part(rig, processes).items():
            also[f"cpu_ms_per_object_{contender}_{part}"].append(spent)
        if contender == "kubebus":
            wait_until_quiet(processes[1:])
            also["backlog_requests_per_object"].append(metric(processes, "kubebus_api_requests_total") / rig.count)
            also["worker_mib"].append(peak_rss_mib(processes[1]))
        if contender in ("kubebus", "kopf"):
            also[f"latency_{contender}_p50_ms"].append(statistics.median(rig.latencies(bench.size(60))))
        bench.stack.supervisor.stop(*processes)
        return rate

    rates = bench.take_turns({name: partial(turn, name) for name in ("kubebus", "kopf", "bare", "reading")})
    rates |= bench.take_turns({"paced": partial(turn, "paced", rate=rates["kubebus"])})
    figures = {name: statistics.median(values) for name, values in also.items()}
    own = sum(figures[f"cpu_ms_per_object_kubebus_{part}"] for part in ("worker", "watcher", "nats"))
    return {
        "own_cpu_vs_kopf": own / figures["cpu_ms_per_object_kopf_worker"],
        "backlog_vs_kopf": rates["kubebus"] / rates["kopf"],
        "backlog_vs_limit": rates["kubebus"] / rates["bare"],
        "latency_vs_kopf": figures["latency_kubebus_p50_ms"] / figures["latency_kopf_p50_ms"],
        **{f"backlog_{name}_per_second": rate for name, rate in rates.items()},
        **figures,
    }


def _cpu_by_part(rig: Rig, own: list[Process]) -> dict[str, float]:
    parts: dict[str, float] = defaultdict(float)
    for process, spent in rig.cpu_ms.items():
        if process.name.startswith(("kube-", "etcd")):
            parts["control_plane"] += spent
        elif process in own or (process.name == "nats" and len(own) > 1):
            parts[process.name if process.name in ("watcher", "nats") else "worker"] += spent
    return parts
