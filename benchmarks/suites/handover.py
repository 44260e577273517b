"""A tenant goes to its chart and back behind Traefik, with each sync held up, while a client asks for both hosts."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench, say
from kubebus.blocking import BlockingClient
from kubebus.stack.stack import Stack, StackOptions
from tests.routes.syncing import FORMS, chart_repository, syncing
from tests.routes.tenants import Site
from tests.support.services import running
from tests.traffic.network import isolated
from tests.traffic.proxy import backend, traefik, traefik_program
from tests.traffic.scenario import hand_over_and_back, worker_env

_HELD_UP_SECONDS = 30


def run(bench: Bench) -> dict[str, float]:
    """The backend needs an address of its own, so this starts another stack, in a network namespace."""
    traefik_program()
    command = isolated("-m", __name__, str(0 if bench.quick else _HELD_UP_SECONDS))
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _measure(held_up_seconds: float) -> dict[str, float]:
    sent = failed = 0
    with (
        tempfile.TemporaryDirectory(prefix="kubebus-bench-") as folder,
        Stack(Path(folder, "stack"), StackOptions(workers=(), throwaway=True)) as stack,
        BlockingClient(stack.kubeconfig, manager="bench") as cluster,
        traefik(stack, cluster),
        running(stack, "routes", worker_env(chart_repository(Path(folder)))),
        syncing("application", stack, cluster),
    ):
        for form in FORMS:
            with backend(Site(cluster)) as site:
                traffic = hand_over_and_back(site, form, held_up_seconds)
            cluster.run(cluster.client.delete(cluster.apply(site.tenant())[0]))
            say(f"  {form}: {len(traffic.failures)} of {len(traffic.answers)} requests failed {traffic.failures[:3]}")
            sent, failed = sent + len(traffic.answers), failed + len(traffic.failures)
    return {"handover_requests": sent, "handover_failed_requests": failed}


if __name__ == "__main__":
    print(json.dumps(_measure(float(sys.argv[1]))))
