"""Turns one ClusterSummary into entries: one for each release, and one for each set of manifests."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from kubebus_engine import Key, Manifest, dig
from kubebus_engine.core.wording import counted
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.clusters.naming import is_hash_of_another_spec
from kubebus_helm_template.models import FIELD_OF_FEATURE
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.wanted.artifacts import shown_url

# Worst first. One that is not listed counts as Provisioning.
STATUSES = (
    "FailedNonRetriable",
    "Failed",
    "Conflict",
    "Removing",
    "Provisioning",
    "Paused",
    "Pending",
    "Deployed",
    "DryRun",
    "Provisioned",
)
FAILURES = STATUSES[:3]

Versions = Mapping[tuple[str, str], str]  # by a release's namespace and name


class Entry(BaseModel):
    """A release or a set of manifests on one cluster. `version` is what is deployed, and empty if nothing is."""

    cluster: str
    profile: str
    name: str
    chart: str = ""
    version: str = ""
    status: str
    message: str = ""
    feature: str
    namespace: str = ""  # the release's
    cluster_kind: str
    cluster_namespace: str
    profile_kind: str


class State(NamedTuple):
    status: str
    message: str = ""


class _Item(NamedTuple):
    name: str
    state: State
    chart: str = ""
    version: str = ""
    namespace: str = ""


def entries_of(
    profile: Key, cluster: ClusterId, summary: Manifest, versions: Versions, pending: str | None = None
) -> Iterator[Entry]:
    """`pending` says why the cluster has not been given the profile's present spec."""
    status = SummaryStatus(summary)
    stored = {each["featureID"]: each for each in dig(summary, "status", "featureSummaries", default=())}
    wanted = [feature for feature, field in FIELD_OF_FEATURE.items() if status.raw_spec.get(field)]
    for feature in dict.fromkeys([*wanted, *stored]):
        state = _feature_state(status, stored.get(feature, {}), pending)
        if feature == "Helm":
            items = list(_releases(status, state, versions))
        else:
            references = status.raw_spec.get(FIELD_OF_FEATURE.get(feature, "")) or ()
            items = [_Item(_source_name(reference), state) for reference in references]
        # A feature that the spec no longer uses matters only until it has been cleaned up.
        is_hidden = feature in FIELD_OF_FEATURE and dig(stored, feature, "status") in ("Provisioned", "Removed")
        for item in items or ([] if is_hidden else [_Item(feature, state)]):
            yield Entry(
                cluster=cluster.name,
                profile=profile.name,
                name=item.name,
                chart=item.chart,
                version=item.version,
                status=item.state.status,
                message=item.state.message,
                feature=feature,
                namespace=item.namespace,
                cluster_kind="Cluster" if cluster.type == "Capi" else "SveltosCluster",
                cluster_namespace=cluster.namespace,
                profile_kind=profile.kind,
            )


def severity(status: str) -> int:
    """Lower is worse."""
    return STATUSES.index(status if status in STATUSES else "Provisioning")


def _feature_state(status: SummaryStatus, feature: Manifest, pending: str | None) -> State:
    stored, word = dig(status.summary, "status", default={}), feature.get("status", "Provisioning")
    if stored.get("reconciliationSuspended"):
        return State("Paused", stored.get("suspensionReason", ""))
    if word in FAILURES:
        return State(word, feature.get("failureMessage", ""))
    if status.deleting:
        return State("Removing")
    if pending or feature.get("failureReason") == "WaitingForRollout":
        return State("Pending", pending or "a changed input waits for its turn in the rollout")
    if status.raw_spec.get("syncMode") == "DryRun":
        return State("DryRun", "see the ClusterReport")
    is_stale = is_hash_of_another_spec(feature.get("hash", ""), status.spec) and status.spec.sync_mode != "OneTime"
    if word == "Provisioned" and not is_stale:
        return State(word)
    dependencies = stored.get("dependencies", "")
    waiting = dependencies if "not fully deployed" in dependencies else stored.get("failureMessage", "")
    # A retry stores Provisioning until it ends. Only a success or a changed input resets the count.
    if word == "Provisioning" and not waiting and (failures := feature.get("consecutiveFailures")):
        return State("Failed", f"trying again after {counted(failures, 'failure')}")
    return State("Provisioning" if word == "Provisioned" else word, waiting)


def _releases(status: SummaryStatus, state: State, versions: Versions) -> Iterator[_Item]:
    charts = {
        (each.get("releaseNamespace", ""), each.get("releaseName", "")): each
        for each in status.raw_spec.get("helmCharts") or ()
    }
    recorded = status.entries
    is_blamed = any(each.get("failureMessage") or each.get("status") == "Conflict" for each in recorded.values())
    for release, entry in recorded.items():
        chart = charts.get(release, {})
        name = entry.get("chartName") or _chart_name(chart)
        if entry.get("status") == "Conflict":
            yield _Item(release.name, State("Conflict", entry.get("conflictMessage", "")), name, "", release.namespace)
            continue
        version, own = entry.get("chartVersion") or versions.get(release, ""), state
        if message := entry.get("failureMessage"):
            own = State(state.status, message)
        elif state.status in FAILURES and is_blamed and version:
            own = State("Deployed", "another release of the profile is in trouble")
        if chart.get("helmChartAction") != "Uninstall" or own.status != "Provisioned":
            yield _Item(release.name, own, name, version, release.namespace)
    # A release has no record before its first attempt. A name that is a template cannot be matched with a record.
    for (namespace, name), chart in charts.items():
        may_be_recorded = (namespace, name) in recorded or ("{{" in namespace + name and len(recorded) >= len(charts))
        if not (may_be_recorded or status.deleting or state.status == "Provisioned"):
            yield _Item(name, state, _chart_name(chart), "", namespace)


def _chart_name(chart: Manifest) -> str:
    return str(chart.get("chartName", "")).removeprefix(f"{chart.get('repositoryName', '')}/")


def _source_name(reference: Manifest) -> str:
    """A URL's credentials and query are left out."""
    url = shown_url(dig(reference, "remoteURL", "url", default=""))
    name = url or f"{reference.get('kind', '')}/{reference.get('name', '')}"
    return f"{name}:{path}" if (path := reference.get("path")) else name
