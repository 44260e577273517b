"""Reads the three kinds of route alike: their hosts, and what routers and Gateways say of them. Pure functions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes.models import GATEWAY, HTTP_ROUTE, ROUTE, TLS_ROUTE

KINDS = (ROUTE, HTTP_ROUTE, TLS_ROUTE)
Gateways = Mapping[Key, Manifest]


class Verdict(NamedTuple):
    """One router's or Gateway's answer for one host. `address` is where DNS should point."""

    admitted: bool
    address: str
    reason: str = ""
    message: str = ""

    @property
    def is_contested(self) -> bool:
        """It was refused only because an older route has the host, and is admitted once that has gone."""
        return not self.admitted and (self.reason == "HostAlreadyClaimed" or "Conflict" in self.reason)


def is_openshift(route: Manifest) -> bool:
    return bool(route["kind"] == ROUTE.kind)


def hosts_of(route: Manifest) -> list[str]:
    if not is_openshift(route):
        return list(dig(route, "spec", "hostnames", default=()))
    if host := dig(route, "spec", "host"):
        return [host.lower()]
    return [dig(ingress, "host") for ingress in dig(route, "status", "ingress", default=())]  # from spec.subdomain


def is_passthrough(route: Manifest) -> bool:
    return bool(route["kind"] == TLS_ROUTE.kind or dig(route, "spec", "tls", "termination") == "passthrough")


def gateways_of(route: Manifest) -> set[Key]:
    return {key for ref in dig(route, "spec", "parentRefs", default=()) if (key := _gateway_key(ref, route))}


def addresses_of(gateway: Manifest) -> list[str]:
    """Host names come first, as a CNAME record needs one."""
    addresses = dig(gateway, "status", "addresses", default=())
    return [each["value"] for each in sorted(addresses, key=lambda each: each.get("type") != "Hostname")]


def verdicts(route: Manifest, host: str, gateways: Gateways) -> list[Verdict]:
    if host not in hosts_of(route):
        return []  # its status may still show the host that it had before
    return list(_of_routers(route, host) if is_openshift(route) else _of_gateways(route, gateways))


def refusal_in(status: Manifest | None) -> Manifest | None:
    """The first condition that says no, in the status of a Gateway, a listener or a route's parent."""
    conditions = {each.get("type"): each for each in dig(status, "conditions", default=())}
    bad = {"Accepted": "False", "Conflicted": "True", "ResolvedRefs": "False", "Programmed": "False"}
    return next((conditions[name] for name in bad if dig(conditions, name, "status") == bad[name]), None)


def _of_routers(route: Manifest, host: str) -> Iterator[Verdict]:
    for ingress in dig(route, "status", "ingress", default=()):
        for each in dig(ingress, "conditions", default=()) if dig(ingress, "host") == host else ():
            if dig(each, "type") == "Admitted" and each.get("status") in ("True", "False"):
                yield _verdict(each["status"] == "True", dig(ingress, "routerCanonicalHostname", default=""), each)


def _of_gateways(route: Manifest, gateways: Gateways) -> Iterator[Verdict]:
    generation = dig(route, "metadata", "generation")
    for parent in dig(route, "status", "parents", default=()):
        key = _gateway_key(parent["parentRef"], route)
        conditions = dig(parent, "conditions", default=())
        is_current = all(each.get("observedGeneration", generation) == generation for each in conditions)
        if key is None or key not in gateways or key not in gateways_of(route) or not is_current:
            continue
        gateway, section = gateways[key], parent["parentRef"].get("sectionName")
        listeners = [each for each in gateway["spec"]["listeners"] if section in (None, each["name"])]
        secure = {each["name"] for each in listeners if each["protocol"] in ("HTTPS", "TLS")}
        if listeners and not secure:
            continue  # such as a redirect from port 80
        address = next(iter(addresses_of(gateway)), "")
        statuses = [each for each in dig(gateway, "status", "listeners", default=()) if each["name"] in secure]
        of_listeners = [refusal_in(each) for each in statuses]
        # A route on a broken listener may give no cause, so the listener's own comes first.
        if refusal := (of_listeners[0] if of_listeners and all(of_listeners) else refusal_in(parent)):
            yield _verdict(False, address, refusal)
        elif not address:
            no_address = {"reason": "AddressNotAssigned", "message": f"{key} has no status.addresses for DNS"}
            yield _verdict(False, "", refusal_in(gateway.get("status")) or no_address)
        elif any((each["type"], each["status"]) == ("Accepted", "True") for each in conditions):
            yield Verdict(True, address)


def _verdict(admitted: bool, address: str, condition: Manifest) -> Verdict:
    return Verdict(admitted, address, str(condition.get("reason") or ""), str(condition.get("message") or ""))


def _gateway_key(ref: Manifest, route: Manifest) -> Key | None:
    if ref.get("kind", GATEWAY.kind) != GATEWAY.kind:
        return None
    return GATEWAY.key(ref["name"], ref.get("namespace") or key_of(route).namespace)
