"""From Argo CD's `source` blocks to manifests. A source is rendered again only when something that it reads changes."""

import asyncio
import contextlib
import copy
import math
import os
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubebus_engine.core.errors import InputError, RepositoryUnavailable, SourceError, UnsupportedSource
from kubebus_engine.core.globs import matches_doublestar
from kubebus_engine.core.objects import Manifest
from kubebus_engine.manifests.yaml_load import MAX_BYTES
from kubebus_engine.sources.access import Access, AccessFor, anonymous
from kubebus_engine.sources.fetch.archives import check_links, entries_below, path_inside
from kubebus_engine.sources.fetch.artifacts import Artifact, Artifacts
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_engine.sources.fetch.repositories import Pinned, Repositories
from kubebus_engine.sources.render.kustomization import remote_base
from kubebus_engine.sources.render.lookups import LookUp
from kubebus_engine.sources.render.plans import Plan, plan_for
from kubebus_engine.sources.render.tree import EVERYTHING, Reads
from kubebus_engine.sources.rendered import Output, Rendered, combined
from kubebus_engine.sources.renderer import Renderer, Request
from kubebus_engine.sources.settings import Checkout, Programs, SourceSettings
from kubebus_engine.sources.spec import RenderContext, Source, parse_source, parse_sources


class Sources:
    """Holds the caches, so a process needs one. It raises only SourceError, and with `patience` StillConnecting."""

    def __init__(self, settings: SourceSettings | None = None) -> None:
        self.settings = settings or SourceSettings()
        self.programs = Programs(self.settings)
        self._renderer = Renderer(self.programs, Repositories(self.programs))
        self.charts = self._repositories.charts
        self.artifacts = Artifacts(max(1, self.settings.cache_mib // 4))

    def at(self, checkouts: Mapping[str, Path | Checkout]) -> "Sources":
        """The same caches, with other local files: the second side of a comparison."""
        other = copy.copy(self)
        other.settings, other._renderer = replace(self.settings, checkouts=checkouts), self._renderer.at(checkouts)
        return other

    @property
    def _repositories(self) -> Repositories:
        return self._renderer.repositories

    async def resolve(self, block: Mapping[str, Any], access: Access = Access(), max_age: float = 0) -> str:
        """The commit or the chart version. A look at the repository that is `max_age` seconds old will do."""
        source = parse_source(block)
        with _as_source_error():
            return (await self._repositories.pin(source, source.target_revision, access, max_age)).revision

    async def render(
        self,
        blocks: Sequence[Mapping[str, Any]],
        context: RenderContext,
        access_for: AccessFor = anonymous,
        *,
        revisions: Sequence[str] | None = None,
        max_age: float = 0,
        refresh: bool = False,
        look_up: LookUp | None = None,
    ) -> Rendered:
        """`revisions` replace each block's `targetRevision`. With `refresh`, nothing is taken from a cache.

        `look_up` answers helm's `lookup`. It is asked at every call, and whatever it raises is passed on.
        """
        sources, pinned = parse_sources(blocks), None
        if revisions and len(revisions) != len(sources):
            raise UnsupportedSource("there must be one revision for each source")
        with _as_source_error():
            try:
                pinned = await self._pin(sources, revisions, access_for, 0 if refresh else max_age)
                return await self._render_all(sources, Request(pinned, context, access_for, refresh, look_up))
            except (SourceError, InputError) as error:
                if isinstance(error, RepositoryUnavailable) and pinned is None:
                    raise
                # The fault may have been mended since that look, so only the latest commit's is reported.
                if not max_age or refresh or (latest := await self._pin(sources, revisions, access_for, 0)) == pinned:
                    raise
            return await self._render_all(sources, Request(latest, context, access_for, refresh, look_up))

    async def reads(self, blocks: Sequence[Mapping[str, Any]], context: RenderContext) -> Reads:
        """What `render` would read of the `checkouts`, where they are not pinned. It renders and downloads nothing.

        Where that cannot be told, as for a source that is broken, it is all of the repository.
        """
        try:
            sources = parse_sources(blocks)
            async with contextlib.AsyncExitStack() as stack:
                trees, reads = {}, []
                for number, source in enumerate(sources):
                    if not source.chart and (
                        pinned := await self._repositories.pin_local(source.repo_url, source.target_revision)
                    ):
                        trees[number] = await self._renderer.tree(pinned, stack)
                for number, source in enumerate(sources):
                    if source.path and context.plugins.discoverable and not source.built_in_type:
                        reads.append((source.repo_url, {EVERYTHING}))  # only running a plugin would tell
                    if source.chart or (source.path and number in trees):
                        reads += await self._read_by(plan_for(sources, number, trees, "", context))
                    elif source.path:  # its override files, which are not here, may name any file of a `ref`
                        reads += [(each.repo_url, {EVERYTHING}) for each in sources if each.ref and each != source]
                return Reads.of(reads)
        except (SourceError, InputError, OSError, ValueError):
            return Reads.of((str(block.get("repoURL")), {EVERYTHING}) for block in blocks)

    async def render_folder(self, root: Path | Artifact, block: Mapping[str, Any], context: RenderContext) -> Rendered:
        """Renders a folder that is here already. `block` needs no `repoURL`, and even an empty one of `helm`,
        `kustomize` or `directory` decides its type."""
        pinned = Pinned(root.resolve(), "") if isinstance(root, Path) else Pinned(root.folder, root.digest)
        with _as_source_error():
            tree = await self._renderer.tree(pinned, contextlib.AsyncExitStack())
            if isinstance(root, Path):
                await asyncio.to_thread(check_links, tree.root)
            plan = await asyncio.to_thread(plan_for, [parse_source(block, drop_empty=False)], 0, {0: tree}, "", context)
            return combined(
                [await self._renderer.output(plan, Request([pinned], context))], [""], Reads.of(plan.reads())
            )

    async def patched(
        self, objects: list[Manifest], patches: list[Manifest], *, in_order: bool = False
    ) -> list[Manifest]:
        """With kustomize's `patches` applied. Unless `in_order`, kustomize sorts the objects by kind."""
        return await self._renderer.patched(objects, patches, in_order) if objects and patches else objects

    @contextlib.asynccontextmanager
    async def checkout(self, url: str, revision: str, access: Access = Access()) -> AsyncIterator[Path]:
        """The files of a git revision, to be read only."""
        async with contextlib.AsyncExitStack() as stack:
            with _as_source_error():
                pinned = await self._repositories.pin(parse_source({"repoURL": url}), revision, access, 0)
                root = await self._repositories.root(pinned, stack)
            yield root

    async def directories(
        self, url: str, revision: str, access: Access = Access(), *, hidden: bool = False
    ) -> list[str]:
        """Every folder, as sorted relative paths."""

        def walk(root: Path) -> Iterator[str]:
            for parent, folders, _ in os.walk(root):
                wanted = (name for name in folders if name != ".git" and (hidden or name[0] != "."))
                folders[:] = [name for name in wanted if not Path(parent, name).is_symlink()]
                yield from (Path(parent, name).relative_to(root).as_posix() for name in folders)

        async with self.checkout(url, revision, access) as root:
            return await asyncio.to_thread(sorted, walk(root))

    async def files(
        self, url: str, revision: str, access: Access, pattern: str, *, doublestar: bool = False
    ) -> dict[str, bytes]:
        """By sorted relative path. `pattern` is a git pathspec, where `*` crosses `/`, unless `doublestar`."""

        def matching(root: Path) -> list[str]:
            names = (os.path.relpath(each.path, root) for each in entries_below(root))
            return [name for name in names if matches_doublestar(os.path.normpath(pattern).lstrip("/"), name)]

        def read(root: Path, names: list[str]) -> dict[str, bytes]:
            found = {name: path for name in sorted(names) if (path := path_inside(root, name)).is_file()}
            if sum(path.stat().st_size for path in found.values()) > MAX_BYTES:
                raise SourceError(f"the files that match {pattern} are larger than {MAX_BYTES // 2**20} MiB")
            return {name: path.read_bytes() for name, path in found.items()}

        async with self.checkout(url, revision, access) as root:
            with _as_source_error():
                git = self._repositories.git
                listing = asyncio.to_thread(matching, root) if doublestar else git.list_files(root, pattern)
                return await asyncio.to_thread(read, root, await listing)

    async def _pin(
        self, sources: Sequence[Source], revisions: Sequence[str] | None, access_for: AccessFor, max_age: float
    ) -> list[Pinned]:
        """Resolves each repository and revision once, so that a push cannot come between two sources."""
        resolved: dict[Hashable, str] = {}
        pinned = []
        for source, given in zip(sources, revisions or [""] * len(sources), strict=True):
            revision = given or source.target_revision
            key = (normalize_git_url(source.repo_url), source.chart, source.tag_prefix, revision or "HEAD")
            age = math.inf if key in resolved else max_age
            pinned.append(
                await self._repositories.pin(source, resolved.get(key, revision), access_for(source.repo_url), age)
            )
            resolved[key] = pinned[-1].revision
        return pinned

    async def _read_by(self, plan: Plan) -> list[tuple[str, set[str]]]:
        """A remote base may lie in a repository that is here, even in the source's own."""
        bases = filter(None, (remote_base(entry, plan.source.repo_url) for entry in plan.remote))
        return plan.reads() + [
            (each.url, {EVERYTHING}) for each in bases if await self._repositories.pin_local(each.url, each.revision)
        ]

    async def _render_all(self, sources: list[Source], request: Request) -> Rendered:
        pinned, context, _, refresh, _ = request
        outputs, reads, gaps = [Output()] * len(sources), [], []
        async with contextlib.AsyncExitStack() as stack:
            in_git = {number: pinned[number] for number, source in enumerate(sources) if not source.chart}
            opened = {
                each: await self._renderer.tree(each, stack, again=refresh) for each in dict.fromkeys(in_git.values())
            }
            trees = {number: opened[each] for number, each in in_git.items()}
            for number, source in enumerate(sources):
                if source.path or source.chart:
                    plan = await self._renderer.plugin_plan(sources, number, pinned[number], context)
                    revision = pinned[number].revision
                    plan = plan or await asyncio.to_thread(plan_for, sources, number, trees, revision, context)
                    outputs[number] = output = await self._renderer.output(plan, request)
                    reads += await self._read_by(plan)
                    is_empty = output.type in ("Directory", "Plugin") and output.json == "[]"
                    if is_empty and not source.ref and len(sources) > 1:
                        gaps.append(
                            f"the source with the path {source.path} has no objects; remove it if that is meant"
                        )
        return combined(outputs, [each.revision for each in pinned], Reads.of(reads), gaps)


@contextlib.contextmanager
def _as_source_error() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError) as error:  # a ValueError is text that no file name or argument can hold
        raise SourceError(str(error)) from None
