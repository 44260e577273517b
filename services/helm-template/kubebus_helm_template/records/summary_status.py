"""A ClusterSummary's status: what it has deployed, and how each feature's last attempt went."""

import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from kubebus_engine import Key, Manifest, dig, is_terminating, key_of
from kubebus_engine.core.annotations import is_paused
from kubebus_engine.core.backoff import backoff
from kubebus_engine.core.objects import epoch
from kubebus_helm_template.clusters.clusters import PAUSED, ClusterId
from kubebus_helm_template.clusters.naming import cluster_of, profile_of, spec_hash
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.models import FIELD_OF_FEATURE, MANIFEST_FEATURES, ClusterSummary, Feature, ProfileSpec
from kubebus_runtime import Condition, Halt, Patch, Stalled, State, timestamp

_RETRY_SECONDS = (2.0, 300.0)  # the first delay after a failure, and the longest
_GAVE_UP = "TooManyFailures"
_FAILED = {"Helm": "HelmFailed", "Resources": "ApplyFailed", "Kustomize": "ApplyFailed"}
_LONGEST_MESSAGE = 4000
_OWN_FIELDS = ("featureSummaries", "helmReleaseSummaries", "deployedGVKs", "dependencies", "nextReconcileTime")
_KINDS = "deployedGroupVersionKind"
_COMPARED_CHARACTERS = 200
_FAILURES = {State.FAILED: "Failed", State.WAITING: "FailedNonRetriable", State.STALLED: "FailedNonRetriable"}


class SummaryStatus:
    """A summary, with a working copy of its status. `save` stores that copy, and so does the end of the pass."""

    def __init__(self, summary: Manifest) -> None:
        self.summary = summary
        self.name = key_of(summary).name
        self.uid: str = dig(summary, "metadata", "uid", default="")
        self.annotations: Mapping[str, str] = dig(summary, "metadata", "annotations", default={})
        self.raw_spec: Manifest = dig(summary, "spec", "clusterProfileSpec", default={})
        self.deleting = is_terminating(summary)
        self.fields: dict[str, Any] = {name: dig(summary, "status", name) for name in _OWN_FIELDS}
        try:
            self.spec = ClusterSummary.parse(summary).spec.cluster_profile_spec
        except Stalled:
            self.spec = ProfileSpec()  # its own pass reports the invalid spec, and it keeps its releases

    @property
    def profile(self) -> Key:
        return profile_of(self.summary)

    @property
    def cluster(self) -> ClusterId:
        return cluster_of(self.summary)

    @property
    def is_active(self) -> bool:
        return not self.deleting and self.spec.sync_mode != "DryRun"

    @property
    def paused(self) -> bool:
        return PAUSED in self.annotations or is_paused(self.summary)

    @property
    def owners(self) -> list[Manifest]:
        """Its owner references to a profile."""
        references = dig(self.summary, "metadata", "ownerReferences", default=())
        return [each for each in references if each["kind"] == self.profile.kind]

    @property
    def features(self) -> list[Feature]:
        """Those that the spec uses or has used: one that an edit has emptied still has to prune."""
        used = (each for each, field in FIELD_OF_FEATURE.items() if self.raw_spec.get(field) or self._has_run(each))
        return list(used) or ["Helm"]

    def _has_run(self, feature: Feature) -> bool:
        return bool(self.entry(feature) or (self.entries if feature == "Helm" else self.kinds(feature)))

    def entry(self, feature: Feature) -> Manifest:
        return _entry(self.fields["featureSummaries"], feature)

    @property
    def provisioned(self) -> bool:
        return all(map(self.is_provisioned, self.features))

    def is_provisioned(self, feature: Feature) -> bool:
        """For the spec that it has now, and not for an earlier one."""
        entry = self.entry(feature)
        current = self.spec.sync_mode == "OneTime" or entry.get("hash", "").startswith(spec_hash(self.spec))
        return bool(current and entry.get("status") == "Provisioned")

    def kinds(self, feature: Feature) -> list[str]:
        """Every kind that the feature has ever deployed. An older Sveltos kept them in the feature's entry."""
        entries = (self.entry(feature), _entry(self.fields["deployedGVKs"], feature))
        return list(dict.fromkeys(name for each in entries for name in each.get(_KINDS) or ()))

    def record_kinds(self, feature: Feature, names: Iterable[str]) -> bool:
        """Returns whether any is new."""
        known = self.kinds(feature)
        if new := sorted(set(names) - set(known)):
            self.fields["deployedGVKs"] = _with_entry(self.fields["deployedGVKs"], feature, {_KINDS: known + new})
        return bool(new)

    @property
    def entries(self) -> dict[ReleaseId, Manifest]:
        listed = self.fields["helmReleaseSummaries"] or ()
        return {ReleaseId(each["releaseNamespace"], each["releaseName"]): each for each in listed}

    def manages(self, release: ReleaseId) -> bool:
        return self.entries.get(release, {}).get("status") == "Managing"

    def update_entry(self, release: ReleaseId, **fields: str | None) -> None:
        identity = {"releaseName": release.name, "releaseNamespace": release.namespace}
        entries = self.entries
        entries[release] = _without_nulls(entries.get(release, identity) | fields)
        self.fields["helmReleaseSummaries"] = list(entries.values())

    def mark_managed(self, release: ReleaseId) -> None:
        self.update_entry(release, status="Managing", conflictMessage=None)

    def mark_conflict(self, release: ReleaseId, owner: str) -> None:
        deployed = dict.fromkeys(("valuesHash", "patchesHash", "chartVersion", "failureMessage"))
        self.update_entry(release, status="Conflict", conflictMessage=f"ClusterSummary {owner} managing it", **deployed)

    def drop(self, release: ReleaseId) -> None:
        self.fields["helmReleaseSummaries"] = [each for key, each in self.entries.items() if key != release] or None

    def set_feature(self, feature: Feature, **fields: Any) -> None:
        self.fields["featureSummaries"] = _with_entry(self.fields["featureSummaries"], feature, fields)

    def clear_features(self) -> None:
        for feature in MANIFEST_FEATURES:
            if kinds := self.kinds(feature):
                self.fields["deployedGVKs"] = _with_entry(self.fields["deployedGVKs"], feature, {_KINDS: kinds})
        self.fields |= {"featureSummaries": None, "nextReconcileTime": None}

    def set_state(self, status: str, feature: Feature = "Helm", **fields: Any) -> None:
        self.set_feature(feature, status=status, failureMessage=None, failureReason=None, **fields)
        if feature == "Helm":
            self.fields["nextReconcileTime"] = None

    def show(self, feature: Feature, condition: Condition) -> None:
        """Records the condition in the feature's entry, if it is trouble."""
        if trouble := _trouble(condition):
            self.set_feature(feature, **trouble)

    def show_in_all(self, condition: Condition) -> None:
        """Unless a feature has recorded it as its own."""
        for feature in () if _blamed(self.fields["featureSummaries"], condition) else self.features:
            self.show(feature, condition)

    def save(self) -> Patch:
        return Patch(self.summary, {"status": dict(self.fields)}, "status")

    def wait_for_backoff(self, feature: Feature) -> None:
        """Keeps the delay after a failure, although a change to another summary also starts a pass."""
        entry = self.entry(feature)
        reason, message = entry.get("failureReason"), entry.get("failureMessage", "")
        if reason == _GAVE_UP:
            raise Stalled(reason, message)
        due = epoch(entry.get("lastAppliedTime")) + backoff(entry.get("consecutiveFailures", 1), *_RETRY_SECONDS)
        if reason == _FAILED[feature] and due > time.time():
            raise Halt(Condition.failed(reason, message), due - time.time())

    def count_failure(self, feature: Feature, message: str, limit: int | None) -> Halt:
        count = self.entry(feature).get("consecutiveFailures", 0) + 1
        self.set_feature(feature, consecutiveFailures=count, lastAppliedTime=timestamp())
        if limit and count >= limit:
            return Stalled(_GAVE_UP, f"the maximum number of consecutive errors has been reached: {message}")
        delay = backoff(count, *_RETRY_SECONDS)
        if feature == "Helm":
            self.fields["nextReconcileTime"] = f"{datetime.fromtimestamp(time.time() + delay, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return Halt(Condition.failed(_FAILED[feature], message), delay)


def status_fields(condition: Condition, status: Manifest) -> Mapping[str, Any]:
    """Shows any trouble, wherever in the pass it arose, in the fields that the upstream CRD keeps."""
    if not (trouble := _trouble(condition)):
        return suspension(condition)
    entries = status.get("featureSummaries") or []
    for feature in _blamed(entries, condition) or [each["featureID"] for each in entries] or ["Helm"]:
        entries = _with_entry(entries, feature, trouble)
    return suspension(condition) | {"featureSummaries": entries}


def suspension(condition: Condition) -> Manifest:
    paused = condition.state is State.PAUSED
    return {"reconciliationSuspended": paused or None, "suspensionReason": condition.message if paused else None}


def _trouble(condition: Condition) -> Manifest:
    failed, message = _FAILURES.get(condition.state), condition.message[:_LONGEST_MESSAGE]
    return {"status": failed, "failureReason": condition.reason, "failureMessage": message} if failed else {}


def _blamed(entries: list[Manifest] | None, condition: Condition) -> list[str]:
    """The features whose trouble this is. The runtime may have shortened the message."""
    start = condition.message[:_COMPARED_CHARACTERS]
    return [each["featureID"] for each in entries or () if start and each.get("failureMessage", "").startswith(start)]


def _entry(entries: list[Manifest] | None, feature: str) -> Manifest:
    return next((each for each in entries or () if each.get("featureID") == feature), {})


def _with_entry(entries: list[Manifest] | None, feature: str, fields: Manifest) -> list[Manifest]:
    entry = _without_nulls({"featureID": feature} | _entry(entries, feature) | fields)
    by_feature = {each.get("featureID"): each for each in entries or ()}
    return list((by_feature | {feature: entry}).values())


def _without_nulls(fields: Manifest) -> Manifest:
    return {name: value for name, value in fields.items() if value is not None}
