"""A plan as JSON. Scripts depend on these keys."""

from typing import Any

from kubebus.plan.result import Change, Plan, Risk
from kubebus_engine import Key


def as_json(plan: Plan) -> dict[str, Any]:
    return {
        "base": plan.base,
        "head": plan.head,
        "changes": list(map(change_as_json, plan.in_order())),
        "images": [
            {"from": image.before, "to": image.after, "workloads": list(map(_place, changes))}
            for image, changes in plan.images().items()
        ],
        "errors": [
            {"owner": each.owner and _name(each.owner), "side": each.side, "message": each.message}
            for each in plan.errors
        ],
        "notes": plan.notes,
    }


def change_as_json(change: Change) -> dict[str, Any]:
    risks = [risk for risk in Risk if risk in change.risks]
    return {
        "action": change.action,
        **_place(change),
        "owner": _name(change.owner),
        "via": list(map(_name, change.via)),
        "diff": change.diff,
        "risks": list(map(str, risks)),
        "reasons": {str(risk): change.risks[risk] for risk in risks},
    }


def _place(change: Change) -> dict[str, str]:
    return {"cluster": change.cluster, "apiVersion": change.api_version, **_name(change.key)}


def _name(key: Key) -> dict[str, str]:
    return {"kind": key.kind, "namespace": key.namespace, "name": key.name}
