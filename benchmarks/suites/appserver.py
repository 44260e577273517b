"""Many new GitLabs at once, each needing its keys generated, until all have started their migrations."""

import time

from benchmarks.harness import Bench
from benchmarks.measure import at_once, changes, peak_rss_mib
from kubebus_appserver.models import GitLab
from kubebus_engine import Client, dig, key_of
from kubebus_runtime.reconcile.status import ready_condition
from tests.appserver.gitlabs import inputs
from tests.support.services import running


def run(bench: Bench) -> dict[str, float]:
    namespaces = [f"code-{number}" for number in range(bench.size(30))]
    bench.cluster.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": each}} for each in namespaces))
    with running(bench.stack, "appserver") as worker:
        seconds = bench.cluster.run(_seconds_until_migrating(bench.cluster.client, namespaces))
        return {"appserver_30_installs_s": seconds, "worker_mib": peak_rss_mib(worker[0])}


async def _seconds_until_migrating(client: Client, namespaces: list[str]) -> float:
    waiting = set(namespaces)
    async with changes(client, GitLab.KIND, "") as next_gitlab:
        started = time.monotonic()
        await at_once(client.create, (each for namespace in namespaces for each in inputs(namespace=namespace)))
        while waiting:
            if dig(ready_condition(gitlab := await next_gitlab()), "reason") == "Migrating":
                waiting.discard(key_of(gitlab).namespace)
        return time.monotonic() - started
