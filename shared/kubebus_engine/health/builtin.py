"""Health of the built-in kinds that run no Pods."""

import json

from kubebus_engine.core.annotations import annotation, is_terminating
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.status import (
    Health,
    conditions_of,
    degraded,
    explain,
    find,
    healthy,
    progressing,
    state_of,
    unknown,
)

_SCALING_FAULTS = {
    "AbleToScale": {"FailedGetScale", "FailedUpdateScale"},
    "ScalingActive": {
        "FailedGetResourceMetric",
        "FailedGetObjectMetric",
        "FailedGetPodsMetric",
        "FailedGetExternalMetric",
        "FailedComputeMetricsReplicas",
        "InvalidSelector",
    },
}


def service(manifest: Manifest) -> Health:
    return ingress(manifest) if dig(manifest, "spec", "type") == "LoadBalancer" else healthy()


def ingress(manifest: Manifest) -> Health:
    return healthy() if dig(manifest, "status", "loadBalancer", "ingress") else progressing("it has no address yet")


def volume_claim(manifest: Manifest) -> Health:
    phase = dig(manifest, "status", "phase", default="")
    verdict = {"Bound": healthy, "Pending": progressing, "Lost": degraded}.get(phase, unknown)
    return verdict(phase and f"the claim is {phase}")


def autoscaler(manifest: Manifest) -> Health:
    conditions = conditions_of(manifest)
    if manifest["apiVersion"] == "autoscaling/v1":
        conditions = maps_in(json.loads(annotation(manifest, "autoscaling.alpha.kubernetes.io/conditions") or "[]"))
    for condition in conditions:
        if condition.get("reason") in _SCALING_FAULTS.get(condition.get("type", ""), ()):
            return degraded(explain(condition))
    if working := find(conditions, "AbleToScale", "True") or find(conditions, "ScalingLimited", "True"):
        return healthy(explain(working))
    return progressing("it has not scaled yet")


def api_service(manifest: Manifest) -> Health:
    available = find(conditions_of(manifest), "Available") or {}
    return (healthy if state_of(available) == "True" else progressing)(explain(available))


def custom_resource_definition(manifest: Manifest) -> Health:
    conditions = conditions_of(manifest)
    if is_terminating(manifest) or not conditions:
        return progressing("it is being deleted" if is_terminating(manifest) else "it has no conditions yet")
    for condition in conditions:
        type_, state = condition.get("type"), state_of(condition)
        if (type_, state) in (("NamesAccepted", "False"), ("NonStructuralSchema", "True")):
            return degraded(explain(condition))
        installing = type_ == "Established" and state != "True" and condition.get("reason") == "Installing"
        if installing or (type_, state) == ("Terminating", "True"):
            return progressing(explain(condition))
    return healthy() if find(conditions, "Established", "True") else degraded("it is not established")


def disruption_budget(manifest: Manifest) -> Health:
    if not (conditions := conditions_of(manifest)):
        return progressing("it has no conditions yet")
    for condition in conditions:
        if state_of(condition) == "False" and condition.get("reason") != "InsufficientPods":
            return degraded(explain(condition))
    return healthy()
