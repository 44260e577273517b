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


def earlier_entries(live: Manifest, managers: Container[str]) -> list[Manifest]:
    return [entry for entry in fields.managed_by(live, managers) if not entry.get("subresource")]


async def take_over(cluster: Cluster, live: Manifest, managers: Container[str]) -> Manifest:
    """Raises Conflict if `live` is out of date."""
    if not (earlier := earlier_entries(live, managers)):
        return live
    merged = earlier + [each for each in earlier_entries(live, [cluster.manager]) if each["operation"] == "Apply"]
    ours = merged[-1] | {"manager": cluster.manager, "operation": "Apply", "fieldsV1": fields.union(merged)}
    entries = [entry for entry in live["metadata"]["managedFields"] if entry not in merged]
    return await _set_owners(cluster, live, [*entries, ours])


async def take_fields(cluster: Cluster, live: Manifest, paths: Sequence[fields.Path], manager: str) -> Manifest:
    """Makes `manager` the only owner of these fields, so that its next apply removes them.

    Raises Conflict if `live` is out of date.
    """
    entries: list[Manifest] = dig(live, "metadata", "managedFields", default=[])
    applier = {"manager": manager, "operation": "Apply", "apiVersion": live.get("apiVersion"), "fieldsType": "FieldsV1"}
    ours = next((each for each in earlier_entries(live, [manager]) if each["operation"] == "Apply"), applier)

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


def after_takeover(predicted: Manifest, managers: Container[str]) -> Manifest:
    """The answer of a dry run, without the fields that the earlier managers alone hold. No dry run shows that."""
    earlier = earlier_entries(predicted, managers)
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
