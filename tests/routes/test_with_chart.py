"""The flip in both directions, with each form of the chart, synced by our application worker and by Argo CD."""

import ipaddress

import psutil
import pytest

from kubebus_engine import dig
from kubebus_routes.models import CONFIG_MAP
from tests.routes.router import convert_ingresses, never_down, repeating
from tests.routes.syncing import FORMS, chart_repository, syncing
from tests.routes.tenants import DATA, DELEGATED, ENV, KEY, MANAGED_BY, UI, config
from tests.support.services import assert_settled
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def worker(router, run_worker, tmp_path_factory):
    url = chart_repository(tmp_path_factory.mktemp("git"))
    return run_worker("routes", ENV | {"KUBEBUS_ROUTES_SOURCE_REPO_URL": url})


@pytest.fixture(scope="module", params=["application", pytest.param("argocd", marks=pytest.mark.argo_cd)])
def syncer(request, stack, cluster, router):
    with syncing(request.param, stack, cluster):
        yield
        ours = [each for each in stack.supervisor.processes if each.name.startswith(("argocd-", "redis"))]
        sockets = [socket for each in ours for socket in psutil.Process(each.pid).net_connections()]
        listening = [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
        assert len(listening) == (3 if request.param == "argocd" else 0)
        assert all(ipaddress.ip_address(address).is_loopback for address in listening)


@pytest.mark.parametrize("form", FORMS)
def test_both_hosts_stay_up_and_end_with_one_owner(stack, cluster, site, worker, syncer, form):
    def settles(mode, owner):
        def synced():
            status = dig(site.application(), "status")
            compared = dig(status, "sync", "comparedTo", "source", "helm", "valuesObject", "centralIngressEnabled")
            assert compared is (mode == "delegated"), (status, site.status("conditions"))
            assert dig(status, "sync", "status") == "Synced", status
            assert dig(status, "operationState", "phase") == "Succeeded", status
            owners = [each["metadata"]["labels"][MANAGED_BY] for each in site.routes().values()]
            assert owners == [owner, owner], site.status("conditions")
            return site.status("handOver") is None

        eventually(synced, seconds=120)
        site.reaches(mode, "Reconciled")
        routes = site.routes()
        assert_settled(stack, worker, "routes", site.tenant())
        assert site.routes() == routes

    # The switch is absent, and the chart's own default for it is true.
    cluster.apply(config(f"form: {form}"))
    site.deploy()
    settles("direct", "rhacs-fleetshard")
    assert cluster.get(CONFIG_MAP, "tenant", site.namespace)["data"] == {"id": site.name}

    with repeating(lambda: convert_ingresses(cluster, site.namespace)), never_down(stack, site):
        cluster.apply(config(f"form: {form}\nbroken: true\n{DELEGATED}"))
        eventually(lambda: "cannot sync: see its condition ComparisonError" in site.reports("RouteMissing"))

        cluster.apply(config(f"form: {form}\n{DELEGATED}"))
        settles("delegated", "Helm")
        assert site.route_field(UI, "spec", "tls", "key") is None
        assert len(site.chart_secrets()) == 2

        cluster.apply(config(f"form: {form}"))
        settles("direct", "rhacs-fleetshard")
    assert set(site.routes()) == {UI, DATA}
    assert site.route_field(UI, "spec", "tls", "key") == KEY
    assert not site.chart_secrets()
