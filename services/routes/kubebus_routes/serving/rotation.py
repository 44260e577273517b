"""A bad Secret never replaces a good one: what is being served stays, and status names the Secret."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from kubebus_engine import Manifest, dig
from kubebus_routes.inputs import pem
from kubebus_routes.inputs.certificates import Certificates, service_certificate
from kubebus_routes.models import CONFIG_MAP, ROUTE, SECRET, Tenant
from kubebus_routes.ownership.children import other_owner
from kubebus_routes.serving.gateway import BACKEND_CA, CA_KEY
from kubebus_routes.settings import Settings
from kubebus_runtime import Condition, Reader, State, mounted_files

# How bad some PEM text is, and why. A proxy drops a host with unusable text. Clients refuse one with untrusted text.
Fault = tuple[int, str]
_NONE: Fault = (0, "")
_UNTRUSTED, _UNUSABLE = 1, 2


class Vetted(NamedTuple):
    """`held_back` names the Secrets that are not served, and `unusable` those that are, for want of a better one."""

    certificates: Certificates
    held_back: Condition | None = None
    unusable: Condition | None = None


async def vet(
    given: Certificates,
    tenant: Tenant,
    our_routes: Sequence[Manifest],
    reader: Reader,
    settings: Settings,
    own_namespace: str,
) -> Vetted:
    """Decides what to serve. The CA and the public pair count apart."""
    now, name = datetime.now(UTC), tenant.spec.ui_endpoint.tls_secret_name
    signed = await service_certificate(tenant, reader, settings)

    def pair_fault(each: Certificates) -> Fault:
        return _pair_fault(each, tenant.spec.ui_endpoint.host, now, for_router=not settings.gateway)

    def has_better_pair(old: Certificates) -> bool:
        if old.certificate:
            return pair_fault(old)[0] < bad_pair[0]
        # With no pair, the proxy serves its own certificate. Only unusable text would take the host down.
        return bad_pair[0] == _UNUSABLE and bool(given.certificate) and not pem.ca_problem(old.ca)

    bad_ca, bad_pair = _ca_fault(given.ca, signed, now), pair_fault(given) if name else _NONE
    if bad_ca == bad_pair == _NONE:
        return Vetted(given)
    of_pair = f"{SECRET.key(name or '', own_namespace)} {bad_pair[1]}"
    of_ca = f"{SECRET.key(settings.ca_secret, tenant.spec.namespace)} {bad_ca[1]} in {settings.ca_key}"
    served, held_back, unusable = await _served(tenant, our_routes, reader, settings), [], []
    if old := next(filter(has_better_pair, served), None):
        held_back.append(of_pair)
        given = replace(given, certificate=old.certificate, key=old.key)
    elif bad_pair[0] == _UNUSABLE and given.certificate:
        unusable.append(of_pair)
    if old := next((each for each in served if _ca_fault(each.ca, signed, now)[0] < bad_ca[0]), None):
        held_back.append(of_ca)
        given = replace(given, ca=old.ca)
    elif bad_ca[0] == _UNUSABLE:
        unusable.append(of_ca)
    return Vetted(given, _invalid(held_back), _invalid(unusable))


def _invalid(problems: list[str]) -> Condition | None:
    message = f"{'; '.join(problems)}; it is not copied until that is mended"
    # Time alone mends a certificate that is not valid yet, so that pass is retried.
    state = State.WAITING if pem.NOT_YET_VALID in message else State.STALLED
    return Condition(state, "InvalidSecret", message) if problems else None


def _ca_fault(text: str, signed: str, now: datetime) -> Fault:
    if problem := pem.ca_problem(text):
        return _UNUSABLE, problem
    if pem.is_foreign(text, signed):
        return _UNTRUSTED, "has a CA that did not sign the Service's certificate"
    problem = pem.date_problem(pem.certificates_in(text), now)
    return (_UNTRUSTED, problem) if problem else _NONE


def _pair_fault(pair: Certificates, host: str, now: datetime, *, for_router: bool) -> Fault:
    if problem := pem.pair_problem(pair.certificate, pair.key, for_router=for_router):
        return _UNUSABLE, problem
    leaf = pem.certificates_in(pair.certificate)[0]
    if problem := pem.date_problem([leaf], now):
        return _UNTRUSTED, problem
    return _NONE if pem.covers(leaf, host) else (_UNTRUSTED, f"has a certificate that is not for {host}")


async def _served(
    tenant: Tenant, our_routes: Sequence[Manifest], reader: Reader, settings: Settings
) -> list[Certificates]:
    """Our earlier copies: in a Route, or else in the chart's Secrets and the Gateway's ConfigMap."""
    in_routes = [Certificates.in_route(route) for route in our_routes if route["kind"] == ROUTE.kind]
    if found := [each for each in in_routes if each.ca]:
        return found

    async def copy(name: str) -> dict[str, str]:
        secret = await reader.get(SECRET, name, tenant.spec.namespace)
        if secret and other_owner(secret, tenant.key, settings.managed_by) is None:
            with contextlib.suppress(ValueError):
                return {key: data.decode() for key, data in mounted_files(secret).items()}
        return {}

    ca, pair = (await copy(settings.chart_ca_secret)).get("tls.crt", ""), await copy(settings.chart_tls_secret)
    if not ca and (settings.gateway or our_routes):
        ca = dig(await reader.get(CONFIG_MAP, BACKEND_CA, tenant.spec.namespace), "data", CA_KEY, default="")
    return [Certificates(ca, pair.get("tls.crt", ""), pair.get("tls.key", ""))]
