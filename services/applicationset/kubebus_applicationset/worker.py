from functools import partial

from kubebus_applicationset.models import FINALIZER, CDPipeline, Codebase, CodebaseImageStream, GitServer, Stage
from kubebus_applicationset.promotions.promotion import Promotion
from kubebus_applicationset.reconcile import pipeline, promotion, stage
from kubebus_applicationset.reconcile.status import pipeline_status, stage_status
from kubebus_applicationset.settings import Settings
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Kind, Root, Worker, WorkerSettings, load_settings, stand_in_crd


def build_worker() -> Worker:
    settings = load_settings(Settings)
    return Worker(
        "applicationset",
        [
            # Stages first, so that under `render` they have their label before the pipeline lists them.
            Root(
                Stage,
                partial(stage.reconcile, settings=settings),
                finalize=stage.finalize,
                finalizer=FINALIZER,
                track_orphaning=True,
                finalize_orphaned=stage.finalize_orphaned,
                parent=stage.pipeline_of,
                status_fields=stage_status,
                remembers_inputs=True,
                read_only=settings.beside_upstream,
            ),
            Root(
                CDPipeline,
                partial(pipeline.reconcile, settings=settings, namespaces=load_settings(WorkerSettings).namespaces),
                finalize=pipeline.finalize,
                status_fields=pipeline_status,
                remembers_inputs=True,
                read_only=settings.beside_upstream,
            ),
            # Its Stage's pass writes its status. A second writer would only make the two conflict.
            Root(
                Promotion,
                partial(promotion.reconcile, settings=settings),
                parent=promotion.pipeline_of,
                owns_status=True,
                read_only=True,
            ),
        ],
        inputs=[Codebase, CodebaseImageStream, GitServer],
        stand_ins=[
            stand_in_crd(APPLICATION_SET),
            stand_in_crd(Kind(APPLICATION_SET.api_version, "Application"), status=False),
            stand_in_crd(Kind(APPLICATION_SET.api_version, "AppProject"), status=False),
        ],
        settings=settings,
    )
