"""The metadata and spec that a profile gives to its ClusterSummaries. Everything else in them is left as it is."""

import json

from kubebus_engine import Manifest, dig, key_of, merge_patch, with_metadata
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.models import ClusterSummary
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import owner_reference

_COPIED = "kubebus.dev/copied"  # which labels and annotations came from the profile, and go when it drops them
_NEVER_COPIED = ("kubectl.kubernetes.io/", "projectsveltos.io/cluster-", "projectsveltos.io/profile-", naming.NEEDS)


def new_summary(name: str, cluster: ClusterId) -> Manifest:
    spec = {"clusterNamespace": cluster.namespace, "clusterName": cluster.name, "clusterType": cluster.type}
    return ClusterSummary.KIND.manifest(name, cluster.namespace, finalizers=[naming.SUMMARY_FINALIZER]) | {"spec": spec}


def next_spec(profile: Manifest, status: SummaryStatus | None, *, is_admitted: bool) -> Manifest:
    """The profile's spec once the rollout admits it. A OneTime profile passes on only a change of `syncMode`."""
    if status and not is_admitted:
        return status.raw_spec
    spec: Manifest = dig(profile, "spec", default={})
    if status and spec.get("syncMode") == "OneTime" and status.spec.sync_mode != "DryRun":
        return status.raw_spec | {"syncMode": "OneTime"}
    return spec


def updated(summary: Manifest, profile: Manifest, spec: Manifest, *, pull: bool, release: bool) -> Manifest:
    """`pull` labels it with the spec's prerequisites, and `release` then takes off the labels of any others."""
    key, metadata = key_of(profile), _with_copies(summary["metadata"], profile["metadata"])
    labels = metadata["labels"] | naming.profile_labels(key) | naming.cluster_labels(naming.cluster_of(summary))
    if pull:
        labels = {name: value for name, value in labels.items() if not (release and name.startswith(naming.NEEDS))}
        for name in spec.get("dependsOn") or ():
            labels |= naming.needs_label(key._replace(name=name))
    changes = {"metadata": metadata | {"labels": labels}, "spec": summary["spec"] | {"clusterProfileSpec": spec}}
    return annotated(adopted(summary | changes, profile), {naming.UNMATCHED: None})


def adopted(summary: Manifest, profile: Manifest) -> Manifest:
    """With an owner reference to this profile, in place of any to an earlier one of its name."""
    owners = dig(summary, "metadata", "ownerReferences", default=[])
    if not any(owner.get("uid", "") == profile["metadata"].get("uid", "") for owner in owners):
        owners = [*(owner for owner in owners if owner["kind"] != profile["kind"]), owner_reference(profile)]
    return summary | {"metadata": summary["metadata"] | {"ownerReferences": owners}}


def annotated(summary: Manifest, changes: dict[str, str | None]) -> Manifest:
    """None removes an annotation."""
    return with_metadata(summary, annotations=merge_patch(dig(summary, "metadata", "annotations"), changes) or None)


def unmatched_in_dry_run(status: SummaryStatus, stop_matching_behavior: str) -> Manifest:
    """The summary stays, so that its report can say what a withdrawal would remove."""
    summary = annotated(status.summary, {naming.UNMATCHED: "true"})
    spec = status.raw_spec | {"syncMode": "DryRun", "stopMatchingBehavior": stop_matching_behavior}
    return summary | {"spec": summary["spec"] | {"clusterProfileSpec": spec}}


def _with_copies(metadata: Manifest, source: Manifest) -> Manifest:
    """Labels are copied too, so that KUBEBUS_SELECTOR takes a profile together with its summaries."""
    try:
        before = json.loads(dig(metadata, "annotations", _COPIED, default="{}"))
    except ValueError:
        before = {}
    result, copied = dict(metadata), {}
    for section in ("labels", "annotations"):
        copies = {k: v for k, v in dig(source, section, default={}).items() if not k.startswith(_NEVER_COPIED)}
        stale = {_COPIED, *dig(before, section, default=())}
        result[section] = {k: v for k, v in dig(metadata, section, default={}).items() if k not in stale} | copies
        if copies:
            copied[section] = sorted(copies)
    if copied:
        result["annotations"][_COPIED] = json.dumps(copied)
    return result
