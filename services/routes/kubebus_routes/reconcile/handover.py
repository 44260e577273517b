"""Who serves the hosts: the writes that move a tenant to its mode from wherever it is. Pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubebus_engine import Key, Manifest, key_of
from kubebus_routes.manifests import PEM_FIELDS, stray_fields
from kubebus_routes.models import ROUTE, Tenant
from kubebus_routes.ownership.children import may_delete, other_owner
from kubebus_routes.settings import Settings
from kubebus_runtime import Apply, Condition, Delete, Patch, Write

Live = Mapping[Key, Manifest | None]

_FROM_SECRETS = [("spec", "tls", name) for name in PEM_FIELDS]


@dataclass(frozen=True)
class Plan:
    """`obstacle` says why the mode cannot be reached yet. `writes` then holds only what is safe meanwhile."""

    writes: Sequence[Write] = ()
    obstacle: Condition | None = None


def serve_directly(tenant: Tenant, routes: Sequence[Manifest], live: Live, settings: Settings) -> Plan:
    """Each Route is written as soon as its name is free. Our Secrets are pruned once both are."""
    writes: list[Write] = []
    obstacle = None
    for route in routes:
        present = live.get(key_of(route))
        if taken := _taken(tenant, present, settings):
            obstacle = obstacle or taken
            continue
        if present and (patch := stray_fields(route, present)):
            writes.append(Patch(present, patch, shown=False))
        writes.append(Apply(route, owner=False, adopt=True, sensitive=_FROM_SECRETS))
    return Plan(writes, obstacle)


def delegate(tenant: Tenant, secrets: Sequence[Manifest], live: Live, settings: Settings) -> Plan:
    """Our Routes go once the chart has its Secrets.

    They do not wait for the chart's Routes to be admitted: a router prefers the oldest, so that never happens.
    """
    for secret in secrets:
        if taken := _taken(tenant, live.get(key_of(secret)), settings):
            return Plan(obstacle=taken)
    writes: list[Write] = [Apply(secret, owner=False, adopt=True) for secret in secrets]
    for name in (settings.ui_route, settings.data_route):
        route = live.get(ROUTE.key(name, tenant.spec.namespace))
        if route and not _taken(tenant, route, settings) and may_delete(route, settings.managed_by):
            writes.append(Delete(route))
    return Plan(writes)


def _taken(tenant: Tenant, present: Manifest | None, settings: Settings) -> Condition | None:
    if present is None or (owner := other_owner(present, tenant.key, settings.managed_by)) is None:
        return None
    key = key_of(present)
    return Condition.waiting(f"{key.kind}Taken", f"{key} belongs to {owner}; ours follows once it is gone")
