"""Tenants and configs for tests, and what the cluster holds for one tenant."""

import textwrap
import uuid

from kubebus_engine import dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_engine.core.objects import merge_patch
from kubebus_routes.models import GATEWAY, ROUTE, SECRET, Tenant
from tests.routes.certificates import SERVICE_CA, ca_text, pair
from tests.support.waiting import condition, eventually, live

SYSTEM, ARGOCD = "routes-system", "routes-argocd"
ENV = {
    "KUBEBUS_NAMESPACE": SYSTEM,
    "KUBEBUS_ROUTES_ARGOCD_NAMESPACE": ARGOCD,
    "KUBEBUS_ROUTES_SOURCE_REPO_URL": "file:///nonexistent/charts",
}
UI, DATA = "managed-central-reencrypt", "managed-central-passthrough"
MANAGED_BY = "app.kubernetes.io/managed-by"
OURS = {MANAGED_BY: "rhacs-fleetshard"}
CA, (CERTIFICATE, KEY) = ca_text(SERVICE_CA), pair()
DIRECT, DELEGATED = "centralIngressEnabled: false", "centralIngressEnabled: true"


def named(api_version, kind, name, namespace=None, **metadata):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | metadata
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def config_text(default, *overrides):
    """Each override is (ids, values). The default's first line is line 3."""
    text = f"tenantResources:\n  default: |\n{textwrap.indent(default, ' ' * 4)}\n  overrides:\n"
    for ids, values in overrides:
        text += f"    - instanceIds: {list(ids)}\n      values: |\n{textwrap.indent(values, ' ' * 8)}\n"
    return text


def config(default, *overrides, namespace=SYSTEM):
    text = config_text(default, *overrides)
    return named("v1", "ConfigMap", "gitops-config", namespace) | {"data": {"config.yaml": text}}


def public_secret(certificate=CERTIFICATE, key=KEY, name="public", namespace=SYSTEM):
    data = {"tls.crt": certificate, "tls.key": key}
    return named("v1", "Secret", name, namespace) | {"type": "kubernetes.io/tls", "stringData": data}


def route(name, namespace, host, **metadata):
    spec = {"host": host, "to": {"kind": "Service", "name": "central"}, "tls": {"termination": "passthrough"}}
    return named(*ROUTE, name, namespace, **metadata) | {"spec": spec}


def gateway(*listeners, name="public"):
    """By default it serves any host under example.com, with the certificate `public` of its own namespace."""
    spec = {"gatewayClassName": "traefik", "listeners": list(listeners or (https_listener(), tls_listener()))}
    return named(*GATEWAY, name, "infra") | {"spec": spec}


def https_listener(name="https", hostname="*.example.com", port=9443, **certificate):
    tls = {"mode": "Terminate", "certificateRefs": [{"name": "public"} | certificate]}
    return tls_listener(name, hostname, port) | {"protocol": "HTTPS", "tls": tls}


def tls_listener(name="tls", hostname="*.example.com", port=9443):
    listener = {"name": name, "hostname": hostname, "port": port, "protocol": "TLS", "tls": {"mode": "Passthrough"}}
    return listener | {"allowedRoutes": {"namespaces": {"from": "All"}}}


class Site:
    """One tenant with names of its own."""

    def __init__(self, cluster=None, name=None):
        self.cluster = cluster
        self.name = name or f"t{uuid.uuid4().hex[:8]}"
        self.namespace = f"tenant-{self.name}"
        self.ui_host, self.data_host = f"ui-{self.name}.example.com", f"data-{self.name}.example.com"

    def tenant(self, **changes):
        spec = {
            "namespace": self.namespace,
            "organization": {"id": "17", "name": "Initech"},
            "uiEndpoint": {"host": self.ui_host, "tlsSecretName": "public"},
            "dataEndpoint": {"host": self.data_host},
        }
        return named(*Tenant.KIND, self.name) | {"spec": merge_patch(spec, changes)}

    def ca_secret(self, text=CA, key="ca.pem"):
        return named("v1", "Secret", "central-tls", self.namespace) | {"stringData": {key: text}}

    def service(self, name="central", port=8443):
        ports = [{"name": "https", "port": 443, "targetPort": port}]
        return named("v1", "Service", name, self.namespace) | {"spec": {"ports": ports}}

    def surroundings(self):
        return named("v1", "Namespace", self.namespace), self.ca_secret()

    def deploy(self, reason="Reconciled", **changes):
        self.cluster.apply(*self.surroundings(), self.tenant(**changes))
        self.reports(reason)
        return self

    def reports(self, reason="Reconciled"):
        return condition(self.cluster, self.tenant(), reason)["message"]

    def status(self, field):
        return dig(live(self.cluster, self.tenant()), "status", field)

    def reaches(self, mode, reason):
        eventually(lambda: self.status("mode") == mode)
        return self.reports(reason)

    def application(self):
        return self.cluster.get(APPLICATION, self.namespace, ARGOCD)

    def values(self):
        return dig(self.application(), "spec", "source", "helm", "valuesObject", default={})

    def routes(self):
        return {key_of(each).name: each for each in self.cluster.list(ROUTE, self.namespace)}

    def route_field(self, name, *path):
        return dig(self.cluster.get(ROUTE, name, self.namespace), *path)

    def chart_secrets(self):
        found = self.cluster.list(SECRET, self.namespace, MANAGED_BY)
        return {key_of(each).name: each for each in found}

    def versions(self):
        objects = [self.application(), *self.routes().values(), *self.chart_secrets().values()]
        return {key_of(each): each["metadata"]["resourceVersion"] for each in objects if each}
