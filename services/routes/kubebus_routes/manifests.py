"""The objects that a tenant gets, except those for a Gateway. Pure functions."""

import base64
import hashlib
import json
import re
from typing import Any

from kubebus_engine import Kind, Manifest, dig
from kubebus_engine.core.annotations import LAST_APPLIED
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.inputs.certificates import PEM_FIELDS, Certificates
from kubebus_routes.inputs.values import CHART_MANAGES_SECRETS, SWITCH, Values
from kubebus_routes.models import NAMESPACE, ROUTE, SECRET, Tenant
from kubebus_routes.ownership.children import INSTANCE, MANAGED_BY
from kubebus_routes.settings import LABEL_VALUE, Settings

HASH_LABEL = "last-applied-hash"
_ROUTER = "haproxy.router.openshift.io"


def namespace(tenant: Tenant, settings: Settings) -> Manifest:
    labels = {
        MANAGED_BY: settings.managed_by,
        INSTANCE: tenant.instance_name,
        f"{settings.label_prefix}/tenant": tenant.metadata.name,
        f"{settings.label_prefix}/org-id": tenant.spec.organization.id,
        f"{settings.label_prefix}/instance-type": tenant.spec.instance_type,
        "argocd.argoproj.io/managed-by": settings.argocd_namespace,
    }
    # A customer's choice of name must not stop the namespace from being made.
    valid = {name: value for name, value in labels.items() if re.fullmatch(LABEL_VALUE, value)}
    return _object(NAMESPACE, name=tenant.spec.namespace, labels=valid)


def application(tenant: Tenant, values: Values, settings: Settings) -> Manifest:
    def source(name: str, default: str) -> str:
        given = dig(values.merged, "argoCd", name)
        return given if given and isinstance(given, str) else default

    forced = {
        "instanceId": tenant.metadata.name,
        "instanceName": tenant.instance_name,
        "instanceType": tenant.spec.instance_type,
        "organizationId": tenant.spec.organization.id,
        "organizationName": tenant.spec.organization.name,
        "isInternal": tenant.spec.internal,
        "centralUIHost": tenant.spec.ui_endpoint.host,
        "centralDataHost": tenant.spec.data_endpoint.host,
        "expiredAt": tenant.spec.expired_at,
        "environment": settings.environment,
        "clusterName": settings.cluster_name,
        # Never left to the chart's defaults, or both it and we might write the same objects.
        SWITCH: values.delegated,
        CHART_MANAGES_SECRETS: values.chart_manages_secrets,
    }
    spec = {
        "project": settings.argocd_project,
        "destination": {"server": "https://kubernetes.default.svc", "namespace": tenant.spec.namespace},
        "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        "source": {
            "repoURL": source("sourceRepoUrl", settings.source_repo_url),
            "path": source("sourcePath", settings.source_path),
            "targetRevision": source("sourceTargetRevision", settings.source_target_revision),
            "helm": {"valuesObject": values.merged | forced},
        },
    }
    # We compare fields. The label is for fleetshard-sync, which rewrites an Application only if it has changed.
    labels = {HASH_LABEL: hashlib.md5(json.dumps(spec, sort_keys=True).encode(), usedforsecurity=False).hexdigest()}
    named = _object(APPLICATION, name=tenant.spec.namespace, namespace=settings.argocd_namespace, labels=labels)
    return named | {"spec": spec}


def routes(tenant: Tenant, certificates: Certificates, settings: Settings) -> list[Manifest]:
    limits = {
        f"{_ROUTER}/rate-limit-connections": str(settings.enable_throttling).lower(),
        f"{_ROUTER}/rate-limit-connections.concurrent-tcp": str(settings.concurrent_tcp_connections),
        f"{_ROUTER}/rate-limit-connections.rate-http": str(settings.http_request_rate),
        f"{_ROUTER}/rate-limit-connections.rate-tcp": str(settings.tcp_new_connection_rate),
    }

    def route(name: str, host: str, tls: Manifest, annotations: dict[str, str]) -> Manifest:
        spec = {
            "host": host,
            "to": {"kind": "Service", "name": settings.service},
            "port": {"targetPort": int(settings.port) if settings.port.isdigit() else settings.port},
            "tls": tls,
        }
        return labelled(ROUTE, name, tenant, settings, annotations=annotations) | {"spec": spec}

    reencrypt = {"termination": "reencrypt"} | {name: text for name, text in pem_fields(certificates).items() if text}
    ui_host, data_host = tenant.hosts
    return [
        route(settings.ui_route, ui_host, reencrypt, limits | {f"{_ROUTER}/timeout": settings.timeout}),
        route(settings.data_route, data_host, {"termination": "passthrough"}, limits),
    ]


def stray_fields(wanted: Manifest, live: Manifest | None) -> Manifest:
    """A merge patch that removes what our Route must not have. An apply removes only what we put there."""
    tls = {
        name: None
        for name in (*PEM_FIELDS, "caCertificate", "insecureEdgeTerminationPolicy")
        if dig(live, "spec", "tls", name) and name not in wanted["spec"]["tls"]
    }
    spec: Manifest = {"path": None} if dig(live, "spec", "path") else {}
    if tls:
        spec["tls"] = tls
    patch: Manifest = {"spec": spec} if spec else {}
    if live and dig(live, "metadata", "annotations", LAST_APPLIED) == _as_last_applied(live):
        patch["metadata"] = {"annotations": {LAST_APPLIED: None}}
    return patch


def open_to_takeover(route: Manifest) -> Manifest:
    """A merge patch that lets a chart turn our reencrypt Route into a passthrough one of the same name, in one write.

    Passthrough forbids certificates. A sync removes the fields that this annotation lists and its manifest lacks.
    """
    return {"metadata": {"annotations": {LAST_APPLIED: _as_last_applied(route)}}}


def _as_last_applied(route: Manifest) -> str:
    named = _object(ROUTE, name=route["metadata"]["name"], namespace=route["metadata"]["namespace"])
    return json.dumps(named | {"spec": {"tls": dict.fromkeys(PEM_FIELDS, "")}})


def pem_fields(certificates: Certificates) -> Manifest:
    """Of a reencrypt Route's `spec.tls`. An absent one is None."""
    texts = (certificates.certificate, certificates.key, certificates.ca)
    return {name: text or None for name, text in zip(PEM_FIELDS, texts, strict=True)}


def chart_secrets(tenant: Tenant, certificates: Certificates, settings: Settings) -> list[Manifest]:
    def secret(name: str, certificate: str, key: str) -> Manifest:
        data = {"tls.crt": _base64(certificate), "tls.key": _base64(key)}
        annotations = {"platform.stackrox.io/managed-services": "true"}
        named = labelled(SECRET, name, tenant, settings, annotations=annotations)
        return named | {"type": "kubernetes.io/tls", "data": data}

    return [
        secret(settings.chart_ca_secret, certificates.ca, ""),
        secret(settings.chart_tls_secret, certificates.certificate, certificates.key),
    ]


def labelled(kind: Kind, name: str, tenant: Tenant, settings: Settings, **metadata: Manifest) -> Manifest:
    labels = {MANAGED_BY: settings.managed_by}
    return _object(kind, name=name, namespace=tenant.spec.namespace, labels=labels, **metadata)


def _object(kind: Kind, **metadata: Any) -> Manifest:
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
