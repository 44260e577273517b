"""Reads the routes around a tenant, whoever wrote them, with the Gateways and Services that they name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes.models import GATEWAY, ROUTE, SERVICE, Tenant
from kubebus_routes.ownership.children import marked_for, other_owner
from kubebus_routes.serving.routes import KINDS, Gateways, gateways_of, hosts_of, is_openshift, is_passthrough
from kubebus_routes.settings import Settings
from kubebus_runtime import Reader


@dataclass(frozen=True)
class Survey:
    """`services` has only those that a route reaches in another way than ours do. None is one that is absent."""

    tenant: Tenant
    ours: Sequence[Manifest]
    theirs: Sequence[Manifest]
    gateways: Gateways
    services: dict[Key, Manifest | None]

    @property
    def routes(self) -> dict[Key, Manifest]:
        return {key_of(each): each for each in (*self.ours, *self.theirs)}

    def ours_for(self, host: str) -> list[Manifest]:
        """By what they do, because one may still have the host that the Tenant had before."""
        return [each for each in self.ours if is_passthrough(each) == (host == self.tenant.spec.data_endpoint.host)]

    def theirs_for(self, host: str) -> list[Manifest]:
        return [each for each in self.theirs if host in hosts_of(each)]


def listed_in(manifest: Manifest | None, *path: str, **where: str) -> list[Key]:
    """The objects in a Tenant's inventory, or in one of the lists in an Application's status."""
    return [
        Key(
            each.get("group", each.get("apiVersion", "").rpartition("/")[0]),
            each["kind"],
            each.get("namespace", ""),
            each["name"],
        )
        for each in dig(manifest, "status", *path, default=())
        if isinstance(each, dict) and each.keys() >= {"kind", "name"} and where.items() <= each.items()
    ]


async def find_routes(tenant: Tenant, application: Manifest | None, reader: Reader, settings: Settings) -> set[Key]:
    """Those in the tenant's namespace, and ours in one that it is leaving."""
    inventory = listed_in(reader.root_manifest, "inventory")
    # Asking for a kind that the cluster lacks costs a request each time, so only a hint makes us look.
    hints = {key.group_kind for key in (*inventory, *listed_in(application, "resources"))} | {ROUTE.group_kind}
    found: set[Key] = set()
    for kind in KINDS:
        if (settings.gateway or not inventory or kind.group_kind in hints) and await reader.serves(kind):
            found.update(await reader.names(kind, "", tenant.spec.namespace))
            found.update(key for key in inventory if key.group_kind == kind.group_kind)
    return found


async def survey(tenant: Tenant, keys: Iterable[Key], reader: Reader, settings: Settings) -> Survey:
    """Again in the same pass, it shows that pass's writes and sends no request."""
    kinds = {kind.group_kind: kind for kind in KINDS}
    routes = [
        each for key in sorted(keys) if (each := await reader.get(kinds[key.group_kind], key.name, key.namespace))
    ]

    def is_ours(route: Manifest) -> bool:
        is_known = marked_for(route) or key_of(route).name in (settings.ui_route, settings.data_route)
        return bool(is_known) and other_owner(route, tenant.key, settings.managed_by) is None

    ours = [each for each in routes if is_ours(each)]
    theirs = [each for each in routes if not is_ours(each) and key_of(each).namespace == tenant.spec.namespace]
    relevant = [*ours, *(each for each in theirs if set(hosts_of(each)) & set(tenant.hosts))]
    parents = sorted({key for route in relevant for key in gateways_of(route)})
    gateways = {key: found for key in parents if (found := await reader.get(GATEWAY, key.name, key.namespace))}
    services = {}
    for route in filter(is_openshift, relevant):
        name, port = dig(route, "spec", "to", "name"), dig(route, "spec", "port", "targetPort", default=settings.port)
        if name and (name, str(port)) != (settings.service, settings.port):
            services[key_of(route)] = await reader.get(SERVICE, name, key_of(route).namespace)
    return Survey(tenant, ours, theirs, gateways, services)
