"""Health of the built-in kinds that run Pods."""

from kubebus_engine.core.annotations import IGNORE_RESTART_POLICY, annotation
from kubebus_engine.core.hooks import is_hook
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    count,
    degraded,
    explain,
    find,
    healthy,
    is_stale,
    not_seen_yet,
    progressing,
    suspended,
    unknown,
)


def _number(manifest: Manifest, *path: str) -> int | None:
    """Templates often quote a number."""
    value = dig(manifest, *path)
    return None if value is None else int(value)


def _short_of(manifest: Manifest, field: str, wanted: int | None, state: str) -> Health | None:
    have = count(manifest, field)
    return progressing(f"{have} of {wanted} replicas are {state}") if wanted is not None and have < wanted else None


def deployment(manifest: Manifest) -> Health:
    if dig(manifest, "spec", "paused"):
        return suspended("the rollout is paused")
    if is_stale(manifest):
        return not_seen_yet()
    if dig(find(conditions_of(manifest), "Progressing"), "reason") == "ProgressDeadlineExceeded":
        return degraded("the rollout has passed its progress deadline")
    updated = count(manifest, "updatedReplicas")
    if behind := _short_of(manifest, "updatedReplicas", _number(manifest, "spec", "replicas"), "updated"):
        return behind
    if (old := count(manifest, "replicas") - updated) > 0:
        return progressing(f"{old} old replicas have yet to stop")
    return _short_of(manifest, "availableReplicas", updated, "available") or healthy()


def stateful_set(manifest: Manifest) -> Health:
    replicas, strategy = _number(manifest, "spec", "replicas"), dig(manifest, "spec", "updateStrategy", default={})
    if count(manifest, "observedGeneration") == 0 or is_stale(manifest):
        return not_seen_yet()
    if behind := _short_of(manifest, "readyReplicas", replicas, "ready"):
        return behind
    if strategy.get("type") == "RollingUpdate" and strategy.get("rollingUpdate") is not None:
        partition = _number(strategy, "rollingUpdate", "partition")
        wanted = None if replicas is None or partition is None else replicas - partition
        return _short_of(manifest, "updatedReplicas", wanted, "updated") or healthy()
    update, current = (dig(manifest, "status", field, default="") for field in ("updateRevision", "currentRevision"))
    if strategy.get("type") != "OnDelete" and update != current:
        return progressing(f"rolling out revision {update}")
    return healthy()


def daemon_set(manifest: Manifest) -> Health:
    if is_stale(manifest):
        return not_seen_yet()
    if dig(manifest, "spec", "updateStrategy", "type") == "OnDelete":
        return healthy()
    wanted = count(manifest, "desiredNumberScheduled")
    behind = _short_of(manifest, "updatedNumberScheduled", wanted, "updated")
    return behind or _short_of(manifest, "numberAvailable", wanted, "available") or healthy()


def replica_set(manifest: Manifest) -> Health:
    if is_stale(manifest):
        return not_seen_yet()
    if failure := find(conditions_of(manifest), "ReplicaFailure", "True"):
        return degraded(explain(failure))
    return _short_of(manifest, "availableReplicas", _number(manifest, "spec", "replicas"), "available") or healthy()


def pod(manifest: Manifest) -> Health:
    policy, phase = dig(manifest, "spec", "restartPolicy"), dig(manifest, "status", "phase")
    message, containers = dig(manifest, "status", "message"), maps_in(dig(manifest, "status", "containerStatuses"))
    lasting = policy == "Always" or (annotation(manifest, IGNORE_RESTART_POLICY) == "true" and not is_hook(manifest))
    for container in containers if lasting else ():
        reason = dig(container, "state", "waiting", "reason", default="")
        if reason.startswith("Err") or reason.endswith(("Error", "BackOff")):
            return degraded(explain(container["state"]["waiting"]))
    if phase == "Succeeded":
        return healthy(message)
    if phase == "Failed":
        return degraded(message or _exit_of(maps_in(dig(manifest, "status", "initContainerStatuses")) + containers))
    if phase == "Running" and lasting:
        if find(conditions_of(manifest), "Ready", "True"):
            return healthy(message)
        restarted = any(dig(container, "lastState", "terminated") is not None for container in containers)
        return degraded(message or "a container has restarted and is not ready") if restarted else progressing(message)
    if phase == "Pending" or (phase == "Running" and policy in ("Never", "OnFailure")):
        return progressing(message)
    return unknown(message)


def _exit_of(containers: list[Manifest]) -> str:
    for container in containers:
        if code := dig(container, "state", "terminated", "exitCode"):
            return f"container {container.get('name')} exited with {code}: {explain(container['state']['terminated'])}"
    return ""


def job(manifest: Manifest) -> Health:
    for type_, verdict in (("Failed", degraded), ("Suspended", suspended), ("Complete", healthy)):
        if condition := find(conditions_of(manifest), type_, "True"):
            return verdict(explain(condition))
    return progressing("the Job has not finished")


def cron_job(manifest: Manifest) -> Health:
    if dig(manifest, "spec", "suspend"):
        return healthy("the schedule is suspended")
    if (status := manifest.get("status")) is None:
        return progressing("there is no status yet")
    succeeded, scheduled = status.get("lastSuccessfulTime"), status.get("lastScheduleTime")
    if not status.get("active") and succeeded and scheduled and succeeded < scheduled:
        return degraded("the last run did not succeed")
    return healthy()
