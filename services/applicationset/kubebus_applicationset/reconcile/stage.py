"""A Stage's pass: link it to its pipeline, make its namespace, and say whether it is in the set."""

from kubebus_applicationset.inputs.pipeline import all_stages, belongs_to, read_inputs, read_set
from kubebus_applicationset.models import APPLICATION_SET, LOCAL_CLUSTER, PIPELINE_LABEL, CDPipeline, Stage
from kubebus_applicationset.sets.elements import Slot, elements_of, with_elements
from kubebus_applicationset.sets.plan import names_pipeline, plan
from kubebus_applicationset.settings import Settings
from kubebus_engine import dig
from kubebus_runtime import (
    Condition,
    Create,
    Kind,
    Manifest,
    Outcome,
    Patch,
    Reader,
    Steps,
    Update,
    Waiting,
    owner_reference,
)

_NAMESPACE = Kind("v1", "Namespace")
_TENANT_LABEL = "app.edp.epam.com/tenant"


async def reconcile(stage: Stage, reader: Reader, settings: Settings) -> Steps:
    manifest = await reader.require(Stage.KIND, stage.metadata.name)
    pipeline = await reader.get(CDPipeline.KIND, stage.spec.cd_pipeline)
    yield Patch(manifest, _link_to_pipeline(manifest, stage.spec.cd_pipeline, pipeline))
    if pipeline is None or dig(pipeline, "metadata", "deletionTimestamp"):
        state = "is being deleted" if pipeline else "does not exist"
        raise Waiting("CDPipelineMissing", f"CDPipeline {stage.spec.cd_pipeline} {state}")

    if stage.spec.cluster_name == LOCAL_CLUSTER and settings.create_namespaces:
        metadata = {"name": stage.target_namespace, "labels": {_TENANT_LABEL: stage.metadata.namespace}}
        yield Create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    if not settings.beside_upstream:
        yield Outcome(condition=await _condition(stage, pipeline, reader))


async def finalize(stage: Manifest, reader: Reader) -> Outcome:
    """Takes the Stage's elements out. That needs only the set, so a broken pipeline cannot hold it up."""
    pipeline, name = dig(stage, "spec", "cdPipeline"), dig(stage, "spec", "name")
    if not isinstance(pipeline, str) or not await reader.serves(APPLICATION_SET):
        return Outcome()
    application_set = await reader.get(APPLICATION_SET, pipeline)
    elements = elements_of(application_set)
    kept = {slot: element for slot, element in elements.items() if slot.stage != name}
    if application_set is None or not belongs_to(application_set, pipeline) or kept == elements:
        return Outcome()
    for other in await all_stages(pipeline, reader):
        if dig(other, "spec", "name") == name and not dig(other, "metadata", "deletionTimestamp"):
            return Outcome()
    return Outcome([Update(with_elements(application_set, kept))])


def pipeline_of(stage: Manifest) -> tuple[Kind, str]:
    return CDPipeline.KIND, str(dig(stage, "spec", "cdPipeline", default=""))


def _link_to_pipeline(stage: Manifest, pipeline_name: str, pipeline: Manifest | None) -> Manifest:
    """A patch with the label by which the pipeline lists its Stages, and the owner reference that deletes them."""
    metadata: Manifest = {"labels": {PIPELINE_LABEL: pipeline_name}}
    current = dig(stage, "metadata", "ownerReferences", default=[])
    owners = [owner for owner in current if not names_pipeline(owner) or owner["name"] == pipeline_name]
    adoptable = dig(pipeline, "metadata", "uid") and not dig(pipeline, "metadata", "deletionTimestamp")
    if pipeline and adoptable and not any(owner["uid"] == pipeline["metadata"]["uid"] for owner in owners):
        owners = [owner for owner in owners if not names_pipeline(owner)]
        owners.append(owner_reference(pipeline, controller=not any(owner.get("controller") for owner in owners)))
    if owners != current:
        metadata["ownerReferences"] = owners or None
    return {"metadata": metadata}


async def _condition(stage: Stage, manifest: Manifest, reader: Reader) -> Condition:
    pipeline = CDPipeline.parse(manifest)
    if stage.spec.cluster_name == LOCAL_CLUSTER and not await reader.get(_NAMESPACE, stage.target_namespace):
        raise Waiting("NamespaceMissing", f"Namespace {stage.target_namespace} does not exist; create it")
    elements = elements_of(await read_set(pipeline.metadata.name, reader))
    is_in_set = all(
        dig(elements.get(Slot(stage.spec.name, codebase)), "namespace") == stage.target_namespace
        for codebase in pipeline.spec.applications
    )
    # The pipeline's other inputs are read only when there is something to explain.
    if not is_in_set or dig(manifest, "status", "result") == "error":
        inputs, _ = await read_inputs(pipeline, reader, claim_names=False)
        if problem := plan(inputs).problems.get(stage.metadata.name):
            return problem
    name = pipeline.metadata.name
    if not is_in_set:
        return Condition.progressing("Pending", f"not in ApplicationSet {name} yet")
    return Condition.ready(f"its applications are in ApplicationSet {name}")
