"""Whether an object that leaves git also leaves its cluster."""

from typing import NamedTuple

from kubebus_engine import Manifest, dig, kind_of
from kubebus_engine.core.annotations import HELM_RESOURCE_POLICY, annotation, finalizers_of, object_option
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER, is_automated
from kubebus_engine.core.hooks import DeletePolicy, delete_policies, is_hook
from kubebus_engine.core.objects import CRD
from kubebus_engine.gitops.options import SyncOptions


class Leftover(NamedTuple):
    """Why an object stays. If that is not certain, one ordinary command, or Argo CD, would still delete it."""

    reason: str
    is_certain: bool = True


def sync_options(owner: Manifest | None) -> dict[str, str]:
    texts = dig(owner, "spec", "syncPolicy", "syncOptions")
    return SyncOptions.known_settings(map(str, texts)) if isinstance(texts, list) else {}


def leftover_of(
    manifest: Manifest, owner: Manifest, *, owner_goes: bool, cluster_goes: bool = False
) -> Leftover | None:
    """None if it is deleted. With `cluster_goes`, its owner no longer deploys anything to that cluster."""
    kind, option = kind_of(owner).kind, "Delete" if owner_goes else "Prune"
    if kind == "ApplicationSet":
        policy = dig(owner, "spec", "syncPolicy", "applicationsSync")
        is_kept = policy in ("create-only", "create-update") and (not owner_goes or _has_finalizer(owner))
        return Leftover(f"its set has applicationsSync: {policy}") if is_kept else None
    if is_hook(manifest) and DeletePolicy.SUCCEEDED in delete_policies(manifest):
        return None  # it went when it had run
    setting = object_option(manifest, option) or sync_options(owner).get(option)
    if setting == "false":
        return Leftover(f"the sync option {option}=false keeps it")
    if annotation(manifest, HELM_RESOURCE_POLICY) == "keep" and (owner_goes or kind == "ClusterSummary"):
        return Leftover(f"{HELM_RESOURCE_POLICY} is keep")
    if owner_goes and dig(owner, "spec", "clusterProfileSpec", "stopMatchingBehavior") == "LeavePolicies":
        return Leftover("its profile has stopMatchingBehavior: LeavePolicies")
    if kind == "Application" and (leftover := _under_application(owner, owner_goes, cluster_goes)):
        return leftover
    if setting == "confirm":
        return Leftover(f"the sync option {option}=confirm keeps it until someone approves", is_certain=False)
    if kind_of(manifest).group_kind == CRD:
        return Leftover("kubebus deletes no CustomResourceDefinition, though Argo CD may", is_certain=False)
    return None


def _under_application(application: Manifest, goes: bool, has_moved: bool) -> Leftover | None:
    if goes:
        return None if _has_finalizer(application) else Leftover(f"its Application has no {RESOURCES_FINALIZER}")
    if has_moved:
        return Leftover("its Application moves to another cluster, and prunes nothing in this one")
    if not is_automated(spec := application.get("spec")):
        return Leftover("its Application is synced by hand, and only a sync with --prune deletes it", is_certain=False)
    prunes = dig(spec, "syncPolicy", "automated", "prune") is True
    return None if prunes else Leftover("its Application has no automated.prune")


def _has_finalizer(manifest: Manifest) -> bool:
    return any(str(name).startswith(RESOURCES_FINALIZER) for name in finalizers_of(manifest))
