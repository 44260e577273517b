"""A ClusterSummary's status: which releases it manages, and how its last attempt went."""

from collections.abc import Mapping
from typing import Any

from kubebus_engine import Manifest, dig, key_of
from kubebus_helm_template.clusters.clusters import PAUSED
from kubebus_helm_template.clusters.naming import profile_of, spec_hash
from kubebus_helm_template.models import ClusterSummary, ProfileSpec, ReleaseId
from kubebus_runtime import Condition, Patch, Stalled, State

_OWN_FIELDS = ("featureSummaries", "helmReleaseSummaries", "dependencies", "nextReconcileTime")
_FAILURES = {State.FAILED: "Failed", State.WAITING: "FailedNonRetriable", State.STALLED: "FailedNonRetriable"}


class SummaryStatus:
    """A summary, with a working copy of its status. `save` stores that copy, and so does the end of the pass."""

    def __init__(self, summary: Manifest) -> None:
        self.summary = summary
        self.name = key_of(summary).name
        self.uid: str = dig(summary, "metadata", "uid", default="")
        self.annotations: Mapping[str, str] = dig(summary, "metadata", "annotations", default={})
        self.raw_spec: Manifest = dig(summary, "spec", "clusterProfileSpec", default={})
        self.deleting = bool(dig(summary, "metadata", "deletionTimestamp"))
        self.fields: dict[str, Any] = {name: dig(summary, "status", name) for name in _OWN_FIELDS}
        try:
            self.spec = ClusterSummary.parse(summary).spec.cluster_profile_spec
        except Stalled:
            self.spec = ProfileSpec()  # its own pass reports the invalid spec, and it keeps its releases

    @property
    def paused(self) -> bool:
        return PAUSED in self.annotations or self.annotations.get("kubebus.dev/paused", "false").lower() != "false"

    @property
    def owners(self) -> list[Manifest]:
        """Its owner references to a profile."""
        references = dig(self.summary, "metadata", "ownerReferences", default=())
        return [each for each in references if each["kind"] == profile_of(self.summary).kind]

    @property
    def feature(self) -> Manifest:
        return _feature(self.fields)

    @property
    def provisioned(self) -> bool:
        """For the spec that it has now, and not for an earlier one."""
        current = self.spec.sync_mode == "OneTime" or self.feature.get("hash", "").startswith(spec_hash(self.spec))
        return bool(current and self.feature.get("status") == "Provisioned")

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

    def set_feature(self, **fields: Any) -> None:
        self.fields["featureSummaries"] = _with_feature(self.fields, fields)

    def clear_feature(self) -> None:
        self.fields |= {"featureSummaries": _other_features(self.fields) or None, "nextReconcileTime": None}

    def set_state(self, status: str, **fields: Any) -> None:
        self.set_feature(status=status, failureMessage=None, failureReason=None, **fields)
        self.fields["nextReconcileTime"] = None

    def save(self) -> Patch:
        return Patch(self.summary, {"status": dict(self.fields)}, "status")


def status_fields(condition: Condition, status: Manifest) -> Mapping[str, Any]:
    """Shows any trouble, wherever in the pass it arose, in the fields that the upstream CRD keeps."""
    if (failed := _FAILURES.get(condition.state)) is None:
        return suspension(condition)
    trouble = {"status": failed, "failureReason": condition.reason, "failureMessage": condition.message}
    return suspension(condition) | {"featureSummaries": _with_feature(status, trouble)}


def suspension(condition: Condition) -> Manifest:
    paused = condition.state is State.PAUSED
    return {"reconciliationSuspended": paused or None, "suspensionReason": condition.message if paused else None}


def _feature(status: Manifest) -> Manifest:
    return next((each for each in status.get("featureSummaries") or () if each.get("featureID") == "Helm"), {})


def _other_features(status: Manifest) -> list[Manifest]:
    """Those that Sveltos wrote."""
    return [each for each in status.get("featureSummaries") or () if each.get("featureID") != "Helm"]


def _with_feature(status: Manifest, fields: Manifest) -> list[Manifest]:
    return [*_other_features(status), _without_nulls({"featureID": "Helm"} | _feature(status) | fields)]


def _without_nulls(fields: Manifest) -> Manifest:
    return {name: value for name, value in fields.items() if value is not None}
