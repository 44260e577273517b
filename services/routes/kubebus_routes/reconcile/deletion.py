"""Deleting a Tenant. It needs no config, no Secret and no valid spec."""

from functools import partial

from kubebus_engine import Cause, Evidence, Manifest, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import NAMESPACE
from kubebus_routes.ownership import namespaces
from kubebus_routes.ownership.claims import held_by, namespace_claim
from kubebus_routes.settings import Settings
from kubebus_runtime import ROOT_UID_ANNOTATION, Condition, Delete, Emit, Halt, Reader, Steps, is_system_namespace


async def finalize(tenant: Manifest, reader: Reader, *, settings: Settings, own_namespace: str) -> Steps:
    """Deletes the Application first, or Argo CD would put back what goes next. The runtime prunes the rest."""
    is_ours = partial(_was_written_for, tenant)
    for application in await _applications(tenant, reader):
        yield Delete(application, Evidence(Cause.OWNER_DELETED, is_ours))
    for application in await _applications(tenant, reader):
        raise _still_there(application)

    name = dig(tenant, "spec", "namespace", default="")
    if dig(tenant, "spec", "deleteNamespace") is not True or not (namespace := await reader.get(NAMESPACE, name)):
        return
    evidence = Evidence(Cause.OWNER_DELETED, lambda live: namespaces.belongs_to(tenant, live, settings), with_data=True)
    reason = await _reason_to_keep(namespace, tenant, reader, settings, own_namespace)
    if objection := evidence.objection(namespace):
        reason = reason or objection.reason
    if reason:
        yield Emit("NamespaceKept", f"{key_of(namespace)} stays despite spec.deleteNamespace: {reason}", warning=True)
        return
    yield Delete(namespace, evidence)
    if await reader.get(NAMESPACE, name):
        raise _still_there(namespace)


def _still_there(live: Manifest) -> Halt:
    return Halt(Condition.progressing("Deleting", f"waiting for {key_of(live)} to go"))


async def _applications(tenant: Manifest, reader: Reader) -> list[Manifest]:
    if not await reader.serves(APPLICATION):
        return []
    inventory = dig(tenant, "status", "inventory", default=())
    entries = [entry for entry in inventory if dig(entry, "kind") == APPLICATION.kind]
    found = [await reader.get(APPLICATION, entry["name"], entry["namespace"]) for entry in entries]
    return [live for live in found if live and _was_written_for(tenant, live)]


def _was_written_for(tenant: Manifest, live: Manifest) -> bool:
    return bool(dig(live, "metadata", "annotations", ROOT_UID_ANNOTATION) == dig(tenant, "metadata", "uid"))


async def _reason_to_keep(
    namespace: Manifest, tenant: Manifest, reader: Reader, settings: Settings, own_namespace: str
) -> str | None:
    name = key_of(namespace).name
    if is_system_namespace(name) or name in ("default", own_namespace, settings.argocd_namespace):
        return "it serves the whole cluster"
    if not namespaces.belongs_to(tenant, namespace, settings):
        return "it was neither made for this Tenant nor handed over to it"
    if namespace_claim(name) not in held_by(tenant):
        return "this Tenant only asked for it, and did not hold it"
    # The Tenant's own Application is gone by now.
    if await reader.serves(APPLICATION) and await reader.get(APPLICATION, name, settings.argocd_namespace):
        return f"{APPLICATION.key(name, settings.argocd_namespace)} still deploys to it"
    return None
