"""Keeps a restore from changing releases while its objects are still arriving.

A restore gives every object a new UID and keeps its annotations. So a summary writes its own UID into an annotation
once it has seen its inputs. If the two differ, the summary has been restored, and something that is absent may
merely be late.
"""

import time
from collections.abc import Iterable

from kubebus_engine import Key, Manifest, dig, key_of, merge_patch
from kubebus_engine.core.objects import epoch
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.helm.releases import PROFILE, Action, Release, action_for
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.manifests import applying, marks
from kubebus_helm_template.manifests.inventory import kind_name
from kubebus_helm_template.manifests.manifest_set import ManifestSet
from kubebus_helm_template.manifests.marks import Owner
from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterSummary, kind_of_profile
from kubebus_helm_template.records.ownership import Ownership, claim_releases
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.settings import Settings
from kubebus_helm_template.wording import warning
from kubebus_runtime import Condition, Create, Halt, Outcome, Patch, Reader, Steps

UNKNOWN_UID = "unknown"  # for a summary that was restored from a backup without the annotation


def is_restored(status: SummaryStatus) -> bool:
    return status.annotations.get(naming.CONFIRMED_UID, status.uid) != status.uid


def is_owned(status: SummaryStatus, profile: Manifest) -> bool:
    """False after `--cascade=orphan`, and after a restore that did not remap owner references."""
    return any(owner.get("uid", "") == dig(profile, "metadata", "uid", default="") for owner in status.owners)


def has_stale_owner(status: SummaryStatus, profile: Manifest | None) -> bool:
    return bool(status.owners) and not (profile and is_owned(status, profile))


def may_match_later(status: SummaryStatus, profile: Manifest, *, cluster_exists: bool) -> bool:
    """Whether a summary that its profile does not want may only lack its cluster, or a profile that depends on it."""
    confirmed_uid = status.annotations.get(naming.CONFIRMED_UID)
    if confirmed_uid is None:
        return not is_owned(status, profile)
    is_prerequisite = naming.PREREQUISITE in status.annotations or confirmed_uid == UNKNOWN_UID
    return is_restored(status) and (is_prerequisite or not cluster_exists)


def has_lost_its_records(status: SummaryStatus) -> bool:
    """It has been at work, but its status says nothing of that."""
    has_records = status.entries or any(
        status.kinds(each) or status.entry(each).get("hash") for each in status.features
    )
    is_blank = naming.CONFIRMED_UID in status.annotations and not status.fields["featureSummaries"]
    return not has_records and (is_restored(status) or is_blank) and status.spec.sync_mode != "DryRun"


async def find_by_marks(cluster: ManagedCluster, status: SummaryStatus) -> Steps:
    """Records again whatever carries this profile's marks, so that it is pruned if it is no longer wanted."""
    scope = cluster.scope
    owner, ownership = Owner(scope.profile, scope.cluster.id, status.spec), Ownership(scope, status)
    listing, mark = await cluster.client.list_all(), naming.release_mark(scope.profile, scope.cluster.id)
    found = [each for each in listing.objects if owner.has_deployed(each, is_local=False)]
    if cluster.clusters.settings.allows_local(scope.profile):
        local = await scope.reader.cluster.list_all(scope.profile.namespace)
        found += [each for each in local.objects if owner.has_deployed(each, is_local=True)]
    for feature in MANIFEST_FEATURES:
        status.record_kinds(feature, (kind_name(each) for each in found if marks.feature_of(each) == feature))
    labelled = ((key_of(each), dig(each, "metadata", "labels", default={})) for each in listing.objects)
    ids = {ReleaseId(key.namespace, labels.get("name", "")) for key, labels in labelled if labels.get(PROFILE) == mark}
    await ownership.claim(*ids)
    for each in sorted(ids):
        release = await cluster.release(each)
        if release and release.label(PROFILE) == mark and not await ownership.managers(each):
            status.mark_managed(each)
    yield status.save()
    yield Outcome(warning("NotSearched", [f"its status is lost, and the worker {each}" for each in listing.gaps]))


async def confirmation(scope: Scope, status: SummaryStatus, settings: Settings) -> list[Patch]:
    """Records that this very summary has seen its cluster, and the reason why it exists."""
    reader, key = scope.reader, scope.profile
    is_prerequisite = not scope.cluster.is_chosen_by(key, status.spec)
    wanted = {naming.CONFIRMED_UID: status.uid, naming.PREREQUISITE: "true" if is_prerequisite else None}
    if settings.shard_key or reader.is_preview:  # Sveltos would remove the annotations, and `render` print them
        return []
    if not status.uid or all(status.annotations.get(name) == value for name, value in wanted.items()):
        return []
    if is_prerequisite and not await reader.names(ClusterSummary.KIND, naming.dependents_on(key, scope.cluster.id)):
        return []
    if is_restored(status) and has_stale_owner(status, await reader.get(kind_of_profile(key), key.name)):
        return []
    return [Patch(status.summary, {"metadata": {"annotations": wanted}}, shown=False)]


async def wait_for_late_inputs(reconciler: ReleaseReconciler, grace_seconds: float) -> Steps:
    """Halts if helm would act on a picture that may be incomplete, until the summary is `grace_seconds` old."""
    scope, status, wanted = reconciler.scope, reconciler.status, reconciler.wanted
    if (seconds_left := _grace_left(status, grace_seconds)) <= 0:
        return
    found = [(desired, await reconciler.cluster.release(desired.id)) for desired in wanted]
    if not is_restored(status) and not any(_predates_cluster(release, scope) for _, release in found):
        return
    reasons = []
    for desired, release in found:
        entry = status.entries.get(desired.id, {})
        changes = action_for(desired, release, entry) is not Action.NONE
        if await reconciler.ownership.blocking_owner(desired.id):
            continue
        if changes and scope.absent_references:
            reasons.append(f"the optional {scope.absent_references[0]}")
        elif release and not status.manages(desired.id):
            if changes or entry:  # an entry here records a conflict that this summary lost
                reasons.append(f"the profile that manages the release {desired.id}")
            else:
                # Recorded before any waiting, because other summaries may be waiting to learn whose it is.
                yield reconciler.converge(desired)
    if scope.absent_references and status.entries.keys() - {desired.id for desired in wanted}:
        reasons.append(f"the optional {scope.absent_references[0]}")
    if reasons:
        status.set_state("Provisioning")
        raise _waiting_for(reasons[0], grace_seconds, seconds_left)


async def wait_for_late_manifests(
    scope: Scope, status: SummaryStatus, sets: Iterable[ManifestSet], grace_seconds: float
) -> None:
    """Halts if an optional reference is absent, and objects would be pruned or, in a restored summary, changed."""
    if (seconds_left := _grace_left(status, grace_seconds)) <= 0 or not scope.absent_references:
        return
    harmful = {applying.Action.DELETE, *([applying.Action.UPDATE] if is_restored(status) else [])}
    for objects in sets:
        if (status.spec.deploys_locally and is_restored(status)) or any(
            each.action in harmful for each in await objects.predict()
        ):
            status.set_state("Provisioning", objects.feature)
            raise _waiting_for(f"the optional {scope.absent_references[0]}", grace_seconds, seconds_left)


def _grace_left(status: SummaryStatus, grace_seconds: float) -> float:
    is_confirmed = status.annotations.get(naming.CONFIRMED_UID) == status.uid
    return 0 if is_confirmed else _created(status.summary) + grace_seconds - time.time()


def _waiting_for(what: str, grace_seconds: float, seconds_left: float) -> Halt:
    message = f"a restore may still bring back {what}; waiting for it for up to {grace_seconds:g} s"
    return Halt(Condition.progressing("RestoreInProgress", message), seconds_left)


async def recreate_if_restored(reader: Reader, status: SummaryStatus) -> Steps:
    """Replaces a restored summary that is being collected by a copy with no owner, which its profile will adopt.

    A summary is the only record of which releases its profile holds, and of a spec that a rollout is holding back.
    """
    summary, key = status.summary, key_of(status.summary)
    if not is_restored(status) or summary["metadata"]["finalizers"] != [naming.SUMMARY_FINALIZER]:
        return
    await claim_creation(reader, naming.profile_of(summary))
    # Until the copy has its status, nothing records these releases, and another profile could take them.
    await claim_releases(reader, naming.cluster_of(summary), status.entries)
    kept = {field: summary["metadata"].get(field) for field in ("labels", "annotations", "finalizers")}
    metadata = merge_patch({"name": key.name, "namespace": key.namespace}, kept)
    copy = {field: summary[field] for field in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
    yield Patch(summary, {"metadata": {"finalizers": None}}, shown=False)
    yield Create(copy)
    if stored := summary.get("status"):
        yield Patch(copy, {"status": stored}, "status")
    raise Halt(Condition.progressing("RestoreInProgress", "made again without its stale owner reference"), 0.1)


async def claim_creation(reader: Reader, profile: Key) -> None:
    """Keeps a profile from creating an empty summary in the moment between a collected one and its copy."""
    await reader.claim(f"summaries/{profile.path}")


def _predates_cluster(release: Release | None, scope: Scope) -> bool:
    """We deployed it before the cluster's object was created, so that object has been restored."""
    return bool(release and release.fingerprint and release.started < _created(scope.cluster.manifest))


def _created(manifest: Manifest) -> float:
    return epoch(dig(manifest, "metadata", "creationTimestamp"))
