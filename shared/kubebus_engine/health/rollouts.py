"""Health of Argo Rollouts' kinds."""

from kubebus_engine.core.objects import Manifest, dig
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    count,
    degraded,
    explain,
    find,
    healthy,
    not_seen_yet,
    progressing,
    suspended,
    unknown,
)

_ABORTED = "the update was aborted"
_PHASES = {"Healthy": healthy, "Progressing": progressing, "Paused": suspended, "Degraded": degraded}
_RUN_PHASES = {"Successful": healthy, "Failed": degraded, "Error": degraded, "Inconclusive": unknown}


def rollout(manifest: Manifest) -> Health:
    status = dig(manifest, "status", default={})
    # Before version 0.10, observedGeneration was a hash of the spec, which can be all digits but is larger.
    observed, generation = str(status.get("observedGeneration")), dig(manifest, "metadata", "generation", default=0)
    if "observedGeneration" not in status or (observed.isdigit() and int(observed) < int(generation)):
        return not_seen_yet()
    workload = dig(manifest, "metadata", "annotations", "rollout.argoproj.io/workload-generation")
    if workload and workload != status.get("workloadObservedGeneration"):
        return not_seen_yet()
    if verdict := _PHASES.get(status.get("phase")):
        return verdict(status.get("message") or (status.get("abort") and _ABORTED))
    return _without_phase(manifest)


def _without_phase(manifest: Manifest) -> Health:
    """Controllers before version 1.0 write no phase."""
    conditions, status = conditions_of(manifest), manifest["status"]
    stuck = find(conditions, "Progressing", "False")
    if (fault := find(conditions, "InvalidSpec", "True") or stuck) or status.get("abort"):
        return degraded(explain(fault) if fault else _ABORTED)
    if dig(manifest, "spec", "paused") or status.get("pauseConditions"):
        return suspended("the rollout is paused")
    wanted = int(dig(manifest, "spec", "replicas", default=1))
    if min(count(manifest, "updatedReplicas"), count(manifest, "availableReplicas")) < wanted:
        return progressing("not all replicas are updated and available")
    stable = dig(status, "blueGreen", "activeSelector") or status.get("stableRS") or dig(status, "canary", "stableRS")
    return healthy() if stable == status.get("currentPodHash") else progressing("the update has not been promoted")


def run(manifest: Manifest) -> Health:
    """An AnalysisRun or an Experiment."""
    phase = dig(manifest, "status", "phase")
    return _RUN_PHASES.get(phase, progressing)(dig(manifest, "status", "message") or phase)
