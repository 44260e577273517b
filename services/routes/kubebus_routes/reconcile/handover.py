"""When a route may stop serving: once another could take its host, and DNS has had time to follow. Pure functions.

`status.handOver` lists the hosts that are changing hands, so that any replica can go on with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes.inputs.certificates import Certificates
from kubebus_routes.reconcile.admission import admitted_routes
from kubebus_routes.serving.routes import verdicts
from kubebus_routes.serving.succession import addresses, flaw_in_pem, why_not
from kubebus_routes.serving.survey import Survey
from kubebus_runtime import Condition


class Chart(Enum):
    """What is to become of the chart's routes."""

    ON = auto()
    PRUNING = auto()  # the switch is on again, but a sync that began while it was off is still running
    HELD_ON = auto()  # the switch is to go off, once ours could serve
    OFF = auto()


@dataclass
class HandOver:
    """`spent` are routes of ours that can go. `waits` has what each of the other old routes waits for."""

    spent: list[Manifest] = field(default_factory=list)
    waits: dict[Key, Condition] = field(default_factory=dict)
    hosts: dict[str, Manifest] = field(default_factory=dict)
    requeue_after: float | None = None
    status: Manifest = field(default_factory=dict)


def hand_over(
    survey: Survey,
    wanted: Mapping[str, Key],
    status: Manifest,
    chart: Chart,
    *,
    argocd_progress: str,
    now: datetime,
    dns_seconds: int,
) -> HandOver:
    """The old routes are ours but the `wanted` ones and, on the way back, the chart's while its switch is still on."""
    result, hosts, delegated = HandOver(), survey.tenant.hosts, chart in (Chart.ON, Chart.PRUNING)
    under_way = {each["domain"]: each for each in dig(status, "handOver", default=())}
    vouched = _admitted_certificates(survey, status)
    new = {host: _successors(host, survey, wanted, chart) for host in hosts}
    in_order = [*(route for host in hosts for route in new[host]), *survey.routes.values()]
    before = dig(status, "routes", default=[])
    published = admitted_routes(hosts, in_order, survey.gateways, before, under_way)
    # After an edit that is held up, the earlier hosts are still served.
    published = published or admitted_routes([each["domain"] for each in before], in_order, survey.gateways) or None

    for host in hosts:
        ours = [each for each in survey.ours_for(host) if delegated or key_of(each) != wanted.get(host, key_of(each))]
        charts = survey.theirs_for(host) if chart is Chart.HELD_ON else []
        entry: Manifest = {"domain": host}
        for old in (*ours, *charts):
            problems = [(each, why_not(each, old, host, survey, vouched)) for each in new[host] if each is not old]
            if fit := [each for each, problem in problems if problem is None]:
                if not _changes_address(old, fit, survey):
                    result.spent += [old] if old in ours else []
                    continue
                if published:
                    later = (now + timedelta(seconds=dns_seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
                    entry["oldRouteGoesAt"] = dig(under_way, host, "oldRouteGoesAt", default=later)
                until = entry.get("oldRouteGoesAt")
                left = (datetime.fromisoformat(until) - now).total_seconds() if until else dns_seconds or 1
                if left <= 0:
                    result.spent += [old] if old in ours else []
                    continue
                result.requeue_after = min(left, result.requeue_after or left)
                result.waits[key_of(old)] = _waits_for_dns(old, host, until)
            else:
                result.waits[key_of(old)] = _waits_for_route(old, host, problems, argocd_progress if delegated else "")
        # Ours is refused until the chart's has gone, and either still shows that for a moment afterwards.
        is_settled = any(each.admitted for route in new[host] for each in verdicts(route, host, survey.gateways))
        if ours or charts or (host in under_way and not is_settled):
            result.hosts[host] = entry
    result.status = {
        "routes": published,
        "handOver": list(result.hosts.values()) or None,
        "admittedCertificates": vouched or None,
    }
    return result


def _successors(host: str, survey: Survey, wanted: Mapping[str, Key], chart: Chart) -> list[Manifest]:
    own = [route for key, route in survey.routes.items() if key == wanted.get(host)]
    return [*survey.theirs_for(host), *own] if chart is Chart.ON else own


def _changes_address(old: Manifest, successors: Sequence[Manifest], survey: Survey) -> bool:
    here = addresses(old, survey)
    there = {address for each in successors for address in addresses(each, survey, or_contested=True)}
    return bool(here) and not here & there and "" not in there


def _admitted_certificates(survey: Survey, status: Manifest) -> list[str]:
    """The router has the last word. What it admitted against our checks may come back after a spell with the chart."""
    odd = [route for route in survey.ours if addresses(route, survey) and flaw_in_pem(route)]
    digests = sorted({Certificates.in_route(route).digest for route in odd})
    is_serving = any(addresses(route, survey) for route in survey.ours_for(survey.tenant.hosts[0]))
    return digests if is_serving else list(dig(status, "admittedCertificates", default=()))


def _waits_for_dns(old: Manifest, host: str, until: str | None) -> Condition:
    when = f"until {until}, while DNS follows status.routes" if until else "until both hosts are admitted"
    return Condition.progressing("WaitingForDNS", f"{host} has a new address; {key_of(old)} stays {when}")


def _waits_for_route(
    old: Manifest, host: str, problems: Sequence[tuple[Manifest, str | None]], argocd_progress: str
) -> Condition:
    stays = f"{key_of(old)} stays until another can serve {host}"
    if problems:
        return Condition.progressing("HandingOver", f"{stays}: {key_of(problems[0][0])} {problems[0][1]}")
    return Condition.progressing("RouteMissing", "; ".join(filter(None, (stays, argocd_progress))))
