"""Reads when an object is applied: its hook phases, its wave, and when a hook is deleted."""

import re
from enum import StrEnum

from kubebus_engine.core import annotations as names
from kubebus_engine.core.annotations import annotation, annotation_items
from kubebus_engine.core.objects import CRD, NAMESPACE, VOLUMES, Manifest, kind_of


class SyncPhase(StrEnum):
    PRE_SYNC = "PreSync"
    SYNC = "Sync"
    POST_SYNC = "PostSync"
    SYNC_FAIL = "SyncFail"
    PRE_DELETE = "PreDelete"
    POST_DELETE = "PostDelete"


class DeletePolicy(StrEnum):
    BEFORE_CREATION = "BeforeHookCreation"
    SUCCEEDED = "HookSucceeded"
    FAILED = "HookFailed"


DELETE_PHASES = (SyncPhase.PRE_DELETE, SyncPhase.POST_DELETE)
_HELM_PHASES = {
    "pre-install": SyncPhase.PRE_SYNC,
    "pre-upgrade": SyncPhase.PRE_SYNC,
    "post-install": SyncPhase.POST_SYNC,
    "post-upgrade": SyncPhase.POST_SYNC,
    "pre-delete": SyncPhase.PRE_DELETE,
    "post-delete": SyncPhase.POST_DELETE,
}
_HELM_POLICIES = {
    "before-hook-creation": DeletePolicy.BEFORE_CREATION,
    "hook-succeeded": DeletePolicy.SUCCEEDED,
    "hook-failed": DeletePolicy.FAILED,
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def is_skipped(manifest: Manifest) -> bool:
    return annotation_items(manifest, names.HOOK) == ["Skip"]


def is_hook(manifest: Manifest) -> bool:
    """Also true for a hook of a type that never runs, such as a Helm test."""
    if annotation(manifest, names.HOOK):
        return not is_skipped(manifest)
    return annotation(manifest, names.HELM_HOOK) not in ("", "crd-install")


def is_ordinary(manifest: Manifest) -> bool:
    return not (is_hook(manifest) or is_skipped(manifest))


def hook_phases(manifest: Manifest) -> list[SyncPhase]:
    listed = annotation_items(manifest, names.HOOK)
    phases = {phase for phase in SyncPhase if phase in listed}
    from_helm = {_HELM_PHASES[item] for item in annotation_items(manifest, names.HELM_HOOK) if item in _HELM_PHASES}
    if "Skip" in listed or phases.difference(DELETE_PHASES):
        from_helm.intersection_update(DELETE_PHASES)
    return [] if is_skipped(manifest) else [phase for phase in SyncPhase if phase in phases | from_helm]


def delete_policies(manifest: Manifest) -> set[DeletePolicy]:
    """A CRD is never deleted, and a Namespace or a volume only on request: each takes what it holds along."""
    kind = kind_of(manifest).group_kind
    if kind == CRD:
        return set()
    default = set() if kind in (NAMESPACE, *VOLUMES) else {DeletePolicy.BEFORE_CREATION}
    listed = annotation_items(manifest, names.HOOK_DELETE_POLICY)
    listed += [_HELM_POLICIES.get(item, "") for item in annotation_items(manifest, names.HELM_HOOK_DELETE_POLICY)]
    return {policy for policy in DeletePolicy if policy in listed} or default


def wave_of(manifest: Manifest) -> int:
    for name in (names.SYNC_WAVE, names.HELM_HOOK_WEIGHT):
        if _INTEGER.fullmatch(text := annotation(manifest, name).strip()):
            return int(text)
    return 0
