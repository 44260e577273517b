"""The finalizer of Argo CD's Application and AppProject objects, for a controller that is built on the engine."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from kubebus_engine.client.client import Client
from kubebus_engine.core.annotations import DELETION_APPROVED, annotation, finalizers_of, is_terminating
from kubebus_engine.core.errors import ApiError, InputError, UnknownKind
from kubebus_engine.core.objects import Key, Kind, Manifest, dig, key_of
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.engine import Engine
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.project import Destination, Project
from kubebus_engine.gitops.teardown import Deletion
from kubebus_engine.health.status import conditions_of

_APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
_PROJECT = Kind("argoproj.io/v1alpha1", "AppProject")
_FINALIZER = "resources-finalizer.argocd.argoproj.io"


async def finalize_application(
    engine: Engine, name: str, namespace: str, *, targets: Iterable[Manifest] = (), timeout: float = 30.0
) -> Deletion:
    """One pass over an Application that is being deleted. Call it again until the answer is `complete`."""
    client = engine.client
    application = await client.get(_APPLICATION, name, namespace)
    if application is None or not (is_terminating(application) and (finalizers := _ours(application))):
        return Deletion()
    try:
        app = await _app_of(client, application)
    except (ApiError, InputError, UnknownKind) as error:
        report = Deletion(errors=[f"nothing was deleted: {error}"])
    else:
        texts = dig(application, "spec", "syncPolicy", "syncOptions", default=())
        settings = dict(text.split("=") for text in texts if text in ("Delete=false", "Delete=confirm"))
        settings["PrunePropagationPolicy"] = "background" if f"{_FINALIZER}/background" in finalizers else "foreground"
        options = SyncOptions(timeout=timeout, confirmed=_is_approved(application), settings=settings)
        report = await engine.delete(app, options, targets=targets)
    if report.complete:
        await _release(client, await client.get(_APPLICATION, name, namespace))
    elif report.errors:
        others = [each for each in conditions_of(application) if each.get("type") != "DeletionError"]
        status = {"conditions": [*others, {"type": "DeletionError", "message": "; ".join(report.errors)}]}
        subresource = "status" if await client.has_status(_APPLICATION) else ""
        await client.patch(application, {"status": status}, subresource=subresource)
    return report


async def finalize_project(client: Client, name: str, namespace: str) -> list[Key]:
    """The Applications that an AppProject still waits for. With none left, one that is being deleted is let go."""
    waiting = [key_of(each) for each in await client.list(_APPLICATION, namespace) if _project_name(each) == name]
    project = await client.get(_PROJECT, name, namespace)
    if is_terminating(project) and not waiting:
        await _release(client, project)
    return waiting


async def _app_of(client: Client, application: Manifest) -> App:
    key, wanted = key_of(application), dig(application, "spec", "destination", default={})
    project = await client.get(_PROJECT, _project_name(application), key.namespace)
    if project is None:
        raise InputError(f"AppProject {_project_name(application)} does not exist; create it again")
    here = Destination.local(client.server)
    if wanted.get("server") not in here.servers and wanted.get("name") != here.name:
        raise InputError(f"the destination of {key} is not the cluster that the engine is connected to")
    app = App(key.name, wanted.get("namespace") or key.namespace, Project(project), here)
    # An Application can be among its own objects.
    return replace(app, is_managed=lambda entry: entry.key != key and app.manages(entry))


def _project_name(application: Manifest) -> str:
    return str(dig(application, "spec", "project") or "default")


def _is_approved(application: Manifest) -> bool:
    try:
        approved = datetime.fromisoformat(annotation(application, DELETION_APPROVED))
        return approved >= datetime.fromisoformat(application["metadata"]["deletionTimestamp"])
    except (ValueError, TypeError):
        return False


def _ours(manifest: Manifest) -> list[str]:
    return [name for name in finalizers_of(manifest) if name.partition("/")[0] == _FINALIZER]


async def _release(client: Client, live: Manifest | None) -> None:
    if live and (ours := _ours(live)):
        others = [name for name in finalizers_of(live) if name not in ours]
        metadata = {"finalizers": others or None, "resourceVersion": live["metadata"]["resourceVersion"]}
        await client.patch(live, {"metadata": metadata})
