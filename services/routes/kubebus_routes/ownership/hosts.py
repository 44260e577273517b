"""Keeps a Tenant off a host that someone else's route has, in either API.

Nothing else would. An edited Route keeps its age and displaces a younger one, and a Gateway accepts both routes.
"""

from collections.abc import Iterable, Sequence

from kubebus_engine import Key, Kind, Manifest, key_of
from kubebus_routes.models import GRPC_ROUTE, ROUTE, Tenant
from kubebus_routes.ownership import claims
from kubebus_routes.ownership.children import MANAGED_BY, marked_for
from kubebus_routes.serving.routes import KINDS, hosts_of
from kubebus_routes.serving.survey import Survey
from kubebus_routes.settings import Settings
from kubebus_runtime import Condition, Reader, Stalled


async def refuse_if_in_use(
    hosts: Iterable[str], survey: Survey, reader: Reader, settings: Settings, namespaces: Sequence[str], *, direct: bool
) -> None:
    """Looks in `namespaces`, or in all if there are none. A host that the tenant has already is not looked for."""
    tenant, wanted = survey.tenant, set(hosts) - {host for route in survey.ours for host in hosts_of(route)}
    for host in sorted(wanted):
        if beside_ours := survey.theirs_for(host):
            # Unless we serve on another host today, and no chart does, this one is the chart's.
            if direct and survey.ours_for(host):
                raise _in_use(host, beside_ours[0])
            wanted.remove(host)
    for kind in (*KINDS, GRPC_ROUTE) if wanted else ():
        if not await reader.serves(kind):
            continue
        for selector in _selectors(kind, wanted, survey, settings):
            for route in [each for place in namespaces or [""] for each in await reader.list(kind, selector, place)]:
                is_own = marked_for(route) == tenant.key.path or key_of(route).namespace == tenant.spec.namespace
                if not is_own and (taken := wanted.intersection(hosts_of(route))):
                    raise _in_use(min(taken), route)


async def held_by_former_chart(tenant: Tenant, reader: Reader) -> Condition | None:
    """After a move, the chart's routes stay in the old namespace. Being older, they keep the traffic there."""
    prefix, routes = claims.namespace_claim(""), list[Key]()
    for claim in sorted(claims.held_by(reader.root_manifest) - claims.wanted_by(tenant)):
        for kind in KINDS if claim.startswith(prefix) else ():
            found = await reader.list(kind, "", claim.removeprefix(prefix)) if await reader.serves(kind) else []
            routes += [key_of(each) for each in found if not marked_for(each) and {*hosts_of(each)} & {*tenant.hosts}]
    if not routes:
        return None
    advice = "delete those once the new namespace can take the traffic"
    return Condition.progressing(
        "HostConflict", f"its hosts are still served by {', '.join(map(str, routes))}; {advice}"
    )


def _selectors(kind: Kind, hosts: set[str], survey: Survey, settings: Settings) -> list[str]:
    """Where they can, these leave out the other Tenants' routes, or each of a thousand new Tenants would read all."""
    not_ours = f"{MANAGED_BY}!={settings.managed_by}"
    if kind != ROUTE:
        return [not_ours, *("=".join(claims.label(claims.host_claim(host))) for host in sorted(hosts))]
    # A new Route is the youngest, so the router itself keeps it from displacing one that has no Tenant any more.
    is_new = not (survey.routes or settings.gateway)
    return [not_ours if is_new else ""]


def _in_use(host: str, route: Manifest) -> Stalled:
    return Stalled("HostConflict", f"the host {host} is in use by {key_of(route)}; choose another, or delete that")
