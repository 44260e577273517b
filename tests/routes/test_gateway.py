"""Tenants on a Gateway, and moves to and from one. The cluster is in memory; tests/traffic has the real Traefik."""

import pytest

from kubebus_engine import InputError
from kubebus_routes import build_worker
from kubebus_routes.models import (
    BACKEND_TLS_POLICY,
    CONFIG_MAP,
    GATEWAY,
    HTTP_ROUTE,
    REFERENCE_GRANT,
    ROUTE,
    SECRET,
    SERVICE,
    TLS_ROUTE,
    Tenant,
)
from tests.routes.router import CANONICAL
from tests.routes.tenants import CA, DATA, DELEGATED, KEY, UI, gateway, https_listener, named, tls_listener
from tests.routes.world import SITE, TRACKED, World

ALL = (ROUTE, HTTP_ROUTE, TLS_ROUTE, BACKEND_TLS_POLICY, CONFIG_MAP, REFERENCE_GRANT)
POLICY, BACKEND_CA = "kubebus-backend-tls", "kubebus-backend-ca"


@pytest.fixture(autouse=True)
def setting(monkeypatch):
    monkeypatch.setenv("KUBEBUS_ROUTES_GATEWAY", "infra/public")
    return lambda value, name="GATEWAY": monkeypatch.setenv(f"KUBEBUS_ROUTES_{name}", value)


def test_attaches_to_the_closest_tls_listeners_and_names_what_is_lost():
    plain = {"name": "http", "port": 80, "protocol": "HTTP"}
    listeners = https_listener("exact", SITE.ui_host), https_listener(), https_listener("other", "*.example.org", 443)
    world = World(gateway(plain, *listeners, tls_listener()), SITE.ca_secret(CA + KEY))
    ui, data = world.get(HTTP_ROUTE, UI, "spec"), world.get(TLS_ROUTE, DATA, "spec")
    assert [[ref["sectionName"] for ref in each["parentRefs"]] for each in (ui, data)] == [["exact"], ["tls"]]
    assert (ui["rules"][0]["timeouts"], data["rules"][0]["backendRefs"][0]["port"]) == ({"request": "10m"}, 443)
    assert world.get(BACKEND_TLS_POLICY, POLICY, "spec", "validation", "hostname") == f"central.{SITE.namespace}.svc"
    assert world.get(CONFIG_MAP, BACKEND_CA, "data") == {"ca.crt": CA}
    assert (world.condition.reason, world.status("gateway", "addresses")) == ("Reconciled", ["public.example.net"])
    lost = [each.partition(":")[0] for each in world.status("gateway", "notCarriedOver")]
    assert lost == ["rate limits", "idle timeout", "spec.uiEndpoint.tlsSecretName"]
    assert world.delete(Tenant, SITE.name).names(*ALL) == set()


@pytest.mark.parametrize(
    ("timeout", "duration"), [("2d", "48h"), ("90s", "1m30s"), ("100000ms", "1m40s"), ("5us", "1ms")]
)
def test_the_timeout_is_put_in_the_gateways_terms(setting, timeout, duration):
    setting(timeout, "TIMEOUT")
    assert World(gateway()).get(HTTP_ROUTE, UI, "spec", "rules")[0]["timeouts"] == {"request": duration}


@pytest.mark.parametrize("value", ["public", "infra/", "a/b/c", "Infra/public"])
def test_a_bad_setting_is_named(setting, value):
    setting(value)
    with pytest.raises(InputError, match=r"KUBEBUS_ROUTES_GATEWAY.*NAMESPACE/NAME"):
        build_worker()


@pytest.mark.parametrize(
    ("change", "reason", "named_in_message"),
    [
        (lambda world: world.delete(GATEWAY, "public", "infra"), "GatewayMissing", "Gateway infra/public"),
        (lambda world: world.apply(gateway(https_listener())), "ListenerMissing", "TLS listener in mode Passthrough"),
        (lambda world: world.apply(SITE.tenant(uiEndpoint={"host": "a.example.org"})), "ListenerMissing", "HTTPS"),
        (lambda world: world.delete(SERVICE, "central"), "ServiceMissing", "central"),
        (lambda world: world.patch(SERVICE, "central", {"spec": {"ports": []}}), "PortMissing", "no port https"),
    ],
)
def test_what_is_missing_is_named_and_nothing_changes(change, reason, named_in_message):
    world = World(gateway())
    before = [world.run.list(kind) for kind in ALL]
    change(world)
    assert (world.condition.reason, named_in_message in world.condition.message) == (reason, True)
    assert [world.run.list(kind) for kind in ALL] == before


@pytest.mark.parametrize(("old", "new"), [("", "infra/public"), ("infra/public", ""), ("infra/public", "infra/second")])
def test_a_move_keeps_the_old_routes_while_dns_follows(setting, old, new):
    setting(old)
    world = World(gateway(), gateway(name="second"))
    before = {key for key in world.run.objects if key.namespace == SITE.namespace}
    setting(new)
    world.answers = False
    assert (world.restart().condition.reason, before <= world.run.objects.keys()) == ("HandingOver", True)
    world.answers = True
    assert (world.settle().condition.reason, before <= world.run.objects.keys()) == ("WaitingForDNS", True)
    address = f"{new.partition('/')[2]}.example.net" if new else CANONICAL
    assert [each["router"] for each in world.status("routes")] == [address] * 2

    past = [each | {"oldRouteGoesAt": "2020-01-01T00:00:00Z"} for each in world.status("handOver")]
    world.patch(Tenant, SITE.name, {"status": {"handOver": past}})
    assert world.names(*ALL) == ({UI, DATA, POLICY, BACKEND_CA} if new else {UI, DATA})
    assert (len(world.run.list(ROUTE)), world.condition.reason) == (0 if new else 2, "Reconciled")
    assert world.has_always_had_dns()


def test_a_move_to_a_gateway_that_is_not_there_deletes_nothing(setting):
    setting("")
    world = World()
    setting("infra/pubilc")
    assert (world.restart().condition.reason, world.names(), world.has_always_had_dns()) == (
        "GatewayMissing",
        {UI, DATA},
        True,
    )


def test_our_policy_stays_until_the_chart_has_one_that_would_work():
    world = World(gateway()).configure(DELEGATED)
    for kind, name in ((HTTP_ROUTE, UI), (TLS_ROUTE, DATA)):
        world.apply(named(*kind, "chart", SITE.namespace, **TRACKED) | {"spec": world.get(kind, name, "spec")})
    assert world.names(*ALL) == {"chart", POLICY, BACKEND_CA}
    spec = world.get(BACKEND_TLS_POLICY, POLICY, "spec")
    spec["validation"]["caCertificateRefs"][0]["name"] = "chart-ca"
    assert POLICY in world.apply(named(*BACKEND_TLS_POLICY, "chart", SITE.namespace) | {"spec": spec}).names(*ALL)
    assert POLICY not in world.apply(named(*CONFIG_MAP, "chart-ca", SITE.namespace)).names(*ALL)


def test_a_redirect_is_no_replacement():
    world = World(gateway()).configure(DELEGATED)
    spec = world.get(HTTP_ROUTE, UI, "spec") | {"rules": [{"filters": [{"type": "RequestRedirect"}]}]}
    world.apply(named(*HTTP_ROUTE, "chart", SITE.namespace) | {"spec": spec})
    assert "takes every request to a backend" in world.condition.message


def test_a_listener_that_names_our_copy_gets_it_with_a_grant():
    listener = https_listener()
    listener["tls"]["certificateRefs"] = [{"namespace": SITE.namespace, "name": UI}]
    world = World(gateway(listener, tls_listener()))
    assert world.get(REFERENCE_GRANT, "kubebus-certificate", "spec", "to")[0]["name"] == UI
    assert world.names(SECRET) == {"central-tls", UI}


def test_a_policy_whose_status_never_rests_is_repaired_but_not_watched():
    world, key = World(gateway()), BACKEND_TLS_POLICY.key(POLICY, SITE.namespace)
    assert key in world.run.reads
    status = {"ancestors": [{"controllerName": "traefik.io/gateway-controller"}]}
    world.patch(BACKEND_TLS_POLICY, POLICY, {"status": status, "spec": {"validation": {"hostname": "edited"}}})
    assert key not in world.run.reads
    assert world.get(BACKEND_TLS_POLICY, POLICY, "spec", "validation", "hostname") != "edited"
