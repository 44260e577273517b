"""Takes over an earlier tool's fields. Until then, a field that leaves the files would stay live."""

import contextlib
import json
from collections.abc import Container

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import LAST_APPLIED, annotation
from kubebus_engine.core.objects import Manifest

CLIENT_SIDE_APPLY = "kubectl-client-side-apply"


def earlier_entries(live: Manifest, managers: Container[str]) -> list[Manifest]:
    return [entry for entry in fields.managed_by(live, managers) if not entry.get("subresource")]


async def take_over(cluster: Cluster, live: Manifest, managers: Container[str]) -> Manifest:
    """Raises Conflict if `live` is out of date."""
    if not (earlier := earlier_entries(live, managers)):
        return live
    merged = earlier + [each for each in earlier_entries(live, [cluster.manager]) if each["operation"] == "Apply"]
    ours = merged[-1] | {"manager": cluster.manager, "operation": "Apply", "fieldsV1": fields.union(merged)}
    entries = [entry for entry in live["metadata"]["managedFields"] if entry not in merged]
    metadata = {"managedFields": [*entries, ours], "resourceVersion": live["metadata"]["resourceVersion"]}
    return await cluster.patch(live, {"metadata": metadata})


def after_takeover(predicted: Manifest, managers: Container[str]) -> Manifest:
    """The answer of a dry run, without the fields that the earlier managers alone hold. No dry run shows that."""
    earlier = earlier_entries(predicted, managers)
    others = fields.union([entry for entry in predicted["metadata"]["managedFields"] if entry not in earlier])
    # kubectl also owns the server's defaults, which come back. Its annotation tells them from what was written.
    written = predicted
    with contextlib.suppress(ValueError):
        written = json.loads(annotation(predicted, LAST_APPLIED))
    for path in fields.paths(fields.union(earlier)):
        held_by_others = fields.lookup(others, tuple(f"f:{step}" for step in path)) is not fields.ABSENT
        if not held_by_others and fields.lookup(written, path) is not fields.ABSENT:
            predicted = fields.replaced(predicted, path, fields.ABSENT)
    return predicted
