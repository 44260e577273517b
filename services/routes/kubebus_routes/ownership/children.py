"""Who owns a Route or Secret. Argo CD's chart may use our names, and takes an object over by applying onto it."""

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_engine.core.annotations import TRACKING_ID
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_runtime import ROOT_ANNOTATION

MANAGED_BY = "app.kubernetes.io/managed-by"
INSTANCE = "app.kubernetes.io/instance"


def marked_for(live: Manifest | None) -> str | None:
    """The path of the root that last wrote it. The annotation stays when Argo CD takes the object over."""
    mark: str | None = dig(live, "metadata", "annotations", ROOT_ANNOTATION)
    return mark


def other_owner(live: Manifest, tenant: Key, managed_by: str) -> str | None:
    """Who has this Route or Secret, or None if the tenant may write it."""
    if rival := _taken_over_by(live):
        return rival
    mark, manager = marked_for(live), dig(live, "metadata", "labels", MANAGED_BY)
    if mark not in (None, tenant.path):
        return str(mark).replace("//", " ").rpartition("/")[2]
    if manager == managed_by or (manager is None and mark):
        return None
    return manager or "someone else"


def may_delete(live: Manifest, managed_by: str) -> bool:
    if key_of(live).group_kind == APPLICATION.group_kind:
        return True
    return dig(live, "metadata", "labels", MANAGED_BY) == managed_by and not _taken_over_by(live)


def _taken_over_by(live: Manifest) -> str | None:
    metadata = live["metadata"]
    if TRACKING_ID in dig(metadata, "annotations", default={}) or INSTANCE in dig(metadata, "labels", default={}):
        return "Argo CD"
    controllers = [owner for owner in dig(metadata, "ownerReferences", default=()) if owner.get("controller")]
    return f"{controllers[0].get('kind')} {controllers[0].get('name')}" if controllers else None
