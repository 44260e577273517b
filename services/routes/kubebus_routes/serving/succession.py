"""Whether one route could serve a host in place of another. Pure functions.

Being admitted is not the test: a router gives a host to the oldest Route, so the new one is refused until the old goes.
"""

from collections.abc import Collection

from kubebus_engine import Manifest, dig, is_terminating, key_of
from kubebus_routes.inputs import pem
from kubebus_routes.inputs.certificates import Certificates
from kubebus_routes.serving.routes import hosts_of, is_openshift, is_passthrough, verdicts
from kubebus_routes.serving.survey import Survey


def addresses(route: Manifest, survey: Survey, *, or_contested: bool = False) -> set[str]:
    """Where it is served, or with `or_contested` would be if no older route had its host."""
    found = [each for host in hosts_of(route) for each in verdicts(route, host, survey.gateways)]
    return {each.address for each in found if each.admitted or (or_contested and each.is_contested)}


def why_not(new: Manifest, old: Manifest, host: str, survey: Survey, admitted_before: Collection[str]) -> str | None:
    """`admitted_before` has the digests of certificates that a router has taken, whatever our own checks say."""
    is_serving = bool(addresses(old, survey))
    if is_terminating(new):
        return "is being deleted"
    if flaw := (_flaw_in_route(new, old, survey) if is_openshift(new) else _flaw_in_gateway_route(new)):
        return flaw
    # The router checks the certificates of a Route only once that Route has the host.
    if is_serving and Certificates.in_route(new).digest not in admitted_before and (flaw := flaw_in_pem(new)):
        return flaw
    answers = verdicts(new, host, survey.gateways)
    if any(each.admitted or each.is_contested for each in answers):
        return None
    if answers:
        return f"is refused: {': '.join(filter(None, (answers[0].reason, answers[0].message)))}"
    return f"has had no answer from a {'router' if is_openshift(new) else 'Gateway'} yet" if is_serving else None


def flaw_in_pem(route: Manifest) -> str | None:
    found = Certificates.in_route(route)
    if found.ca and (problem := pem.ca_problem(found.ca)):
        return f"{problem} in its destinationCACertificate"
    return pem.pair_problem(found.certificate, found.key) if found.certificate or found.key else None


def _flaw_in_route(new: Manifest, old: Manifest, survey: Survey) -> str | None:
    spec, key = new["spec"], key_of(new)
    if spec.get("path", "") not in ("", "/"):
        return f"serves only the path {spec['path']}"
    if not spec.get("tls"):
        return "has no TLS"
    if all(dig(each, "weight") == 0 for each in (spec.get("to"), *spec.get("alternateBackends", ()))):
        return "gives its Service the weight 0"
    if key in survey.services:
        if (service := survey.services[key]) is None:
            return f"leads to the Service {spec['to']['name']}, which does not exist"
        ports = dig(service, "spec", "ports", default=())
        known = {None, *(port.get(field) for port in ports for field in ("name", "targetPort"))}
        return None if (port := dig(spec, "port", "targetPort")) in known else f"leads to the unknown port {port}"
    certificates = Certificates.in_route(new)
    if is_passthrough(new):
        return None if certificates == Certificates("") else "has certificates, which passthrough forbids"
    if spec["tls"].get("termination") == "edge":
        return "would speak plain HTTP to a port that expects TLS"
    if not certificates.ca and Certificates.in_route(old).ca:
        return "has no destinationCACertificate, so the router would not trust the Service"
    return None


def _flaw_in_gateway_route(route: Manifest) -> str | None:
    def takes_everything(match: Manifest) -> bool:
        return (
            match.keys() <= {"path"} and match.get("path", {}).items() <= {"type": "PathPrefix", "value": "/"}.items()
        )

    for rule in dig(route, "spec", "rules", default=()):
        has_backend = any(ref.get("weight") != 0 for ref in rule.get("backendRefs") or ())
        if has_backend and any(map(takes_everything, rule.get("matches") or [{}])):
            return None
    return "has no rule that takes every request to a backend"
