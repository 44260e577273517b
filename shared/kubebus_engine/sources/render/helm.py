"""`helm template`. Dependencies and value files are fetched beforehand, so helm itself is given no credentials."""

import asyncio
import glob
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from kubebus_engine.core.errors import RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.core.versions import highest
from kubebus_engine.manifests.files import Document, read_text
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.manifests.yaml_load import MAX_BYTES, load_yaml
from kubebus_engine.sources.fetch.archives import editable_copy, path_inside
from kubebus_engine.sources.fetch.charts import ChartRef, helm_environment
from kubebus_engine.sources.fetch.downloads import download
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.settings import locate
from kubebus_engine.sources.spec import Helm, is_ref


async def render_helm(job: Job, recipe: Helm) -> list[Document]:
    if not (job.folder / "Chart.yaml").is_file():
        raise SourceError("there is no Chart.yaml")
    with scratch() as folder:
        flags = [*_option_flags(recipe), *await _value_flags(job, recipe, folder)]
        chart = await _with_dependencies(job, folder)
        command = [locate(job.programs.settings.helm), "template", *flags, "--", recipe.release_name or "release-name"]
        try:
            output = await job.programs.render([*command, str(chart)], folder, helm_environment(folder), [job.root])
        except RunFailed as error:
            raise job.failure("helm template", error) from None
        return await asyncio.to_thread(job.parse_output, "helm template", output)


def _option_flags(recipe: Helm) -> Iterator[str]:
    yield f"--namespace={recipe.namespace or 'default'}"
    if recipe.kube_version:
        yield f"--kube-version={recipe.kube_version.removesuffix('+')}"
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
            await download(original, copy, max_bytes=MAX_BYTES)
        else:
            shutil.copyfile(original, copy)
        return copy

    for file in _value_files(job, recipe):
        flags.append(f"--values={await copied(file)}")
    if inline := recipe.values if recipe.values_object is None else dump_json_as_yaml(recipe.values_object):
        (folder / "inline-values.yaml").write_text(inline, encoding="utf-8")
        flags.append(f"--values={folder / 'inline-values.yaml'}")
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
    patterns = {name for name in recipe.value_files if "://" not in name and re.search(r"[*?\[]", name)}
    explicit = {name: _located(job, name) for name in recipe.value_files if name not in patterns}
    for name in recipe.value_files:
        if name in patterns:
            root, start, pattern = _anchored(job, name)
            path_inside(root, pattern, start)
            matched = sorted(glob.glob(pattern, root_dir=start, recursive=True, include_hidden=True))  # noqa: PTH207
            found: list[Path | str] = [path_inside(root, each, start) for each in matched]
        else:
            found = [explicit[name]]
        found = [each for each in found if isinstance(each, str) or each.is_file()]
        if not (found or recipe.ignore_missing_value_files):
            raise SourceError(f"the values file {name} does not exist")
        yield from (each for each in found if name not in patterns or each not in explicit.values())


def _located(job: Job, name: str) -> Path | str:
    """A file, or a URL."""
    if "://" not in name:
        root, start, relative = _anchored(job, name)
        return path_inside(root, relative, start)
    if (scheme := name.partition("://")[0]) not in job.context.value_file_schemes:
        raise UnsupportedSource(f"values files with the scheme {scheme}:// are not allowed")
    return name


def _anchored(job: Job, name: str) -> tuple[Path, Path, str]:
    """The root that a path must stay in, the folder that it starts from, and the rest of it."""
    first, slash, rest = name.partition("/")
    if slash and is_ref(first):
        if first not in job.refs:
            raise UnsupportedSource(f"{name} needs a source with ref: {first[1:]}, and there is none")
        return job.refs[first], job.refs[first], rest.lstrip("/")
    return job.root, job.folder if first else job.root, name.lstrip("/")


async def _with_dependencies(job: Job, folder: Path) -> Path:
    """The chart, or a copy of it with the dependencies that it lacks, as `helm dependency build` would leave it."""
    wanted = _dependencies(job, "Chart.yaml") or _dependencies(job, "requirements.yaml")
    locked = _dependencies(job, "Chart.lock") or _dependencies(job, "requirements.lock")
    missing = [each for each in wanted if not _is_vendored(job, str(each.get("name")))]
    if not missing:
        return job.folder
    chart = await asyncio.to_thread(editable_copy, job.root, job.folder, folder / "copy")
    if (chart / "charts").is_symlink():
        raise SourceError("its dependencies cannot be added, because charts is a link")
    (chart / "charts").mkdir(exist_ok=True)
    for number, dependency in enumerate(missing):
        name, url = str(dependency.get("name")), str(dependency.get("repository") or "")
        version, target = str(dependency.get("version") or "*"), chart / "charts" / f"dependency-{number}"
        if url.startswith("file://"):
            target.symlink_to(path_inside(job.root, url.removeprefix("file://"), job.folder))
            continue
        if pinned := [str(each.get("version")) for each in locked if each.get("name") == name]:
            if (match := version if version in pinned else highest(version, pinned)) is None:
                raise SourceError(f"the lock file does not match the dependency {name} {version}; update it with helm")
            version = match
        url = _repository_url(job, name, url)
        ref = ChartRef(url, name, version, job.access_for(url))
        archive = await job.charts.place(ref._replace(version=await job.charts.resolve(ref, max_age=60)), folder)
        archive.rename(target.with_suffix(".tgz"))
    return chart


def _dependencies(job: Job, name: str) -> list[Manifest]:
    file = path_inside(job.root, name, job.folder)
    return maps_in(dig(load_yaml(read_text(file, name), name), "dependencies")) if file.is_file() else []


def _is_vendored(job: Job, name: str) -> bool:
    charts = path_inside(job.root, "charts", job.folder)
    for entry in (each.name for each in charts.glob("*")):
        if re.fullmatch(rf"{re.escape(name)}(-v?[0-9].*)?\.tgz", entry):
            return True
        file = path_inside(job.root, f"{entry}/Chart.yaml", charts)
        if file.is_file() and dig(load_yaml(read_text(file, job.name_of(file)), job.name_of(file)), "name") == name:
            return True
    return False


def _repository_url(job: Job, name: str, repository: str) -> str:
    if repository.startswith(("http://", "https://", "oci://")):
        return repository
    if url := dict(job.context.helm_repositories).get(repository.removeprefix("@").removeprefix("alias:")):
        return url if "://" in url else f"oci://{url}"
    known = f"its repository {repository} is not known" if repository else "it names no repository"
    raise SourceError(f"the dependency {name} is not in charts/, and {known}")
