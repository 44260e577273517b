"""Tells an edit of a deployed object from what controllers are expected to fill in."""

import json
from typing import NamedTuple

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.objects import Manifest, dig, key_of
from kubebus_engine.ssa.apply import ApplyOptions
from kubebus_engine.ssa.diff import DiffOptions, server_diff
from kubebus_engine.ssa.ignore import IgnoreRule

# Field managers of Kubernetes itself: an autoscaler's replicas, for example, are set by the first.
_CONTROL_PLANE = {"kube-controller-manager", "kube-apiserver", "kube-scheduler", "cloud-controller-manager", "k3s"}
# In these, an empty field denies something. It is not a blank to be filled in.
_POLICIES = ("Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "NetworkPolicy")


class DriftedField(NamedTuple):
    """`name` is like `spec.ports[port=80].name`. `by_hand` is false if another program than kubectl has set it."""

    name: str
    by_hand: bool


async def drifted_fields(
    cluster: Cluster, target: Manifest, live: Manifest, ignore: tuple[IgnoreRule, ...] = ()
) -> list[DriftedField]:
    """The fields that applying `target` again would put back. Makes only dry runs."""
    options = DiffOptions(ApplyOptions(keep=ignore, validate=False), ignore, ignore_aggregated_roles=True)
    diff = await server_diff(cluster, target, live, options)
    entries = dig(live, "metadata", "managedFields", default=[])
    drifted = []
    for change in fields.differences(diff.predicted, diff.live, fields.union(entries)) if diff.modified else ():
        owners = {each["manager"] for each in entries if _owns(each, change.path)} - {cluster.manager}
        by_hand = not owners or any(owner.startswith("kubectl") for owner in owners)
        if by_hand or not (owners <= _CONTROL_PLANE or _is_blank(target, change.path)):
            drifted.append(DriftedField(_name_of(change.path), by_hand))
    return drifted


def _owns(entry: Manifest, path: fields.Path) -> bool:
    """Also if it owns a map around the field as a whole, as is the case with selectors."""
    owned = entry.get("fieldsV1") or {}
    above = (fields.subset(owned, path[:length]) for length in range(1, len(path)))
    return fields.subset(owned, path) is not None or {} in above


def _is_blank(target: Manifest, path: fields.Path) -> bool:
    """Whether the manifest leaves the field, or a map around it, for a controller to fill in."""
    if path[-1] == "f:caBundle":  # manifests hold a dummy, because some API versions require one
        return True
    values = (fields.lookup(target, path[:length]) for length in range(1, len(path) + 1))
    return key_of(target).kind not in _POLICIES and any(value in ("", None, [], {}) for value in values)


def _name_of(path: fields.Path) -> str:
    def spell(step: str) -> str:
        if step.startswith("k:"):
            return "[" + ",".join(f"{name}={value}" for name, value in json.loads(step[2:]).items()) + "]"
        return f".{step[2:]}"

    return "".join(map(spell, path)).removeprefix(".")
