"""No Tenant takes another's host."""

import pytest

from kubebus_engine import kind_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import GRPC_ROUTE, HTTP_ROUTE, ROUTE, SECRET, TLS_ROUTE, Tenant
from tests.routes.tenants import DELEGATED, DIRECT, OURS, UI, Site, named, route
from tests.routes.world import ARGOCD, HOSTS, SITE, World

SHOP = "shop.example.com"
IN_USE = [
    route("shop", "shop", SHOP),
    *(named(*kind, "shop", "shop") | {"spec": {"hostnames": [SHOP]}} for kind in (HTTP_ROUTE, TLS_ROUTE, GRPC_ROUTE)),
]


@pytest.mark.parametrize(
    "theirs", [*IN_USE, route("left", "shop", SHOP, labels=OURS), route("a", SITE.namespace, SHOP)]
)
def test_an_edit_waits_for_the_host_and_the_old_one_is_served(theirs):
    world = World(theirs).apply(SITE.tenant(uiEndpoint={"host": SHOP}))
    metadata = theirs["metadata"]
    assert world.condition.reason == "HostConflict"
    assert f"{theirs['kind']} {metadata['namespace']}/{metadata['name']}" in world.condition.message
    assert world.get(ROUTE, UI, "spec", "host") == SITE.ui_host
    assert [each["domain"] for each in world.status("routes")] == HOSTS
    assert SHOP not in str(world.run.get(APPLICATION, SITE.namespace, ARGOCD))

    world.delete(kind_of(theirs), metadata["name"], metadata["namespace"])
    assert (world.get(ROUTE, UI, "spec", "host"), world.condition.reason) == (SHOP, "Reconciled")


@pytest.mark.parametrize("mode", [DIRECT, DELEGATED])
@pytest.mark.parametrize("theirs", IN_USE)
def test_a_new_tenant_gets_nothing(mode, theirs):
    world = World(theirs, SITE.tenant(dataEndpoint={"host": SHOP}), values=mode)
    assert (world.condition.reason, world.names(), world.run.list(APPLICATION)) == ("HostConflict", set(), [])


def test_a_host_that_is_taken_during_a_wait_is_refused():
    world = World().delete(SECRET, "central-tls").apply(SITE.tenant(uiEndpoint={"host": SHOP}))
    assert [each["domain"] for each in world.status("routes")] == HOSTS
    world.apply(IN_USE[0], SITE.ca_secret())
    assert (world.condition.reason, world.get(ROUTE, UI, "spec", "host")) == ("HostConflict", SITE.ui_host)


def test_a_latecomer_does_not_disturb_the_tenant_that_has_the_host():
    assert World().apply(route("late", "shop", SITE.ui_host)).condition.reason == "Reconciled"


def test_stripping_a_tenants_labels_lets_no_rival_in():
    world, rival = World(), Site(name="a-rival")  # its pass comes first
    world.harness.patch(Tenant, SITE.name, {"metadata": {"labels": None}})
    world.apply(rival.ca_secret(), rival.tenant(uiEndpoint={"host": SITE.ui_host}))
    assert world.run.conditions[Tenant.KIND.key(rival.name)].message.endswith(f"belongs to Tenant {SITE.name}")
