"""A profile's status and its Ready condition."""

from collections.abc import Container, Mapping, Sequence

from kubebus_engine import Manifest, dig
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import Cluster, ClusterId
from kubebus_helm_template.models import ProfileSpec
from kubebus_helm_template.profiles.rollout import Progress, Rollout
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Condition, timestamp


def recorded_rollout(profile: Manifest, *, among: Container[ClusterId]) -> Rollout[ClusterId]:
    updating, updated = (
        [ClusterId.from_reference(each) for each in dig(profile, "status", field, "clusters", default=())]
        for field in ("updatingClusters", "updatedClusters")
    )
    return Rollout((), [key for key in updating if key in among], [key for key in updated if key in among])


def status_fields(
    profile: Manifest,
    spec: ProfileSpec,
    clusters: Mapping[ClusterId, Cluster],
    rollout: Rollout[ClusterId],
    failures: Mapping[ClusterId, str],
) -> Manifest:
    def listed(keys: Sequence[ClusterId]) -> Manifest | None:
        references = [clusters[key].reference for key in keys]
        return {"hash": naming.spec_hash(spec), "clusters": references} if rollout.updating or rollout.held else None

    return {
        "matchingClusters": [cluster.reference for cluster in clusters.values()] or None,
        "failedClusters": [_failed_cluster(profile, clusters[key], text) for key, text in failures.items()] or None,
        "updatingClusters": listed(rollout.updating),
        "updatedClusters": listed(rollout.updated),
    }


def overall_condition(
    spec: ProfileSpec,
    progress: Mapping[ClusterId, Progress],
    summaries: Mapping[ClusterId, SummaryStatus],
    rollout: Rollout[ClusterId],
    awaited: Sequence[ClusterId],
) -> Condition:
    """`awaited` are the clusters of restored summaries that the profile does not match yet."""
    current = {key: status for key, status in summaries.items() if key not in progress or progress[key].has_spec}
    if failure := first_failure(current):
        return failure
    if awaited:
        return Condition.progressing(
            "RestoreInProgress",
            f"waiting for {awaited[0]}, or for a profile that depends on this one there, to be restored; "
            f"if it is gone for good, delete the ClusterSummary {summaries[awaited[0]].name}",
        )
    if spec.sync_mode == "DryRun":
        return Condition.ready("nothing is changed; see the ClusterReports", "DryRun")
    done = sum(each.is_done for each in progress.values())
    message = f"provisioned on {done} of {len(progress)} clusters"
    if blocking := next((key for key in rollout.updating if not progress[key].available), None):
        message += f"; {blocking} is unready or paused, and keeps its place under maxUpdate"
    elif rollout.held and not rollout.updating:
        message += f"; later waves wait until a cluster of wave {rollout.wave} has taken the change"
    if done < len(progress):
        return Condition.progressing("Provisioning", message)
    if leaving := summaries.keys() - progress.keys():
        return Condition.progressing("Removing", f"withdrawing from {min(leaving)}")
    return Condition.ready(message)


def first_failure(summaries: Mapping[ClusterId, SummaryStatus]) -> Condition | None:
    """Stalled and not failed, because a summary retries by itself, and its status then wakes the profile."""
    for key, status in summaries.items():
        for entry in map(status.entry, status.features):
            if entry.get("status", "").startswith("Failed"):
                return Condition.stalled("ClusterFailed", f"{key}: {entry.get('failureMessage')}")
    return None


def _failed_cluster(profile: Manifest, cluster: Cluster, message: str) -> Manifest:
    """An entry that says the same keeps its time, so that a repeated failure causes no write."""
    failure = {"clusterRef": cluster.reference, "failureMessage": message}
    known = (each for each in dig(profile, "status", "failedClusters", default=()) if each | failure == each)
    return next(known, failure | {"lastFailureTime": timestamp()})
