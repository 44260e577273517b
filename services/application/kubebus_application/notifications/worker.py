import time
from functools import partial

from kubebus_application.inputs.setup import is_served
from kubebus_application.models import Application
from kubebus_application.notifications.config import NAME
from kubebus_application.notifications.reconcile import Notifier, reconcile
from kubebus_application.settings import Settings
from kubebus_runtime import Companion, Kind, Resource, Root, Worker, load_settings


class Promotion(Resource):
    KIND = Kind("kubebus.dev/v1alpha1", "Promotion")


def companion(settings: Settings) -> Companion:
    return Companion(partial(build_notifier, time.time()), NAME, settings.namespace, "service.")


def build_notifier(started: float | None = None) -> Worker:
    """What happened before `started`, in Unix time, is old news for an object that it has never seen."""
    settings, started = load_settings(Settings), started or time.time()
    notify, in_scope = partial(reconcile, notifier=Notifier(settings, started)), partial(is_served, settings=settings)
    return Worker(
        "notifications",
        [
            Root(Application, notify, in_scope=in_scope, owns_status=True, read_only=True, reconciles_deleted=True),
            Root(Promotion, notify, owns_status=True, read_only=True),
        ],
        settings=settings,
        concurrency=32,  # a pass may wait for a receiver
    )
