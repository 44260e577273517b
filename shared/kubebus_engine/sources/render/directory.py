"""A folder of YAML, JSON and jsonnet files."""

import asyncio
import os
import re
from pathlib import Path

from kubebus_engine.core.errors import InputError, SourceError, Warn
from kubebus_engine.manifests.files import Document, parse_text, read_text
from kubebus_engine.manifests.yaml_load import load_documents, one_alias_limit
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.jsonnet import add_imports, render_jsonnet
from kubebus_engine.sources.render.selection import Selection
from kubebus_engine.sources.render.tree import Inputs, Tree
from kubebus_engine.sources.spec import Directory

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonnet")
_SKIP_MARK = "+argocd:skip-file-rendering"
_MOST_BYTES = 10 * 10**6
_FIELD = re.compile(r"""(apiVersion|kind|metadata)["']?\s*:""")
_TOP_FIELD = re.compile(r"""(?:^|^ {0,4}"|\A\{\s*")(apiVersion|kind|metadata)"?\s*:""", re.MULTILINE)


async def render_directory(job: Job, recipe: Directory) -> list[Document]:
    def read_plain_files() -> tuple[list[Document], list[Path]]:
        files, selection = [], _selection(job.folder, recipe)
        for file in selection.files:
            if not file.is_symlink() or path_inside(job.root, file.name, file.parent).is_file():
                files.append(file)
            else:
                job.warn(f"{job.name_of(file)}: skipped, because it is a link to nothing")
        plain = [each for each in files if each.suffix != ".jsonnet"]
        if sum(each.stat().st_size for each in plain) > _MOST_BYTES:
            raise SourceError(f"its manifests are larger than the limit of {_MOST_BYTES // 10**6} MB")
        with one_alias_limit():
            found = [document for each in plain for document in read_if_manifests(each, job.name_of(each), job.warn)]
        with one_alias_limit():
            job.withheld.update(selection.withheld())
        return found, [each for each in files if each.suffix == ".jsonnet" and not _is_marked(each, job)]

    documents, programs = await asyncio.to_thread(read_plain_files)
    documents += await render_jsonnet(job, recipe.jsonnet, programs)
    return sorted(documents, key=lambda each: each.source.split("/"))  # of two with one name, the last is used


def directory_inputs(tree: Tree, path: str, recipe: Directory) -> Inputs:
    inputs = Inputs(tree, listed={path})
    selection = _selection(tree.root / path, recipe)
    files = [os.path.relpath(each, tree.root) for each in (*selection.files, *selection.passed_over)]
    for file in files:
        inputs.add(file)
    add_imports(inputs, path, recipe.jsonnet, [each for each in files if each.endswith(".jsonnet")])
    return inputs


def read_if_manifests(file: Path, name: str, warn: Warn, *, must_parse: bool = False) -> list[Document]:
    """A file that is plainly something else is skipped. A broken manifest is an error, or it would be pruned.

    Argo CD also skips a file that does not parse, unless it looks like a manifest. With `must_parse`, that is an error.
    """
    text = read_text(file, name)
    if _SKIP_MARK in text:
        warn(f"{name}: skipped, because it holds {_SKIP_MARK}")
        return []
    if text.startswith("version https://git-lfs."):
        raise InputError("is stored with Git LFS, which is not supported; commit the file itself", name)
    try:
        return parse_text(text, name, warn)
    except InputError:
        if len(set(_FIELD.findall(text))) == 3 or len(set(_TOP_FIELD.findall(text))) > 1:
            raise
        if must_parse:
            list(load_documents(text, name))
        warn(f"{name}: skipped, because it holds no Kubernetes objects")
        return []


def _is_marked(program: Path, job: Job) -> bool:
    return _SKIP_MARK in read_text(program, job.name_of(program))


def _selection(folder: Path, recipe: Directory) -> Selection:
    """As in Argo CD, hidden files count, and links to folders are not followed."""
    files = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if recipe.recurse and name != ".git"]
        files += [Path(parent, name) for name in names if recipe.disable_extension_filter or name.endswith(_SUFFIXES)]
    return Selection(folder, sorted(files), [recipe.include], [recipe.exclude])


def _raise(error: OSError) -> None:
    raise error
