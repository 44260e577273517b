"""The objects that serve a tenant through a Gateway, which itself is only read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kubebus_engine import ApiError, Key, Manifest, dig, is_terminating, key_of
from kubebus_routes.inputs.certificates import Certificates
from kubebus_routes.inputs.pem import without_keys
from kubebus_routes.manifests import chart_secrets, labelled
from kubebus_routes.models import (
    BACKEND_TLS_POLICY,
    CONFIG_MAP,
    GATEWAY,
    HTTP_ROUTE,
    REFERENCE_GRANT,
    SECRET,
    SERVICE,
    TLS_ROUTE,
    Tenant,
)
from kubebus_routes.ownership import claims
from kubebus_routes.serving.routes import addresses_of
from kubebus_routes.settings import Settings
from kubebus_runtime import Reader, Waiting

# No chart has these names, so they are never in a chart's way. The worker's role names the ConfigMap.
BACKEND_CA, BACKEND_POLICY, CERTIFICATE_GRANT = "kubebus-backend-ca", "kubebus-backend-tls", "kubebus-certificate"
CA_KEY = "ca.crt"

_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1, "us": 0.001}


@dataclass(frozen=True)
class Attachment:
    """Where a tenant's hosts attach to the Gateway, and the port of the Service that they lead to."""

    tenant: Tenant
    settings: Settings
    gateway: Manifest
    ui_listeners: list[Manifest]
    data_listeners: list[Manifest]
    port: Manifest

    def routes(self) -> list[Manifest]:
        settings, (ui_host, data_host) = self.settings, self.tenant.hosts
        # The server's defaults are spelt out: it adds them inside lists, where they would look like drift.
        backend = {"group": "", "kind": "Service", "name": settings.service, "port": self.port["port"], "weight": 1}
        everything = [{"path": {"type": "PathPrefix", "value": "/"}}]
        http = {"matches": everything, "timeouts": {"request": _duration(settings.timeout)}}
        found = []
        for kind, name, host, listeners, rule in (
            (HTTP_ROUTE, settings.ui_route, ui_host, self.ui_listeners, http),
            (TLS_ROUTE, settings.data_route, data_host, self.data_listeners, {}),
        ):
            route, key = labelled(kind, name, self.tenant, settings), key_of(self.gateway)
            route["metadata"]["labels"] |= [claims.label(claims.host_claim(host))]
            parent = {"group": GATEWAY.group, "kind": GATEWAY.kind, "namespace": key.namespace, "name": key.name}
            parents = [parent | {"sectionName": listener["name"]} for listener in listeners]
            spec = {"parentRefs": parents, "hostnames": [host], "rules": [rule | {"backendRefs": [backend]}]}
            found.append(route | {"spec": spec})
        return found

    def backend_ca(self, certificates: Certificates) -> Manifest:
        config_map = labelled(CONFIG_MAP, BACKEND_CA, self.tenant, self.settings)
        return config_map | {"data": {CA_KEY: without_keys(certificates.ca)}}

    def backend_policy(self) -> Manifest:
        settings = self.settings
        target = {"group": "", "kind": "Service", "name": settings.service}
        hostname = settings.backend_hostname.format(service=settings.service, namespace=self.tenant.spec.namespace)
        authority = {"group": "", "kind": "ConfigMap", "name": BACKEND_CA}
        validation = {"caCertificateRefs": [authority], "hostname": hostname}
        section = {"sectionName": self.port["name"]} if self.port.get("name") else {}
        spec = {"targetRefs": [target | section], "validation": validation}
        return labelled(BACKEND_TLS_POLICY, BACKEND_POLICY, self.tenant, settings) | {"spec": spec}

    def listener_certificate(self, certificates: Certificates) -> list[Manifest]:
        """Our checked copy of the public pair, with the grant to read it, if a listener asks for that copy."""
        copy = chart_secrets(self.tenant, certificates, self.settings)[1]
        if key_of(copy) not in self._certificate_refs():
            return []
        spec = {
            "from": [{"group": GATEWAY.group, "kind": GATEWAY.kind, "namespace": key_of(self.gateway).namespace}],
            "to": [{"group": "", "kind": "Secret", "name": key_of(copy).name}],
        }
        return [copy, labelled(REFERENCE_GRANT, CERTIFICATE_GRANT, self.tenant, self.settings) | {"spec": spec}]

    def not_carried_over(self, own_namespace: str) -> list[str]:
        """What a Route would do, and this Gateway does not."""
        settings, name = self.settings, self.tenant.spec.ui_endpoint.tls_secret_name
        found = ["rate limits: Gateway API has none"] * settings.enable_throttling
        found.append(f"idle timeout: {settings.timeout} limits a whole request")
        copy = SECRET.key(settings.chart_tls_secret, self.tenant.spec.namespace)
        if name and not {SECRET.key(name, own_namespace), copy} & self._certificate_refs():
            found.append(f"spec.uiEndpoint.tlsSecretName: the listener {self.ui_listeners[0]['name']} has its own")
        return found

    def _certificate_refs(self) -> set[Key]:
        refs = [ref for each in self.ui_listeners for ref in dig(each, "tls", "certificateRefs", default=())]
        return {SECRET.key(ref["name"], ref.get("namespace") or key_of(self.gateway).namespace) for ref in refs}


async def read_gateway(reader: Reader, settings: Settings) -> Manifest:
    for kind in (GATEWAY, HTTP_ROUTE, TLS_ROUTE, BACKEND_TLS_POLICY):
        if not await reader.serves(kind):
            advice = "install the CRDs of Gateway API 1.5 or later, or unset KUBEBUS_ROUTES_GATEWAY"
            raise Waiting("KindNotServed", f"the cluster does not serve {kind}; {advice}")
    namespace, _, name = settings.gateway.partition("/")
    if (gateway := await reader.get(GATEWAY, name, namespace)) is None:
        missing = f"{GATEWAY.key(name, namespace)} does not exist; create it, or change KUBEBUS_ROUTES_GATEWAY"
        raise Waiting("GatewayMissing", missing)
    return gateway


def gateway_status(gateway: Manifest) -> Manifest:
    return {"name": f"{key_of(gateway).namespace}/{key_of(gateway).name}", "addresses": addresses_of(gateway)}


async def attach(tenant: Tenant, gateway: Manifest, reader: Reader, settings: Settings) -> Attachment:
    """Raises Waiting for a listener, Service or port that is missing."""
    ui_host, data_host = tenant.hosts
    ui, data = _listeners(gateway, "HTTPS", "Terminate", ui_host), _listeners(gateway, "TLS", "Passthrough", data_host)
    service = await reader.require(SERVICE, settings.service, tenant.spec.namespace)
    ports = dig(service, "spec", "ports", default=())
    for field in ("name", "targetPort", "port"):
        if port := next((each for each in ports if str(each.get(field)) == settings.port), None):
            return Attachment(tenant, settings, gateway, ui, data, port)
    raise Waiting("PortMissing", f"{key_of(service)} has no port {settings.port}; see KUBEBUS_ROUTES_PORT")


async def chart_has_policy(
    policies: Sequence[Manifest], tenant: Tenant, synced: Sequence[Key], reader: Reader, settings: Settings
) -> bool:
    """Whether another BackendTLSPolicy, with its CA in place, could take over from ours."""

    async def exists(ref: Manifest) -> bool:
        kind = SECRET if ref["kind"] == SECRET.kind else CONFIG_MAP
        try:
            return await reader.get(kind, ref["name"], tenant.spec.namespace) is not None
        except ApiError as error:
            if error.status != 403:
                raise
            return kind.key(ref["name"], tenant.spec.namespace) in synced  # our role reads no ConfigMap but ours

    for policy in policies:
        targets = [target["name"] for target in policy["spec"]["targetRefs"]]
        refs = dig(policy, "spec", "validation", "caCertificateRefs", default=())
        is_other = key_of(policy).name != BACKEND_POLICY and not is_terminating(policy)
        if is_other and settings.service in targets and all([await exists(ref) for ref in refs]):
            return True
    return False


def is_restless(policy: Manifest) -> bool:
    """Traefik 3.7 writes a policy's status for each listener in turn, without end. Each write would cost a pass."""
    ancestors = dig(policy, "status", "ancestors", default=())
    return any(each.get("controllerName") == "traefik.io/gateway-controller" for each in ancestors)


def _listeners(gateway: Manifest, protocol: str, mode: str, host: str) -> list[Manifest]:
    """Those that a client reaches: on each port, the one whose host name is the closest match."""

    def closeness(listener: Manifest) -> tuple[bool, int]:
        return listener.get("hostname") == host, len(listener.get("hostname", ""))

    closest: dict[int, Manifest] = {}
    for each in sorted(gateway["spec"]["listeners"], key=closeness):
        name = each.get("hostname") or "*"
        matches = name == host or (name.startswith("*") and host.endswith(name[1:]))
        if matches and (each["protocol"], dig(each, "tls", "mode", default="Terminate")) == (protocol, mode):
            closest[each["port"]] = each
    if not closest:
        problem = f"{key_of(gateway)} has no {protocol} listener in mode {mode} for {host}; add one"
        raise Waiting("ListenerMissing", problem)
    return [closest[port] for port in sorted(closest)]


def _duration(text: str) -> str:
    """The router's form in Gateway API's, which has no days or microseconds, and five digits at most."""
    number, unit = re.findall(r"\d+|\D+", text)
    left, parts = max(1, int(int(number) * _MILLISECONDS[unit])), ""
    for unit in ("h", "m", "s", "ms"):
        count, left = divmod(left, int(_MILLISECONDS[unit]))
        parts += f"{min(count, 99_999)}{unit}" if count else ""
    return parts
