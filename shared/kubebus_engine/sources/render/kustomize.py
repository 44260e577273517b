"""Builds a kustomization. Edits and remote bases go into a private copy, so kustomize is given no credentials."""

import asyncio
import contextlib
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubebus_engine.core.errors import EngineError, RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.redaction import redact
from kubebus_engine.core.urls import without_login
from kubebus_engine.manifests.files import Document
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.sources.confinement import can_confine_files
from kubebus_engine.sources.fetch.charts import helm_environment
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.kustomization import (
    FOLDER_FIELDS,
    Kustomization,
    entries_of,
    follow,
    kustomization_in,
    remote_base,
    secret_texts,
    top_kustomization,
)
from kubebus_engine.sources.render.repeats import repeated
from kubebus_engine.sources.render.tree import Inputs, Tree
from kubebus_engine.sources.settings import Programs
from kubebus_engine.sources.spec import Kustomize, RenderContext, plain_version

UNRESTRICTED = "--load-restrictor=LoadRestrictionsNone"
_OPTIONS = (
    "--enable-helm",
    UNRESTRICTED,
    "--load-restrictor=LoadRestrictionsRootOnly",
    "--reorder=legacy",
    "--reorder=none",
)
# kustomize before 5.8.1 insists that `helm version` says 3, although it works with Helm 4.
_HELM_WRAPPER = '#!/bin/sh\n[ "$1" = version ] && exec echo v3.19.0\nexec {helm} "$@"\n'
_MOST_REMOTE_BASES = 100


async def render_kustomize(job: Job, recipe: Kustomize) -> list[Document]:
    trusted, options = job.programs.settings.trusted, _build_options(job.context)
    if UNRESTRICTED in options and not (trusted or can_confine_files()):
        raise UnsupportedSource(f"the kustomize option {UNRESTRICTED} needs a kernel with Landlock (Linux 5.13)")
    with scratch() as folder:
        reads, build = [job.root], _Build(job, folder)
        if "--enable-helm" in options:
            reads.append(Path(helm := await job.programs.locate("helm")).resolve())
            (folder / "helm").write_text(_HELM_WRAPPER.format(helm=shlex.quote(helm)))
            (folder / "helm").chmod(0o700)
            options += [f"--helm-command={folder / 'helm'}", *(f"--helm-api-versions={v}" for v in recipe.api_versions)]
            options += [f"--helm-kube-version={plain_version(recipe.kube_version)}"] if recipe.kube_version else []
        target = job.folder if trusted else await build.prepare(job.tree, job.path, recipe)

        async def run(env: Mapping[str, str]) -> list[Document]:
            try:
                output = await run_kustomize(job.programs, target, folder, options, env, reads)
            except RunFailed as error:
                if trusted:
                    with contextlib.suppress(EngineError):
                        build.follow(Inputs(job.tree), job.path, recipe)
                raise job.failure("kustomize", type(error)(redact(str(error), build.secrets))) from None
            return await asyncio.to_thread(job.parse_output, "kustomize", output)

        documents = await run({})
        if build.has_charts or (trusted and "--enable-helm" in options):
            job.repeats.extend(await repeated(run, [target] if trusted else folder.glob("*copy"), folder))
        return documents


async def run_kustomize(
    programs: Programs,
    target: Path,
    folder: Path,
    options: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    reads: Sequence[Path] = (),
) -> Path:
    """Returns the file in `folder` that holds its output."""
    alone = not shutil.which(programs.settings.kubectl) and shutil.which("kustomize")
    command = [alone, "build"] if alone else [await programs.locate("kubectl"), "kustomize"]
    git = {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    # The user's own kustomization may have private remote bases, which need the user's own git settings.
    base = os.environ if programs.settings.trusted else helm_environment(folder) | git
    return await programs.render([*command, *options, "--", str(target)], folder, {**base, **(env or {})}, reads)


def kustomize_inputs(tree: Tree, path: str, recipe: Kustomize, context: RenderContext) -> Inputs:
    inputs = Inputs(tree)
    follow(inputs, path, top_kustomization(inputs, path, recipe), unrestricted=UNRESTRICTED in _build_options(context))
    return inputs


def _build_options(context: RenderContext) -> list[str]:
    text = " ".join(context.kustomize_options.split()).replace("--enable-helm=true", "--enable-helm")
    options = text.replace("--load-restrictor ", "--load-restrictor=").replace("--reorder ", "--reorder=").split()
    if refused := [each for each in options if each not in _OPTIONS]:
        raise UnsupportedSource(f"the kustomize option {refused[0]} is not supported")
    return options


class _Build:
    def __init__(self, job: Job, folder: Path) -> None:
        self.has_charts = False
        self.secrets: list[str] = []
        self._job, self._folder = job, folder
        self._remote_bases = 0

    def follow(self, inputs: Inputs, path: str, recipe: Kustomize) -> dict[str, Kustomization]:
        unrestricted = UNRESTRICTED in _build_options(self._job.context)
        found = follow(inputs, path, top_kustomization(inputs, path, recipe), unrestricted=unrestricted)
        self.secrets += secret_texts(inputs.tree, found)
        return found

    async def prepare(self, tree: Tree, path: str, recipe: Kustomize, name: str = "copy") -> Path:
        """Returns the folder to build: the original if that will do, and else one in a copy of what is read."""
        job, inputs, copy = self._job, Inputs(tree), self._folder / name
        found = await asyncio.to_thread(self.follow, inputs, path, recipe)
        entries = [each for one in found.values() for each in entries_of(one.content) if each in inputs.remote]
        if entries and not job.context.remote_bases:
            shown = without_login(entries[0])
            raise UnsupportedSource(f"{shown} is not among the source's files, and remote bases are not supported")
        # kustomize saves charts beside any kustomization that names them.
        fields = ("helmCharts", "helmChartInflationGenerator", "generators")
        charts = "--enable-helm" in job.context.kustomize_options and any(
            one.content.get(field) for one in found.values() for field in fields
        )
        if charts:
            inputs.require_good_links()  # helm follows them
            self.has_charts = True
        bases = {each: place for each in dict.fromkeys(entries) if (place := await self._fetch(each))}
        if name == "copy" and not (charts or bases) and found[path] == tree.once(kustomization_in, path):
            return tree.root / path
        await asyncio.to_thread(tree.copy, inputs.paths, copy)
        for folder, (file, content) in found.items():
            content = dict(content)
            for field in (each for each in FOLDER_FIELDS if bases and isinstance(content.get(each), list)):
                content[field] = [
                    os.path.relpath(bases[str(each)], copy / folder) if str(each) in bases else each
                    for each in content[field]
                ]
            if (file, content) != tree.once(kustomization_in, folder):
                (copy / folder / file).unlink()
                (copy / folder / file).write_text(dump_json_as_yaml(content), encoding="utf-8")
        return copy / path

    async def _fetch(self, entry: str) -> Path | None:
        if not (self._job.fetch_base and (base := remote_base(entry, self._job.url))):
            return None
        self._remote_bases += 1
        if (number := self._remote_bases) > _MOST_REMOTE_BASES:
            raise SourceError(f"there are more than {_MOST_REMOTE_BASES} remote bases; do two build on each other?")
        tree = await self._job.fetch_base(base.url, base.revision)
        if tree.once(kustomization_in, path := tree.resolve(base.path)[0]) is None:
            raise SourceError(f"the remote base {without_login(entry)} has no kustomization.yaml")
        return await self.prepare(tree, path, Kustomize(), f"base-{number}-copy")
