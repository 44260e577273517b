"""Reads what a pipeline's set depends on, by name or by label, so the cost does not grow with the namespace."""

import re
from collections.abc import AsyncIterator

from kubebus_applicationset.models import (
    APPLICATION_SET,
    PIPELINE_LABEL,
    CDPipeline,
    Codebase,
    CodebaseImageStream,
    GitServer,
    Stage,
)
from kubebus_applicationset.sets.elements import Slot, elements_of, stage_names
from kubebus_applicationset.sets.plan import Application, Inputs, Repository, names_pipeline
from kubebus_engine import Selector, dig, is_label_value
from kubebus_runtime import DNS_NAME, Condition, Manifest, Reader, Stalled, Waiting

_VALUES_REPOSITORY = "app.edp.epam.com/codebaseType=system,app.edp.epam.com/systemType=gitops"
_BRANCH_LABEL = "app.edp.epam.com/codebasebranch"


async def read_inputs(pipeline: CDPipeline, reader: Reader, *, claim_names: bool = True) -> tuple[Inputs, bool]:
    """Also says whether every Stage of the namespace had to be read."""
    name = pipeline.metadata.name
    if not is_label_value(name):
        raise Stalled("InvalidSpec", f"{pipeline.key}: metadata.name is a label's value, so at most 63 characters")
    applications = {
        each: await _application(each, pipeline, reader) for each in dict.fromkeys(pipeline.spec.applications)
    }
    values = await _values_repository(reader)
    # As late as it can be: a deploy that writes the set between this read and our write costs a new pass.
    existing = await read_set(name, reader)
    elements = elements_of(existing)
    stages, invalid = _parse_stages(await labelled_stages(name, reader))
    # The label is only a hint. Before an element goes, a live read without it must confirm that.
    looks_gone = bool(stage_names(elements) - {stage.spec.name for stage in stages}) and not invalid
    if looks_gone:
        stages, invalid = _parse_stages(await all_stages(name, reader))
    new = {Slot(stage.spec.name, codebase) for stage in stages for codebase in applications} - elements.keys()
    new_names = {slot.application_name(name) for slot in new}
    for each in sorted(new_names) if claim_names else ():
        await reader.claim(f"application/{pipeline.metadata.namespace}/{each}")
    taken = await _names_of_other_pipelines(new_names, name, reader)
    return Inputs(pipeline, applications, stages, existing, values, invalid, taken), looks_gone


async def read_set(pipeline: str, reader: Reader) -> Manifest | None:
    found = await reader.get(APPLICATION_SET, pipeline)
    if found is not None and not belongs_to(found, pipeline):
        raise Waiting(
            "SetConflict",
            f"ApplicationSet {pipeline} exists and is not owned by this CDPipeline; "
            "give it an ownerReference to the pipeline, or delete it",
        )
    return found


def belongs_to(application_set: Manifest, pipeline: str) -> bool:
    return any(
        names_pipeline(each, pipeline) for each in dig(application_set, "metadata", "ownerReferences", default=())
    )


async def labelled_stages(pipeline: str, reader: Reader) -> list[Manifest]:
    keys = await reader.names(Stage, f"{PIPELINE_LABEL}={pipeline}")
    return _of_pipeline([await reader.get(Stage.KIND, key.name) for key in keys], pipeline)


async def all_stages(pipeline: str, reader: Reader) -> list[Manifest]:
    return _of_pipeline(list(await reader.list(Stage.KIND)), pipeline)


def _of_pipeline(stages: list[Manifest | None], pipeline: str) -> list[Manifest]:
    return [stage for stage in stages if stage and _pipeline_of(stage) == pipeline]


def _pipeline_of(stage: Manifest) -> object:
    # A Stage whose spec.cdPipeline cannot be a name is invalid, which is not the same as having left.
    named = dig(stage, "spec", "cdPipeline")
    is_name = isinstance(named, str) and is_label_value(named) and re.fullmatch(DNS_NAME, named)
    return named if is_name else dig(stage, "metadata", "labels", PIPELINE_LABEL)


def _parse_stages(manifests: list[Manifest]) -> tuple[list[Stage], dict[str, Condition]]:
    stages, invalid = [], {}
    for manifest in manifests:
        if not dig(manifest, "metadata", "deletionTimestamp"):
            try:
                stages.append(Stage.parse(manifest))
            except Stalled as error:
                invalid[manifest["metadata"]["name"]] = error.condition
    return stages, invalid


async def _repository(name: str, reader: Reader) -> Repository:
    codebase = await reader.require(Codebase, name)
    return Repository(codebase, await reader.require(GitServer, codebase.spec.git_server))


async def _application(name: str, pipeline: CDPipeline, reader: Reader) -> Application:
    repository = await _repository(name, reader)
    branch = repository.codebase.spec.default_branch
    async for candidate in _stream_names(f"{name}-{branch}", pipeline, reader):
        stream = await reader.get(CodebaseImageStream.KIND, candidate)
        if stream is not None and dig(stream, "spec", "codebase") == name:
            return Application(repository, CodebaseImageStream.parse(stream).spec.image_name)
    raise Waiting(
        "CodebaseImageStreamMissing",
        f"Codebase {name} has no CodebaseImageStream: create {name}-{branch.replace('/', '-')} "
        f"with spec.codebase {name}, or name one in spec.inputDockerStreams",
    )


async def _stream_names(exact: str, pipeline: CDPipeline, reader: Reader) -> AsyncIterator[str]:
    """Best first. Streams are named after branches, with `/` and in older releases `.` made `-`."""
    yield exact
    yield exact.replace("/", "-")
    yield exact.replace("/", "-").replace(".", "-")
    for listed in pipeline.spec.input_docker_streams:
        names = [listed]
        if listed and is_label_value(listed):
            names += [key.name for key in await reader.names(CodebaseImageStream, f"{_BRANCH_LABEL}={listed}")]
        for name in names:
            if not name.endswith("-verified"):  # those hold what one stage has promoted
                yield name


async def _values_repository(reader: Reader) -> Repository | None:
    names = [key.name for key in await reader.names(Codebase, _VALUES_REPOSITORY)]
    live = [await reader.get(Codebase.KIND, name) for name in names]
    selector = Selector.parse(_VALUES_REPOSITORY)
    names = [each["metadata"]["name"] for each in live if each and selector.matches(each["metadata"].get("labels", {}))]
    if len(names) > 1:
        raise Stalled(
            "ValuesRepositoryAmbiguous", f"Codebases {', '.join(names)} are all labelled {selector}; keep one"
        )
    repository = await _repository(names[0], reader) if names else None
    if repository and repository.codebase.spec.type != "system":
        raise Stalled("InvalidInput", f"{repository.codebase.key}: spec.type must be system in the values repository")
    return repository


async def _names_of_other_pipelines(wanted: set[str], pipeline: str, reader: Reader) -> dict[str, str]:
    """Which of these Application names another set has. Its name can only be a prefix of theirs."""
    rivals = {name.rsplit("-", cuts)[0] for name in wanted for cuts in range(2, name.count("-") + 1)} - {pipeline}
    taken = {}
    for rival in sorted(rivals):
        for slot in elements_of(await reader.get(APPLICATION_SET, rival)):
            taken[slot.application_name(rival)] = rival
    return taken
