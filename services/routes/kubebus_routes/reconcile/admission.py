"""What the routers say of a tenant's hosts, whoever wrote the Routes. Pure functions."""

import re
from collections.abc import Iterator, Sequence

from kubebus_engine import Manifest, dig, key_of
from kubebus_runtime import Condition


def admitted_routes(hosts: Sequence[str], routes: Sequence[Manifest]) -> list[Manifest] | None:
    """Each host with its router, or None unless all are admitted: DNS records are made from this list."""
    found = []
    for host in sorted(hosts):
        if (ingress := _admission(host, routes)) is None:
            return None
        found.append({"domain": host, "router": dig(ingress, "routerCanonicalHostname", default="")})
    return found


def admission_condition(hosts: Sequence[str], routes: Sequence[Manifest], if_no_route: str) -> Condition:
    """Progressing and never waiting: only then is an old Route of ours pruned, which may be holding the host."""
    pending = [host for host in hosts if _admission(host, routes) is None]
    for host in pending:
        for route, _, admitted in _admitted_conditions(host, routes):
            if admitted.get("status") == "False":
                reason = str(admitted.get("reason") or "")
                explanation = ": ".join(filter(None, (reason, admitted.get("message")))) or "no reason given"
                return Condition.progressing(
                    reason if re.fullmatch(r"[A-Z][A-Za-z0-9]{0,63}", reason) else "NotAdmitted",
                    f"the router rejects {key_of(route)} for {host}: {explanation}",
                )
    if missing := [host for host in pending if not any(dig(route, "spec", "host") == host for route in routes)]:
        return Condition.progressing("RouteMissing", f"no Route has {' or '.join(missing)} yet; {if_no_route}")
    if pending:
        return Condition.progressing("NotAdmitted", f"no router has admitted {' or '.join(pending)} yet")
    return Condition.ready("both hosts are admitted")


def _admission(host: str, routes: Sequence[Manifest]) -> Manifest | None:
    return next(
        (ingress for _, ingress, admitted in _admitted_conditions(host, routes) if admitted.get("status") == "True"),
        None,
    )


def _admitted_conditions(host: str, routes: Sequence[Manifest]) -> Iterator[tuple[Manifest, Manifest, Manifest]]:
    for route in routes:
        if dig(route, "spec", "host") not in (host, "", None):
            continue  # its status may still show the host that it had before
        for ingress in dig(route, "status", "ingress", default=()):
            for condition in dig(ingress, "conditions", default=()):
                if dig(ingress, "host") == host and dig(condition, "type") == "Admitted":
                    yield route, ingress, condition
