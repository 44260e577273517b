"""Where Argo CD deploys itself, a sync must not start the controllers that this worker has replaced."""

from kubebus_engine import IgnoreRule, Manifest, dig, key_of, merge_patch

_LABEL = "app.kubernetes.io/component"
_CONTROLLERS = ("application-controller", "applicationset-controller")
_KINDS = ("Deployment", "StatefulSet")


def live_replicas(home: str) -> tuple[IgnoreRule, ...]:
    """Whatever git says, the number of replicas that the takeover or the way back has set stays."""
    paths = tuple(f'select(.metadata.labels["{_LABEL}"] == "{name}") | .spec.replicas' for name in _CONTROLLERS)
    return tuple(IgnoreRule("apps", kind, namespace=home, jq_paths=paths) for kind in _KINDS)


def stopped(manifest: Manifest, home: str, default_namespace: str) -> Manifest:
    """A controller that was deleted rather than scaled down comes back with no replicas."""
    key = key_of(manifest)
    is_at_home = key.group == "apps" and key.kind in _KINDS and (key.namespace or default_namespace) == home
    if is_at_home and dig(manifest, "metadata", "labels", _LABEL) in _CONTROLLERS:
        return dict(merge_patch(manifest, {"spec": {"replicas": 0}}))
    return manifest
