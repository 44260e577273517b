"""Reads a pipeline's Applications, and what was deployed where its set has lost an element."""

import contextlib
from collections.abc import Collection, Sequence

from kubebus_applicationset.inputs.lookup import FEW
from kubebus_applicationset.inputs.promotions import stage_promotions
from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_applicationset.promotions.ledger import Deployed
from kubebus_applicationset.promotions.queue import written_over
from kubebus_applicationset.promotions.syncing import is_synced, parameters_of
from kubebus_applicationset.sets.elements import Slot, deployed_keys, elements_of, tag_of, with_tag
from kubebus_applicationset.sets.history import START_AFRESH
from kubebus_applicationset.sets.template import APPLICATION_LABEL, PIPELINE_LABEL, STAGE_LABEL
from kubebus_engine import Selector, UnknownKind, dig, is_terminating, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_runtime import Manifest, Reader


def slot_of(application: Manifest) -> Slot:
    labels = dig(application, "metadata", "labels", default={})
    return Slot(labels.get(STAGE_LABEL, ""), labels.get(APPLICATION_LABEL, ""))


async def pipeline_applications(pipeline: str, reader: Reader) -> list[Manifest]:
    with contextlib.suppress(UnknownKind):
        found = await reader.list(APPLICATION, Selector.of({PIPELINE_LABEL: pipeline}))
        return [each for each in found if key_of(each).name == slot_of(each).application_name(pipeline)]
    return []


async def stage_applications(stage: Stage, names: Collection[str], reader: Reader) -> dict[str, Manifest]:
    """By application, those of `names` that exist."""
    pipeline, found = stage.spec.cd_pipeline, []
    with contextlib.suppress(UnknownKind):
        if len(names) > FEW:
            found = await reader.list(
                APPLICATION, Selector.of({PIPELINE_LABEL: pipeline, STAGE_LABEL: stage.spec.name})
            )
        else:
            wanted = (Slot(stage.spec.name, name).application_name(pipeline) for name in names)
            found = [each for name in wanted if (each := await reader.get(APPLICATION, name))]
    ours = [each for each in found if dig(each, "metadata", "labels", PIPELINE_LABEL) == pipeline]
    return {slot.codebase: each for each in ours if (slot := slot_of(each)).codebase in names}


async def last_deployed(
    pipeline: CDPipeline, stages: Sequence[Stage], existing: Manifest | None, reader: Reader
) -> dict[Slot, Manifest]:
    """From the copy on each Stage. With no set at all, an Application that has outlived it knows better.

    Both follow the set with a delay, so the Stage's last Promotion has the last word.
    """
    found, running = {}, set()
    if pipeline.metadata.annotations.get(START_AFRESH) != "true":
        found = {Slot(each.spec.name, name): keys for each in stages for name, keys in Deployed.in_stage(each).items()}
    for application in await pipeline_applications(pipeline.metadata.name, reader) if existing is None else ():
        parameters = parameters_of(application.get("spec"))
        element = {"imageTag": parameters.get("image.tag"), "imageDigest": parameters.get("image.digest")}
        keys = deployed_keys(element | {"customValues": bool(dig(application, "spec", "sources"))})
        if keys and not is_terminating(application):
            found[slot_of(application)] = keys
            if is_synced(application.get("status"), tag_of(keys)):
                running.add(slot_of(application))
    lost = found.keys() - elements_of(existing).keys()
    for stage in stages:
        slots = [slot for slot in lost if slot.stage == stage.spec.name]
        promotions = [each for _, each in await stage_promotions(stage, reader) or ()] if slots else []
        for slot in slots:
            if tag := written_over(promotions, slot.codebase, tag_of(found[slot]).name, is_running=slot in running):
                found[slot] = deployed_keys(with_tag(found[slot], tag))
    return found
