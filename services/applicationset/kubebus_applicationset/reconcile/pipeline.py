"""A CDPipeline's pass, which is the only one that adds to its set."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kubebus_applicationset.inputs.deployed import pipeline_applications
from kubebus_applicationset.inputs.pipeline import labelled_stages, read_inputs
from kubebus_applicationset.inputs.rivals import Wanted, destination_labels
from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_applicationset.promotions.ledger import Deployed, StageOrder
from kubebus_applicationset.promotions.syncing import obstacle_of
from kubebus_applicationset.reconcile.verdicts import Verdicts
from kubebus_applicationset.sets.elements import deployed_keys, destination_of, elements_of
from kubebus_applicationset.sets.history import START_AFRESH
from kubebus_applicationset.sets.inputs import Inputs
from kubebus_applicationset.sets.owners import names_pipeline, owners_of
from kubebus_applicationset.sets.placement import Placement
from kubebus_applicationset.sets.plan import plan
from kubebus_applicationset.settings import Settings
from kubebus_engine import Cause, Evidence, UnknownKind
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_engine.core.selectors import is_label_value
from kubebus_engine.core.wording import counted
from kubebus_runtime import Condition, Delete, Halt, Manifest, Outcome, Patch, Reader, Steps, Update, is_owned_by


async def reconcile(pipeline: CDPipeline, reader: Reader, settings: Settings, namespaces: Sequence[str] = ()) -> Steps:
    try:
        inputs = await read_inputs(pipeline, reader, settings)
        wanted, placement = Wanted(inputs), Placement(inputs)
        labels = destination_labels(reader.root_manifest, inputs.existing, inputs.stages)
        annotations = inputs.history.having(placement.seen).stamped(pipeline, inputs.existing)
        yield _patch_metadata(reader, labels=labels, annotations=annotations)
        if rivals := await wanted.claim_and_read_rivals(reader, namespaces):
            placement = Placement(inputs := replace(inputs, rivals=rivals))
        application_set = plan(inputs, placement)
    except Halt as halt:
        halted = Verdicts(pipeline_uid=pipeline.metadata.uid, halted=halt.condition)
        yield _patch_metadata(reader, annotations=halted.annotations())
        raise
    yield Update(application_set)

    written = await reader.get(APPLICATION_SET, pipeline.metadata.name)
    verdicts = Verdicts.about(inputs.stages, pipeline, placement.problems)
    annotations = placement.history.stamped(pipeline, written) | {START_AFRESH: None}
    if not settings.beside_upstream:
        verdicts.obstacle = obstacle_of(written)
        order = StageOrder.among(placement.stages.values()).annotations()
        annotations |= order if pipeline.spec.applications_to_promote else dict.fromkeys(order)
        yield Outcome(await _copies_on_stages(placement.stages, written, reader))
    labels = destination_labels(reader.root_manifest, written, inputs.stages)
    yield _patch_metadata(reader, labels=labels, annotations=annotations | verdicts.annotations())
    yield Outcome(condition=_condition(pipeline, placement), requeue_after=0 if _has_freed(inputs, placement) else None)


async def _copies_on_stages(stages: Mapping[str, Stage], written: Manifest | None, reader: Reader) -> list[Patch]:
    """A Stage with no elements, as when it is refused a place in a new set, keeps the copy that it has."""
    deployed: dict[str, dict[str, Manifest]] = {}
    for slot, element in elements_of(written).items():
        keys = deployed_keys(element)
        deployed.setdefault(slot.stage, {}).update({slot.codebase: keys} if keys else {})
    patches = []
    for name, stage in stages.items():
        if name in deployed and deployed[name] != Deployed.in_stage(stage):
            patch = {"metadata": {"annotations": Deployed.about(stage, deployed[name]).annotations()}}
            patches.append(Patch(await reader.require(Stage.KIND, stage.metadata.name), patch, shown=False))
    return patches


def _patch_metadata(reader: Reader, **metadata: Manifest) -> Patch:
    return Patch(reader.root_manifest, {"metadata": metadata}, shown=False)


def _condition(pipeline: CDPipeline, placement: Placement) -> Condition:
    name, problems = pipeline.metadata.name, list(placement.problems.values())
    if missing := ", ".join(placement.missing_stages):
        message = f"ApplicationSet {name} has elements for {missing}, and no such Stage exists; "
        problems.append(Condition.waiting("StageMissing", message + "they stay until it is restored or created"))
    if problems:
        return replace(problems[0], message="; ".join(problem.message for problem in problems))
    return Condition.ready(f"ApplicationSet {name} has {counted(len(placement.elements), 'element')}")


def _has_freed(inputs: Inputs, placement: Placement) -> bool:
    """Whether an element has gone or moved, which calls for one more pass.

    A refused Stage may be able to take its place. And if every Stage was read to confirm that one is gone, they
    are all triggers now.
    """
    return any(
        slot not in placement.elements or destination_of(placement.elements[slot]) != destination_of(element)
        for slot, element in elements_of(inputs.existing).items()
    )


async def finalize(pipeline: Manifest, reader: Reader) -> Outcome:
    """Deletes the set and the Stages, without counting on the garbage collector."""
    name = pipeline["metadata"]["name"]
    application_set = await reader.get(APPLICATION_SET, name) if await reader.serves(APPLICATION_SET) else None
    found = [application_set]
    with contextlib.suppress(UnknownKind):
        found += await labelled_stages(name, reader) if is_label_value(name) else []
    evidence = Evidence(Cause.OWNER_DELETED, lambda child: is_owned_by(child, pipeline))
    deletions = [Delete(child, evidence) for child in found if child and is_owned_by(child, pipeline)]
    return Outcome([*await _disown_applications(name, pipeline, reader), *deletions])


async def _disown_applications(name: str, pipeline: Manifest, reader: Reader) -> list[Patch]:
    """The pipeline owns Applications only to save them from a lost set, so the set alone decides what goes.

    This comes before the set's deletion. After it, the pipeline would be their last owner, and they would be orphaned.
    """
    if not is_label_value(name):
        return []
    patches = []
    for each in await pipeline_applications(name, reader):
        if is_owned_by(each, pipeline):
            others = [owner for owner in owners_of(each) if not names_pipeline(owner)]
            patches.append(Patch(each, {"metadata": {"ownerReferences": others or None}}, shown=False))
    return patches
