"""Reads what a pipeline's set depends on, so that the cost does not grow with the namespace."""

import re
from collections.abc import Iterable

from kubebus_applicationset.inputs.applications import read_applications
from kubebus_applicationset.inputs.deployed import last_deployed
from kubebus_applicationset.inputs.lookup import FEW
from kubebus_applicationset.models import FINALIZER, PIPELINE_LABEL, CDPipeline, Stage
from kubebus_applicationset.sets.elements import elements_of, stage_names
from kubebus_applicationset.sets.history import START_AFRESH, History
from kubebus_applicationset.sets.inputs import Inputs
from kubebus_applicationset.sets.owners import check_owner
from kubebus_applicationset.sets.placement import renamed
from kubebus_applicationset.settings import Settings
from kubebus_engine import dig, finalizers_of, is_terminating, key_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_engine.core.selectors import is_label_value
from kubebus_runtime import DNS_NAME, Condition, Manifest, Reader, Stalled, Waiting


async def read_inputs(pipeline: CDPipeline, reader: Reader, settings: Settings) -> Inputs:
    name = pipeline.metadata.name
    if not is_label_value(name):
        raise Stalled("InvalidSpec", f"{pipeline.key}: metadata.name is a label's value, so at most 63 characters")
    applications, values = await read_applications(pipeline, reader)
    stages, invalid = _parse_stages(await labelled_stages(name, reader))
    # As late as it can be: a deploy that writes the set between this read and our write costs a new pass.
    existing = await reader.get(APPLICATION_SET, name)
    if existing is not None:
        check_owner(existing, pipeline)
    history = History.beside(pipeline, existing)
    if history.awaits_set:
        # A restore skips an object that exists, so a new set would take the place of the one with the tags.
        raise Waiting(
            "SetNotRestored",
            f"this CDPipeline was restored, and ApplicationSet {name}, which has the deployed tags, is not back yet; "
            f"restore it, or annotate the CDPipeline {START_AFRESH}=true if there is no backup of it",
        )
    # The label is only a hint. Before an element goes, a live read without it must confirm that.
    leaving: set[str] = set()
    if stage_names(elements_of(existing)) - {stage.spec.name for stage in stages} and not invalid:
        everyones = await reader.list(Stage.KIND)
        manifests = _of_pipeline(everyones, name)
        stages, invalid = _parse_stages(manifests)
        invalid |= await _strays([each for each in everyones if each not in manifests], history, existing, reader)
        leaving = {str(dig(each, "spec", "name")) for each in manifests if _is_leaving(each)}
        going = {key_of(each).name for each in everyones if _is_leaving(each)}  # one may have been renamed first
        leaving |= {former for former, stage in history.stages.items() if stage in going}
    deployed = await last_deployed(pipeline, stages, existing, reader)
    return Inputs(pipeline, applications, values, existing, history, stages, invalid, settings, leaving, deployed)


async def _strays(
    others: list[Manifest], history: History, existing: Manifest | None, reader: Reader
) -> dict[str, Condition]:
    """The pipeline's former Stages that now name another. That edit, which may be a typo, must undeploy nothing."""
    strays, holders = {}, history.holders(existing)
    for stage in others:
        key, named = key_of(stage), str(_pipeline_of(stage))
        is_former = key.name in history.stages.values() and not is_terminating(stage)
        if is_former and not await reader.get(CDPipeline.KIND, named):
            message = f"{key}: spec.cdPipeline is {named}, which does not exist; correct it, or delete the Stage"
            strays[key.name] = Condition.stalled("InvalidInput", message)
        elif is_former and key.name in holders:
            strays[key.name] = renamed(key, "spec.cdPipeline", reader.root.name)
    return strays


async def labelled_stages(pipeline: str, reader: Reader) -> list[Manifest]:
    selector = f"{PIPELINE_LABEL}={pipeline}"
    keys = await reader.names(Stage, selector)
    # To answer a live list, the API server may have to go through every Stage of the namespace.
    if len(keys) > FEW:
        return _of_pipeline(await reader.list(Stage.KIND, selector), pipeline)
    return _of_pipeline([await reader.get(Stage.KIND, key.name) for key in keys], pipeline)


async def all_stages(pipeline: str, reader: Reader) -> list[Manifest]:
    return _of_pipeline(await reader.list(Stage.KIND), pipeline)


def _of_pipeline(stages: Iterable[Manifest | None], pipeline: str) -> list[Manifest]:
    return [stage for stage in stages if stage and _pipeline_of(stage) == pipeline]


def _pipeline_of(stage: Manifest) -> object:
    # A Stage whose spec.cdPipeline cannot be a name is invalid, which is not the same as having left.
    named = dig(stage, "spec", "cdPipeline")
    is_name = isinstance(named, str) and is_label_value(named) and re.fullmatch(DNS_NAME, named)
    return named if is_name else dig(stage, "metadata", "labels", PIPELINE_LABEL)


def _is_leaving(stage: Manifest) -> bool:
    return is_terminating(stage) and FINALIZER in finalizers_of(stage)


def _parse_stages(manifests: list[Manifest]) -> tuple[list[Stage], dict[str, Condition]]:
    stages, invalid = [], {}
    for manifest in manifests:
        if not is_terminating(manifest):
            try:
                stages.append(Stage.parse(manifest))
            except Stalled as error:
                invalid[manifest["metadata"]["name"]] = error.condition
    return stages, invalid
