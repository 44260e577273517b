"""`helm template`. Dependencies and value files are fetched beforehand, so helm itself is given no credentials."""

import asyncio
import contextlib
import json
import os
import re
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path

from kubebus_engine.core.errors import InputError, RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.globs import matches_doublestar
from kubebus_engine.manifests.files import Document, read_text
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.fetch.archives import entries_below
from kubebus_engine.sources.fetch.charts import helm_environment
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.dependencies import chart_inputs, with_dependencies
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.lookups import serving
from kubebus_engine.sources.render.repeats import repeated
from kubebus_engine.sources.render.tree import Inputs, Tree
from kubebus_engine.sources.spec import Helm, is_ref, plain_version

_OUTPUT_FOLDER = "rendered"


async def render_helm(job: Job, recipe: Helm) -> list[Document]:
    if not (job.folder / "Chart.yaml").is_file():
        raise SourceError("there is no Chart.yaml")
    inputs = await asyncio.to_thread(chart_inputs, job.tree, job.path)
    inputs.require_good_links()
    async with contextlib.AsyncExitStack() as stack:
        folder = stack.enter_context(scratch())
        flags = [*_option_flags(recipe), *await _value_flags(job, recipe, folder)]
        chart = await with_dependencies(job, inputs, folder)
        flags += await stack.enter_async_context(_lookup_flags(job, recipe, folder))
        command = [await job.programs.locate("helm"), "template", *flags, "--", recipe.release_name or "release-name"]

        async def run(env: Mapping[str, str]) -> list[Document]:
            try:
                output = await job.programs.render(
                    [*command, str(chart)], folder, {**helm_environment(folder), **env}, [job.root]
                )
            except RunFailed as error:
                raise job.failure("helm template", error) from None
            if job.lookups:
                await asyncio.to_thread(_gather, folder / _OUTPUT_FOLDER, output)
            return await asyncio.to_thread(job.parse_output, "helm template", output)

        documents = await run({})
        if job.lookups and not job.lookups.is_complete:
            return []
        (folder / "values-set").write_text("\n".join(flags), encoding="utf-8")  # a value may be a template too
        texts = [
            *(job.root / each for each in inputs.paths),
            *chart.glob("charts/dependency-*"),
            *folder.glob("values-*"),
        ]
        job.repeats.extend(await repeated(run, texts, folder))
        if job.repeats:
            job.values.append({each.name: each.value for each in recipe.parameters})
            for file in (*folder.glob("values-*.yaml"), job.folder / "values.yaml"):
                with contextlib.suppress(InputError, OSError):
                    job.values.append(await asyncio.to_thread(load_yaml, read_text(file, file.name)))
        return documents


@contextlib.asynccontextmanager
async def _lookup_flags(job: Job, recipe: Helm, folder: Path) -> AsyncIterator[list[str]]:
    """With `--output-dir`, helm does not go on to check its objects against the server. That is the sync's job."""
    if job.lookups is None:
        yield []
        return
    api_versions = [*job.context.api_versions, *recipe.api_versions]
    async with serving(job.lookups, plain_version(recipe.kube_version), api_versions) as kubeconfig:
        (file := Path(helm_environment(folder)["KUBECONFIG"])).touch(0o600)
        file.write_text(json.dumps(kubeconfig), encoding="utf-8")
        yield ["--dry-run=server", f"--output-dir={folder / _OUTPUT_FOLDER}"]


def _gather(rendered: Path, output: Path) -> None:
    """Moves the files of `--output-dir` into one. Each starts with a document separator."""
    with output.open("wb") as stream:
        for file in entries_below(rendered, without=""):
            stream.write(Path(file).read_bytes())
    shutil.rmtree(rendered, ignore_errors=True)


def helm_inputs(tree: Tree | None, path: str, recipe: Helm, refs: Mapping[str, Inputs]) -> Inputs | None:
    """Adds to `refs` too. `tree` is None for a chart from a repository."""
    own = chart_inputs(tree, path) if tree else None
    for name in recipe.files:
        ref, start, relative = _anchored(name, path)
        if "://" not in name and (inputs := refs.get(ref) if ref else own):
            inputs.add(_split_glob(relative)[0] if name in recipe.value_files else relative, start)
    return own


def _option_flags(recipe: Helm) -> Iterator[str]:
    yield f"--namespace={recipe.namespace or 'default'}"
    if recipe.kube_version:
        yield f"--kube-version={plain_version(recipe.kube_version)}"
    yield from (f"--api-versions={each}" for each in recipe.api_versions)
    switches = {
        "--include-crds": not recipe.skip_crds,
        "--skip-tests": recipe.skip_tests,
        "--skip-schema-validation": recipe.skip_schema_validation,
    }
    yield from (flag for flag, is_on in switches.items() if is_on)


async def _value_flags(job: Job, recipe: Helm, folder: Path) -> list[str]:
    """Files are copied under plain names, because helm would split a path at a comma."""
    flags: list[str] = []

    async def copied(original: Path | str) -> Path:
        copy = folder / f"values-{len(flags)}.yaml"
        if isinstance(original, str):
            copy.write_bytes(await job.charts.values_at(original))
        else:
            shutil.copyfile(original, copy)
        return copy

    for file in dict.fromkeys(_value_files(job, recipe)):  # as in Argo CD, a repeated file counts where it is first
        flags.append(f"--values={await copied(file)}")
    if inline := recipe.values if recipe.values_object is None else dump_json_as_yaml(recipe.values_object):
        (folder / "values-inline.yaml").write_text(inline, encoding="utf-8")
        flags.append(f"--values={folder / 'values-inline.yaml'}")
    for each in {(each.name, each.force_string): each for each in recipe.parameters}.values():
        is_list = each.value.startswith("{") and each.value.endswith("}")
        value = each.value if is_list else re.sub(r"(?<!\\),", r"\\,", each.value)
        flags.append(f"--set{'-string' * each.force_string}={each.name}={value}")
    for parameter in recipe.file_parameters:
        if re.search("[=,]", parameter.name):  # helm would take what follows for another file
            raise UnsupportedSource(f"the file parameter's name {parameter.name} must hold no = and no comma")
        if isinstance(found := _located(job, parameter.path), Path) and not found.is_file():
            raise SourceError(f"the file {parameter.path} of the parameter {parameter.name} does not exist")
        flags.append(f"--set-file={parameter.name}={await copied(found)}")
    return flags


def _value_files(job: Job, recipe: Helm) -> Iterator[Path | str]:
    patterns = {name for name in recipe.value_files if "://" not in name and _split_glob(name)[1]}
    explicit = {name: _located(job, name) for name in recipe.value_files if name not in patterns}
    for name in recipe.value_files:
        found = _matching(job, name) if name in patterns else [explicit[name]]
        found = [each for each in found if isinstance(each, str) or each.is_file()]
        if not (found or recipe.ignore_missing_value_files):
            raise SourceError(f"the values file {name} does not exist")
        yield from (each for each in found if name not in patterns or each not in explicit.values())


def _matching(job: Job, name: str) -> list[Path | str]:
    """In the order of Go's doublestar: a folder's own files come before those of its subfolders."""
    fixed, pattern = _split_glob(name)

    def below(prefix: str, links: int) -> Iterator[str]:
        folder = str(_located(job, fixed + prefix))
        for entry in entries_below(folder):
            yield (relative := prefix + os.path.relpath(entry.path, folder))
            if links and entry.is_dir():
                yield from below(f"{relative}/", links - 1)

    names = [each for each in below("", links=2) if matches_doublestar(pattern, each)]
    return [_located(job, fixed + each) for each in sorted(names, key=lambda each: (each.split("/")[:-1], each))]


def _split_glob(path: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the rest. The rest is empty if there is no wildcard."""
    if not re.search(r"[*?\[]", path):
        return path, ""
    cut = re.split(r"[*?\[{]", path)[0].rfind("/") + 1
    return path[:cut] or "./", path[cut:]


def _located(job: Job, name: str) -> Path | str:
    """A file, or a URL."""
    if "://" in name:
        if (scheme := name.partition("://")[0]) not in job.context.value_file_schemes:
            raise UnsupportedSource(f"values files with the scheme {scheme}:// are not allowed")
        return name
    ref, start, relative = _anchored(name, job.path)
    if ref and ref not in job.refs:
        raise UnsupportedSource(f"{name} needs a source with ref: {ref[1:]}, and there is none")
    tree = job.refs.get(ref, job.tree)
    return tree.root / tree.resolve(relative, start)[0]


def _anchored(name: str, chart: str) -> tuple[str, str, str]:
    """The `$ref` that a path lies in, the folder that it starts from, and the rest of it."""
    first, slash, rest = name.partition("/")
    if slash and is_ref(first):
        return first, "", rest.lstrip("/")
    return "", chart if first else "", name.lstrip("/")
