"""Takes over an earlier tool's fields. Until then, a field that leaves the files would stay live."""

import contextlib
import functools
import json
from collections.abc import Container, Sequence

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import LAST_APPLIED, annotation
from kubebus_engine.core.objects import Manifest, dig

CLIENT_SIDE_APPLY = "kubectl-client-side-apply"
ARGO_CD = "argocd-controller"


def earlier_entries(live: Manifest, managers: Container[str], applier: str) -> list[Manifest]:
    """`applier` may be among the managers. What it has applied is its own already, but not what it has updated."""
    own = _applied_by(live, applier)
    offering = _workers_that_offer(live) if CLIENT_SIDE_APPLY in managers else ()
    earlier = fields.managed_by(live, managers)
    earlier += [each for each in fields.managed_by(live, offering) if each not in earlier]
    return [each for each in earlier if not each.get("subresource") and each not in own]


def _workers_that_offer(live: Manifest) -> list[str]:
    """A worker hands an object to a sync by writing a client-side apply's annotation, which Argo CD goes by too."""
    return [
        each["manager"]
        for each in dig(live, "metadata", "managedFields", default=())
        if each.get("manager", "").startswith("kubebus-")
        and each.get("operation") == "Update"
        and f"f:{LAST_APPLIED}" in dig(each, "fieldsV1", "f:metadata", "f:annotations", default={})
    ]


def _applied_by(live: Manifest, manager: str) -> list[Manifest]:
    entries = fields.managed_by(live, [manager])
    return [each for each in entries if each.get("operation") == "Apply" and not each.get("subresource")]


async def take_over(cluster: Cluster, live: Manifest, managers: Container[str]) -> Manifest:
    """Raises Conflict if `live` is out of date."""
    if not (earlier := earlier_entries(live, managers, cluster.manager)):
        return live
    merged = earlier + _applied_by(live, cluster.manager)
    ours = merged[-1] | {"manager": cluster.manager, "operation": "Apply", "fieldsV1": fields.union(merged)}
    entries = [entry for entry in live["metadata"]["managedFields"] if entry not in merged]
    return await _set_owners(cluster, live, [*entries, ours])


async def take_fields(cluster: Cluster, live: Manifest, paths: Sequence[fields.Path], manager: str) -> Manifest:
    """Makes `manager` the only owner of these fields, so that its next apply removes them.

    Raises Conflict if `live` is out of date.
    """
    entries: list[Manifest] = dig(live, "metadata", "managedFields", default=[])
    applier = {"manager": manager, "operation": "Apply", "apiVersion": live.get("apiVersion"), "fieldsType": "FieldsV1"}
    ours = next(iter(_applied_by(live, manager)), applier)

    def changed(entry: Manifest) -> Manifest:
        change = fields.including if entry is ours else fields.excluding
        return entry | {"fieldsV1": functools.reduce(change, paths, entry.get("fieldsV1") or {})}

    owners = [changed(entry) for entry in ([*entries, ours] if ours is applier else entries)]
    if not paths or owners == entries:
        return live
    return await _set_owners(cluster, live, [entry for entry in owners if entry["fieldsV1"]])


async def _set_owners(cluster: Cluster, live: Manifest, entries: list[Manifest]) -> Manifest:
    metadata = {"managedFields": entries, "resourceVersion": live["metadata"]["resourceVersion"]}
    return await cluster.patch(live, {"metadata": metadata})


def after_takeover(predicted: Manifest, managers: Container[str], applier: str) -> Manifest:
    """The answer of a dry run, without the fields that the earlier managers alone hold. No dry run shows that."""
    earlier = earlier_entries(predicted, managers, applier)
    others = fields.union([entry for entry in predicted["metadata"]["managedFields"] if entry not in earlier])
    applied = fields.union([entry for entry in earlier if entry["operation"] == "Apply"])
    # A client-side apply also owns the server's defaults, which come back. Its annotation tells what was written.
    written = predicted
    with contextlib.suppress(ValueError):
        written = json.loads(annotation(predicted, LAST_APPLIED))
    for path in fields.paths(fields.union(earlier)):
        was_written = fields.subset(applied, path) is not None or fields.lookup(written, path) is not fields.ABSENT
        if was_written and fields.subset(others, path) is None:
            predicted = fields.replaced(predicted, path, fields.ABSENT)
    return predicted
