"""The worker under the upstream Route and Application CRDs, with a stand-in router."""

import base64
import json
import subprocess

import pytest

from kubebus_engine import Kind, dig
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import CONFIG_MAP, NAMESPACE, ROUTE, SECRET, Tenant
from kubebus_runtime import ROOT_UID_ANNOTATION
from tests.routes.certificates import ca_text, pair
from tests.routes.router import CANONICAL
from tests.routes.tenants import (
    ARGOCD,
    CA,
    CERTIFICATE,
    DATA,
    DELEGATED,
    DIRECT,
    ENV,
    KEY,
    MANAGED_BY,
    OURS,
    SYSTEM,
    UI,
    Site,
    config,
    named,
    public_secret,
    route,
)
from tests.support.restore import restore
from tests.support.services import assert_settled, passes, wait_until_quiet, writes
from tests.support.waiting import eventually, live

TIMEOUT = "haproxy.router.openshift.io/timeout"
TRACKED = {"annotations": {"argocd.argoproj.io/tracking-id": "app:route.openshift.io/Route:ns/name"}}


@pytest.fixture(scope="module")
def worker(router, run_worker):
    return run_worker("routes", ENV)


def decoded(secret):
    return {name: base64.b64decode(value or "").decode() for name, value in secret["data"].items()}


def test_waits_for_each_input_then_serves_and_settles(stack, cluster, site, worker):
    failures = passes(worker, outcome="failed")
    cluster.delete(CONFIG_MAP, "gitops-config", SYSTEM)
    cluster.delete(SECRET, "public", SYSTEM)
    cluster.apply(site.tenant())
    assert site.reports("ConfigMapMissing") == f"ConfigMap {SYSTEM}/gitops-config does not exist"
    assert cluster.get(NAMESPACE, site.namespace) is None

    cluster.apply(config("unset: null\nempty: {}\nnone: []\nratio: 1.0\nnested: {list: [{a: 1}]}"))
    assert site.reports("Installing") == f"waiting for Secret {site.namespace}/central-tls"
    assert site.values()["centralIngressEnabled"] is False
    assert cluster.get(NAMESPACE, site.namespace)["metadata"]["labels"]["argocd.argoproj.io/managed-by"] == ARGOCD
    assert passes(worker, outcome="failed") == failures

    wait_until_quiet(worker)
    cluster.apply(site.ca_secret())
    assert site.reports("SecretMissing") == f"Secret {SYSTEM}/public does not exist"
    # The Secret itself ended the wait, and not a retry.
    eventually(lambda: f'"Secret {site.namespace}/central-tls added"' in worker[0].log.read_text())
    assert not site.routes()

    cluster.apply(public_secret())
    site.reports()
    pem = {"certificate": CERTIFICATE, "key": KEY, "destinationCACertificate": CA}
    assert site.route_field(UI, "spec", "tls") == {"termination": "reencrypt"} | pem
    assert site.route_field(DATA, "spec", "to", "weight") == 100
    assert site.status("routes") == [{"domain": host, "router": CANONICAL} for host in (site.data_host, site.ui_host)]
    assert_settled(stack, worker, "routes", site.tenant())

    command = [stack.bin / "kubectl", "--kubeconfig", stack.kubeconfig, "--cache-dir", stack.folder, "get", "tenants"]
    row = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[1]
    assert row.split()[:6] == [site.name, "direct", site.ui_host, site.data_host, "True", "Reconciled"]


def test_rotations_and_a_new_host_update_the_routes_in_place(cluster, site):
    uid = site.deploy().route_field(UI, "metadata", "uid")
    new, new_ca = pair(), ca_text()
    cluster.apply(public_secret(*new))
    eventually(lambda: site.route_field(UI, "spec", "tls", "key") == new.key)
    cluster.apply(site.ca_secret(new_ca))
    eventually(lambda: site.route_field(UI, "spec", "tls", "destinationCACertificate") == new_ca)
    cluster.apply(site.tenant(uiEndpoint={"host": f"new-{site.ui_host}", "tlsSecretName": None}))
    site.reports()
    assert site.status("routes")[1]["domain"] == f"new-{site.ui_host}"
    assert site.route_field(UI, "spec", "tls") == {"termination": "reencrypt", "destinationCACertificate": new_ca}
    assert site.route_field(UI, "metadata", "uid") == uid


def test_takes_over_from_fleetshard_in_place(stack, cluster, site, worker):
    old = route(UI, site.namespace, site.ui_host, labels=OURS, annotations={"theirs": "kept"})
    old["spec"] |= {"path": "/old", "tls": {"termination": "reencrypt", "certificate": "old", "key": "old"}}
    application = named(*APPLICATION, site.namespace, ARGOCD, labels={"last-applied-hash": "0"})
    application["spec"] = {"project": "default", "destination": {"namespace": site.namespace}}
    uid = cluster.apply(*site.surroundings(), application, old)[-1]["metadata"]["uid"]
    ui = site.deploy(uiEndpoint={"tlsSecretName": None}).routes()[UI]
    assert ui["metadata"]["uid"] == uid
    assert ui["metadata"]["annotations"].items() >= {TIMEOUT: "10m", "theirs": "kept"}.items()
    assert ui["spec"]["tls"] == {"termination": "reencrypt", "destinationCACertificate": CA}
    assert "path" not in ui["spec"]
    assert site.values()["instanceId"] == site.name
    assert MANAGED_BY not in cluster.get(NAMESPACE, site.namespace)["metadata"]["labels"]
    assert_settled(stack, worker, "routes", site.tenant())


def test_repairs_our_fields_and_keeps_those_of_others(cluster, site):
    wanted = site.deploy().application()["spec"]
    edit = {"source": {"path": "other", "helm": {"valuesObject": {"centralIngressEnabled": True}}}}
    cluster.patch(APPLICATION, site.namespace, ARGOCD, {"metadata": {"labels": {"team": "a"}}, "spec": edit})
    eventually(lambda: site.application()["spec"] == wanted)
    assert site.application()["metadata"]["labels"]["team"] == "a"
    cluster.patch(ROUTE, UI, site.namespace, {"metadata": {"labels": None, "annotations": {TIMEOUT: "1s"}}})
    eventually(lambda: site.route_field(UI, "metadata", "annotations", TIMEOUT) == "10m")
    assert site.route_field(UI, "metadata", "labels") == OURS
    cluster.delete(ROUTE, DATA, site.namespace)
    eventually(lambda: DATA in site.routes())


def test_reports_both_hosts_or_neither(site, router):
    router.ignored_hosts.add(site.data_host)
    site.deploy("NotAdmitted")
    eventually(lambda: site.reports("NotAdmitted") == f"no router has admitted {site.data_host} yet")
    assert site.status("routes") is None
    router.ignored_hosts.clear()
    site.reports()
    assert len(site.status("routes")) == 2


def test_flips_to_a_chart_with_other_route_names_and_back(stack, cluster, site, worker):
    site.deploy()
    theirs = [route(f"ingress-{n}", site.namespace, host) for n, host in enumerate((site.ui_host, site.data_host))]
    cluster.apply(*theirs)
    cluster.apply(config(DELEGATED))
    site.reaches("delegated", "Reconciled")
    assert set(site.routes()) == {"ingress-0", "ingress-1"}
    assert {name: decoded(secret) for name, secret in site.chart_secrets().items()} == {
        "managed-central-ca": {"tls.crt": CA, "tls.key": ""},
        UI: {"tls.crt": CERTIFICATE, "tls.key": KEY},
    }
    assert_settled(stack, worker, "routes", site.tenant())

    cluster.apply(config(DIRECT))
    eventually(lambda: {UI, DATA} <= site.routes().keys() and not site.chart_secrets())
    for name in ("ingress-0", "ingress-1"):
        cluster.delete(ROUTE, name, site.namespace)
    site.reaches("direct", "Reconciled")


def test_keeps_the_routes_until_the_chart_has_its_secrets(cluster, site):
    site.deploy()
    cluster.delete(SECRET, "central-tls", site.namespace)
    site.reports("Installing")
    cluster.apply(config(DELEGATED))
    site.reaches("delegated", "Installing")
    cluster.apply(site.ca_secret(key="ca.crt"))
    assert site.reports("InvalidSecret") == f"Secret {site.namespace}/central-tls has no key ca.pem"
    assert (set(site.routes()), site.chart_secrets(), len(site.status("routes"))) == ({UI, DATA}, {}, 2)
    cluster.apply(site.ca_secret())
    site.reports("RouteMissing")
    assert (set(site.routes()), len(site.chart_secrets()), len(site.status("routes"))) == ({UI, DATA}, 2, 2)

    cluster.apply(config(f"{DELEGATED}\ncentralIngressManageSecrets: true"))
    eventually(lambda: not site.chart_secrets())


@pytest.mark.parametrize("mark", [TRACKED, {"labels": {"app.kubernetes.io/instance": "app"}}], ids=["id", "label"])
def test_never_touches_a_route_that_argo_cd_has_taken_over(cluster, site, mark):
    site.deploy()
    taken = cluster.patch(ROUTE, DATA, site.namespace, {"metadata": mark})
    eventually(lambda: site.route_field(f"{DATA}-handover", "status"))

    def is_untouched():
        return all(
            site.route_field(DATA, "metadata", name) == taken["metadata"][name] for name in ("uid", "generation")
        )

    assert f"{DATA} belongs to Argo CD" in site.reports("RouteTaken")
    cluster.apply(config(DELEGATED))
    site.reaches("delegated", "RouteMissing")
    assert (set(site.routes()), is_untouched()) == ({UI, DATA}, True)
    cluster.apply(config(DIRECT))
    site.reaches("direct", "RouteTaken")
    assert set(site.routes()) == {UI, DATA, f"{DATA}-handover"}
    cluster.delete(Tenant.KIND, site.name)
    eventually(lambda: live(cluster, site.tenant()) is None)
    assert (set(site.routes()), is_untouched()) == ({DATA}, True)


def test_a_broken_config_changes_nothing_even_after_a_restart(stack, cluster, site, worker):
    cluster.apply(config(DELEGATED))
    before = site.deploy("RouteMissing").versions()
    cluster.apply(config(DIRECT, (["someone-else"], "a: 1\nb: {{ .Nope }}")))
    assert "config.yaml line 8: tenantResources.overrides[0].values" in site.reports("InvalidConfig")
    stack.supervisor.stop(*worker)
    cluster.apply(site.tenant(instanceName="edited"))
    stack.supervisor.start(*worker)
    assert "config.yaml line 8" in site.reports("InvalidConfig")
    cluster.delete(CONFIG_MAP, "gitops-config", SYSTEM)
    site.reports("ConfigMapMissing")
    assert (site.versions(), site.status("mode")) == (before, "delegated")


def test_bad_input_is_reported_on_its_tenant_alone_and_changes_nothing(cluster, site):
    other = Site(cluster).deploy()
    before = site.deploy().versions()
    cluster.apply(site.tenant(dataEndpoint={"host": f"{'x' * 64}.example.com"}))
    assert "spec.dataEndpoint.host has a label of 64 characters" in site.reports("InvalidSpec")
    cluster.apply(config('org: "{{ .OrganizationName }}"', ([site.name], 'centralIngressEnabled: "true"')))
    cluster.apply(site.tenant())
    assert "line 7" in site.reports("InvalidValues")
    cluster.apply(site.tenant(organization={"name": 'Say "hi"'}))
    assert "line 3: tenantResources.default: not valid YAML" in site.reports("InvalidValues")
    assert site.versions() == before
    eventually(lambda: other.values().get("org") == "Initech")
    other.reports()


def test_an_edit_for_one_tenant_writes_only_its_objects(cluster, site, worker):
    other = Site(cluster).deploy()
    site.deploy()
    wait_until_quiet(worker)
    before, applications = (other.versions(), live(cluster, other.tenant())), writes(worker, resource="applications")
    cluster.apply(config(DIRECT, ([site.name], f"{DELEGATED}\nid: {{{{ .ID }}}}")))
    site.reaches("delegated", "RouteMissing")
    wait_until_quiet(worker)
    assert (other.versions(), live(cluster, other.tenant())) == before
    # One write, so the first render after the edit was already the right one.
    assert (site.values()["id"], writes(worker, resource="applications")) == (site.name, applications + 1)


def test_a_namespace_or_host_stays_with_its_holder(cluster, site):
    rival = Site(cluster).deploy()
    before = site.deploy().versions(), rival.versions()
    cluster.apply(rival.tenant(namespace=site.namespace))
    assert rival.reports("NamespaceConflict") == f"the namespace {site.namespace} belongs to Tenant {site.name}"
    cluster.apply(rival.tenant(dataEndpoint={"host": site.ui_host}))
    assert rival.reports("HostConflict") == f"the host {site.ui_host} belongs to Tenant {site.name}"
    assert (site.versions(), rival.versions()) == before
    site.reports()

    cluster.apply(site.tenant(uiEndpoint={"host": f"new-{site.ui_host}"}))
    rival.reports()
    assert rival.route_field(DATA, "spec", "host") == site.ui_host


def test_one_of_many_racing_tenants_gets_a_host(cluster, site):
    racers = [Site(cluster) for _ in range(6)]
    cluster.delete(CONFIG_MAP, "gitops-config", SYSTEM)
    cluster.apply(*(racer.tenant(uiEndpoint={"host": site.ui_host}) for racer in racers))
    for racer in racers:
        racer.reports("ConfigMapMissing")
    cluster.apply(config(DIRECT))

    def reasons():
        return sorted(racer.status("conditions")[0]["reason"] for racer in racers)

    eventually(lambda: reasons() == ["HostConflict"] * 5 + ["Installing"])
    assert len(cluster.list(APPLICATION, ARGOCD)) == 1


def test_moves_to_another_namespace_once_that_is_ready(cluster, site):
    site.deploy()
    old = Site(cluster, site.name)
    site.namespace += "-new"
    cluster.apply(site.tenant())
    site.reports("Installing")
    assert set(old.routes()) == {UI, DATA}
    cluster.apply(site.ca_secret())
    site.reports()
    assert (old.versions(), set(site.routes())) == ({}, {UI, DATA})


def test_deletion_takes_the_application_first_and_needs_no_input(cluster, site):
    site.deploy()
    cluster.patch(APPLICATION, site.namespace, ARGOCD, {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.delete(CONFIG_MAP, "gitops-config", SYSTEM)
    cluster.delete(Tenant.KIND, site.name)
    assert site.reports("Deleting") == f"waiting for Application {ARGOCD}/{site.namespace} to go"
    assert set(site.routes()) == {UI, DATA}
    cluster.patch(APPLICATION, site.namespace, ARGOCD, {"metadata": {"finalizers": None}})
    eventually(lambda: live(cluster, site.tenant()) is None)
    assert not site.versions()
    assert "deletionTimestamp" not in cluster.get(NAMESPACE, site.namespace)["metadata"]


def test_an_orphaning_delete_keeps_everything_even_after_a_restore(cluster, site):
    cluster.apply(site.tenant(deleteNamespace=True))
    site.reports("Installing")
    site.deploy(deleteNamespace=True)
    before, saved = site.versions().keys(), live(cluster, site.tenant())
    for delete_at_once in (False, True):
        cluster.delete(Tenant.KIND, site.name, propagation="Orphan")
        eventually(lambda: live(cluster, site.tenant()) is None)
        uid = restore(cluster, saved, status=True)["metadata"]["uid"]
        if not delete_at_once:
            eventually(lambda uid=uid: site.route_field(DATA, "metadata", "annotations", ROOT_UID_ANNOTATION) == uid)
    cluster.delete(Tenant.KIND, site.name, propagation="Orphan")
    eventually(lambda: live(cluster, site.tenant()) is None)
    assert site.versions().keys() == before
    assert "deletionTimestamp" not in cluster.get(NAMESPACE, site.namespace)["metadata"]


def test_a_namespace_is_deleted_only_by_its_holder_and_on_request(cluster, site):
    cluster.apply(site.tenant(deleteNamespace=True))
    site.reports("Installing")
    rival = Site(cluster).deploy("NamespaceConflict", namespace=site.namespace, deleteNamespace=True)
    cluster.delete(Tenant.KIND, rival.name)
    eventually(lambda: live(cluster, rival.tenant()) is None)
    assert not dig(cluster.get(NAMESPACE, site.namespace), "metadata", "deletionTimestamp")
    assert site.application()
    cluster.delete(Tenant.KIND, site.name)
    eventually(lambda: live(cluster, site.tenant()) is None)
    assert cluster.get(NAMESPACE, site.namespace) is None


def test_no_secret_value_is_in_logs_status_or_events(cluster, site, worker):
    site.deploy()
    cluster.apply(config(DELEGATED))
    site.reaches("delegated", "RouteMissing")
    shown = worker[0].log.read_text() + json.dumps([live(cluster, site.tenant()), cluster.list(Kind("v1", "Event"))])
    assert site.name in shown
    for value in (KEY, CERTIFICATE, CA):
        assert value.splitlines()[1] not in shown
        assert base64.b64encode(value.encode()).decode() not in shown
