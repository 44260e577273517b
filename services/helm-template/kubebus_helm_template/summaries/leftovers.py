"""Work of Sveltos that this worker cannot undo. A summary keeps its finalizer while there is any."""

from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterProfile
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Stalled


def require_no_leftovers(status: SummaryStatus, *, cluster_exists: bool, may_deploy_locally: bool) -> None:
    spec, problems = status.spec, []
    deployed = [each for each in MANIFEST_FEATURES if status.kinds(each)]
    if not may_deploy_locally and any(entry.is_local for each in deployed for entry in spec.references(each)):
        problems.append("remove Local objects without KUBEBUS_HELM_TEMPLATE_LOCAL")
    if cluster_exists and (deployed or any(map(status.manages, status.entries))):
        checks = {field: status.raw_spec.get(field) for field in ("preDeleteChecks", "postDeleteChecks")}
        problems += [f"run a check ({each})" for each in ClusterProfile.refusals({"spec": checks})]
    if problems:
        raise Stalled(
            "CannotWithdraw",
            f"this worker cannot {' or '.join(problems)}; let Sveltos finish the deletion, "
            "or set stopMatchingBehavior: LeavePolicies on the profile to leave everything in place",
        )
