"""What can be told about an Application or a set from the files that it reads, with no render and no download."""

import bisect
import contextlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from kubebus.plan.git.repositories import THIS_REPOSITORY
from kubebus.plan.git.side import Side, folders_of
from kubebus.plan.mentions import workers_in
from kubebus_engine import InputError, Key, Manifest, RenderContext, Sources, dig, key_of
from kubebus_engine.core.argo_cd import git_generators, sources_of
from kubebus_engine.core.objects import maps_in
from kubebus_engine.sources.fetch.git_access import repository_id
from kubebus_engine.sources.plugins import Plugins
from kubebus_engine.sources.render.tree import EVERYTHING

_DOWNLOADS = {
    "Chart.yaml": re.compile(r"""repository["']?:\s*["']?(?:https?:|oci:|@|alias:)"""),
    "kustomization.y": re.compile(r"""^[^#\n]*(?:://|git@|-\s+["']?github\.com/|helmCharts)""", re.MULTILINE),
}


class Paths:
    """Some files. It tells at once whether a file or folder has any of them, or lies below one, as a link can."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._covering = self._files | {folder or EVERYTHING for each in self._files for folder in folders_of(each)}

    def meet(self, paths: Iterable[str]) -> bool:
        return any(each in self._covering or not self._files.isdisjoint(folders_of(each)) for each in paths)


class Footprints:
    """Of one side. `urls` are those of this repository."""

    def __init__(
        self, side: Side, sources: Sources, urls: Iterable[str], argo_cd_namespace: str, plugins: Plugins
    ) -> None:
        self._plugins = plugins
        self.side, self._sources, self._namespace = side, sources, argo_cd_namespace
        self._ids = set(map(repository_id, urls))
        self._reads: dict[Key, tuple[object, frozenset[str]]] = {}
        self._texts: dict[str, str] = {}

    def is_ours(self, url: object) -> bool:
        return repository_id(str(url)) in self._ids

    def has_stand_in(self, url: str) -> bool:
        return repository_id(url) in map(repository_id, self._sources.settings.checkouts)

    async def reads(self, application: Manifest) -> frozenset[str]:
        """The files and folders of this repository that its sources read, or look for."""
        key, spec = key_of(application), application.get("spec")
        if key not in self._reads or self._reads[key][0] != spec:
            namespace, project = dig(spec, "destination", "namespace", default=""), dig(spec, "project", default="")
            names = [key.name, *[f"{key.namespace}_{key.name}"] * (key.namespace != self._namespace)]
            found: set[str] = set()
            for name in names:  # which of the two it has depends on Argo CD's settings
                context = RenderContext(key.name, name, str(namespace), str(project), plugins=self._plugins)
                reads = await self._sources.reads(sources_of(spec), context)
                found.update(*(paths for url, paths in reads.paths.items() if url in self._ids))
            self._reads[key] = spec, frozenset(found)
        return self._reads[key][1]

    async def own_paths(self, root: Manifest) -> frozenset[str]:
        """As `reads`, but for a set or a broken source, which may read anything, only the folders that it names."""
        if root["kind"] == "Application" and EVERYTHING not in (reads := await self.reads(root)):
            return reads
        return self._named(root)

    async def claims(self, root: Manifest) -> frozenset[str]:
        """What it reads, or would read if it were not pinned."""
        return await self.own_paths(root) or self._named(root)

    def reads_other_repository(self, root: Manifest) -> bool:
        """A folder there may hold anything, such as Applications of this repository."""
        sources = sources_of(dig(root, "spec", "template", "spec") or root.get("spec"))
        return any(each.get("path") and not self.is_ours(each.get("repoURL")) for each in sources)

    async def may_give_roots(self, application: Manifest) -> bool:
        """Or Argo CD's settings. For a source that is pinned, today's files stand in for those of its revision."""
        spec = application.get("spec")
        if any(workers_in(json.dumps(each["helm"])) for each in sources_of(spec) if each.get("helm")):
            return True
        return self.mentions.meet(await self.claims(application))

    async def may_deploy(self, application: Manifest, keys: Iterable[Key]) -> bool:
        """Whether it can be rendered with no download, and its files look as if they give one of these objects."""
        spec, name = application.get("spec"), key_of(application).name
        if not all(self.is_ours(each.get("repoURL")) and not each.get("chart") for each in sources_of(spec)):
            return False
        files = list(self.files_in(await self.claims(application)))
        text, namespace = "\n".join([json.dumps(spec), *map(self.text, files)]), dig(spec, "destination", "namespace")

        def fits(key: Key) -> bool:
            is_named = key.namespace in text and (key.name in text or name in key.name)
            has_kind = key.kind in text or f"{key.kind[:1].lower()}{key.kind[1:]}Generator" in text
            return (is_named or key.namespace == namespace) and has_kind

        return any(map(fits, keys)) and not self.downloads(files)

    def downloads(self, paths: Iterable[str]) -> bool:
        """Whether a chart or a kustomization among these builds on something from elsewhere."""
        files = self.files_in(paths)
        return any(each.search(self.text(file)) for file in files for part, each in _DOWNLOADS.items() if part in file)

    async def folder_reads(self, folder: str) -> frozenset[str]:
        """Empty if the folder is broken."""
        reads = await self._sources.reads([_own_source(folder)], RenderContext())
        return frozenset[str]().union(*(each for each in reads.paths.values() if EVERYTHING not in each))

    async def render(self, folder: str) -> list[Manifest]:
        return (await self._sources.render([_own_source(folder)], RenderContext())).manifests

    def _named(self, root: Manifest) -> frozenset[str]:
        return frozenset(path for source, path in named_paths(root) if self.is_ours(source.get("repoURL")))

    @cached_property
    def mentions(self) -> Paths:
        return Paths(self.side.mentions())

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.side.tree.regular_files())

    def files_in(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            bounds = [("", "\U0010ffff")] if path == EVERYTHING else [(path, f"{path}\0"), (f"{path}/", f"{path}0")]
            for first, last in bounds:
                yield from self._sorted[
                    bisect.bisect_left(self._sorted, first) : bisect.bisect_left(self._sorted, last)
                ]

    def text(self, file: str) -> str:
        if file not in self._texts:
            self._texts[file] = ""
            with contextlib.suppress(InputError):
                self._texts[file] = self.side.read(file)
        return self._texts[file]


def _own_source(folder: str) -> Manifest:
    return {"repoURL": THIS_REPOSITORY, "path": folder or "."}


def named_paths(root: Manifest) -> Iterator[tuple[Manifest, str]]:
    """Each source and git generator, with each path that it spells out, up to the first wildcard or template."""
    for source in (
        *sources_of(dig(root, "spec", "template", "spec") or root.get("spec")),
        *git_generators(root.get("spec")),
    ):
        files = dig(source, "helm", "valueFiles")
        names = ["", *map(str, files if isinstance(files, list) else ())] if source.get("path") else []
        patterns = [each for field in ("directories", "files") for each in maps_in(source.get(field))]
        paths = [posixpath.join(str(source["path"]), name) for name in names]
        for path in paths + [str(each.get("path")) for each in patterns if not each.get("exclude")]:
            start, *rest = re.split(r"[{*?\[]", path, maxsplit=1)
            if fixed := start.rpartition("/")[0] if rest else start:
                yield source, posixpath.normpath(fixed).lstrip("/")
