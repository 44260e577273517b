"""A profile's pass: one ClusterSummary for each of its clusters. The summaries' own passes run helm."""

import json
from collections.abc import Sequence
from functools import partial

from kubebus_engine import Key, Manifest, Selector, dig, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import PAUSED, Cluster, ClusterId, chosen_clusters, find_cluster
from kubebus_helm_template.models import AnyProfile, ClusterSummary, ProfileSpec, refusal
from kubebus_helm_template.reconcile.dependencies import find_cycle
from kubebus_helm_template.reconcile.rollout import Progress, admitted, limit_of
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import (
    Attempt,
    Condition,
    Delete,
    Outcome,
    Reader,
    State,
    Update,
    Write,
    owner_reference,
    timestamp,
)

_COPIED = "kubebus.dev/copied"  # which labels and annotations came from the profile, and go when it drops them
_NEVER_COPIED = ("kubectl.kubernetes.io/", "projectsveltos.io/cluster-", "projectsveltos.io/profile-", naming.NEEDS)


async def reconcile(profile: AnyProfile, reader: Reader, *, namespaces: Sequence[str]) -> Outcome:
    if naming.PROFILE_PAUSED in profile.metadata.annotations:
        return _paused(profile.key)
    source = await reader.require(profile.KIND, profile.metadata.name)
    clusters = await _clusters(reader, profile, namespaces)
    summaries = await _summaries(reader, profile.key, namespaces)
    cycle = await find_cycle(reader, profile.key)
    progress = {
        key: _progress(profile.spec, cluster, summaries.get(key), reader.offline) for key, cluster in clusters.items()
    }
    throttled = not reader.offline and profile.spec.sync_mode != "DryRun"
    chosen = admitted(progress, limit_of(profile.spec.max_update, len(clusters)) if throttled else 0)
    # A cycle would keep its own summaries alive, and a dry run must deploy no prerequisite.
    pulls = not cycle and profile.spec.sync_mode != "DryRun"
    writes: list[Write] = []
    failures: dict[ClusterId, str] = {}
    for key, cluster in clusters.items():
        summary, name = summaries.get(key), naming.summary_name(profile.key, key)
        if summary is None:
            if key not in chosen or not (cluster.ready or reader.offline):
                continue
            if await reader.get(ClusterSummary.KIND, name, key.namespace):
                failures[key] = f"the name {name} is taken by another profile's ClusterSummary; rename this profile"
                continue
        if summary is None or not summary.deleting:
            live = summary.summary if summary else _new_summary(name, key)
            spec = _spec_for(source, summary) if key in chosen else live["spec"].get("clusterProfileSpec", {})
            writes.append(Attempt(Update(_updated(live, source, spec, pulls)), partial(failures.__setitem__, key)))
    for key in sorted(summaries.keys() - clusters.keys()):
        if not summaries[key].deleting:
            writes.append(await _withdrawal(reader, profile, summaries[key].summary))

    async def report() -> Outcome:
        status = {
            "matchingClusters": [cluster.reference for cluster in clusters.values()] or None,
            "failedClusters": [_failure(source, clusters[key], text) for key, text in failures.items()] or None,
        } | _rollout_status(profile.spec, clusters, progress, chosen)
        if cycle:
            condition = Condition.stalled("DependencyCycle", cycle)
        elif refused := refusal(profile.spec):
            condition = Condition.stalled("Unsupported", refused)
        elif failures:
            condition = Condition.failed("SummaryNotWritten", f"{min(failures)}: {failures[min(failures)]}")
        else:
            condition = Condition.ready() if reader.offline else _overall(profile.spec, progress, summaries)
        return Outcome((), condition, status=status)

    return Outcome(writes, then=report)


async def finalize(profile: Manifest, reader: Reader, *, namespaces: Sequence[str]) -> Outcome:
    if naming.PROFILE_PAUSED in dig(profile, "metadata", "annotations", default={}):
        return _paused(reader.root)
    if not (summaries := list((await _summaries(reader, reader.root, namespaces)).values())):
        return Outcome()
    waiting = Condition.progressing("Deleting", f"waiting for {key_of(summaries[0].summary)} to go")
    return Outcome([Delete(each.summary) for each in summaries], waiting)


def _paused(profile: Key) -> Outcome:
    return Outcome((), Condition(State.PAUSED, "Paused", f"{profile.kind} is paused"))


async def _clusters(reader: Reader, profile: AnyProfile, namespaces: Sequence[str]) -> dict[ClusterId, Cluster]:
    """Those that it chooses, and those where another profile needs it."""
    clusters = await chosen_clusters(reader, profile)
    for dependent in await reader.list(ClusterSummary.KIND, Selector.of(naming.needs_label(profile.key))):
        if cluster := await find_cluster(reader, naming.cluster_of(dependent)):
            clusters[cluster.id] = cluster
    return {key: clusters[key] for key in sorted(clusters) if not namespaces or key.namespace in namespaces}


async def _summaries(reader: Reader, profile: Key, namespaces: Sequence[str]) -> dict[ClusterId, SummaryStatus]:
    listed = await reader.list(ClusterSummary.KIND, Selector.of(naming.profile_labels(profile)))
    return {
        naming.cluster_of(each): SummaryStatus(each)
        for each in listed
        if naming.profile_of(each).kind == profile.kind and (not namespaces or key_of(each).namespace in namespaces)
    }


def _progress(spec: ProfileSpec, cluster: Cluster, summary: SummaryStatus | None, offline: bool) -> Progress:
    available = (cluster.ready or offline) and not cluster.paused
    if summary is None or summary.deleting:
        return Progress(available=available)
    has_spec = (
        naming.spec_hash(summary.spec) == naming.spec_hash(spec)
        or summary.spec.sync_mode == spec.sync_mode == "OneTime"
    )
    paused = PAUSED in dig(summary.summary, "metadata", "annotations", default={})
    return Progress(has_spec, summary.provisioned, available and not paused)


def _spec_for(profile: Manifest, summary: SummaryStatus | None) -> Manifest:
    spec: Manifest = dig(profile, "spec", default={})
    if summary and spec.get("syncMode") == "OneTime" and summary.spec.sync_mode != "DryRun":
        return {**dig(summary.summary, "spec", "clusterProfileSpec", default={}), "syncMode": "OneTime"}
    return spec


def _new_summary(name: str, cluster: ClusterId) -> Manifest:
    return {
        "apiVersion": ClusterSummary.KIND.api_version,
        "kind": ClusterSummary.KIND.kind,
        "metadata": {"name": name, "namespace": cluster.namespace, "finalizers": [naming.SUMMARY_FINALIZER]},
        "spec": {"clusterNamespace": cluster.namespace, "clusterName": cluster.name, "clusterType": cluster.type},
    }


def _updated(summary: Manifest, profile: Manifest, spec: Manifest, pulls: bool) -> Manifest:
    key, metadata = key_of(profile), _with_copies(summary["metadata"], profile["metadata"])
    labels = metadata["labels"] | naming.profile_labels(key) | naming.cluster_labels(naming.cluster_of(summary))
    if pulls:
        labels = {name: value for name, value in labels.items() if not name.startswith(naming.NEEDS)}
        for name in spec.get("dependsOn") or ():
            labels |= naming.needs_label(key._replace(name=name))
    owners = metadata.get("ownerReferences", [])
    if not any(owner.get("uid", "") == profile["metadata"].get("uid", "") for owner in owners):
        owners = [*(owner for owner in owners if owner["kind"] != key.kind), owner_reference(profile)]
    metadata |= {"labels": labels, "ownerReferences": owners}
    metadata["annotations"].pop(naming.UNMATCHED, None)
    if not metadata["annotations"]:
        del metadata["annotations"]
    return summary | {"metadata": metadata, "spec": summary["spec"] | {"clusterProfileSpec": spec}}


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


async def _withdrawal(reader: Reader, profile: AnyProfile, summary: Manifest) -> Write:
    if profile.spec.sync_mode != "DryRun" or await find_cluster(reader, naming.cluster_of(summary)) is None:
        return Delete(summary)
    annotations = dig(summary, "metadata", "annotations", default={}) | {naming.UNMATCHED: "true"}
    changes = {"syncMode": "DryRun", "stopMatchingBehavior": profile.spec.stop_matching_behavior}
    spec = summary["spec"] | {"clusterProfileSpec": summary["spec"].get("clusterProfileSpec", {}) | changes}
    return Update(summary | {"metadata": summary["metadata"] | {"annotations": annotations}, "spec": spec})


def _failure(profile: Manifest, cluster: Cluster, message: str) -> Manifest:
    failure = {"clusterRef": cluster.reference, "failureMessage": message}
    known = (each for each in dig(profile, "status", "failedClusters", default=()) if each | failure == each)
    return next(known, failure | {"lastFailureTime": timestamp()})


def _rollout_status(
    spec: ProfileSpec, clusters: dict[ClusterId, Cluster], progress: dict[ClusterId, Progress], chosen: list[ClusterId]
) -> Manifest:
    if all(each.has_spec or key in chosen for key, each in progress.items()):
        return {"updatingClusters": None, "updatedClusters": None}
    updated = [key for key, each in progress.items() if each.has_spec and each.provisioned]
    updating = [key for key, each in progress.items() if key in chosen or (each.has_spec and not each.provisioned)]
    return {
        field: {"hash": naming.spec_hash(spec), "clusters": [clusters[key].reference for key in keys]}
        for field, keys in (("updatingClusters", updating), ("updatedClusters", updated))
    }


def _overall(
    spec: ProfileSpec, progress: dict[ClusterId, Progress], summaries: dict[ClusterId, SummaryStatus]
) -> Condition:
    """A failing summary retries by itself, and its status wakes the profile."""
    for key, summary in summaries.items():
        if (key not in progress or progress[key].has_spec) and summary.feature.get("status", "").startswith("Failed"):
            return Condition.stalled("ClusterFailed", f"{key}: {summary.feature.get('failureMessage')}")
    if spec.sync_mode == "DryRun":
        return Condition.ready("nothing is changed; see the ClusterReports", "DryRun")
    done = sum(each.has_spec and each.provisioned for each in progress.values())
    message = f"provisioned on {done} of {len(progress)} clusters"
    if done < len(progress):
        return Condition.progressing("Provisioning", message)
    if leaving := summaries.keys() - progress.keys():
        return Condition.progressing("Removing", f"withdrawing from {min(leaving)}")
    return Condition.ready(message)
