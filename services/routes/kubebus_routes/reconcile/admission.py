"""What routers and Gateways say of a tenant's hosts, whoever wrote the routes. Pure functions."""

import re
from collections.abc import Collection, Sequence

from kubebus_engine import Manifest, key_of
from kubebus_routes.serving.routes import Gateways, Verdict, hosts_of, is_openshift, verdicts
from kubebus_runtime import Condition


def admitted_routes(
    hosts: Sequence[str],
    routes: Sequence[Manifest],
    gateways: Gateways | None = None,
    before: Sequence[Manifest] = (),
    handing_over: Collection[str] = (),
) -> list[Manifest] | None:
    """Each host with its address, or None unless all have one: DNS records are made from this list.

    The first route that is admitted counts. An entry of `before` stays while a route for its host awaits an answer,
    as one does that has just taken over and still shows that the old one had the host.
    """
    found, earlier = [], {each.get("domain"): each for each in before}
    for host in sorted(hosts):
        answers = [verdicts(route, host, gateways or {}) for route in routes if host in hosts_of(route)]
        is_contested = any(each.is_contested for of_route in answers for each in of_route)
        if admitted := [each for of_route in answers for each in of_route if each.admitted]:
            found.append({"domain": host, "router": admitted[0].address})
        elif host in earlier and (not all(answers) or (is_contested and host in handing_over)):
            found.append(earlier[host])
        else:
            return None
    return found


def admission_condition(
    hosts: Sequence[str], routes: Sequence[Manifest], if_no_route: str, gateways: Gateways | None = None
) -> Condition:
    """Progressing and never waiting: all is written, so what the Tenant no longer needs may be pruned."""

    def answers(host: str) -> list[tuple[Manifest, Verdict]]:
        return [(route, verdict) for route in routes for verdict in verdicts(route, host, gateways or {})]

    pending = [host for host in hosts if not any(verdict.admitted for _, verdict in answers(host))]
    for host in pending:
        for route, verdict in answers(host):
            explanation = ": ".join(filter(None, (verdict.reason, verdict.message))) or "no reason given"
            return Condition.progressing(
                verdict.reason if re.fullmatch(r"[A-Z][A-Za-z0-9]{0,63}", verdict.reason) else "NotAdmitted",
                f"the {_judge(route)} rejects {key_of(route)} for {host}: {explanation}",
            )
    having = {host: route for route in routes for host in hosts_of(route)}
    if missing := [host for host in pending if host not in having]:
        return Condition.progressing("RouteMissing", f"no Route has {' or '.join(missing)} yet; {if_no_route}")
    if pending:
        unanswered = f"no {_judge(having[pending[0]])} has admitted {' or '.join(pending)} yet"
        return Condition.progressing("NotAdmitted", unanswered)
    return Condition.ready("both hosts are admitted")


def _judge(route: Manifest) -> str:
    return "router" if is_openshift(route) else "Gateway"
