from collections.abc import Callable
from functools import partial
from typing import Any

from kubebus_application.inputs.setup import is_served
from kubebus_application.models import Application, ApplicationSet, AppProject
from kubebus_application.notifications.worker import companion
from kubebus_application.reconcile import application, application_set, project
from kubebus_application.replica import Replica
from kubebus_application.settings import Settings
from kubebus_engine import Sources
from kubebus_runtime import Resource, Root, Worker, load_settings, stand_in_crd


def build_worker(sources: Sources | None = None) -> Worker:
    """A command gives its own `sources`, to stand local folders in for repositories."""
    settings = load_settings(Settings)
    replica = Replica(settings, sources)

    def root(model: type[Resource], reconcile: Callable[..., Any]) -> Root[Any]:
        # Status and finalizers have Argo CD's forms, so the passes write them, and the runtime adds none of its own.
        return Root(
            model,
            partial(reconcile, replica=replica),
            in_scope=partial(is_served, settings=settings),
            owns_status=True,
            read_only=True,
            reconciles_deleted=True,
        )

    return Worker(
        "application",
        [
            root(AppProject, project.reconcile),
            root(ApplicationSet, application_set.reconcile),
            root(Application, application.reconcile),
        ],
        stand_ins=[
            stand_in_crd(ApplicationSet.KIND),
            stand_in_crd(Application.KIND, status=False),
            stand_in_crd(AppProject.KIND, status=False),
        ],
        settings=settings,
        concurrency=32,  # many passes only wait for git or a renderer
        companion=companion(settings),
    )
