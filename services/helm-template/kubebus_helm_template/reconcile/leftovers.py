"""Work of Sveltos that this worker cannot undo. A summary keeps its finalizer while there is any."""

from kubebus_engine import dig
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import Stalled

_FIELD_OF_FEATURE = {"Resources": "policyRefs", "Kustomize": "kustomizationRefs"}
_DELETE_CHECKS = ("preDeleteChecks", "postDeleteChecks")


def require_no_leftovers(status: SummaryStatus, *, cluster_exists: bool) -> None:
    problems = [
        f"remove what Sveltos deployed from spec.{field}"
        for field in _deployed_fields(status)
        if cluster_exists or _deploys_locally(status, field)
    ]
    if cluster_exists and any(map(status.manages, status.entries)):
        problems += [f"run spec.{field}" for field in _DELETE_CHECKS if status.raw_spec.get(field)]
    if problems:
        raise Stalled(
            "CannotWithdraw",
            f"this worker cannot {' or '.join(problems)}; let Sveltos finish the deletion, "
            "or set stopMatchingBehavior: LeavePolicies on the profile to leave everything in place",
        )


def _deployed_fields(status: SummaryStatus) -> list[str]:
    """Only Sveltos writes these features. One that failed may still have deployed some objects."""
    stored = dig(status.summary, "status", default={})
    states = {each.get("featureID"): "Provisioned" for each in stored.get("deployedGVKs") or ()}
    states |= {each.get("featureID"): each.get("status") for each in stored.get("featureSummaries") or ()}
    return [field for feature, field in _FIELD_OF_FEATURE.items() if states.get(feature, "Removed") != "Removed"]


def _deploys_locally(status: SummaryStatus, field: str) -> bool:
    """`Local` objects are on the management cluster, so they outlive the managed one."""
    return any(dig(each, "deploymentType") == "Local" for each in status.raw_spec.get(field) or ())
