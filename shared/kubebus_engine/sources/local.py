"""Paths on this machine, as the commands take them: files, folders, charts and kustomizations."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubebus_engine.core.errors import EngineError, InputError, Warn
from kubebus_engine.core.objects import Key, Manifest
from kubebus_engine.manifests.files import SUFFIXES, Document, deduplicated, files_below, parse_text, read_path
from kubebus_engine.manifests.volatile import Volatile, find_volatile
from kubebus_engine.manifests.yaml_load import one_alias_limit
from kubebus_engine.sources.render.dependencies import chart_inputs
from kubebus_engine.sources.render.directory import read_if_manifests
from kubebus_engine.sources.render.helm import render_helm
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.jsonnet import render_jsonnet
from kubebus_engine.sources.render.kustomize import kustomize_inputs, render_kustomize
from kubebus_engine.sources.render.selection import Selection
from kubebus_engine.sources.render.tree import Tree
from kubebus_engine.sources.settings import SourceSettings
from kubebus_engine.sources.sources import Sources
from kubebus_engine.sources.spec import KUSTOMIZATION_FILES, Helm, Jsonnet, Kustomize, Parameter, RenderContext, type_of

_MARKERS = ("Chart.yaml", *KUSTOMIZATION_FILES)
_log = logging.getLogger("kubebus_engine.manifests")


@dataclass(frozen=True)
class PathOptions:
    """`include`, `exclude` and `recurse` are for folders of manifests. `values` and `parameters` are for charts."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    recurse: bool = True
    values: Sequence[str] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)


async def _no_cluster() -> RenderContext:
    return RenderContext()


class LocalPaths:
    """`context` is called only for a chart, which needs a release name, a namespace and the cluster's versions."""

    def __init__(
        self,
        paths: Sequence[str],
        options: PathOptions | None = None,
        context: Callable[[], Awaitable[RenderContext]] = _no_cluster,
        warn: Warn = _log.warning,
    ) -> None:
        self._paths = [str(Path(path).parent) if Path(path).name in _MARKERS else path for path in paths]
        self._options, self._context, self._warn = options or PathOptions(), context, warn
        self._sources = Sources(SourceSettings(trusted=True, command=True))
        self.volatile = Volatile()  # of the last `read`
        self.withheld: dict[Key, str] = {}  # the same: objects that a typo in `include` may have left out

    async def read(self) -> list[Manifest]:
        """Raises InputError or SourceError. Nothing that may hold objects is skipped."""
        if (self._options.values or self._options.parameters) and "Helm" not in map(_type_of, self._paths):
            raise InputError("values and parameters are for a chart, and no path is a folder with a Chart.yaml")
        values: list[object] = []
        self.withheld = {}
        try:
            with one_alias_limit():
                rendered = [await self._renders(path, values) for path in self._paths]
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", str(error.filename)) from None

        def compare() -> tuple[list[Manifest], Volatile]:
            renders = []
            for turn in range(max(map(len, rendered), default=1)):
                documents = [document for each in rendered for document in each[min(turn, len(each) - 1)]]
                renders.append([each.manifest for each in deduplicated(documents, _log.debug if turn else self._warn)])
            return find_volatile(renders, values)

        manifests, self.volatile = await asyncio.to_thread(compare)
        return manifests

    def fingerprint(self) -> list[object]:
        """Changes whenever `read` might give something else."""
        try:
            files = [*map(Path, self._options.values), *(file for path in self._paths for file in self._inputs(path))]
            stats = [(file, file.stat()) for file in files]
        except (OSError, EngineError) as error:
            return [str(error)]
        return [(file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]

    async def _renders(self, path: str, values: list[object]) -> list[list[Document]]:
        job = self._job(path if _type_of(path) else str(Path(path).resolve().parent))
        documents = await self._documents(path, job)
        values += job.values
        return [documents, *job.repeats]

    async def _documents(self, path: str, job: Job) -> list[Document]:
        match _type_of(path):
            case "Helm":
                context = await self._context()
                recipe = Helm(
                    releaseName=context.name,
                    namespace=context.namespace,
                    kubeVersion=context.kube_version,
                    apiVersions=list(context.api_versions),
                    valueFiles=[str(Path(file).resolve()) for file in self._options.values],
                    parameters=[Parameter(name=name, value=value) for name, value in self._options.parameters.items()],
                )
                return await render_helm(job, recipe)
            case "Kustomize":
                return await render_kustomize(job, Kustomize())
            case "Directory":
                plain, programs = await asyncio.to_thread(self._read_folder, Path(path))
                return plain + await render_jsonnet(job, Jsonnet(), programs)
        if path.endswith(".jsonnet"):
            return await render_jsonnet(job, Jsonnet(), [Path(path).resolve(strict=True)])
        return await asyncio.to_thread(lambda: parse_text(*read_path(path), self._warn))

    def _read_folder(self, folder: Path) -> tuple[list[Document], list[Path]]:
        """The objects in its plain files, and its jsonnet programs."""
        documents, programs = [], []
        files = list(files_below(folder, recurse=self._options.recurse))
        selection = Selection(folder, files, self._options.include, self._options.exclude)
        self.withheld |= selection.withheld()
        for file in selection.files:
            if file.name in _MARKERS:
                what = "chart" if file.name == "Chart.yaml" else "kustomization"
                advice = "give it as a path of its own, or leave it out with --exclude or --no-recurse"
                raise InputError(f"is a {what} inside a folder of manifests; {advice}", str(file.parent))
            if file.suffix == ".jsonnet":
                programs.append(file.resolve())
            elif file.suffix.lower() in SUFFIXES:
                documents += read_if_manifests(file, str(file), self._warn, must_parse=True)
        return documents, programs

    def _inputs(self, path: str) -> Iterator[Path]:
        if (kind := _type_of(path)) is None:
            yield Path(path)
        elif kind == "Directory":
            suffixes = (*SUFFIXES, ".jsonnet", ".libsonnet")
            yield from (file for file in files_below(Path(path)) if file.suffix.lower() in suffixes)
        else:
            job = self._job(path)
            if kind == "Helm":
                read = chart_inputs(job.tree, job.path)
            else:
                read = kustomize_inputs(job.tree, job.path, Kustomize(), job.context)
            for each in (job.root / name for name in sorted(read.paths)):
                yield from filter(Path.exists, files_below(each) if each.is_dir() else [each])

    def _job(self, path: str) -> Job:
        folder = Path(path).resolve()
        tree, below = Tree(Path(folder.anchor)), str(folder.relative_to(folder.anchor))
        return Job(self._sources.programs, self._sources.charts, tree, below, RenderContext(), self._warn)


def _type_of(path: str) -> str | None:
    """None for a file, and for standard input."""
    return type_of(Path(path)).__name__ if path != "-" and Path(path).is_dir() else None
