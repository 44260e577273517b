"""A CDPipeline's pass, which is the only one that adds to its set."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from kubebus_applicationset.inputs.pipeline import labelled_stages, read_inputs
from kubebus_applicationset.inputs.rivals import Wanted, destination_labels
from kubebus_applicationset.models import APPLICATION_SET, CDPipeline
from kubebus_applicationset.reconcile.verdicts import Verdicts
from kubebus_applicationset.sets.elements import destination_of, elements_of
from kubebus_applicationset.sets.inputs import Inputs
from kubebus_applicationset.sets.placement import Placement
from kubebus_applicationset.sets.plan import plan
from kubebus_applicationset.settings import Settings
from kubebus_engine import UnknownKind, is_label_value
from kubebus_runtime import Condition, Delete, Halt, Manifest, Outcome, Patch, Reader, Steps, Update, is_owned_by


async def reconcile(pipeline: CDPipeline, reader: Reader, settings: Settings, namespaces: Sequence[str] = ()) -> Steps:
    try:
        inputs = await read_inputs(pipeline, reader, settings)
        wanted = Wanted(inputs)
        yield _patch_metadata(reader, labels=destination_labels(reader.root_manifest, inputs.existing, inputs.stages))
        inputs = replace(inputs, rivals=await wanted.claim_and_read_rivals(reader, namespaces))
        placement = Placement(inputs)
        application_set = plan(inputs, placement)
    except Halt as halt:
        yield _patch_metadata(reader, annotations=Verdicts(halted=halt.condition).annotations(pipeline))
        raise
    yield Update(application_set)

    written = await reader.get(APPLICATION_SET, pipeline.metadata.name)
    verdicts = Verdicts.about(inputs.stages, pipeline, placement.problems)
    yield _patch_metadata(
        reader,
        labels=destination_labels(reader.root_manifest, written, inputs.stages),
        annotations=placement.history.annotations(pipeline, written) | verdicts.annotations(pipeline),
    )
    yield Outcome(condition=_condition(pipeline, placement), requeue_after=0 if _has_freed(inputs, placement) else None)


def _patch_metadata(reader: Reader, **metadata: Manifest) -> Patch:
    return Patch(reader.root_manifest, {"metadata": metadata}, shown=False)


def _condition(pipeline: CDPipeline, placement: Placement) -> Condition:
    name, problems = pipeline.metadata.name, list(placement.problems.values())
    if missing := ", ".join(placement.missing_stages):
        message = f"ApplicationSet {name} has elements for {missing}, and no such Stage exists; "
        problems.append(Condition.waiting("StageMissing", message + "they stay until it is restored or created"))
    if problems:
        return replace(problems[0], message="; ".join(problem.message for problem in problems))
    count = len(placement.elements)
    return Condition.ready(f"ApplicationSet {name} has {count} element{'s' * (count != 1)}")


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
    found: list[Manifest | None] = []
    with contextlib.suppress(UnknownKind):
        found.append(await reader.get(APPLICATION_SET, name))
    with contextlib.suppress(UnknownKind):
        found += await labelled_stages(name, reader) if is_label_value(name) else []
    return Outcome([Delete(child) for child in found if child and is_owned_by(child, pipeline)])
