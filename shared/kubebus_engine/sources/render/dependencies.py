"""A chart's dependencies, as `helm dependency build` would leave them."""

import asyncio
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from kubebus_engine.core.errors import SourceError
from kubebus_engine.core.globs import matches
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.core.versions import highest, is_range
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.tree import Inputs, Tree

_MOST_FILES = 20_000


def chart_inputs(tree: Tree, path: str) -> Inputs:
    """The chart's folder, and those of its local dependencies."""
    (inputs := Inputs(tree)).add(path)
    for name, version, url in tree.once(_missing, path):
        if url.startswith("file://"):
            inputs.add(url.removeprefix("file://"), path)
        elif is_range(version):
            inputs.remote.append(name)
    return inputs


async def with_dependencies(job: Job, inputs: Inputs, folder: Path) -> Path:
    """The chart, or a copy of it in `folder` with the dependencies that it lacks."""
    if not (missing := job.tree.once(_missing, job.path)):
        return job.folder
    await asyncio.to_thread(job.tree.copy, inputs.paths, folder / "copy")
    if (charts := folder / "copy" / job.path / "charts").is_symlink():
        raise SourceError("its dependencies cannot be added, because charts is a link")
    charts.mkdir(exist_ok=True)
    for number, (name, version, url) in enumerate(missing):
        target = charts / f"dependency-{number}.tgz"
        if url.startswith("file://"):
            local, _ = job.tree.resolve(url.removeprefix("file://"), job.path)
            await asyncio.to_thread(_pack, job.tree, local, name, version, target)
            continue
        url = _repository_url(job, name, url)
        ref = ChartRef(url, name, version, job.access_for(url))
        ref = ref._replace(version=await job.charts.resolve(ref, max_age=0 if job.refresh else 60))
        (await job.charts.place(ref, folder, again=job.refresh)).rename(target)
    return charts.parent


def _missing(tree: Tree, path: str) -> list[tuple[str, str, str]]:
    """The name, the version that a lock file allows, and the repository of each that is not in charts/."""
    wanted = _listed(tree, path, "Chart.yaml") or _listed(tree, path, "requirements.yaml")
    locked = wanted and (_listed(tree, path, "Chart.lock") or _listed(tree, path, "requirements.lock"))
    found = []
    for each in wanted:
        name, version, url = str(each.get("name")), str(each.get("version") or "*"), str(each.get("repository") or "")
        if _is_vendored(tree, path, name):
            continue
        pinned = [str(entry.get("version")) for entry in locked if entry.get("name") == name]
        if pinned and not url.startswith("file://"):
            if (match := version if version in pinned else highest(version, pinned)) is None:
                raise SourceError(f"the lock file does not match the dependency {name} {version}; update it with helm")
            version = match
        found.append((name, version, url))
    return found


def _listed(tree: Tree, path: str, name: str) -> list[Manifest]:
    return maps_in(dig(_loaded(tree, f"{path}/{name}"), "dependencies"))


def _loaded(tree: Tree, path: str) -> object:
    file, name = tree.root / tree.resolve(path)[0], path.removeprefix("./")
    return load_yaml(read_text(file, name), name) if file.is_file() else None


def _is_vendored(tree: Tree, path: str, name: str) -> bool:
    return any(
        re.fullmatch(rf"{re.escape(name)}(-v?[0-9].*)?\.tgz", each.name)
        or dig(_loaded(tree, f"{path}/charts/{each.name}/Chart.yaml"), "name") == name
        for each in (tree.root / tree.resolve("charts", path)[0]).glob("*")
    )


def _repository_url(job: Job, name: str, repository: str) -> str:
    if repository.startswith(("http://", "https://", "oci://")):
        return repository
    if url := dict(job.context.helm_repositories).get(repository.removeprefix("@").removeprefix("alias:")):
        return url if "://" in url else f"oci://{url}"
    known = f"its repository {repository} is not known" if repository else "it names no repository"
    raise SourceError(f"the dependency {name} is not in charts/, and {known}")


def _pack(tree: Tree, path: str, name: str, wanted: str, archive: Path) -> None:
    """As an archive, a chart is subject to its own .helmignore, and not to its parent's."""
    if (version := dig(_loaded(tree, f"{path}/Chart.yaml"), "version")) is None:
        raise SourceError(f"the dependency {name} has no Chart.yaml with a version in {path}")
    if not highest(wanted, [str(version)]):
        raise SourceError(f"the dependency {name} has the version {version}, which does not match {wanted}")
    ignore = path_inside(tree.root, ".helmignore", tree.root / path)
    lines = map(str.strip, read_text(ignore, f"{path}/.helmignore").splitlines() if ignore.is_file() else ())
    rules = [*(line for line in lines if line and line[0] != "#"), "templates/.?*"]

    def files(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        for entry in sorted(folder.iterdir()):
            real = path_inside(tree.root, entry.name, folder)
            if not any(_ignores(rule, prefix + entry.name, is_folder=real.is_dir()) for rule in rules):
                yield from files(real, f"{prefix}{entry.name}/") if real.is_dir() else [(prefix + entry.name, real)]

    with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
        for count, (relative, file) in enumerate(files(tree.root / path, "")):
            if count > _MOST_FILES or relative.count("/") > 50:
                raise SourceError(f"the dependency {name} has more than {_MOST_FILES} files, or a loop of links")
            tar.add(file, f"chart/{relative}")


def _ignores(rule: str, path: str, *, is_folder: bool) -> bool:
    """As helm reads .helmignore, where `!x` ignores all that is not x."""
    pattern = rule.removeprefix("!").removesuffix("/")
    subject = path if "/" in pattern else path.rpartition("/")[2]
    fits = (is_folder or not rule.endswith("/")) and matches(pattern.removeprefix("/"), subject, separator="/")
    return fits != rule.startswith("!")
