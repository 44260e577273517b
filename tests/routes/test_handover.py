"""When a Route of ours goes, and when the chart's may. The cluster is in memory."""

import pytest

from kubebus_engine import merge_patch
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import ROUTE, SECRET, Tenant
from tests.routes.certificates import pair
from tests.routes.tenants import (
    CA,
    CERTIFICATE,
    DATA,
    DELEGATED,
    DIRECT,
    KEY,
    OURS,
    UI,
    Site,
    named,
    public_secret,
    route,
)
from tests.routes.world import ARGOCD, OWN, SITE, TRACKED, World

REENCRYPT = {"termination": "reencrypt", "certificate": CERTIFICATE, "key": KEY, "destinationCACertificate": CA}


def charts(ui="chart-ui", data="chart-data", **spec):
    routes = route(ui, SITE.namespace, SITE.ui_host, **TRACKED), route(data, SITE.namespace, SITE.data_host, **TRACKED)
    return merge_patch(routes[0], {"spec": spec}), routes[1]


def test_each_route_stays_and_is_rotated_until_its_own_replacement_is_there():
    world, new = World().configure(DELEGATED), pair()
    assert (world.switch, world.names(), world.condition.reason) == (True, {UI, DATA}, "RouteMissing")
    assert f"waiting for Argo CD to sync Application {ARGOCD}/{SITE.namespace}" in world.condition.message
    assert world.apply(public_secret(*new, namespace=OWN)).get(ROUTE, UI, "spec", "tls", "key") == new.key
    assert world.apply(charts()[1]).names() == {UI, "chart-data"}
    assert world.apply(charts()[0]).names() == {"chart-ui", "chart-data"}
    assert (world.condition.reason, world.status("handOver"), world.has_always_had_dns()) == ("Reconciled", None, True)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"path": "/api", "tls": REENCRYPT}, "serves only the path /api"),
        ({"tls": None}, "has no TLS"),
        ({"to": {"weight": 0}}, "the weight 0"),
        ({"to": {"name": "centrl"}}, "the Service centrl, which does not exist"),
        ({"port": {"targetPort": "web"}}, "the unknown port web"),
        ({"tls": {"termination": "edge"}}, "plain HTTP"),
        ({"tls": {"termination": "reencrypt"}}, "has no destinationCACertificate"),
        ({"tls": REENCRYPT | {"key": pair().key}}, "not that of the first certificate"),
        ({"tls": REENCRYPT | {"termination": "passthrough"}}, "passthrough forbids"),
    ],
)
def test_a_replacement_that_could_not_serve_is_named(spec, problem):
    world = World().configure(DELEGATED).apply(*charts(**spec))
    assert (world.names(), world.condition.reason) == ({UI, "chart-ui", "chart-data"}, "HandingOver")
    assert problem in world.condition.message
    assert world.apply(*charts(tls=REENCRYPT, port={"targetPort": 8443})).names() == {"chart-ui", "chart-data"}


def test_a_replacement_that_no_router_has_taken_up_does_not_count():
    world = World().configure(DELEGATED)
    world.answers = False
    assert "no answer from a router" in world.apply(*charts()).condition.message
    assert {UI, DATA} <= world.names()


def test_with_no_router_a_replacement_need_only_exist():
    assert World(answers=False).configure(DELEGATED).apply(*charts()).names() == {"chart-ui", "chart-data"}


@pytest.mark.parametrize("names", [(UI, DATA), ("chart-ui", "chart-data")])
def test_on_the_way_back_the_switch_stays_on_until_ours_could_serve(names):
    world = World(*charts(*names), values=DELEGATED).delete(SECRET, "central-tls").configure(DIRECT)
    assert (world.switch, world.status("mode"), world.condition.reason) == (True, "delegated", "Installing")
    world.answers = False
    assert (world.apply(SITE.ca_secret()).switch, len(world.names())) == (True, 4)
    world.answers = True
    assert (world.settle().switch, world.status("mode")) == (False, "direct")
    for name in names:
        world.delete(ROUTE, name)
    assert (world.names(), world.names(SECRET), world.condition.reason) == ({UI, DATA}, {"central-tls"}, "Reconciled")
    assert world.has_always_had_dns()


def test_the_chart_keeps_its_secrets_while_its_route_may_use_them():
    world = World(*charts(tls=REENCRYPT), values=DELEGATED).configure(DIRECT)
    assert (world.switch, len(world.names(SECRET))) == (False, 3)
    assert world.delete(ROUTE, "chart-ui").names(SECRET) == {"central-tls"}


def test_the_chart_is_not_switched_off_for_a_route_with_a_bad_secret():
    world = World(*charts(), public_secret("junk", "junk", namespace=OWN), values=DELEGATED).configure(DIRECT)
    assert (world.switch, world.condition.reason) == (True, "InvalidSecret")
    assert f"Secret {OWN}/public" in world.condition.message
    assert world.apply(public_secret(namespace=OWN)).switch is False


def test_a_sync_that_is_refused_our_name_gets_it_once_a_copy_can_serve():
    world = World().configure(DELEGATED)
    failed = {"group": ROUTE.group, "kind": "Route", "namespace": SITE.namespace, "name": UI, "status": "SyncFailed"}
    status = {"operationState": {"syncResult": {"resources": [failed]}}}
    assert world.patch(APPLICATION, SITE.namespace, {"status": status}, ARGOCD).names() == {f"{UI}-handover", DATA}
    assert world.apply(charts(UI)[0]).names() == {UI, DATA}
    assert world.has_always_had_dns()


def test_our_certificates_are_taken_out_of_a_route_that_a_chart_has_made_passthrough():
    world = World().configure(DELEGATED)
    world.patch(ROUTE, UI, {"metadata": TRACKED, "spec": {"tls": {"termination": "passthrough"}}})
    assert world.get(ROUTE, UI, "spec", "tls") == {"termination": "passthrough"}


def test_a_flip_that_is_called_off_leaves_the_route_as_it_was():
    world = World()
    before = world.get(ROUTE, UI, "metadata", "annotations")
    assert world.configure(DELEGATED).configure(DIRECT).get(ROUTE, UI, "metadata", "annotations") == before


def test_fleetshards_routes_wait_too_and_go_with_the_tenant():
    world = World(route(DATA, SITE.namespace, SITE.data_host, labels=OURS), values=DELEGATED)
    assert world.names() == {DATA}
    assert world.delete(Tenant, SITE.name).names() == set()


def test_a_move_to_another_namespace_keeps_dns():
    world, moved = World(), Site(name="moved")
    world.apply(moved.ca_secret(), SITE.tenant(namespace=moved.namespace))
    assert (world.names(), len(world.run.list(ROUTE)), world.condition.reason) == (set(), 2, "Reconciled")
    assert world.has_always_had_dns()


def test_a_move_names_the_charts_routes_that_keep_the_hosts():
    world, moved = World(values=DELEGATED).apply(*charts()), Site(name="moved")
    new = [merge_patch(each, {"metadata": {"namespace": moved.namespace}}) for each in charts()]
    world.apply(moved.ca_secret(), SITE.tenant(namespace=moved.namespace)).apply(*new)
    assert (world.condition.reason, len(world.run.list(APPLICATION))) == ("HostConflict", 1)
    assert f"Route {SITE.namespace}/chart-data, Route {SITE.namespace}/chart-ui" in world.condition.message
    assert world.delete(ROUTE, "chart-ui").delete(ROUTE, "chart-data").condition.reason == "Reconciled"


def test_a_route_that_is_to_be_kept_is_named():
    world = World().configure(DELEGATED)
    world.patch(ROUTE, UI, {"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}}})
    assert "Prune=false" in world.apply(*charts()).condition.message
    assert UI in world.names()


def test_only_a_host_in_a_hand_over_keeps_its_dns_when_an_older_route_has_it():
    world = World(route("older", "shop", "other.example.com"), named("v1", "Namespace", "shop"))
    world.delete(ROUTE, UI).patch(ROUTE, "older", {"spec": {"host": SITE.ui_host}}, "shop")
    assert (world.status("routes"), world.condition.reason) == (None, "HostAlreadyClaimed")


def test_routes_that_a_running_sync_is_about_to_prune_are_no_replacement():
    world = World(*charts(), values=DELEGATED).configure(DIRECT)
    source = {"helm": {"valuesObject": {"centralIngressEnabled": False}}}
    sync = {"phase": "Running", "syncResult": {"source": source}}
    world.patch(APPLICATION, SITE.namespace, {"status": {"operationState": sync}}, ARGOCD)
    assert {UI, DATA} <= world.configure(DELEGATED).names()
