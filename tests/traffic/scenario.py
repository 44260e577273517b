"""A hand-over and back through Traefik, for the tests and the benchmark."""

import ssl
import time

from kubebus_engine import dig, key_of
from kubebus_routes.models import HTTP_ROUTE, TLS_ROUTE
from tests.routes.certificates import pair
from tests.routes.tenants import (
    ARGOCD,
    DATA,
    DELEGATED,
    DIRECT,
    ENV,
    MANAGED_BY,
    SYSTEM,
    UI,
    config,
    gateway,
    https_listener,
    named,
    public_secret,
    tls_listener,
)
from tests.support.waiting import eventually
from tests.traffic.proxy import Traffic, ask, is_served


def worker_env(chart_url):
    return ENV | {"KUBEBUS_ROUTES_GATEWAY": "infra/public", "KUBEBUS_ROUTES_SOURCE_REPO_URL": chart_url}


def open_gateway(cluster, site, values=DIRECT):
    """Its listener has the worker's checked copy of the public certificate."""
    listeners = https_listener(), tls_listener()
    listeners[0]["tls"]["certificateRefs"] = [{"namespace": site.namespace, "name": UI}]
    namespaces = named("v1", "Namespace", SYSTEM), named("v1", "Namespace", ARGOCD)
    cluster.apply(*namespaces, config(values), public_secret(), gateway(*listeners))


def rotate(site):
    new = pair()
    site.cluster.apply(public_secret(*new))
    eventually(lambda: ask(site.ui_host).certificate == ssl.PEM_cert_to_DER_cert(new.certificate))


def hand_over_and_back(site, form, held_up_seconds=0):
    """Each sync is held up, and the certificate is rotated meanwhile. Returns the client's record."""
    cluster, chart = site.cluster, f"gateway: public\nform: {form}"

    def owners():
        routes = [each for kind in (HTTP_ROUTE, TLS_ROUTE) for each in cluster.list(kind, site.namespace)]
        return {key_of(each).name: each["metadata"]["labels"][MANAGED_BY] for each in routes}

    def flip(switch, mode, is_done):
        cluster.apply(config(f"{chart}\n{switch}\nbroken: true"))
        eventually(lambda: site.status("mode") == mode and dig(site.application(), "status", "conditions"))
        started = time.monotonic()
        rotate(site)
        time.sleep(max(0, started + held_up_seconds - time.monotonic()))
        assert len(site.status("routes")) == 2
        cluster.apply(config(f"{chart}\n{switch}"))
        eventually(lambda: is_done(owners()), seconds=90)
        site.reaches(mode, "Reconciled")

    open_gateway(cluster, site, chart)
    site.deploy()
    eventually(lambda: is_served(site))
    with Traffic(site) as traffic:
        flip(DELEGATED, "delegated", lambda found: list(found.values()) == ["Helm"] * 2)
        flip(DIRECT, "direct", lambda found: found == dict.fromkeys((UI, DATA), "rhacs-fleetshard"))
        rotate(site)  # which also shows that Traefik has taken up all that came before
    return traffic
