"""The worker's roots: the two kinds of profile, and the ClusterSummaries that they make."""

from functools import partial

from kubebus_engine import Manifest, Sources
from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS
from kubebus_helm_template.clusters.naming import SUMMARY_FINALIZER, profile_of
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.models import ClusterProfile, ClusterReport, ClusterSummary, Profile, SveltosCluster
from kubebus_helm_template.reconcile import profile, summary
from kubebus_helm_template.records.summary_status import status_fields, suspension
from kubebus_helm_template.settings import Settings
from kubebus_helm_template.summaries import sharding
from kubebus_runtime import Root, Worker, WorkerSettings, load_settings, stand_in_crd


def build_worker(sources: Sources | None = None) -> Worker:
    """A command passes the `sources` that it shares with other workers."""
    settings, namespaces = load_settings(Settings), load_settings(WorkerSettings).namespaces
    clusters = ManagedClusters(settings, sources)
    profiles = [
        Root(
            model,
            partial(profile.reconcile, namespaces=namespaces, shared=clusters),
            finalize=partial(profile.finalize, namespaces=namespaces),
            finalizer=f"{model.KIND.kind.lower()}finalizer.projectsveltos.io",
            status_fields=lambda condition, _: suspension(condition),
            in_scope=partial(sharding.handles_profile, settings.shard_key),
        )
        for model in (ClusterProfile, Profile)
    ]
    summaries = Root(
        ClusterSummary,
        partial(summary.reconcile, clusters=clusters),
        finalize=partial(summary.finalize, clusters=clusters),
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
