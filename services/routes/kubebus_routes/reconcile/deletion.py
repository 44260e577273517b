"""Deleting a Tenant. It needs no config, no Secret and no valid spec."""

from collections.abc import Collection

from kubebus_engine import Manifest, dig, key_of
from kubebus_routes.models import APPLICATION, NAMESPACE
from kubebus_routes.ownership.claims import held_by, namespace_claim
from kubebus_runtime import ROOT_UID_ANNOTATION, Condition, Delete, Outcome, Reader


async def finalize(
    tenant: Manifest, reader: Reader, *, argocd_namespace: str, shared_namespaces: Collection[str]
) -> Outcome:
    """The Application goes first, or self-heal would restore what goes next. The runtime prunes the rest."""

    async def remaining() -> list[Manifest]:
        return await _applications(tenant, reader) or await _namespaces(
            tenant, reader, argocd_namespace, shared_namespaces
        )

    async def step() -> Outcome:
        doomed = await remaining()
        if untouched := [each for each in doomed if not dig(each, "metadata", "deletionTimestamp")]:
            return Outcome([Delete(each) for each in untouched], then=step)
        if doomed:
            return Outcome(condition=Condition.progressing("Deleting", f"waiting for {key_of(doomed[0])} to go"))
        return Outcome()

    return await step()


async def _applications(tenant: Manifest, reader: Reader) -> list[Manifest]:
    if not await reader.serves(APPLICATION):
        return []
    entries = [each for each in dig(tenant, "status", "inventory", default=()) if dig(each, "kind") == APPLICATION.kind]
    found = [await reader.get(APPLICATION, entry["name"], entry["namespace"]) for entry in entries]
    uid = dig(tenant, "metadata", "uid")
    return [each for each in found if each and dig(each, "metadata", "annotations", ROOT_UID_ANNOTATION) == uid]


async def _namespaces(tenant: Manifest, reader: Reader, argocd: str, shared: Collection[str]) -> list[Manifest]:
    name = dig(tenant, "spec", "namespace", default="")
    if dig(tenant, "spec", "deleteNamespace") is not True or name in shared:
        return []
    if namespace_claim(name) not in held_by(tenant):
        return []  # it only asked for the namespace, which is another tenant's
    if await reader.serves(APPLICATION) and await reader.get(APPLICATION, name, argocd):
        return []  # ours is gone by now, so this one deploys there for someone else
    live = await reader.get(NAMESPACE, name)
    return [live] if live else []
