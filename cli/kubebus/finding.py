"""Finds the manifests in a repository, among its charts, kustomize patches, values and CI files."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kubebus_engine import InputError, dig, key_of, kind_of, load_yaml
from kubebus_engine.core.errors import Warn
from kubebus_engine.manifests.files import SUFFIXES, Document, files_below, parse_documents, read_documents, read_text

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCH_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902")
_MANIFEST_FIELDS = re.compile(
    r'^(?:---\s+)?(apiVersion|kind|metadata)\s*:|"(apiVersion|kind|metadata)"\s*:', re.MULTILINE
)
_TEMPLATE_LINE = re.compile(r"\s*\{[{%]")


class Found(NamedTuple):
    """`broken` has the files that look like manifests and cannot be read."""

    documents: list[Document]
    broken: dict[str, InputError]


def find_manifests(paths: Iterable[str], read: Callable[[str], str], warn: Warn = lambda _: None) -> Found:
    """`paths` are all the files of a tree. `read` gives the text of one, or raises InputError."""
    files = [PurePosixPath(path) for path in paths]
    charts = {file.parent for file in files if file.name == "Chart.yaml"}
    patches = {patch for file in files if file.name in _KUSTOMIZATIONS for patch in _patches(file, read)}
    found = Found([], {})
    for file in files:
        is_template = any(folder.name == "templates" and folder.parent in charts for folder in file.parents)
        if file.suffix.lower() in SUFFIXES and not is_template and posixpath.normpath(file) not in patches:
            try:
                found.documents.extend(_documents(read(str(file)), str(file), warn))
            except InputError as error:
                found.broken[str(file)] = error
    return found


def read_inputs(paths: Sequence[str], warn: Warn) -> Found:
    """A folder is searched. A file that is named, or standard input, must hold only manifests."""

    def read(path: str) -> str:
        try:
            return read_text(Path(path), path)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", path) from None

    found = Found([], {})
    for path in paths:
        if Path(path).is_dir():
            try:
                documents, broken = find_manifests([file.as_posix() for file in files_below(Path(path))], read, warn)
            except OSError as error:
                raise InputError(f"cannot be read: {error.strerror}", str(error.filename or path)) from None
        else:
            documents, broken = read_documents([path], warn=warn), {}
        found.documents.extend(documents)
        found.broken.update(broken)
    return found


def _documents(text: str, source: str, warn: Warn) -> list[Document]:
    warnings: list[str] = []
    try:
        documents = parse_documents(text, source, need_names=False, warn=warnings.append)
    except InputError as error:
        # Values and CI files may have one of these fields, but hardly two. A template fails at one of its directives.
        fields, line = {"".join(names) for names in _MANIFEST_FIELDS.findall(text)}, error.line or 1
        if len(fields) > 1 and not any(map(_TEMPLATE_LINE.match, text.splitlines()[max(0, line - 2) : line + 1])):
            raise
        return []
    for warning in warnings:
        warn(warning)
    # Tools such as kustomize and kind give their own files a kind too.
    documents = [each for each in documents if not kind_of(each.manifest).group.endswith("config.k8s.io")]
    for manifest, _, line in documents:
        is_named = key_of(manifest).name or dig(manifest, "metadata", "generateName")
        if not is_named and manifest.keys() & {"metadata", "spec"}:
            raise InputError(f"{manifest['kind']}: metadata.name is missing", source, line)
    return [each for each in documents if key_of(each.manifest).name]


def _patches(kustomization: PurePosixPath, read: Callable[[str], str]) -> Iterator[str]:
    """A patch looks like the object that it changes, and would take its place."""
    with contextlib.suppress(InputError):  # a source that uses it names the fault
        content = load_yaml(read(str(kustomization)))
        for entries in (dig(content, field) for field in _PATCH_FIELDS):
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(path := dig(entry, "path", default=entry), str):
                    yield posixpath.normpath(kustomization.parent / path)
