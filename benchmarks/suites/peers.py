"""kubebus against kopf and against a bare client: a backlog, then single changes."""

import statistics
from collections import defaultdict
from functools import partial

from benchmarks.harness import Bench
from benchmarks.measure import cpu_seconds, peak_rss_mib
from benchmarks.widgets.rig import Rig
from tests.support.services import metric, wait_until_quiet


def run(bench: Bench) -> dict[str, float]:
    also: dict[str, list[float]] = defaultdict(list)

    def turn(contender: str, number: int) -> float:
        rig = Rig(bench, f"{contender}-{number}", bench.size(1000))
        processes = getattr(rig, contender)()
        server = [each for name in ("kube-apiserver", "etcd") for each in bench.stack.processes(name)]
        server_cpu = cpu_seconds(server)
        rate = rig.drain(processes)
        also[f"{contender}_api_server_cpu_ms_per_object"].append((cpu_seconds(server) - server_cpu) * 1000 / rig.count)
        if contender == "kubebus":
            wait_until_quiet(processes[1:])
            also["backlog_requests_per_object"].append(metric(processes, "kubebus_api_requests_total") / rig.count)
            also["worker_mib"].append(peak_rss_mib(processes[1]))
        if contender != "bare":
            also[f"latency_{contender}_p50_ms"].append(statistics.median(rig.latencies(bench.size(60))))
        bench.stack.supervisor.stop(*processes)
        return rate

    rates = bench.take_turns({name: partial(turn, name) for name in ("kubebus", "kopf", "bare")})
    figures = {name: statistics.median(values) for name, values in also.items()}
    return {
        "backlog_vs_kopf": rates["kubebus"] / rates["kopf"],
        "backlog_vs_limit": rates["kubebus"] / rates["bare"],
        "latency_vs_kopf": figures["latency_kubebus_p50_ms"] / figures["latency_kopf_p50_ms"],
        **{f"backlog_{name}_per_second": rate for name, rate in rates.items()},
        **figures,
    }
