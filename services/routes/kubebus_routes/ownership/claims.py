"""Keeps a namespace and a host to one Tenant: the first that asks, for as long as it has it deployed.

A Tenant holds what its `status.claims` lists. A label for each claim is only an index, so that a
newcomer finds its rivals without reading every Tenant. A holder reads no other Tenant at all.
"""

import asyncio
import hashlib
from collections.abc import Iterable

from kubebus_engine import Key, Manifest, dig
from kubebus_routes.models import Tenant
from kubebus_routes.ownership.children import marked_for
from kubebus_runtime import Condition, Halt, Outcome, Patch, Reader, Steps, Waiting

_PREFIX = "claims.kubebus.dev/"
_CACHE_DELAYS = (0, 0.02, 0.05, 0.1, 0.25, 0.5, 1)


def namespace_claim(name: str) -> str:
    return f"namespace/{name}"


def held_by(tenant: Manifest | None) -> set[str]:
    claims = dig(tenant, "status", "claims")
    return {claim for claim in claims if isinstance(claim, str)} if isinstance(claims, list) else set()


def wanted_by(tenant: Tenant) -> set[str]:
    return {namespace_claim(tenant.spec.namespace), *(f"host/{host}" for host in tenant.hosts)}


def relabel(tenant: Manifest, claims: Iterable[str]) -> Patch:
    labels = dig(tenant, "metadata", "labels", default={})
    wanted = dict(map(_label, claims))
    stale = {name: None for name in labels if name.startswith(_PREFIX) and name not in wanted}
    return Patch(tenant, {"metadata": {"labels": wanted | stale}})


async def acquire(tenant: Tenant, application: Manifest | None, reader: Reader) -> Steps:
    """Takes all of the Tenant's claims, or halts the pass and takes none."""
    holder = (marked_for(application) or "").removeprefix(Tenant.KIND.key("").path)
    if holder not in ("", tenant.metadata.name) and await reader.get(Tenant.KIND, holder):
        raise Halt(taken(namespace_claim(tenant.spec.namespace), holder))
    stored = await reader.require(Tenant.KIND, tenant.metadata.name)
    held, wanted = held_by(stored), wanted_by(tenant)
    yield relabel(stored, held | wanted)
    new = sorted(wanted - held, reverse=True)  # every pass uses this order, so that one of them gets all
    for claim in new:
        await reader.claim(claim)
    for claim in new:
        for rival in await _others_asking(claim, reader):
            if claim in held_by(await reader.get(Tenant.KIND, rival.name)):
                raise Halt(taken(claim, rival.name))
    yield Patch(stored, {"status": {"claims": sorted(held | wanted)}}, "status")


async def release_unused(tenant: Tenant, reader: Reader) -> Outcome:
    """Frees what the Tenant held before an edit, for a pass that is about to prune what used it."""
    in_use = sorted(wanted_by(tenant))
    return Outcome(
        [relabel(await reader.require(Tenant.KIND, tenant.metadata.name), in_use)], status={"claims": in_use}
    )


def taken(claim: str, holder: str) -> Condition:
    kind, _, name = claim.partition("/")
    return Condition.stalled(f"{kind.title()}Conflict", f"the {kind} {name} belongs to Tenant {holder}")


async def _others_asking(claim: str, reader: Reader) -> list[Key]:
    # The names come from the API server's cache. Once that shows our own label, it shows every earlier one.
    for delay in _CACHE_DELAYS:
        await asyncio.sleep(delay)
        asking = await reader.names(Tenant, "=".join(_label(claim)))
        if reader.root in asking:
            return [key for key in asking if key != reader.root]
    raise Waiting("ClaimPending", f"the API server's cache is too far behind to tell whether {claim} is free")


def _label(claim: str) -> tuple[str, str]:
    return _PREFIX + hashlib.blake2b(claim.encode(), digest_size=10).hexdigest(), claim.partition("/")[0]
