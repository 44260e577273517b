"""An AppProject's pass. All there is to do is to keep a deleted one until its Applications have gone."""

from kubebus_application.models import Application, AppProject
from kubebus_application.replica import Replica
from kubebus_engine import finalizers_of, key_of
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER, project_of
from kubebus_runtime import Condition, Outcome, Patch, Reader


async def reconcile(project: AppProject, reader: Reader, *, replica: Replica) -> Outcome:
    manifest = reader.root_manifest
    if not (project.metadata.deletion_timestamp and RESOURCES_FINALIZER in finalizers_of(manifest)):
        return Outcome()
    await replica.require_no_argo_cd(reader)
    for application in await reader.list(Application.KIND, namespace=""):
        if project_of(application.get("spec")) == project.metadata.name:
            return Outcome((), Condition.progressing("Deleting", f"waiting for {key_of(application)} to go"))
    others = [name for name in finalizers_of(manifest) if name != RESOURCES_FINALIZER]
    return Outcome([Patch(manifest, {"metadata": {"finalizers": others}}, shown=False)])
