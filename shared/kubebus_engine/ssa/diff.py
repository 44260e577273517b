"""What a write would change. The API server predicts it, so defaults, quantities and list keys are its own."""

import difflib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from typing import Any

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.annotations import LAST_APPLIED, SYNCED_BY, with_metadata
from kubebus_engine.core.objects import Key, Manifest, dig, key_of, kind_of, same_json
from kubebus_engine.core.secrets import is_secret, mask_pair, with_data_only
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.manifests.yaml_dump import dump_yaml
from kubebus_engine.ssa.apply import ApplyOptions, plan_apply
from kubebus_engine.ssa.ignore import IgnoreRule, ignored_paths, with_live_values
from kubebus_engine.ssa.ownership import is_applied
from kubebus_engine.ssa.takeover import after_takeover, earlier_entries

_RBAC = "rbac.authorization.k8s.io"
_SET_BY_THE_SERVER = dict.fromkeys(
    ("creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
)


@dataclass(frozen=True)
class DiffOptions:
    """`write` describes the write that is predicted. The fields that `ignore` names are left out of both sides."""

    write: ApplyOptions = ApplyOptions()
    ignore: tuple[IgnoreRule, ...] = ()
    include_mutations: bool = False
    ignore_aggregated_roles: bool = False
    secret_annotations: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Diff:
    """Both sides are normalised, and a Secret's values are masked. A live object alone is not modified."""

    key: Key
    modified: bool
    live: Manifest | None
    predicted: Manifest | None

    def unified(self) -> str:
        if same_json(self.live, self.predicted):
            return ""
        return unified(self.key, self.live, self.predicted, ("live", "new"))


async def server_diff(
    cluster: Cluster, target: Manifest | None, live: Manifest | None, options: DiffOptions = DiffOptions()
) -> Diff:
    """Makes only dry runs, and as a rule at most one. Raises ApiError if the server would refuse the write."""
    if target is None or live is None:
        return local_diff(live, target and writable(without_duplicates(target)), options)
    target, write = writable(target), options.write
    taking_over = not write.replace and bool(earlier_entries(live, write.take_over, cluster.manager))
    if not taking_over and is_applied(with_live_values(target, live, write.keep), live, cluster.manager):
        return local_diff(live, live, options)
    plan = await plan_apply(cluster, target, live, write)
    predicted = answer = plan.predicted
    if not options.include_mutations:
        ours = fields.union(fields.managed_by(live, [cluster.manager]) + fields.managed_by(answer, [cluster.manager]))
        predicted = fields.within(reduce(fields.including, plan.blockers, ours), answer, live) if ours else answer
    if taking_over:
        owners = answer["metadata"].get("managedFields", [])
        if plan.blockers:
            # That dry run was a patch, which does not record the fields that the apply shares with the earlier tool.
            owners = [*owners, {"fieldsV1": fields.named_by(plan.manifest, fields.union(owners))}]
        predicted = after_takeover(with_metadata(predicted, managedFields=owners), write.take_over, cluster.manager)
    return local_diff(live, predicted, options)


def local_diff(live: Manifest | None, predicted: Manifest | None, options: DiffOptions = DiffOptions()) -> Diff:
    """Compares two forms of an object as they are given."""
    key, ignored = key_of(live or predicted or {}), ignored_paths(options.ignore, live) if live and predicted else []
    before, after = (side and normalise(side, ignored, options.ignore_aggregated_roles) for side in (live, predicted))
    modified = after is not None and not same_json(before, after)
    after, before = mask_pair(after, before, options.secret_annotations)
    return Diff(key, modified, before, after)


def unified_diff(before: Manifest | None, after: Manifest | None) -> str:
    """Empty if the two are alike. A Secret's values are masked, but a changed one still shows."""
    return local_diff(before, after).unified()


def writable(manifest: Manifest) -> Manifest:
    """Without what an export from a cluster adds, and with a Secret's values as the server stores them."""
    body = {name: value for name, value in with_data_only(manifest).items() if name != "status"}
    if is_secret(body) and isinstance(body.get("data"), dict):
        body["data"] = {name: "" if value is None else value for name, value in body["data"].items()}
    annotations = dig(body, "metadata", "annotations", default={})
    annotations = {name: value for name, value in annotations.items() if name not in (LAST_APPLIED, SYNCED_BY)}
    return with_metadata(body, **_SET_BY_THE_SERVER, annotations=annotations or None)


def normalise(manifest: Manifest, ignored: Collection[fields.Path] = (), without_aggregated: bool = False) -> Manifest:
    manifest = with_data_only(manifest)
    for path in ignored:
        manifest = fields.replaced(manifest, path, fields.ABSENT)
    body, kind = writable(manifest), kind_of(manifest).group_kind
    if kind in ((_RBAC, "Role"), (_RBAC, "ClusterRole")):
        if not body.get("rules") or (without_aggregated and "aggregationRule" in body):
            body.pop("rules", None)
    elif kind == ("", "Endpoints") and isinstance(body.get("subsets"), list):
        body["subsets"] = _in_order(body["subsets"])
    return with_metadata(body, labels=dig(body, "metadata", "labels") or None)


def _in_order(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(map(_in_order, value), key=lambda item: json.dumps(item, sort_keys=True))
    if isinstance(value, dict):
        return ({"protocol": "TCP"} if "port" in value else {}) | {k: _in_order(v) for k, v in value.items()}
    return value


def unified(key: Key, before: Manifest | None, after: Manifest | None, sides: tuple[str, str], context: int = 3) -> str:
    """A unified diff of an object's YAML. `sides` are the folders that its header puts the two versions in."""
    old, new = (dump_yaml(side, sort_keys=True).split("\n")[:-1] if side else [] for side in (before, after))
    name = "/".join(filter(None, (str(key.group_kind), key.namespace, key.name))).replace("\n", " ")
    lines = difflib.unified_diff(old, new, f"{sides[0]}/{name}", f"{sides[1]}/{name}", n=context, lineterm="")
    return "".join(f"{line}\n" for line in lines)
