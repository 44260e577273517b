"""A Stage's pass: link it to its pipeline, make its namespace, say whether it is in the set, and deliver to it."""

import contextlib

from kubebus_applicationset.inputs.feeds import Feeds
from kubebus_applicationset.inputs.pipeline import all_stages
from kubebus_applicationset.models import LOCAL_CLUSTER, PIPELINE_LABEL, CDPipeline, Stage
from kubebus_applicationset.promotions.ledger import Deployed, Ledger
from kubebus_applicationset.reconcile import records
from kubebus_applicationset.reconcile.delivery import Delivery
from kubebus_applicationset.reconcile.verdicts import Verdicts
from kubebus_applicationset.sets.elements import Slot, destination_of, elements_of, with_elements
from kubebus_applicationset.sets.orphans import orphans_of, with_orphans
from kubebus_applicationset.sets.owners import belongs_to, has_stale_owner, names_pipeline, owners_of
from kubebus_applicationset.sets.placement import reserved_namespace
from kubebus_applicationset.settings import Settings
from kubebus_engine import InputError, UnknownKind, dig, is_terminating
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import (
    Condition,
    Create,
    Halt,
    Kind,
    Manifest,
    Meta,
    Outcome,
    Patch,
    Reader,
    State,
    Steps,
    Update,
    Waiting,
    owner_reference,
)

_NAMESPACE = Kind("v1", "Namespace")
_TENANT_LABEL = "app.edp.epam.com/tenant"


async def reconcile(stage: Stage, reader: Reader, settings: Settings) -> Steps:
    manifest = reader.root_manifest
    pipeline = await reader.get(CDPipeline.KIND, stage.spec.cd_pipeline)
    link = _link_to_pipeline(manifest, stage.spec.cd_pipeline, pipeline)
    if not settings.beside_upstream and Ledger.find(stage.metadata) is None:
        is_inherited = bool(manifest.get("status")) and stage.spec.trigger_type != "Manual"
        link["metadata"]["annotations"] = Ledger(is_inherited=is_inherited, uid=stage.metadata.uid).annotations()
    yield Patch(manifest, link, shown=False)
    if pipeline is None or is_terminating(pipeline):
        state = "is being deleted" if pipeline else "does not exist"
        raise Waiting("CDPipelineMissing", f"CDPipeline {stage.spec.cd_pipeline} {state}")
    if reserved := reserved_namespace(stage, settings.allowed_system_namespaces):
        raise Halt(reserved)

    if stage.spec.cluster_name == LOCAL_CLUSTER and settings.create_namespaces:
        yield Create(_NAMESPACE.manifest(stage.target_namespace, labels={_TENANT_LABEL: stage.metadata.namespace}))

    if settings.beside_upstream:
        return
    parsed = CDPipeline.parse(pipeline)
    condition = await _condition(stage, parsed, pipeline, reader)
    # Until the pipeline has judged this Stage, another of the same name may be the one that has the elements.
    if not Verdicts.of(parsed.metadata).lets_deliver(stage, parsed):
        yield Outcome(condition=condition)
        return
    yield await records.config_map(stage, reader)
    yield Delivery(Feeds(stage, parsed, reader), settings).steps(condition)
    if stage.spec.cluster_name == LOCAL_CLUSTER and condition.state is State.READY:
        yield records.grant_access(stage, reader, settings)


async def finalize(stage: Manifest, reader: Reader) -> Steps:
    """It needs no input, so a broken pipeline cannot hold it up."""
    yield await _without_elements(stage, reader)
    if Ledger.of(Meta.model_validate(stage["metadata"])).has_trigger_labels:
        pipeline, name = (str(dig(stage, "spec", field)) for field in ("cdPipeline", "name"))
        with contextlib.suppress(UnknownKind, InputError):  # no stream can have a label that is invalid
            yield Outcome(await records.trigger_labels(pipeline, name, (), reader))


async def _without_elements(stage: Manifest, reader: Reader) -> Outcome:
    pipeline, name = dig(stage, "spec", "cdPipeline"), dig(stage, "spec", "name")
    if (application_set := await _set_with_elements(pipeline, name, reader)) is None:
        return Outcome()
    if has_stale_owner(owners_of(stage), pipeline, dig(await reader.get(CDPipeline.KIND, pipeline), "metadata", "uid")):
        return Outcome()  # the garbage collector has deleted a restored Stage, which nobody asked for
    for other in await all_stages(pipeline, reader):
        if dig(other, "spec", "name") == name and not is_terminating(other):
            return Outcome()
    kept = {slot: element for slot, element in elements_of(application_set).items() if slot.stage != name}
    return Outcome([Update(with_elements(application_set, kept))])


async def finalize_orphaned(stage: Manifest, reader: Reader) -> Steps:
    """Tells the pipeline to keep the Stage's elements, which it would otherwise remove once the Stage is gone."""
    metadata = Meta.model_validate(stage["metadata"])
    places = [(dig(stage, "spec", "cdPipeline"), dig(stage, "spec", "name"))]
    if former := Deployed.of(metadata).of_stage:  # it may have been renamed since
        places.append(former.partition("/")[::2])
    for pipeline, name in places:
        if application_set := await _set_with_elements(pipeline, name, reader):
            orphans = orphans_of(application_set) | {name: dig(stage, "metadata", "uid", default="")}
            yield Update(with_orphans(application_set, orphans))


async def _set_with_elements(pipeline: object, name: object, reader: Reader) -> Manifest | None:
    if not isinstance(pipeline, str) or not await reader.serves(APPLICATION_SET):
        return None
    application_set = await reader.get(APPLICATION_SET, pipeline)
    if application_set is None or not belongs_to(application_set, pipeline):
        return None
    return application_set if any(slot.stage == name for slot in elements_of(application_set)) else None


def pipeline_of(stage: Manifest) -> tuple[Kind, str]:
    return CDPipeline.KIND, str(dig(stage, "spec", "cdPipeline", default=""))


def _link_to_pipeline(stage: Manifest, pipeline_name: str, pipeline: Manifest | None) -> Manifest:
    """A patch with the label by which the pipeline lists its Stages, and the owner reference that deletes them."""
    metadata: Manifest = {"labels": {PIPELINE_LABEL: pipeline_name}}
    current = owners_of(stage)
    owners = [owner for owner in current if not names_pipeline(owner) or owner["name"] == pipeline_name]
    adoptable = dig(pipeline, "metadata", "uid") and not is_terminating(pipeline)
    if pipeline and adoptable and not any(owner["uid"] == pipeline["metadata"]["uid"] for owner in owners):
        owners = [owner for owner in owners if not names_pipeline(owner)]
        owners.append(owner_reference(pipeline, controller=not any(owner.get("controller") for owner in owners)))
    if owners != current:
        metadata["ownerReferences"] = owners or None
    return {"metadata": metadata}


async def _condition(stage: Stage, pipeline: CDPipeline, manifest: Manifest, reader: Reader) -> Condition:
    if stage.spec.cluster_name == LOCAL_CLUSTER and not await reader.get(_NAMESPACE, stage.target_namespace):
        raise Waiting("NamespaceMissing", f"Namespace {stage.target_namespace} does not exist; create it")
    name, verdicts = pipeline.metadata.name, Verdicts.of(pipeline.metadata)
    is_decided = verdicts.covers(stage, pipeline)
    if problem := verdicts.halted or (verdicts.problems.get(stage.metadata.name) if is_decided else None):
        return problem
    # A pass that failed, for example in writing the set, has left the verdicts of an earlier one.
    has_failed = dig(manifest, "status", "result") == "error" and not verdicts.problems
    if (is_decided and not has_failed) or await _is_in_set(stage, pipeline, reader):
        return verdicts.obstacle or Condition.ready(f"its applications are in ApplicationSet {name}")
    return Condition.progressing("Pending", f"not in ApplicationSet {name} yet")


async def _is_in_set(stage: Stage, pipeline: CDPipeline, reader: Reader) -> bool:
    application_set = await reader.get(APPLICATION_SET, pipeline.metadata.name)
    if application_set is None or not belongs_to(application_set, pipeline.metadata.name):
        return False
    elements = elements_of(application_set)
    return all(
        destination_of(elements.get(Slot(stage.spec.name, codebase), {})) == stage.destination
        for codebase in pipeline.spec.applications
    )
