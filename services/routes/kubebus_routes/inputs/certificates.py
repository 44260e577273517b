"""The two input Secrets: the Service's CA, and the public certificate with its key."""

import contextlib
import hashlib
import json
from dataclasses import astuple, dataclass, field
from typing import Self

from kubebus_engine import InputError, Manifest, dig, key_of
from kubebus_engine.manifests.files import decode_text
from kubebus_routes.models import SECRET, Tenant
from kubebus_routes.settings import Settings
from kubebus_runtime import Reader, Stalled, Waiting, mounted_files

PEM_FIELDS = ("certificate", "key", "destinationCACertificate")


@dataclass(frozen=True)
class Certificates:
    """PEM texts. The public pair is empty for a tenant that uses the router's own certificate."""

    ca: str
    certificate: str = ""
    key: str = field(default="", repr=False)

    @classmethod
    def in_route(cls, route: Manifest) -> Self:
        certificate, key, ca = (dig(route, "spec", "tls", name, default="") for name in PEM_FIELDS)
        return cls(ca, certificate, key)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:16]


async def read_certificates(tenant: Tenant, reader: Reader, settings: Settings, own_namespace: str) -> Certificates:
    """Raises Waiting for a Secret that is absent, and Stalled for one that is empty or malformed."""
    ca_secret = await reader.get(SECRET, settings.ca_secret, tenant.spec.namespace)
    if ca_secret is None:
        raise Waiting("Installing", f"waiting for {SECRET.key(settings.ca_secret, tenant.spec.namespace)}")
    ca = _text(ca_secret, settings.ca_key)
    if not ca:
        raise _invalid(ca_secret, f"has an empty {settings.ca_key}")
    if tenant.spec.ui_endpoint.tls_secret_name is None:
        return Certificates(ca)
    public = await reader.require(SECRET, tenant.spec.ui_endpoint.tls_secret_name, own_namespace)
    certificate, key = _text(public, "tls.crt"), _text(public, "tls.key")
    if bool(certificate) != bool(key):
        raise _invalid(public, f"has an empty {'tls.key' if certificate else 'tls.crt'}")
    return Certificates(ca, certificate, key)


async def service_certificate(tenant: Tenant, reader: Reader, settings: Settings) -> str:
    """The Service's own, if the CA's Secret has it too, as those of StackRox and cert-manager do."""
    secret = await reader.require(SECRET, settings.ca_secret, tenant.spec.namespace)
    for key in ("cert.pem", "tls.crt"):
        with contextlib.suppress(Stalled):
            return _text(secret, key)
    return ""


def _text(secret: Manifest, key: str) -> str:
    data = secret.get("data")
    if not isinstance(data, dict) or key not in data:
        raise _invalid(secret, f"has no key {key}")
    try:
        text = decode_text(mounted_files(secret)[key], key)
    except (InputError, ValueError, TypeError):
        raise _invalid(secret, f"does not hold PEM text in {key}") from None
    return text if text.strip() else ""


def _invalid(secret: Manifest, problem: str) -> Stalled:
    return Stalled("InvalidSecret", f"{key_of(secret)} {problem}")
