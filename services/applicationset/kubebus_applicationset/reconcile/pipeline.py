"""A CDPipeline's pass, which is the only one that adds to its set."""

import contextlib

from kubebus_applicationset.inputs.pipeline import labelled_stages, read_inputs
from kubebus_applicationset.models import APPLICATION_SET, CDPipeline
from kubebus_applicationset.sets.elements import elements_of
from kubebus_applicationset.sets.plan import plan
from kubebus_engine import UnknownKind, is_label_value
from kubebus_runtime import Condition, Delete, Manifest, Outcome, Reader, Update, is_owned_by


async def reconcile(pipeline: CDPipeline, reader: Reader) -> Outcome:
    inputs, read_every_stage = await read_inputs(pipeline, reader)
    decided = plan(inputs)
    problems = list(decided.problems.values())
    if problems:
        condition = Condition(problems[0].state, problems[0].reason, "; ".join(problem.message for problem in problems))
    else:
        count = len(elements_of(decided.application_set))
        condition = Condition.ready(f"ApplicationSet {pipeline.metadata.name} has {count} element{'s' * (count != 1)}")
    # Every Stage that was read is a trigger now; one more pass narrows that to the pipeline's own.
    dropped = read_every_stage and decided.application_set != inputs.existing
    return Outcome([Update(decided.application_set)], condition, requeue_after=0 if dropped else None)


async def finalize(pipeline: Manifest, reader: Reader) -> Outcome:
    """Deletes the set and the Stages, without counting on the garbage collector."""
    name = pipeline["metadata"]["name"]
    found: list[Manifest | None] = []
    with contextlib.suppress(UnknownKind):
        found.append(await reader.get(APPLICATION_SET, name))
    with contextlib.suppress(UnknownKind):
        found += await labelled_stages(name, reader) if is_label_value(name) else []
    return Outcome([Delete(child) for child in found if child and is_owned_by(child, pipeline)])
