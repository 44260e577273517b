"""Deleting a Tenant. It needs no config, no Secret and no valid spec."""

from collections.abc import Collection

from kubebus_engine import Manifest, dig, key_of
from kubebus_routes.models import APPLICATION, NAMESPACE
from kubebus_routes.ownership.claims import held_by, namespace_claim
from kubebus_runtime import ROOT_UID_ANNOTATION, Condition, Delete, Halt, Reader, Steps


async def finalize(
    tenant: Manifest, reader: Reader, *, argocd_namespace: str, shared_namespaces: Collection[str]
) -> Steps:
    """Deletes the Application first, or Argo CD would put back what goes next. The runtime prunes the rest."""
    for application in await _applications(tenant, reader):
        yield Delete(application)
    _wait_until_gone(await _applications(tenant, reader))

    for namespace in await _namespaces(tenant, reader, argocd_namespace, shared_namespaces):
        yield Delete(namespace)
    _wait_until_gone(await _namespaces(tenant, reader, argocd_namespace, shared_namespaces))


def _wait_until_gone(remaining: list[Manifest]) -> None:
    if remaining:
        raise Halt(Condition.progressing("Deleting", f"waiting for {key_of(remaining[0])} to go"))


async def _applications(tenant: Manifest, reader: Reader) -> list[Manifest]:
    if not await reader.serves(APPLICATION):
        return []
    inventory = dig(tenant, "status", "inventory", default=())
    entries = [entry for entry in inventory if dig(entry, "kind") == APPLICATION.kind]
    found = [await reader.get(APPLICATION, entry["name"], entry["namespace"]) for entry in entries]
    uid = dig(tenant, "metadata", "uid")
    return [live for live in found if live and dig(live, "metadata", "annotations", ROOT_UID_ANNOTATION) == uid]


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
