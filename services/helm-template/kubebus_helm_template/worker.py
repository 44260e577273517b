"""The worker's roots: the two kinds of profile, and the ClusterSummaries that they make."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kubebus_engine import Manifest
from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS
from kubebus_helm_template.clusters.naming import SUMMARY_FINALIZER, profile_of
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.models import ClusterProfile, ClusterReport, ClusterSummary, Profile, SveltosCluster
from kubebus_helm_template.reconcile import profile, summary
from kubebus_helm_template.records.summary_status import status_fields, suspension
from kubebus_helm_template.settings import Settings
from kubebus_helm_template.summaries import sharding
from kubebus_helm_template.summaries.fleet import Fleet, OfflineFleet
from kubebus_helm_template.summaries.live_fleet import LiveFleet
from kubebus_runtime import Reader, Root, Steps, Worker, WorkerSettings, load_settings, stand_in_crd

T = TypeVar("T")


def build_worker() -> Worker:
    settings, namespaces = load_settings(Settings), load_settings(WorkerSettings).namespaces
    clusters = ManagedClusters(settings)
    live, offline = LiveFleet(clusters), OfflineFleet(clusters)

    def with_fleet(function: Callable[[T, Reader, Fleet], Steps]) -> Callable[[T, Reader], Steps]:
        return lambda root, reader: function(root, reader, offline if reader.offline else live)

    profiles = [
        Root(
            model,
            with_fleet(partial(profile.reconcile, namespaces=namespaces)),
            finalize=partial(profile.finalize, namespaces=namespaces),
            finalizer=f"{model.KIND.kind.lower()}finalizer.projectsveltos.io",
            status_fields=lambda condition, _: suspension(condition),
            in_scope=partial(sharding.handles_profile, settings.shard_key),
        )
        for model in (ClusterProfile, Profile)
    ]
    summaries = Root(
        ClusterSummary,
        with_fleet(summary.reconcile),
        finalize=with_fleet(summary.finalize),
        finalizer=SUMMARY_FINALIZER,
        status_fields=status_fields,
        in_scope=partial(sharding.handles_summary, settings.shard_key),
        group=_profile_name,
    )
    return Worker(
        "helm-template",
        [*profiles, summaries],
        inputs=[ClusterReport, SveltosCluster],
        stand_ins=[stand_in_crd(*CAPI_VERSIONS)],
        settings=settings,
        concurrency=64,  # most passes only wait for helm
    )


def _profile_name(summary: Manifest) -> str:
    profile = profile_of(summary)
    return f"{profile.namespace}/{profile.name}" if profile.namespace else profile.name
