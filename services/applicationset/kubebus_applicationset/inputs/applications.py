"""Reads a pipeline's Codebases, with their GitServers and image streams."""

from collections.abc import AsyncIterator, Collection

from kubebus_applicationset.inputs.lookup import Lookup
from kubebus_applicationset.models import CDPipeline, Codebase, CodebaseImageStream, GitServer
from kubebus_applicationset.promotions.promotion import STAGE_LABEL
from kubebus_applicationset.sets.inputs import Application, Repository
from kubebus_engine import dig, key_of
from kubebus_engine.core.selectors import is_label_value
from kubebus_runtime import Manifest, Reader, Stalled, Waiting

_VALUES_REPOSITORY = "app.edp.epam.com/codebaseType=system,app.edp.epam.com/systemType=gitops"
_BRANCH_LABEL = "app.edp.epam.com/codebasebranch"


async def read_applications(pipeline: CDPipeline, reader: Reader) -> tuple[dict[str, Application], Repository | None]:
    """The applications by name, and the values repository if there is one."""
    names = dict.fromkeys(pipeline.spec.applications)
    codebases = await Lookup.open(Codebase.KIND, reader, wanted=len(names))
    streams = await _open_streams(reader, len(names))
    applications = {}
    for name in names:
        # A listed Codebase is not read again: the reader remembers it.
        repository = await _repository(await reader.require(Codebase, name), reader)
        stream = await _default_stream(repository.codebase, pipeline, streams)
        applications[name] = Application(repository, CodebaseImageStream.parse(stream).spec.image_name)
    return applications, await _values_repository(codebases, reader)


async def branch_streams(names: Collection[str], pipeline: CDPipeline, reader: Reader) -> dict[str, Manifest]:
    """The stream whose tags each application gets: the one in `inputDockerStreams`, or else its default branch's."""
    listed = pipeline.spec.input_docker_streams
    streams, found = await _open_streams(reader, max(len(listed), len(names))), dict[str, Manifest]()
    async for candidate in _listed_names(pipeline, streams):
        if (name := dig(stream := await streams.get(candidate), "spec", "codebase")) in names and stream:
            found.setdefault(name, stream)
        if len(found) == len(names):
            return found
    await Lookup.open(Codebase.KIND, reader, wanted=len(names) - len(found))
    for name in (name for name in names if name not in found):
        found[name] = await _default_stream(await reader.require(Codebase, name), pipeline, streams)
    return found


async def _open_streams(reader: Reader, wanted: int) -> Lookup:
    """Without the -verified streams, of which there may be one for each Stage."""
    return await Lookup.open(CodebaseImageStream.KIND, reader, wanted=wanted, among=f"!{STAGE_LABEL}")


async def _repository(codebase: Codebase, reader: Reader) -> Repository:
    return Repository(codebase, await reader.require(GitServer, codebase.spec.git_server))


async def _default_stream(codebase: Codebase, pipeline: CDPipeline, streams: Lookup) -> Manifest:
    name, branch = codebase.metadata.name, codebase.spec.default_branch
    async for candidate in _stream_names(f"{name}-{branch}", pipeline, streams):
        stream = await streams.get(candidate)
        if stream is not None and dig(stream, "spec", "codebase") == name:
            return stream
    raise Waiting(
        "CodebaseImageStreamMissing",
        f"Codebase {name} has no CodebaseImageStream: create {name}-{branch.replace('/', '-')} "
        f"with spec.codebase {name}, or name one in spec.inputDockerStreams",
    )


async def _stream_names(exact: str, pipeline: CDPipeline, streams: Lookup) -> AsyncIterator[str]:
    """Best first. Streams are named after branches, with `/` and in older releases `.` made `-`."""
    yield exact
    yield exact.replace("/", "-")
    yield exact.replace("/", "-").replace(".", "-")
    async for name in _listed_names(pipeline, streams):
        yield name


async def _listed_names(pipeline: CDPipeline, streams: Lookup) -> AsyncIterator[str]:
    """An entry is a stream's name or, since April 2025, its CodebaseBranch's."""
    for listed in pipeline.spec.input_docker_streams:
        names = [listed]
        if listed and is_label_value(listed) and not await streams.get(listed):
            names = [key_of(stream).name for stream in await streams.labelled(f"{_BRANCH_LABEL}={listed}")]
        for name in names:
            if not name.endswith("-verified"):  # those hold what one stage has promoted
                yield name


async def _values_repository(codebases: Lookup, reader: Reader) -> Repository | None:
    found = await codebases.labelled(_VALUES_REPOSITORY)
    if len(found) > 1:
        names = ", ".join(key_of(codebase).name for codebase in found)
        raise Stalled("ValuesRepositoryAmbiguous", f"Codebases {names} are all labelled {_VALUES_REPOSITORY}; keep one")
    repository = await _repository(Codebase.parse(found[0]), reader) if found else None
    if repository and repository.codebase.spec.type != "system":
        raise Stalled("InvalidInput", f"{repository.codebase.key}: spec.type must be system in the values repository")
    return repository
