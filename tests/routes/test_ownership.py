"""What a Tenant holds through a restore, and what goes when it is deleted. The cluster is in memory."""

import itertools

import pytest

from kubebus_engine import dig, merge_patch
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes import build_worker
from kubebus_routes.models import NAMESPACE, ROUTE, Tenant
from kubebus_runtime.testing import Harness
from tests.routes.tenants import DIRECT, OURS, Site, config, named, public_secret
from tests.support.restore import as_restored

OWN, ARGOCD = "kubebus-system", "openshift-gitops"
SITE, RIVAL = Site(name="t1"), Site(name="a-rival")  # the rival's pass comes first in every round
TENANT_LABEL = "rhacs.redhat.com/tenant"


def harness(*objects):
    shared = [config(DIRECT, namespace=OWN), public_secret(namespace=OWN), SITE.ca_secret(), RIVAL.ca_secret()]
    return Harness(build_worker(), *shared, *objects)


def reasons(run):
    return {key.name: condition.reason for key, condition in run.conditions.items()}


def after_deleting(cluster, name=SITE.name, **options):
    cluster.delete(Tenant, name, **options)
    run = cluster.run()
    assert run.get(Tenant, name) is None
    return run


def kept_because(run):
    return [event["message"].partition(": ")[2] for event in run.events if event["reason"] == "NamespaceKept"]


@pytest.mark.parametrize(
    ("metadata", "is_deleted"),
    [
        pytest.param(None, True, id="made by the worker"),
        pytest.param({"labels": OURS | {TENANT_LABEL: "t1"}}, True, id="made for it earlier"),
        pytest.param({"annotations": {"kubebus.dev/root": "kubebus.dev/Tenant//t1"}}, True, id="handed over"),
        pytest.param({}, False, id="someone else's"),
        pytest.param({"labels": {TENANT_LABEL: "t1"}}, False, id="only used by it earlier"),
        pytest.param({"labels": OURS | {TENANT_LABEL: "t2"}}, False, id="made for another tenant"),
        pytest.param({"labels": OURS}, False, id="made for no tenant"),
    ],
)
def test_only_the_tenants_own_namespace_is_deleted(metadata, is_deleted):
    existing = [] if metadata is None else [named("v1", "Namespace", SITE.namespace, **metadata)]
    cluster = harness(SITE.tenant(deleteNamespace=True), *existing)
    cluster.run()
    run = after_deleting(cluster)
    assert (run.get(NAMESPACE, SITE.namespace) is None) == is_deleted
    assert kept_because(run) == ["it was neither made for this Tenant nor handed over to it"] * (not is_deleted)
    assert run.list(APPLICATION) == run.list(ROUTE) == []


def test_a_namespace_with_a_keep_mark_stays_and_the_tenant_goes():
    cluster = harness(SITE.tenant(deleteNamespace=True))
    cluster.run()
    cluster.patch(NAMESPACE, SITE.namespace, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    assert kept_because(after_deleting(cluster)) == ["helm.sh/resource-policy is keep"]


def test_a_namespace_is_not_deleted_under_the_application_of_another():
    cluster = harness(SITE.tenant(deleteNamespace=True), named(*APPLICATION, SITE.namespace, ARGOCD))
    cluster.apply(named("v1", "Namespace", SITE.namespace, labels=OURS | {TENANT_LABEL: "t1"}))
    cluster.run()
    assert kept_because(after_deleting(cluster)) == [f"Application {ARGOCD}/{SITE.namespace} still deploys to it"]


@pytest.mark.parametrize("name", ["kube-system", "openshift-ingress"])
def test_a_system_namespace_is_refused_unless_allowed_and_is_never_deleted(monkeypatch, name):
    tenant = SITE.tenant(namespace=name, deleteNamespace=True)
    cluster = harness(SITE.tenant())
    before = cluster.run()
    cluster.apply(tenant)
    run = cluster.run()
    assert (run.condition.reason, name in run.condition.message) == ("NamespaceReserved", True)
    assert [run.list(kind) for kind in (APPLICATION, ROUTE, NAMESPACE)] == [
        before.list(kind) for kind in (APPLICATION, ROUTE, NAMESPACE)
    ]

    monkeypatch.setenv("KUBEBUS_ROUTES_ALLOWED_SYSTEM_NAMESPACES", f"kube-public,{name}")
    cluster = harness(tenant)
    assert cluster.run().get(APPLICATION, name, ARGOCD)
    assert kept_because(after_deleting(cluster)) == ["it serves the whole cluster"]


@pytest.mark.parametrize("status", [False, True])
@pytest.mark.parametrize("has_had_a_pass", [False, True])
def test_a_restored_tenant_that_is_orphaned_keeps_everything(status, has_had_a_pass):
    saved = harness(SITE.tenant(deleteNamespace=True)).run()
    kinds = (NAMESPACE, APPLICATION, ROUTE)
    cluster = harness(*(as_restored(each, status=status) for kind in (*kinds, Tenant) for each in saved.list(kind)))
    if has_had_a_pass:
        cluster.run()
    run = after_deleting(cluster, cascade="orphan")
    assert [len(run.list(kind)) for kind in kinds] == [1, 1, 2]


def test_a_borrowed_namespace_does_not_become_the_tenants_own_in_a_restore():
    saved = harness(SITE.tenant(deleteNamespace=True), named("v1", "Namespace", SITE.namespace)).run()
    cluster = harness(as_restored(saved.get(Tenant, SITE.name)))
    assert cluster.run().get(NAMESPACE, SITE.namespace)
    assert after_deleting(cluster).get(NAMESPACE, SITE.namespace)


def backup_of_a_conflict(**wanted):
    cluster = harness(SITE.tenant())
    cluster.run()
    cluster.apply(RIVAL.tenant(**wanted))
    return cluster.run()


@pytest.mark.parametrize("status", [False, True])
@pytest.mark.parametrize("wanted", [{"namespace": SITE.namespace}, {"uiEndpoint": {"host": SITE.ui_host}}], ids=str)
def test_the_holder_keeps_its_claims_whatever_is_restored_first(wanted, status):
    saved = backup_of_a_conflict(**wanted)
    for order in itertools.permutations([*saved.list(Tenant), *saved.list(APPLICATION)]):
        cluster = harness()
        for each in order:
            if each["kind"] == "Tenant" or not cluster.run().list(APPLICATION):
                cluster.apply(as_restored(each, status=status))
            run = cluster.run()
            assert not dig(run.get(Tenant, RIVAL.name), "status", "claims")
        assert reasons(run) == reasons(saved)


def test_a_refused_tenant_can_be_told_that_the_holder_is_not_coming_back():
    saved = backup_of_a_conflict(uiEndpoint={"host": SITE.ui_host})
    cluster = harness(as_restored(saved.get(Tenant, RIVAL.name)))
    assert f"the host {SITE.ui_host} belonged to Tenant t1" in cluster.run().condition.message
    cluster.patch(Tenant, RIVAL.name, {"metadata": {"annotations": {"kubebus.dev/start-afresh": "true"}}})
    tenant = cluster.run().get(Tenant, RIVAL.name)
    assert f"host/{SITE.ui_host}" in tenant["status"]["claims"]
    assert "kubebus.dev/start-afresh" not in tenant["metadata"]["annotations"]

    # A restored status does not make a second holder.
    cluster.apply(as_restored(saved.get(Tenant, SITE.name), status=True))
    assert reasons(cluster.run())[SITE.name] == "HostConflict"


def test_a_newcomer_or_a_copy_does_not_get_ahead_of_a_restored_holder():
    holder = as_restored(harness(SITE.tenant()).run().get(Tenant, SITE.name))
    copy = merge_patch(holder, {"metadata": {"name": RIVAL.name}, "spec": {"namespace": RIVAL.namespace}})
    assert reasons(harness(holder, copy).run()) == {RIVAL.name: "HostConflict", SITE.name: "NotAdmitted"}
