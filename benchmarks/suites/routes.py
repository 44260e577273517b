"""One config edit hands 500 tenants to Argo CD, and another takes a single one back."""

import asyncio
import time
from pathlib import Path

from benchmarks.harness import Bench, say
from kubebus.blocking import wait_for
from kubebus.stack.supervisor import Process
from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes.models import APPLICATION, ROUTE, SECRET, Tenant
from kubebus_runtime.status import ready_condition
from tests.routes.tenants import ARGOCD, DELEGATED, DIRECT, ENV, SYSTEM, Site, config, named, public_secret
from tests.support.services import metric, passes, running, wait_until_quiet, writes

_PATIENCE = 300


def run(bench: Bench) -> dict[str, float]:
    cluster = bench.cluster
    sites = [Site(cluster, f"t{number}") for number in range(bench.size(500))]
    cluster.apply(named("v1", "Namespace", SYSTEM), named("v1", "Namespace", ARGOCD), config(DIRECT), public_secret())
    cluster.run(_apply_all(bench, [(*site.surroundings(), site.tenant()) for site in sites]))

    with running(bench.stack, "routes", ENV) as worker:

        def finished(passes_before: float, mode: str, reason: str) -> float:
            """When the last tenant's pass ended. Counting passes first keeps heavy lists out of the timing."""
            assert wait_for(lambda: passes(worker) >= passes_before + len(sites), _PATIENCE, every=0.1)

            def all_there() -> float | None:
                now = time.monotonic()
                found = {
                    (dig(t, "status", "mode"), dig(ready_condition(t), "reason")) for t in cluster.list(Tenant.KIND)
                }
                return now if found == {(mode, reason)} else None

            ended = wait_for(all_there, _PATIENCE, every=0.25)
            assert ended, f"not every tenant became {mode}, {reason}"
            wait_until_quiet(worker)
            return ended

        finished(0, "direct", "NotAdmitted")
        say(f"  {len(sites)} tenants have their Routes, after {passes(worker):g} passes")
        requests, written, passed = _requests(worker), writes(worker), passes(worker)
        started = time.monotonic()
        cluster.apply(config(DELEGATED))
        seconds = finished(passed, "delegated", "RouteMissing") - started
        requests, written = _requests(worker) - requests, writes(worker) - written
        assert not cluster.list(ROUTE)

        before, passed = _versions(bench), passes(worker)
        cluster.apply(config(DELEGATED, ([sites[0].name], DIRECT)))
        assert wait_for(lambda: passes(worker) >= passed + len(sites), _PATIENCE, every=0.1)
        sites[0].reaches("direct", "NotAdmitted")
        wait_until_quiet(worker)
        changed = {key for key, _ in before.items() ^ _versions(bench).items()}
        own = (sites[0].name, sites[0].namespace)
        assert all(key.name in own or key.namespace in own for key in changed), changed

        return {
            "routes_flip_500_tenants_s": seconds,
            "routes_flip_requests_per_tenant": requests / len(sites),
            "routes_flip_writes_per_tenant": written / len(sites),
            "routes_one_tenant_edit_objects_written": len(changed),
            "worker_mib": _peak_mib(worker[0]),
        }


async def _apply_all(bench: Bench, groups: list[tuple[Manifest, ...]]) -> None:
    slots = asyncio.Semaphore(8)

    async def apply(group: tuple[Manifest, ...]) -> None:
        async with slots:
            for manifest in group:
                await bench.cluster.client.apply(manifest)

    await asyncio.gather(*map(apply, groups))


def _requests(worker: list[Process]) -> float:
    return float(metric(worker, "kubebus_api_requests_total"))


def _versions(bench: Bench) -> dict[Key, str]:
    found = [each for kind in (Tenant.KIND, APPLICATION, ROUTE, SECRET) for each in bench.cluster.list(kind)]
    return {key_of(each): each["metadata"]["resourceVersion"] for each in found}


def _peak_mib(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
