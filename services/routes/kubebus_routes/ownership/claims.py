"""Keeps a namespace and a host to one Tenant: the first that asks, for as long as it has it deployed.

A Tenant holds what its `status.claims` lists. A label for each claim is only an index, so that a
newcomer finds its rivals without reading every Tenant. A holder reads no other Tenant at all.
The Application has the labels too, because `kubectl replace` or a GitOps tool may strip the Tenant's.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable

from kubebus_engine import Key, Manifest, dig
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import Tenant
from kubebus_routes.ownership import restore
from kubebus_routes.ownership.children import marked_for
from kubebus_routes.ownership.restore import Refusal
from kubebus_runtime import Outcome, Patch, Reader, Stalled, Steps, Waiting

_PREFIX = "claims.kubebus.dev/"
_CACHE_DELAYS = (0, 0.02, 0.05, 0.1, 0.25, 0.5, 1)


def namespace_claim(name: str) -> str:
    return f"namespace/{name}"


def host_claim(host: str) -> str:
    return f"host/{host}"


def held_by(tenant: Manifest | None) -> set[str]:
    """A status that came from a backup does not count until a pass has checked it against the other Tenants."""
    claims = None if restore.held_before(tenant) else dig(tenant, "status", "claims")
    return {claim for claim in claims if isinstance(claim, str)} if isinstance(claims, list) else set()


def wanted_by(tenant: Tenant) -> set[str]:
    return {namespace_claim(tenant.spec.namespace), *map(host_claim, tenant.hosts)}


async def acquire(
    tenant: Tenant,
    application: Manifest | None,
    reader: Reader,
    argocd_namespace: str,
    refuse_if_in_use: Callable[[list[str]], Awaitable[None]],
) -> Steps:
    """Takes all of the Tenant's claims, or halts the pass and takes none. `refuse_if_in_use` gets its new hosts."""
    stored = reader.root_manifest
    held, wanted = held_by(stored), wanted_by(tenant)
    held_before = restore.held_before(stored)
    new = sorted(wanted - held, reverse=True)  # every pass uses this order, so that one of them gets all
    claims = sorted(held | held_before | wanted)
    await restore.wait_for_holder(stored, new, reader)
    refusal = await _refusal_by_application(tenant, application, reader)
    if refusal is None:
        yield _patch_metadata(stored, labels=_labels(stored, claims))
        refusal = await _refusal_by_rivals(new, held_before, reader, argocd_namespace)
    if refusal:
        yield _patch_metadata(stored, annotations=restore.refusal_annotations(stored, refusal))
        kind, _, name = refusal.claim.partition("/")
        raise Stalled(f"{kind.title()}Conflict", f"the {kind} {name} belongs to Tenant {refusal.holder}")
    await refuse_if_in_use([host for host in tenant.hosts if host_claim(host) in new])
    yield Patch(stored, {"status": {"claims": claims}}, "status")
    yield _patch_metadata(stored, annotations=restore.holding_annotations(stored, claims))


def index_on(application: Manifest, tenant: Tenant) -> Patch:
    """Labels the Tenant's Application. The namespace needs no label, because it is the Application's name."""
    return _patch_metadata(application, labels=_labels(application, map(host_claim, tenant.hosts)))


def release_unused(tenant: Tenant, stored: Manifest) -> Outcome:
    """Frees what the Tenant held before an edit, for a pass that is about to prune what used it."""
    in_use = sorted(wanted_by(tenant))
    patch = _patch_metadata(
        stored, labels=_labels(stored, in_use), annotations=restore.holding_annotations(stored, in_use)
    )
    return Outcome([patch], status={"claims": in_use})


async def _refusal_by_application(tenant: Tenant, application: Manifest | None, reader: Reader) -> Refusal | None:
    """The Application's mark shows who has a namespace, even if that Tenant has lost every record of it."""
    holder = _tenant_of(application)
    if holder not in ("", tenant.metadata.name) and await reader.get(Tenant.KIND, holder):
        return Refusal(claim=namespace_claim(tenant.spec.namespace), holder=holder)
    return None


def _tenant_of(application: Manifest | None) -> str:
    return (marked_for(application) or "").removeprefix(Tenant.KIND.key("").path)


async def _refusal_by_rivals(
    new: list[str], held_before: set[str], reader: Reader, argocd_namespace: str
) -> Refusal | None:
    for claim in new:
        await reader.claim(claim)
    for claim in new:
        rivals = {key.name for key in await _others_asking(claim, reader)}
        for key in await reader.names(APPLICATION, "=".join(label(claim)), argocd_namespace):
            rivals.add(_tenant_of(await reader.get(APPLICATION, key.name, key.namespace)))
        for name in sorted(rivals - {"", reader.root.name}):
            rival = await reader.get(Tenant.KIND, name)
            # If two restored Tenants both held it, their backups differ in age, and the first to get here wins.
            if claim in held_by(rival) | (restore.held_before(rival) - held_before):
                return Refusal(claim=claim, holder=name)
    return None


async def _others_asking(claim: str, reader: Reader) -> list[Key]:
    # The names come from the API server's cache. Once that shows our own label, it shows every earlier one.
    for delay in _CACHE_DELAYS:
        await asyncio.sleep(delay)
        asking = await reader.names(Tenant, "=".join(label(claim)))
        if reader.root in asking:
            return [key for key in asking if key != reader.root]
    raise Waiting("ClaimPending", f"the API server's cache is too far behind to tell whether {claim} is free")


def _patch_metadata(target: Manifest, **metadata: Manifest) -> Patch:
    return Patch(target, {"metadata": metadata}, shown=False)


def _labels(target: Manifest, claims: Iterable[str]) -> Manifest:
    stale = {name: None for name in dig(target, "metadata", "labels", default={}) if name.startswith(_PREFIX)}
    return stale | dict(map(label, claims))


def label(claim: str) -> tuple[str, str]:
    return _PREFIX + hashlib.blake2b(claim.encode(), digest_size=10).hexdigest(), claim.partition("/")[0]
