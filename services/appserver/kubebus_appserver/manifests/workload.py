"""A component's Deployment, and the autoscaler and disruption budget that go with it."""

from collections.abc import Iterator

from kubebus_appserver.fields.workloads import Workload
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import AUTOSCALER, DEPLOYMENT, DISRUPTION_BUDGET, object_of, selector
from kubebus_engine import dig
from kubebus_runtime import Manifest

_SCALE_DOWN_SECONDS = 300
_MANAGER = "kubebus-appserver"


def deployment(gitlab: GitLab, component: str, options: Workload, template: Manifest) -> Manifest:
    spec = {
        **({} if options.replicas is None else {"replicas": options.replicas}),
        "selector": {"matchLabels": selector(gitlab, component)},
        "template": template,
    }
    return object_of(gitlab, component, DEPLOYMENT, spec=spec)


def keeping_replicas(wanted: Manifest, live: Manifest | None) -> Manifest:
    """Goes on applying the live count while it is ours alone, and so until an autoscaler or kubectl sets another.

    The API server resets a field that its last manager stops applying, which would leave one replica.
    """
    managers = {
        entry.get("manager")
        for entry in dig(live, "metadata", "managedFields", default=())
        if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None
    }
    if "replicas" in wanted["spec"] or managers != {_MANAGER}:
        return wanted
    return wanted | {"spec": wanted["spec"] | {"replicas": dig(live, "spec", "replicas")}}


def scaling(gitlab: GitLab, component: str, options: Workload) -> Iterator[Manifest]:
    name = gitlab.name_of(component)
    if autoscaling := options.autoscaling:
        target = {"type": "AverageValue", "averageValue": _as_stored(autoscaling.cpu or options.CPU_TARGET)}
        spec = {
            "scaleTargetRef": {"apiVersion": DEPLOYMENT.api_version, "kind": DEPLOYMENT.kind, "name": name},
            "minReplicas": autoscaling.min_replicas or min(options.MIN_REPLICAS, autoscaling.max_replicas),
            "maxReplicas": autoscaling.max_replicas,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": _SCALE_DOWN_SECONDS}},
        }
        yield object_of(gitlab, component, AUTOSCALER, spec=spec)
    if budget := options.disruption_budget:
        most = budget.max_unavailable
        spec = {
            "maxUnavailable": most if str(most).endswith("%") else int(most),
            "selector": {"matchLabels": selector(gitlab, component)},
        }
        yield object_of(gitlab, component, DISRUPTION_BUDGET, spec=spec)


def _as_stored(cpu: str | float) -> str:
    """As the API server spells it. Any other spelling would look like a change on every pass."""
    millicores = int(cpu[:-1]) if isinstance(cpu, str) and cpu.endswith("m") else max(1, round(float(cpu) * 1000))
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
