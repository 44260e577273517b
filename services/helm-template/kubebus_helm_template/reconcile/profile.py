"""A profile's pass: one ClusterSummary for each of its clusters. The summaries' own passes deploy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kubebus_engine import Cause, Conflict, Evidence, Key, Manifest, Selector, dig, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import (
    Cluster,
    ClusterId,
    chosen_clusters,
    find_cluster,
    named_by,
    read_cluster,
)
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.unsupported import refusal, require_unpaused
from kubebus_helm_template.models import AnyProfile, ClusterSummary, ProfileSpec, kind_of_profile
from kubebus_helm_template.profiles import rollout, summary_manifest, waves
from kubebus_helm_template.profiles.rollout import Progress
from kubebus_helm_template.profiles.status import first_failure, overall_condition, recorded_rollout, status_fields
from kubebus_helm_template.records import tokens
from kubebus_helm_template.records.dependencies import find_cycle
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.summaries import restores
from kubebus_helm_template.summaries.deployment import has_current_inputs
from kubebus_helm_template.wanted.static_checks import mistakes_in
from kubebus_runtime import Attempt, Condition, Delete, Outcome, Reader, State, Steps, Update


async def reconcile(
    profile: AnyProfile, reader: Reader, *, namespaces: Sequence[str], shared: ManagedClusters
) -> Steps:
    manifest, spec = reader.root_manifest, profile.spec
    require_unpaused(manifest)
    clusters = await _clusters(reader, profile, namespaces)
    summaries = await _summaries(reader, profile.key, namespaces)
    cycle = await find_cycle(reader, profile.key)
    # A misspelt clusterSelector matches nothing, which is no evidence that a cluster was meant to go.
    refused = refusal(manifest, dig(manifest, "spec", default={}))

    # A change that was reverted in time leaves its token unused. That goes before anyone else gets the place.
    for key, status in summaries.items():
        if status.provisioned and tokens.has_token(status):
            yield Update(summary_manifest.annotated(status.summary, {naming.ROLLOUT_TOKEN: ""}))
            summaries[key] = SummaryStatus(await reader.require(ClusterSummary.KIND, status.name, key.namespace))

    progress = {key: _progress(spec, cluster, summaries.get(key), reader) for key, cluster in clusters.items()}
    previous = recorded_rollout(manifest, among=clusters)
    limit = rollout.limit_of(spec.max_update, len(clusters)) if spec.limits_updates and not reader.is_preview else 0
    for key in waves.to_check(progress) if limit and spec.sync_mode != "OneTime" else ():
        scope = Scope(reader, profile.key, clusters[key], summaries[key].spec)
        is_current = await has_current_inputs(scope, summaries[key], shared)
        progress[key] = replace(progress[key], has_current_inputs=is_current)
    plan = waves.advance_in_waves(previous, progress, limit)
    # The cluster with the mistake may be the canary, so nobody goes ahead of it.
    unordered = [key for key, cluster in clusters.items() if spec.limits_updates and waves.wave_of(cluster) is None]
    if unordered and limit:
        plan = replace(previous, held=list(clusters))

    # A cycle would keep its own summaries alive, and a dry run must deploy no prerequisite.
    pull_prerequisites = not cycle and spec.sync_mode != "DryRun" and not refused
    # A misspelt prerequisite is no evidence that the real one may go.
    is_whole = all([await reader.get(kind_of_profile(profile.key), name) for name in spec.depends_on])
    admitted, held = set(plan.admitted), set(plan.held)
    failures: dict[ClusterId, str] = {}
    for key, cluster in clusters.items():
        existing, name = summaries.get(key), naming.summary_name(profile.key, key)
        if existing and existing.deleting:
            continue  # it is made again once it has gone
        if not existing and not (key in admitted and cluster.is_ready_for(reader)):
            continue
        if not existing and await _is_name_taken(reader, name, key.namespace):
            failures[key] = f"the name {name} is taken by another profile's ClusterSummary; rename this profile"
            continue
        summary = existing.summary if existing else summary_manifest.new_summary(name, key)
        its_spec = summary_manifest.next_spec(manifest, existing, is_admitted=key in admitted)
        summary = summary_manifest.updated(summary, manifest, its_spec, pull=pull_prerequisites, release=is_whole)
        if existing:
            token = "" if key in held else _token(spec, existing, progress[key], is_admitted=key in admitted)
            summary = summary_manifest.annotated(summary, {naming.ROLLOUT_TOKEN: token})
        yield Attempt(Update(summary), partial(failures.__setitem__, key))

    awaited: list[ClusterId] = []
    absent = [each for each in named_by(profile.key, spec) if not await read_cluster(reader, each)]
    doubt = ""
    for key, status in sorted(summaries.items()):
        if key in clusters or status.deleting or refused:
            continue
        if restores.may_match_later(status, manifest, cluster_exists=await read_cluster(reader, key) is not None):
            awaited.append(key)
            confirmed_uid = status.annotations.get(naming.CONFIRMED_UID, restores.UNKNOWN_UID)
            summary = summary_manifest.adopted(status.summary, manifest)
            yield Update(summary_manifest.annotated(summary, {naming.CONFIRMED_UID: confirmed_uid}))
        elif spec.sync_mode == "DryRun" and await find_cluster(reader, key):
            yield Update(summary_manifest.unmatched_in_dry_run(status, spec.stop_matching_behavior))
        elif (typos := [each for each in absent if each not in named_by(profile.key, status.spec)]) and (
            await find_cluster(reader, key)
        ):
            doubt = f"clusterRefs names {typos[0]}, which does not exist, so nothing is withdrawn from {key}"
        else:
            yield Delete(status.summary, _evidence(Cause.DROPPED, profile.key))

    if cycle:
        condition = Condition.stalled("DependencyCycle", cycle)
    elif refused:
        condition = Condition.stalled("Unsupported", refused)
    elif doubt:
        condition = Condition.waiting("ClusterMissing", doubt)
    elif not clusters and (mistakes := await mistakes_in(spec)):  # with clusters, the summaries find them
        condition = Condition.stalled("InvalidSpec", "; ".join(mistakes))
    elif unordered:
        message = f"{unordered[0]}: the annotation {naming.ROLLOUT_WAVE} must be a whole number"
        condition = Condition.stalled("InvalidRolloutWave", message)
    elif failures:
        condition = Condition.failed("SummaryNotWritten", f"{min(failures)}: {failures[min(failures)]}")
    elif reader.is_preview:  # each summary reports its own trouble
        condition = Condition.ready()
    else:
        condition = overall_condition(spec, progress, summaries, plan, awaited)
    unused = ["its patches do not apply to kustomizationRefs"] if _has_unused_patches(spec) else []
    has_waves = len({waves.wave_of(each) for each in clusters.values()}) > 1
    if has_waves and not spec.limits_updates and spec.sync_mode != "DryRun":
        unused.append(f"it updates all clusters at once; to follow their {naming.ROLLOUT_WAVE}, set maxUpdate: 100%")
    notes = unused if clusters else ["its clusterSelector and clusterRefs match no cluster", *unused]
    if condition.state is State.READY and unused:
        condition = replace(condition, message="; ".join(filter(None, [condition.message, *unused])))
    opens_in = min((each.opens_in for each in clusters.values() if each.opens_in), default=math.inf)
    fields = status_fields(manifest, spec, clusters, plan, failures)
    yield Outcome((), condition, status=fields, notes=notes, requeue_after=opens_in if opens_in < math.inf else None)


async def finalize(profile: Manifest, reader: Reader, *, namespaces: Sequence[str]) -> Outcome:
    require_unpaused(profile)
    # `--cascade=orphan` shows on the profile only for a moment, but it strips the summaries' owner references for good.
    summaries = await _summaries(reader, reader.root, namespaces)
    owned = {key: status for key, status in summaries.items() if restores.is_owned(status, profile)}
    if not owned:
        return Outcome()
    waiting = Condition.progressing("Deleting", f"waiting for {key_of(owned[min(owned)].summary)} to go")
    failure = first_failure({key: status for key, status in owned.items() if status.deleting})
    evidence = _evidence(Cause.OWNER_DELETED, reader.root)
    return Outcome([Delete(status.summary, evidence) for status in owned.values()], failure or waiting)


def _evidence(cause: Cause, profile: Key) -> Evidence:
    marks = naming.profile_labels(profile).items()
    return Evidence(cause, lambda summary: dig(summary, "metadata", "labels", default={}).items() >= marks)


def _has_unused_patches(spec: ProfileSpec) -> bool:
    """Sveltos does not apply them there, whatever its CRD says, and a takeover must change nothing."""
    return bool(spec.kustomization_refs and (spec.patches or spec.patches_from))


async def _clusters(reader: Reader, profile: AnyProfile, namespaces: Sequence[str]) -> dict[ClusterId, Cluster]:
    """Those that it selects, and those on which another profile depends on it."""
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


async def _is_name_taken(reader: Reader, name: str, namespace: str) -> bool:
    await restores.claim_creation(reader, reader.root)
    found = await reader.get(ClusterSummary.KIND, name, namespace)
    if found and dig(found, "metadata", "labels", default={}).items() >= naming.profile_labels(reader.root).items():
        raise Conflict(409, "Conflict", f"{key_of(found)} appeared while the pass ran")
    return found is not None


def _progress(spec: ProfileSpec, cluster: Cluster, status: SummaryStatus | None, reader: Reader) -> Progress:
    available, wave = cluster.is_ready_for(reader) and not cluster.paused, waves.wave_of(cluster) or 0
    if status is None or status.deleting:
        return Progress(available=available, wave=wave)
    is_frozen = status.spec.sync_mode == spec.sync_mode == "OneTime"
    return Progress(
        has_spec=is_frozen or naming.spec_hash(status.spec) == naming.spec_hash(spec),
        provisioned=status.provisioned,
        available=available and not status.paused,
        waiting=tokens.is_waiting(status),
        has_token=tokens.has_token(status),
        wave=wave,
    )


def _token(spec: ProfileSpec, status: SummaryStatus, progress: Progress, *, is_admitted: bool) -> str | None:
    """The summary's rollout annotation. An empty one admits no change, and None removes it."""
    if progress.waiting and (is_admitted or progress.has_token):
        return tokens.token_for(status)
    if not spec.limits_updates:
        return None
    is_held_back = progress.is_behind and not is_admitted
    return status.annotations.get(naming.ROLLOUT_TOKEN, "" if is_held_back else None)
