"""From Argo CD's `source` blocks to manifests. A source is rendered once for each revision and set of parameters."""

import asyncio
import contextlib
import hashlib
import json
import os
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from kubebus_engine.core.errors import InputError, SourceError, UnsupportedSource
from kubebus_engine.core.globs import matches
from kubebus_engine.core.objects import Manifest, key_of
from kubebus_engine.manifests.files import Document, deduplicated
from kubebus_engine.manifests.yaml_load import MAX_BYTES
from kubebus_engine.sources.access import Access, AccessFor, anonymous, split_login
from kubebus_engine.sources.fetch.archives import check_links, path_inside, unpack
from kubebus_engine.sources.fetch.charts import ChartCache, ChartRef, helm_environment
from kubebus_engine.sources.fetch.git import Git
from kubebus_engine.sources.fetch.git_access import Remote, checked_remote, normalize_git_url
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.directory import render_directory
from kubebus_engine.sources.render.helm import render_helm
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.kustomize import render_kustomize
from kubebus_engine.sources.settings import Programs, SourceSettings, locate
from kubebus_engine.sources.sharing import Recent, SharedWork
from kubebus_engine.sources.spec import (
    Directory,
    Helm,
    Kustomize,
    RenderContext,
    Source,
    parse_source,
    recipe_of,
    with_overrides,
)

_RENDERED_BYTES = 64 * 2**20
Recipe = Directory | Helm | Kustomize


@dataclass(frozen=True)
class Rendered:
    """`revisions` and `types` have an entry for each source. `digest` changes only if the manifests do."""

    manifests: list[Manifest]
    revisions: list[str]
    types: list[str]
    repeated: list[str]
    notes: list[str]
    digest: str


class _Output(NamedTuple):
    """One source's manifests. As JSON they are compact, and no caller can change another's."""

    type: str = ""
    json: str = "[]"
    digest: str = ""
    notes: tuple[str, ...] = ()
    accesses: tuple[tuple[str, Access], ...] = ()  # those with which dependencies were fetched


class _Pinned(NamedTuple):
    source: Source
    origin: Remote | ChartRef | Path
    revision: str


class Sources:
    """Holds the caches, so a process needs one. Its methods raise only SourceError."""

    def __init__(self, settings: SourceSettings | None = None) -> None:
        self.settings = settings or SourceSettings()
        self.programs = Programs(self.settings)
        self.charts = ChartCache(self._run_helm, max(1, self.settings.cache_mib // 4))
        self._git = Git(self.programs)
        self._folders = {normalize_git_url(url): Path(path).resolve() for url, path in self.settings.checkouts.items()}
        self._folder_revisions: Recent[str] = Recent()
        self._outputs: LRUCache[Hashable, _Output] = LRUCache(_RENDERED_BYTES, _size_of)
        self._shared = SharedWork()

    async def resolve(self, block: Mapping[str, Any], access: Access = Access(), max_age: float = 0) -> str:
        """The commit or the chart version. A look at the repository that is `max_age` seconds old will do."""
        source = parse_source(block)
        with _as_source_error():
            return await self._resolve(self._origin(source, access), source.target_revision, max_age)

    async def render(
        self,
        blocks: Sequence[Mapping[str, Any]],
        context: RenderContext,
        access_for: AccessFor = anonymous,
        *,
        revisions: Sequence[str] | None = None,
        max_age: float = 0,
        refresh: bool = False,
    ) -> Rendered:
        """`revisions` replace each block's `targetRevision`. With `refresh`, nothing that was rendered is reused."""
        sources = list(map(parse_source, blocks))
        if not sources or (revisions and len(revisions) != len(sources)):
            raise UnsupportedSource("there must be a source, and one revision for each")
        if not any(each.path or each.chart for each in sources):
            raise UnsupportedSource("a source needs a path or a chart; the repository's top folder is the path .")
        with _as_source_error():
            pinned = await self._pin(sources, revisions or [""] * len(sources), access_for, 0 if refresh else max_age)
            refs = _refs_of(pinned)
            outputs = [await self._output(each, refs, context, access_for, refresh) for each in pinned]
        return _combined(outputs, [each.revision for each in pinned])

    async def render_folder(
        self, root: Path, block: Mapping[str, Any], context: RenderContext, access_for: AccessFor = anonymous
    ) -> Rendered:
        """Renders a folder that is here already. `block` needs no `repoURL`, and the result is not kept."""
        source, root = parse_source(block), root.resolve()
        with _as_source_error():
            await asyncio.to_thread(check_links, root)
            folder, recipe = _plan(source, root, "", context)
            return _combined([await self._render(recipe, root, folder, context, access_for, {})], [""])

    @contextlib.asynccontextmanager
    async def checkout(self, url: str, revision: str, access: Access = Access()) -> AsyncIterator[Path]:
        """The files of a git revision, to be read only."""
        source = parse_source({"repoURL": url})
        async with contextlib.AsyncExitStack() as stack:
            with _as_source_error():
                origin = self._origin(source, access)
                if not isinstance(origin, Path):
                    revision = await self._resolve(origin, revision, 0)
                root = await self._root(_Pinned(source, origin, revision), stack)
            yield root

    async def directories(self, url: str, revision: str, access: Access = Access()) -> list[str]:
        """Every folder but hidden ones, as sorted relative paths."""

        def walk(root: Path) -> Iterator[str]:
            for parent, folders, _ in os.walk(root):
                folders[:] = [name for name in folders if name[0] != "." and not Path(parent, name).is_symlink()]
                yield from (Path(parent, name).relative_to(root).as_posix() for name in folders)

        async with self.checkout(url, revision, access) as root:
            return await asyncio.to_thread(sorted, walk(root))

    async def files(self, url: str, revision: str, access: Access, pattern: str) -> dict[str, bytes]:
        """The files that a git pathspec matches, by sorted relative path. `*` crosses `/`."""
        pattern = pattern.removeprefix("./").rstrip("/")

        def read(root: Path) -> dict[str, bytes]:
            names = (name for name in _files_below(root) if matches(pattern, name) or name.startswith(f"{pattern}/"))
            found = {name: path for name in names if (path := path_inside(root, name)).is_file()}
            if sum(path.stat().st_size for path in found.values()) > MAX_BYTES:
                raise SourceError(f"the files that match {pattern} are larger than {MAX_BYTES // 2**20} MiB")
            return {name: path.read_bytes() for name, path in found.items()}

        async with self.checkout(url, revision, access) as root:
            with _as_source_error():
                return await asyncio.to_thread(read, root)

    def _origin(self, source: Source, access: Access) -> Remote | ChartRef | Path:
        url = source.repo_url.strip()
        if source.chart:
            if access.enable_oci or "://" not in url:
                url = f"oci://{url.rpartition('://')[2]}"
            if not source.target_revision:
                raise UnsupportedSource(f"the chart {source.chart} needs a targetRevision: a version or a range")
            passes = access.pass_credentials or bool(source.helm and source.helm.pass_credentials)
            return ChartRef(url, source.chart, "", access._replace(pass_credentials=passes))
        if folder := self._folders.get(normalize_git_url(url)):
            return folder
        remote = checked_remote(url, access, allow_files=self.settings.allow_file_urls)
        if self.settings.offline:
            raise SourceError(f"there is no local checkout of {remote.url}")
        return remote

    async def _resolve(self, origin: Remote | ChartRef | Path, revision: str, max_age: float) -> str:
        if isinstance(origin, Path):
            return await self._folder_revisions.get(origin, max_age, lambda: asyncio.to_thread(_fingerprint, origin))
        if isinstance(origin, ChartRef):
            return await self.charts.resolve(origin._replace(version=revision), max_age)
        return await self._git.resolve(origin, revision, max_age)

    async def _pin(
        self, sources: Sequence[Source], revisions: Sequence[str], access_for: AccessFor, max_age: float
    ) -> list[_Pinned]:
        """Resolves each repository and revision once, so that a push cannot come between two sources."""
        resolved: dict[Hashable, str] = {}
        pinned = []
        for source, given in zip(sources, revisions, strict=True):
            origin, revision = self._origin(source, access_for(source.repo_url)), given or source.target_revision
            key = (normalize_git_url(source.repo_url), source.chart, revision or "HEAD")
            if key not in resolved:
                resolved[key] = await self._resolve(origin, revision, max_age)
            pinned.append(_Pinned(source, origin, resolved[key]))
        return pinned

    async def _root(self, pinned: _Pinned, stack: contextlib.AsyncExitStack) -> Path:
        """Its files, which stay until `stack` is closed."""
        if isinstance(pinned.origin, Path):
            return pinned.origin
        if isinstance(pinned.origin, Remote):
            kept = await self._git.checkout(pinned.origin, pinned.revision)
            stack.callback(lambda: kept)
            return kept.path
        folder = stack.enter_context(scratch())
        archive = await self.charts.place(pinned.origin._replace(version=pinned.revision), folder)
        await asyncio.to_thread(unpack, archive, folder / "unpacked")
        if len(charts := list(folder.glob("unpacked/*/Chart.yaml"))) != 1:
            raise SourceError("the download is not a chart archive")
        return charts[0].parent.resolve()

    async def _output(
        self, pinned: _Pinned, refs: Mapping[str, _Pinned], context: RenderContext, access_for: AccessFor, refresh: bool
    ) -> _Output:
        source = pinned.source
        if not (source.path or source.chart):
            return _Output()
        if refresh and isinstance(pinned.origin, Remote):
            self._git.forget(pinned.origin, pinned.revision)
        if source.chart:
            recipe = recipe_of(source, None, pinned.revision, context)
        else:
            async with contextlib.AsyncExitStack() as stack:
                _, recipe = _plan(source, await self._root(pinned, stack), pinned.revision, context)
        used = _used_refs(recipe, pinned, refs)
        options = (context.kustomize_options, context.helm_repositories, context.value_file_schemes)
        parameters = hashlib.sha256(recipe.model_dump_json().encode()).digest()
        key = (pinned[1:], source.path, parameters, options, *((name, each[1:]) for name, each in used.items()))

        async def render() -> _Output:
            async with contextlib.AsyncExitStack() as stack:
                root = await self._root(pinned, stack)
                roots = {name: await self._root(each, stack) for name, each in used.items()}
                folder = root if source.chart else path_inside(root, source.path)
                with _naming(source.chart or source.path):
                    output = self._outputs[key] = await self._render(recipe, root, folder, context, access_for, roots)
            return output

        output = None if refresh else self._outputs.get(key) or await self._shared.run(key, render)
        if output is None or any(access_for(url) != access for url, access in output.accesses):
            return await render()
        return output

    async def _render(
        self,
        recipe: Recipe,
        root: Path,
        folder: Path,
        context: RenderContext,
        access_for: AccessFor,
        refs: Mapping[str, Path],
    ) -> _Output:
        notes: list[str] = []
        accesses: dict[str, Access] = {}
        job = Job(self.programs, self.charts, root, folder, context, notes.append, refs=refs)
        job = replace(job, access_for=lambda url: accesses.setdefault(url, access_for(url)))
        documents = await render_recipe(job, recipe)

        def encode() -> _Output:
            manifests = [each.manifest for each in deduplicated(documents, notes.append)]
            digest = hashlib.sha256(json.dumps(manifests, sort_keys=True).encode()).hexdigest()
            return _Output(type(recipe).__name__, json.dumps(manifests), digest, tuple(notes), tuple(accesses.items()))

        return await asyncio.to_thread(encode)

    async def _run_helm(self, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> Path:
        return await self.programs.fetch(
            [locate(self.settings.helm), *arguments], folder, helm_environment(folder) | dict(env)
        )


async def render_recipe(job: Job, recipe: Recipe) -> list[Document]:
    if isinstance(recipe, Helm):
        return await render_helm(job, recipe)
    return await render_kustomize(job, recipe) if isinstance(recipe, Kustomize) else await render_directory(job, recipe)


def _plan(source: Source, root: Path, revision: str, context: RenderContext) -> tuple[Path, Recipe]:
    if not (folder := path_inside(root, source.path)).is_dir():
        raise SourceError(f"the path {source.path} does not exist, or is not a folder")
    return folder, recipe_of(with_overrides(source, root, folder, context), folder, revision, context)


def _refs_of(pinned: Sequence[_Pinned]) -> dict[str, _Pinned]:
    refs: dict[str, _Pinned] = {}
    for each in pinned:
        if each.source.ref and refs.setdefault(f"${each.source.ref}", each) is not each:
            raise UnsupportedSource(f"two sources have ref: {each.source.ref}")
    return refs


def _used_refs(recipe: Recipe, user: _Pinned, refs: Mapping[str, _Pinned]) -> dict[str, _Pinned]:
    paths = [*recipe.value_files, *(each.path for each in recipe.file_parameters)] if isinstance(recipe, Helm) else []
    used = {name: each for name, each in refs.items() if any(path.startswith(f"{name}/") for path in paths)}
    commits: dict[str, str] = {}
    for each in (user, *used.values()) if used else ():
        if commits.setdefault(normalize_git_url(each.source.repo_url), each.revision) != each.revision:
            url, _ = split_login(each.source.repo_url, Access())
            raise SourceError(f"a source refers to {url} at two commits")
    return used


def _combined(outputs: Sequence[_Output], revisions: list[str]) -> Rendered:
    latest: dict[Hashable, Manifest] = {}
    repeated: dict[Hashable, str] = {}
    for number, manifest in enumerate(each for output in outputs for each in json.loads(output.json)):
        key = key_of(manifest) if manifest["metadata"].get("name") else number
        if key in latest:
            repeated[key] = f"{key} appears more than once; the last one is used"
        latest[key] = manifest
    digest = hashlib.sha256(" ".join(each.digest for each in outputs).encode()).hexdigest()
    notes = [note for each in outputs for note in each.notes]
    return Rendered(
        list(latest.values()), revisions, [each.type for each in outputs], list(repeated.values()), notes, digest
    )


def _size_of(output: _Output) -> int:
    return min(_RENDERED_BYTES, len(output.json) + 1024)


def _files_below(root: Path) -> list[str]:
    found: list[str] = []
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        found += (Path(parent, name).relative_to(root).as_posix() for name in names)
    return sorted(found)


def _fingerprint(root: Path) -> str:
    """Stands in for a commit, for a folder that may have changes that are not committed."""
    if not root.is_dir():
        raise SourceError(f"the checkout {root} is not a folder")
    stats = ((name, (root / name).lstat()) for name in _files_below(root))
    return hashlib.sha256(repr([(name, s.st_size, s.st_ino, s.st_ctime_ns) for name, s in stats]).encode()).hexdigest()[
        :40
    ]


@contextlib.contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise type(error)(f"{source}: {error}") from None


@contextlib.contextmanager
def _as_source_error() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError) as error:  # a ValueError is text that no file name or argument can hold
        raise SourceError(str(error)) from None
