from functools import partial

from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS
from kubebus_helm_template.clusters.naming import SUMMARY_FINALIZER
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.models import ClusterProfile, ClusterReport, ClusterSummary, Profile, SveltosCluster
from kubebus_helm_template.reconcile import profile, summary
from kubebus_helm_template.reconcile.summary_status import status_fields, suspension
from kubebus_helm_template.settings import Settings
from kubebus_runtime import Root, Worker, WorkerSettings, load_settings, stand_in_crd


def build_worker() -> Worker:
    settings, namespaces = load_settings(Settings), load_settings(WorkerSettings).namespaces
    clusters = ManagedClusters(settings)
    profiles = [
        Root(
            model,
            partial(profile.reconcile, namespaces=namespaces),
            finalize=partial(profile.finalize, namespaces=namespaces),
            finalizer=f"{model.KIND.kind.lower()}finalizer.projectsveltos.io",
            status_fields=lambda condition, _: suspension(condition),
        )
        for model in (ClusterProfile, Profile)
    ]
    summaries = Root(
        ClusterSummary,
        partial(summary.reconcile, clusters=clusters),
        finalize=partial(summary.finalize, clusters=clusters),
        finalizer=SUMMARY_FINALIZER,
        status_fields=status_fields,
    )
    return Worker(
        "helm-template",
        [*profiles, summaries],
        inputs=[ClusterReport, SveltosCluster],
        stand_ins=[stand_in_crd(*CAPI_VERSIONS)],
        settings=settings,
        concurrency=64,  # most passes only wait for helm
    )
