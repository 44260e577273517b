"""Health of the add-ons that most clusters run: certificates, secrets, Flux, KEDA, Crossplane and Prometheus."""

from kubebus_engine.core.annotations import annotation
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.generic import generic, is_suspended
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    degraded,
    explain,
    find,
    has_unseen_spec,
    healthy,
    is_outdated,
    not_seen_yet,
    progressing,
    state_of,
    suspended,
)

# A Flux object waits like this for its source or for another object, which the same wave may have made.
_FLUX_PENDING = ("Progressing", "DependencyNotReady", "SourceNotReady", "HelmChartNotReady", "NoSourceArtifact")


def _by_condition(manifest: Manifest, type_: str, *, pending: tuple[str, ...] = ()) -> Health:
    """For a condition whose False means a failure, unless its reason is one of `pending`."""
    condition = find(conditions_of(manifest), type_)
    if has_unseen_spec(manifest) or is_outdated(condition, manifest):
        return not_seen_yet()
    if condition is None:
        return progressing(f"it has no {type_} condition yet")
    if state_of(condition) == "False" and condition.get("reason") not in pending:
        return degraded(explain(condition))
    return (healthy if state_of(condition) == "True" else progressing)(explain(condition))


def ready(manifest: Manifest) -> Health:
    """cert-manager's issuers, and the stores and secrets of External Secrets."""
    return _by_condition(manifest, "Ready")


def certificate(manifest: Manifest) -> Health:
    conditions = conditions_of(manifest)
    issuing = find(conditions, "Issuing") or {}
    if state_of(issuing) == "True":
        return progressing(explain(issuing))
    # A renewal that failed leaves Ready True until the old certificate expires.
    if issuing.get("reason") == "Failed" and not is_outdated(issuing, manifest):
        return degraded(explain(issuing))
    # Each of these starts an issuance, and Ready can be written before Issuing is.
    reissued = ("DoesNotExist", "MissingData", "SecretMismatch", "IncorrectIssuer", "RequestChanged")
    return _by_condition(manifest, "Ready", pending=(*reissued, "Pending", "InProgress"))


def certificate_request(manifest: Manifest) -> Health:
    conditions = conditions_of(manifest)
    if refusal := find(conditions, "Denied", "True") or find(conditions, "InvalidRequest", "True"):
        return degraded(explain(refusal))
    return _by_condition(manifest, "Ready", pending=("Pending",))


def cluster_external_secret(manifest: Manifest) -> Health:
    if failed := maps_in(dig(manifest, "status", "failedNamespaces")):
        return degraded(f"it failed in the namespace {failed[0].get('namespace')}: {failed[0].get('reason', '')}")
    # Older versions append a condition of another type at each change.
    latest = (conditions_of(manifest) or [{}])[-1]
    if latest.get("type") in ("NotReady", "PartiallyReady") and state_of(latest) == "True":
        return degraded(explain(latest))
    return ready(manifest)


def sealed_secret(manifest: Manifest) -> Health:
    return _by_condition(manifest, "Synced")


def flux(manifest: Manifest) -> Health | None:
    if is_suspended(manifest):
        return suspended("its reconciliation is suspended")
    if manifest["kind"] == "HelmRepository" and dig(manifest, "spec", "type") == "oci":
        return None  # it is only data, and is given no status
    conditions = conditions_of(manifest)
    if (stalled := find(conditions, "Stalled", "True")) and not is_outdated(stalled, manifest):
        return degraded(explain(stalled))
    # While it retries after a failure, Reconciling stays True and only the conditions have the new generation.
    unready = find(conditions, "Ready", "False") or {}
    report = unready if "observedGeneration" in unready else manifest.get("status")
    if unready and unready.get("reason") not in _FLUX_PENDING and not is_outdated(report, manifest):
        return degraded(explain(unready))
    if working := find(conditions, "Reconciling", "True"):
        return progressing(explain(working))
    return _by_condition(manifest, "Ready", pending=_FLUX_PENDING)


def scaled(manifest: Manifest) -> Health:
    """KEDA's ScaledObject and ScaledJob. Active is False whenever there is no load, so it does not count."""
    conditions = conditions_of(manifest)
    if paused := find(conditions, "Paused", "True"):
        return suspended(explain(paused))
    if fallback := find(conditions, "Fallback", "True"):
        return degraded(explain(fallback))
    if dig(partly := find(conditions, "Ready", "Unknown") or {}, "reason") == "PartialTriggerError":
        return degraded(explain(partly))
    return ready(manifest)


def crossplane(manifest: Manifest) -> Health | None:
    """Any kind of Crossplane or of a provider. Some, such as Composition and ProviderConfig, never get conditions."""
    conditions = conditions_of(manifest)
    unsynced = find(conditions, "Synced", "False") or find(conditions, "LastAsyncOperation", "False")
    if annotation(manifest, "crossplane.io/paused") == "true" or dig(unsynced, "reason") == "ReconcilePaused":
        return suspended("its reconciliation is paused")
    if unsynced and not is_outdated(unsynced, manifest):
        return degraded(explain(unsynced))
    if dig(manifest, "spec", "forProvider") is not None or find(conditions, "Ready"):
        # Many providers say Unavailable while the cloud is still making or changing the resource.
        return _by_condition(manifest, "Ready", pending=("Creating", "Deleting", "Unavailable"))
    return generic(manifest)


def crossplane_package(manifest: Manifest) -> Health:
    # A package is also unhealthy while its Pod starts, and the reason is the same.
    for type_ in ("Installed", "Healthy"):
        condition = find(conditions_of(manifest), type_) or {}
        if state_of(condition) != "True" or is_outdated(condition, manifest):
            return progressing(explain(condition) or f"it is not {type_.lower()} yet")
    return healthy()


def crossplane_definition(manifest: Manifest) -> Health:
    return _by_condition(manifest, "Established")


def prometheus(manifest: Manifest) -> Health:
    """The Prometheus Operator's workloads. Available is False or Degraded while Pods start, so it is no failure."""
    conditions = conditions_of(manifest)
    if is_suspended(manifest):
        return suspended("its reconciliation is paused")
    if any(is_outdated(condition, manifest) for condition in conditions):
        return not_seen_yet()
    if failure := find(conditions, "Reconciled", "False"):
        return degraded(explain(failure))
    available = find(conditions, "Available") or {}
    return healthy() if state_of(available) == "True" else progressing(explain(available) or "it is not available yet")
