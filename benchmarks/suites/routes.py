"""One config edit hands 500 tenants to Argo CD, another takes one back, and the rest get the chart's Routes."""

import time

from benchmarks.harness import Bench, say
from benchmarks.measure import at_once, peak_rss_mib
from kubebus.blocking import wait_for
from kubebus.stack.supervisor import Process
from kubebus_engine import Key, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import ROUTE, SECRET, Tenant
from kubebus_runtime.reconcile.status import ready_condition
from tests.routes.tenants import ARGOCD, DELEGATED, DIRECT, ENV, SYSTEM, Site, config, named, public_secret, route
from tests.support.services import metric, passes, running, wait_until_quiet, writes

_PATIENCE = 300


def run(bench: Bench) -> dict[str, float]:
    cluster = bench.cluster
    sites = [Site(cluster, f"t{number}") for number in range(bench.size(500))]
    cluster.apply(named("v1", "Namespace", SYSTEM), named("v1", "Namespace", ARGOCD), config(DIRECT), public_secret())
    for one_kind in zip(*((*site.surroundings(), site.tenant()) for site in sites), strict=True):
        cluster.run(at_once(cluster.client.apply, one_kind))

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
        say(f"  the flip took {requests:g} requests, {written:g} of them writes")
        assert len(cluster.list(ROUTE)) == 2 * len(sites)

        before, passed = _versions(bench), passes(worker)
        cluster.apply(config(DELEGATED, ([sites[0].name], DIRECT)))
        assert wait_for(lambda: passes(worker) >= passed + len(sites), _PATIENCE, every=0.1)
        sites[0].reaches("direct", "NotAdmitted")
        wait_until_quiet(worker)
        changed = {key for key, _ in before.items() ^ _versions(bench).items()}
        own = (sites[0].name, sites[0].namespace)
        assert all(key.name in own or key.namespace in own for key in changed), changed

        # The chart's Routes appear, one after the other, and ours go.
        rest, to_replace = _requests(worker), sites[1:]
        theirs = [
            route(f"chart-{host[:2]}", s.namespace, host) for s in to_replace for host in (s.ui_host, s.data_host)
        ]
        cluster.run(at_once(cluster.client.apply, theirs))
        assert wait_for(lambda: len(cluster.list(ROUTE)) == 2 * len(sites), _PATIENCE, every=1)
        wait_until_quiet(worker)
        rest = _requests(worker) - rest

        return {
            "routes_flip_500_tenants_s": seconds,
            "routes_requests_per_flip": requests / len(sites),
            "routes_requests_per_retirement": rest / len(to_replace),
            "routes_flip_writes_per_tenant": written / len(sites),
            "routes_one_tenant_edit_objects_written": len(changed),
            "worker_mib": peak_rss_mib(worker[0]),
        }


def _requests(worker: list[Process]) -> float:
    return float(metric(worker, "kubebus_api_requests_total"))


def _versions(bench: Bench) -> dict[Key, str]:
    found = [each for kind in (Tenant.KIND, APPLICATION, ROUTE, SECRET) for each in bench.cluster.list(kind)]
    return {key_of(each): each["metadata"]["resourceVersion"] for each in found}
