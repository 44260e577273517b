"""The annotations that steer the engine. They are Argo CD's, so manifests written for it work unchanged."""

from kubebus_engine.core.objects import Manifest, dig

_PREFIX = "argocd.argoproj.io/"
COMPARE_OPTIONS = _PREFIX + "compare-options"
HOOK = _PREFIX + "hook"
HOOK_DELETE_POLICY = _PREFIX + "hook-delete-policy"
HOOK_FINALIZER = _PREFIX + "hook-finalizer"
IGNORE_HEALTH = _PREFIX + "ignore-healthcheck"
IGNORE_RESTART_POLICY = _PREFIX + "ignore-restart-policy"
INSTALLATION_ID = _PREFIX + "installation-id"
SYNC_OPTIONS = _PREFIX + "sync-options"
SYNC_WAVE = _PREFIX + "sync-wave"
TRACKING_ID = _PREFIX + "tracking-id"

OPERATION = "kubebus.dev/operation"
PAUSED = "kubebus.dev/paused"
SYNCED_BY = "kubebus.dev/synced-by"

HELM_HOOK = "helm.sh/hook"
HELM_HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy"
HELM_HOOK_WEIGHT = "helm.sh/hook-weight"
HELM_RESOURCE_POLICY = "helm.sh/resource-policy"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def annotation(manifest: Manifest | None, name: str) -> str:
    return str(dig(manifest, "metadata", "annotations", name, default=""))


def annotation_items(manifest: Manifest | None, name: str) -> list[str]:
    """The items of a comma-separated annotation."""
    return [item.strip() for item in annotation(manifest, name).split(",") if item.strip()]


def object_option(manifest: Manifest | None, name: str) -> str | None:
    """The value of one of the object's own sync options, such as `false` for `Prune`."""
    options = dict(item.partition("=")[::2] for item in annotation_items(manifest, SYNC_OPTIONS))
    return options.get(name)


def with_metadata(manifest: Manifest, **fields: object) -> Manifest:
    """A copy with these metadata fields set, or left out where they are None."""
    merged = (manifest.get("metadata") or {}) | fields
    return manifest | {"metadata": {name: value for name, value in merged.items() if value is not None}}


def finalizers_of(manifest: Manifest | None) -> list[str]:
    return list(dig(manifest, "metadata", "finalizers", default=()))


def is_terminating(manifest: Manifest | None) -> bool:
    return bool(dig(manifest, "metadata", "deletionTimestamp"))


def is_paused(manifest: Manifest | None) -> bool:
    """Any value but `false` pauses, even an empty one."""
    return str(dig(manifest, "metadata", "annotations", PAUSED, default="false")).lower() != "false"


def still_stored(answer: Manifest | None) -> Manifest | None:
    """None if a write or a deletion has removed the object for good. The server may still answer with it."""
    is_held = finalizers_of(answer) or dig(answer, "metadata", "deletionGracePeriodSeconds")
    is_held = is_held or (dig(answer, "kind") == "Namespace" and dig(answer, "spec", "finalizers"))
    return None if is_terminating(answer) and not is_held else answer
