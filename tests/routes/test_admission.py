import pytest

from kubebus_routes.reconcile.admission import admission_condition, admitted_routes
from tests.routes.tenants import route

HOSTS = ("ui", "data")


def seen(host, *entries):
    return route(host, "ns", host) | {"status": {"ingress": list(entries)}}


def entry(host, status="True", router="r1", **verdict):
    conditions = [{"type": "Other", "status": "True"}, {"type": "Admitted", "status": status} | verdict]
    return {"host": host, "conditions": conditions} | ({"routerCanonicalHostname": router} if router else {})


def test_each_host_gets_its_first_admitting_router_in_order_of_domain():
    routes = [
        seen("other", entry("other")),
        seen("ui", entry("ui", "False")),
        seen("ui", entry("old"), entry("ui", "False"), entry("ui", router="r2"), entry("ui", router="r3")),
        seen("data", entry("data", router=None)),
    ]
    assert admitted_routes(HOSTS, routes) == [{"domain": "data", "router": ""}, {"domain": "ui", "router": "r2"}]
    assert admission_condition(HOSTS, routes, "").reason == "Reconciled"


@pytest.mark.parametrize(
    ("ui", "reason", "message"),
    [
        (route("ui", "ns", "ui"), "NotAdmitted", "no router has admitted ui yet"),
        (seen("ui", {"host": "ui"}), "NotAdmitted", "no router has admitted ui yet"),
        (seen("ui", entry("old")), "NotAdmitted", "no router has admitted ui yet"),
        (seen("moved", entry("ui")), "RouteMissing", "no Route has ui yet; hint"),
        (
            seen("ui", entry("ui", "False", reason="ExtendedValidationFailed", message="bad PEM")),
            "ExtendedValidationFailed",
            "the router rejects Route ns/ui for ui: ExtendedValidationFailed: bad PEM",
        ),
        (
            seen("ui", entry("ui", "False", reason="no way")),
            "NotAdmitted",
            "the router rejects Route ns/ui for ui: no way",
        ),
    ],
)
def test_one_host_is_not_enough_and_never_holds_up_pruning(ui, reason, message):
    routes = [ui, seen("data", entry("data"))]
    condition = admission_condition(HOSTS, routes, "hint")
    assert (admitted_routes(HOSTS, routes), condition.reason, condition.message) == (None, reason, message)
    assert condition.complete
