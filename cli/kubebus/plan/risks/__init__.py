"""The six risks of a change, each with its reason. The objects come from a pull request, so they may be malformed."""

from collections.abc import Mapping, Sequence
from typing import Any

from kubebus.plan.result import Risk
from kubebus.plan.risks.immutable import as_stored, immutable_fields
from kubebus.plan.risks.privilege import new_pod_powers, new_rights
from kubebus.plan.risks.removal import Leftover
from kubebus_engine import Cause, Evidence, Key, Manifest, dig, kind_of
from kubebus_engine.core.hooks import DeletePolicy, delete_policies, hook_phases
from kubebus_engine.core.pods import pod_template
from kubebus_engine.gitops.options import SyncOptions

_HOLD_DATA = {
    ("", "PersistentVolumeClaim"): "its volume may go with it",
    ("", "PersistentVolume"): "its data may go with it",
    ("", "Secret"): "its values go with it",
    ("", "Namespace"): "everything in it goes with it",
    ("apps", "StatefulSet"): "its Pods go, and their claims are left without an owner or go too",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "all objects of its kind go with it",
}


def risks_of(
    before: Manifest | None,
    after: Manifest | None,
    *,
    leftover: Leftover | None,
    rivals: Sequence[Key],
    options: Mapping[str, str],
) -> dict[Risk, str]:
    found: dict[Risk, str] = {}
    loss = loss_of(after or before or {})
    if after is None:
        if loss and not (leftover and leftover.is_certain):
            found[Risk.DATA_LOSS] = f"{'if it is deleted' if leftover else 'it is deleted'}: {loss}"
        return found | ({Risk.LEFT_BEHIND: leftover.reason} if leftover else {})
    if before is not None:
        fixed = immutable_fields(before, after)
        if not is_made_again(after, options, refused=bool(fixed)):
            found |= {Risk.IMMUTABLE: f"the API server refuses a change of {', '.join(fixed)}"} if fixed else {}
        elif loss:
            found[Risk.DATA_LOSS] = f"it is deleted and made again: {loss}"
        if as_stored(template_of(before)) != as_stored(template_of(after)):
            found[Risk.RESTART] = "its Pod template changes"
    if gained := new_rights(before, after) or new_pod_powers(template_of(before), template_of(after)):
        found[Risk.PRIVILEGE] = gained
    if rivals:
        found[Risk.SHARED] = f"it is also wanted by {', '.join(map(str, rivals))}"
    return found


def loss_of(manifest: Manifest) -> str | None:
    """What is lost when this object is deleted."""
    return _HOLD_DATA.get(kind_of(manifest).group_kind)


def is_made_again(manifest: Manifest, options: Mapping[str, str], *, refused: bool) -> bool:
    """A hook is replaced on every sync. Any other object is only with `Force=true`, when its update is `refused`."""
    if hook_phases(manifest):
        return bool(delete_policies(manifest) - {DeletePolicy.FAILED})
    evidence = Evidence.naming(manifest, Cause.RECREATED, with_data=SyncOptions().is_on("Force", manifest))
    return refused and SyncOptions(settings=options).is_on("Force", manifest) and not evidence.objection(manifest)


def template_of(manifest: Manifest | None) -> Any:
    """The Pod template, also of a custom workload such as a Rollout. For a Pod, only its spec counts."""
    if manifest is None or kind_of(manifest).group_kind == ("", "Pod"):
        return manifest and {"spec": manifest.get("spec")}
    template = pod_template(manifest) or dig(manifest, "spec", "template")
    return template if dig(template, "spec", "containers") else None
