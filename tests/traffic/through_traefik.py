"""Real requests through Traefik. They need a network namespace, so only `make test-traffic` collects this file."""

import ssl

import pytest

from kubebus_routes.models import BACKEND_TLS_POLICY, HTTP_ROUTE, TLS_ROUTE, Tenant
from tests.routes.certificates import SERVICE_CA, ca_text, pair
from tests.routes.syncing import chart_repository, syncing
from tests.routes.tenants import (
    CERTIFICATE,
    KEY,
    SYSTEM,
    UI,
    Site,
    gateway,
    https_listener,
    named,
    public_secret,
    tls_listener,
)
from tests.support.services import assert_settled
from tests.support.waiting import eventually
from tests.traffic.proxy import ADDRESS, Traffic, ask, backend, is_served, traefik
from tests.traffic.scenario import hand_over_and_back, open_gateway, rotate, worker_env


@pytest.fixture(scope="session")
def container_nats_url():
    """A container's port cannot be reached from this network namespace."""


@pytest.fixture(scope="module")
def worker(stack, cluster, upstream_crds, run_worker, tmp_path_factory):
    upstream_crds("argocd-applications", "argocd-appprojects")
    with traefik(stack, cluster):
        yield run_worker("routes", worker_env(chart_repository(tmp_path_factory.mktemp("git"))))


@pytest.fixture
def site(cluster, worker):
    with backend(Site(cluster)) as site:
        yield site
    for tenant in cluster.list(Tenant.KIND):
        cluster.run(cluster.client.delete(tenant))
    eventually(lambda: not cluster.list(Tenant.KIND))
    assert [cluster.list(kind, site.namespace) for kind in (HTTP_ROUTE, TLS_ROUTE, BACKEND_TLS_POLICY)] == [[]] * 3


def test_each_host_reaches_its_own_tenant_whatever_others_do(stack, cluster, site, worker):
    open_gateway(cluster, site)
    site.deploy()
    eventually(lambda: is_served(site))
    assert ask(site.ui_host).certificate == ssl.PEM_cert_to_DER_cert(CERTIFICATE)
    assert site.status("routes") == [{"domain": host, "router": ADDRESS} for host in (site.data_host, site.ui_host)]
    assert site.status("gateway")["addresses"] == [ADDRESS]
    assert_settled(stack, worker, "routes", site.tenant())

    with backend(Site(cluster)) as rival, Traffic(site) as traffic:
        rival.deploy()
        eventually(lambda: is_served(rival))
        cluster.apply(rival.tenant(uiEndpoint={"host": site.ui_host}))
        assert f"belongs to Tenant {site.name}" in rival.reports("HostConflict")

        theirs = named(*HTTP_ROUTE, "shop", "infra") | {"spec": {"hostnames": ["shop.example.com"]}}
        cluster.apply(theirs, rival.tenant(uiEndpoint={"host": "shop.example.com"}))
        assert "is in use by HTTPRoute infra/shop" in rival.reports("HostConflict")

        cluster.apply(public_secret(pair().certificate, KEY), site.ca_secret("junk"))
        eventually(lambda: site.reports("InvalidSecret").count("Secret ") == 2)
        assert f"Secret {SYSTEM}/public" in site.reports("InvalidSecret")
        rotate(site)
        assert is_served(rival)
        assert ask("shop.example.com").body == "HTTP 404"
    assert traffic.failures == []

    # The Gateway checks the backend's certificate, and passthrough leaves that to the client.
    cluster.apply(site.ca_secret(ca_text()))
    eventually(lambda: ask(site.ui_host).body == "HTTP 500")
    assert ask(site.data_host, SERVICE_CA).body == site.name


def test_the_gateways_refusals_are_named(cluster, site):
    open_gateway(cluster, site)
    cluster.apply(gateway(https_listener(namespace=SYSTEM), tls_listener()))
    site.deploy("RefNotPermitted")
    assert f"{SYSTEM}/public" in site.reports("RefNotPermitted")

    cluster.apply(public_secret(namespace="infra"), gateway(https_listener(), tls_listener() | {"allowedRoutes": {}}))
    assert "rejects TLSRoute" in site.reports("NotAllowedByListeners")
    cluster.apply(gateway())
    site.reports()
    eventually(lambda: is_served(site))
    assert UI not in site.chart_secrets()


@pytest.mark.parametrize(("syncer", "form"), [("application", "same-names"), ("argocd", "other-names")])
def test_a_hand_over_and_back_loses_no_request(stack, cluster, site, syncer, form):
    with syncing(syncer, stack, cluster):
        traffic = hand_over_and_back(site, form)
    assert traffic.failures == []
    assert len(traffic.answers) > 20
