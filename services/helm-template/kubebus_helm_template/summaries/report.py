"""What would be done: the ClusterReport of a DryRun."""

import json
from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate

from cachetools import TTLCache

from kubebus_engine import EngineError, GroupKind, Manifest, dig
from kubebus_engine.core.wording import listed
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm.releases import Action, Release, action_for, is_edited_by_hand
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import changed_paths, merged
from kubebus_helm_template.manifests.applying import Change
from kubebus_helm_template.models import ClusterReport, Feature
from kubebus_helm_template.records.configuration import group_version_kind
from kubebus_helm_template.releases.prediction import Prediction, predict
from kubebus_helm_template.releases.release import ReleaseReconciler
from kubebus_helm_template.releases.release_events import deployed_version, values_at_risk
from kubebus_helm_template.releases.shown_diff import shown_diff
from kubebus_helm_template.wanted.desired import Chart, Desired
from kubebus_runtime import Create, Emit, Patch, Steps, owner_reference

_REPORTS: dict[Feature, str] = {"Resources": "resourceReports", "Kustomize": "kustomizeResourceReports"}
_LONGEST_ERROR = 1500
_LONGEST_REPORT = 2**18  # characters of diff, shared between its releases; and as many for each feature's objects
# A report is refreshed every minute, and a chart's random values would make each one differ from the last.
_PREDICTIONS: TTLCache[bytes, Prediction] = TTLCache(
    2**24, ttl=600, getsizeof=lambda each: min(2**24, 1024 + sum(map(len, each.diffs.values())))
)


async def write_report(
    reconciler: ReleaseReconciler, changes: Mapping[Feature, list[Change]], *, leaving: bool
) -> Steps:
    scope, status, wanted = reconciler.scope, reconciler.status, reconciler.wanted
    new_kinds: set[GroupKind] = set()
    lines = [await _predict(reconciler, each, new_kinds) for each in wanted]
    for release in sorted(status.entries.keys() - {each.id for each in wanted}):
        if status.manages(release):
            lines.append(await _predict_removal(reconciler, release, leaving))
    cluster = scope.cluster.id
    name, owners = naming.report_name(scope.profile, cluster), [owner_reference(status.summary)]
    labels = naming.profile_labels(scope.profile) | naming.cluster_labels(cluster)
    report = ClusterReport.KIND.manifest(name, cluster.namespace, labels=labels, ownerReferences=owners)
    report["spec"] = {"clusterNamespace": cluster.namespace, "clusterName": cluster.name}
    stored = await scope.reader.get(ClusterReport.KIND, name)
    for line in lines[: len(wanted)]:
        is_new = line not in dig(stored, "status", "releaseReports", default=())
        if is_new and line["action"] == Action.NONE and "message" in line:
            yield Emit("DryRun", f"release {line['releaseNamespace']}/{line['chartName']}: {line['message']}", True)
    yield Create(report)
    objects = {field: _object_lines(changes.get(feature, [])) or None for feature, field in _REPORTS.items()}
    yield Patch(report, {"status": {"releaseReports": lines or None} | objects}, "status")


def _object_lines(changes: list[Change]) -> list[Manifest]:
    """If they do not all fit, those that change nothing go first, and the last line says how many are left out."""
    lines = list(map(_object_line, changes))
    if len(json.dumps(lines)) > _LONGEST_REPORT:
        lines.sort(key=lambda each: (each["action"] != "Delete", each["action"] == Action.NONE))
        fitting = bisect(list(accumulate(len(json.dumps(each)) for each in lines)), _LONGEST_REPORT - 2**13)
        lines[fitting:] = [lines[fitting] | {"message": f"{len(lines) - fitting - 1} more objects are not listed"}]
    return lines


def _object_line(change: Change) -> Manifest:
    line = {"resource": group_version_kind(change.identity), "action": change.action.value}
    return line | {"message": change.message} if change.message else line


async def _predict(reconciler: ReleaseReconciler, desired: Desired, new_kinds: set[GroupKind]) -> Manifest:
    """Adds to `new_kinds` those that this release would define for the ones after it."""
    scope, chart = reconciler.scope, desired.chart
    version = scope.shown(chart.source.version) if chart else ""
    if owner := await reconciler.ownership.blocking_owner(desired.id):
        return _line(desired.id, version, "Conflict", f"ClusterSummary {owner.name} managing it")
    release = await reconciler.cluster.release(desired.id)
    recorded = reconciler.status.entries.get(desired.id, {})
    action = action_for(desired, release, recorded)
    if chart is None or action is Action.NONE:
        version = version or (release.version if release else "")
        return _line(desired.id, version, action.value, values_at_risk(scope, desired, release))
    notes = _reasons(scope, desired, chart, release) if release and not release.needs_install else []
    if is_edited_by_hand(desired, release, recorded):
        notes.append("it was changed by hand, which only drift detection or the next change would undo")
    # helm's dry run needs a real cluster, and refuses a release that is busy.
    if scope.reader.offline or (release and (release.pending or release.status == "uninstalling")):
        return _line(desired.id, version, action.value, "; ".join(notes))
    try:
        prediction = await _dry_run(reconciler, desired, chart, release, new_kinds)
    except (EngineError, OSError) as error:
        failure = f"it would fail: {scope.redact(str(error))[:_LONGEST_ERROR]}"
        return _line(desired.id, version, action.value, "; ".join([failure, *notes]))
    new_kinds |= prediction.new_kinds
    limit = _LONGEST_REPORT // max(8, len(reconciler.wanted))
    diff = shown_diff(scope, chart, release, prediction.diffs, limit) if release else ""
    return _line(desired.id, version, action.value, "\n".join(filter(None, ["; ".join(notes), diff])))


def _reasons(scope: Scope, desired: Desired, chart: Chart, release: Release) -> list[str]:
    reasons = []
    deployed = deployed_version(scope, chart, release)
    if release.status != "deployed" or deployed != scope.shown(chart.source.version):
        reasons.append(f"the release is {release.status} at version {deployed}")
    keeps_old_values = desired.options.upgrade_options.keeps_old_values
    values = merged(release.values, chart.values) if keeps_old_values else chart.values
    if paths := changed_paths(release.values, values):
        reasons.append(scope.redact(f"these values change: {listed(paths)}"))
    return reasons


async def _dry_run(
    reconciler: ReleaseReconciler, desired: Desired, chart: Chart, release: Release | None, kinds: set[GroupKind]
) -> Prediction:
    cluster, deployment = reconciler.cluster, await reconciler.deployment(desired, release)
    revision = release and release.secret["metadata"]["resourceVersion"]
    inputs = [desired.id, desired.options, chart.fingerprint, chart.source, deployment.exclusions]
    key = naming.digest([cluster.kubeconfig, revision, inputs, deployment.predecessors, sorted(kinds)])
    if (prediction := _PREDICTIONS.get(key)) is None:
        prediction = _PREDICTIONS[key] = await predict(cluster, deployment, kinds)
    return prediction


async def _predict_removal(reconciler: ReleaseReconciler, release: ReleaseId, leaving: bool) -> Manifest:
    version = dig(reconciler.status.entries[release], "chartVersion", default="")
    if leaving:
        return _line(release, version, Action.NONE.value, "stopMatchingBehavior is LeavePolicies")
    if next_owner := await reconciler.ownership.next_owner(release):
        return _line(release, version, Action.NONE.value, f"ClusterSummary {next_owner.name} would take it over")
    return _line(release, version, Action.DELETE.value)


def _line(release: ReleaseId, version: str, action: str, message: str = "") -> Manifest:
    line = {"chartName": release.name, "releaseNamespace": release.namespace, "chartVersion": version, "action": action}
    return line | {"message": message} if message else line
