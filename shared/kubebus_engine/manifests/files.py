"""Objects from files, folders and standard input, as people save them."""

import io
import json
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import webencodings

from kubebus_engine.core.errors import InputError, Warn
from kubebus_engine.core.objects import Manifest
from kubebus_engine.manifests.duplicates import retarget_services, without_duplicates
from kubebus_engine.manifests.yaml_load import (
    MAX_BYTES,
    MAX_DEPTH,
    load_documents,
    load_manifest_documents,
    one_alias_limit,
    repeat_warning,
)

SUFFIXES = (".yaml", ".yml", ".json")
_STDIN = "standard input"
_SPACE = re.compile(r"\s*")
_log = logging.getLogger("kubebus_engine.manifests")


class Document(NamedTuple):
    """An object, and the file and line where it (or the List that holds it) starts."""

    manifest: Manifest
    source: str
    line: int


def read_manifests(*paths: str | os.PathLike[str]) -> list[Manifest]:
    """Every object in these files and folders. `-` is standard input. Repeated keys and items are logged."""
    return [document.manifest for document in read_documents(paths)]


def read_documents(
    paths: Iterable[str | os.PathLike[str]], *, need_names: bool = True, warn: Warn = _log.warning
) -> list[Document]:
    texts = (text for path in paths for text in _texts(os.fspath(path)))
    with one_alias_limit():
        found = [each for source, text in texts for each in parse_text(text, source, warn, need_names=need_names)]
    return deduplicated(found, warn)


def read_value(path: str) -> Any:
    """The one YAML or JSON value in a file, which need not be a Kubernetes object."""
    values = [value for source, text in _texts(path) for _, value in load_documents(text, source)]
    if len(values) != 1:
        raise InputError(f"must hold one document, but holds {len(values)}", path)
    return values[0]


def parse_documents(
    text: str, source: str = "", *, need_names: bool = True, warn: Warn = _log.warning
) -> list[Document]:
    """The objects in YAML or JSON text, with Lists unpacked."""
    return deduplicated(parse_text(text, source, warn, need_names=need_names), warn)


def parse_manifests(text: str, source: str = "") -> list[Manifest]:
    return [document.manifest for document in parse_documents(text, source)]


def read_text(file: Path, source: str) -> str:
    with file.open("rb") as stream:
        return _read(stream, source)


def read_path(path: str) -> tuple[str, str]:
    """The text and the name of one file, or of standard input."""
    ((source, text),) = _texts(path)
    return text, source


def parse_text(text: str, source: str, warn: Warn, *, need_names: bool = True) -> list[Document]:
    """Leaves repeated list items in, for `deduplicated` to see all of an app's files together."""
    values = _json_values(text, source, warn) or load_manifest_documents(text, source, warn)
    return [
        Document(manifest, source, line)
        for line, value in values
        for manifest in _objects(value, source, line, need_names)
    ]


def deduplicated(documents: list[Document], warn: Warn) -> list[Document]:
    def deduplicate(document: Document) -> Document:
        manifest, source, line = document
        cleaned = without_duplicates(manifest, lambda problem: warn(str(InputError(problem, source, line))))
        return Document(cleaned, source, line)

    retarget_services([document.manifest for document in documents])
    return list(map(deduplicate, documents))


def _texts(path: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each file."""
    if path == "-":
        yield _STDIN, _read(sys.stdin.buffer, _STDIN)
        return
    try:
        for file in _files_of(path):
            with file.open("rb") as stream:
                yield str(file), _read(stream, str(file))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(error.filename or path)) from None


def _read(stream: BinaryIO, source: str) -> str:
    data = stream.read(io.DEFAULT_BUFFER_SIZE)  # asking for the limit at once would set that much memory aside
    if len(data) == io.DEFAULT_BUFFER_SIZE:
        data += stream.read(MAX_BYTES + 1 - len(data))
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 2**20} MiB", source)
    return decode_text(data, source)


def decode_text(data: bytes, source: str) -> str:
    try:
        return str(webencodings.decode(data, "utf-8", errors="strict")[0])  # honours a byte order mark, as kubectl does
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; save the file as UTF-8", source, line) from None


def _files_of(path: str) -> Iterable[Path]:
    if not Path(path).is_dir():
        return [Path(path)]
    return (file for file in files_below(Path(path)) if file.suffix.lower() in SUFFIXES)


def files_below(folder: Path, *, recurse: bool = True, visited: set[Path] | None = None) -> Iterator[Path]:
    visited = set() if visited is None else visited
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        # Hidden entries are .git, editors' leftovers, and the second copy inside a mounted ConfigMap.
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif recurse:
            yield from files_below(entry, visited=visited)


def _json_values(text: str, source: str, warn: Warn) -> list[tuple[int, Any]]:
    """The values of a JSON stream, or none where the text may still be YAML."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    values: list[tuple[int, Any]] = []
    position, counted, line = 0, 0, 1

    repeats: list[tuple[int, dict[str, Any], str]] = []

    def note_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(value := dict(pairs)) < len(pairs):
            repeats.extend((line, value, key) for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return value

    def finite(_: str) -> None:
        raise InputError("JSON has no infinity or NaN; quote the value", source, line)

    decoder = json.JSONDecoder(object_pairs_hook=note_repeats, parse_constant=finite)
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, position), position
            value, position = decoder.raw_decode(text, position)
            _check_depth(value, MAX_DEPTH)
            values.append((line, value))
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_DEPTH} levels", source, line) from None
    except ValueError as error:
        if source.lower().endswith(".json") and isinstance(error, json.JSONDecodeError):
            raise InputError(f"not valid JSON: {error.msg}", source, error.lineno) from None
        return []
    for start, holder, key in repeats:
        if key == "kind" and any(holder is value for _, value in values):
            raise InputError("the key 'kind' is given twice in this object", source, start)
        warn(repeat_warning(key, source, start))
    return values


def _check_depth(value: Any, levels_left: int) -> None:
    if isinstance(value, dict | list):
        if levels_left == 0:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels_left - 1)


def _objects(value: Any, source: str, line: int, need_names: bool) -> Iterator[Manifest]:
    if isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        # In a typed list, such as a PodList, the API server leaves these out of each item.
        kind = value["kind"].removesuffix("List")
        inherited = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
        if not isinstance(items := value["items"] or [], list):
            raise InputError("the items of a List must be a list", source, line)
        value = [inherited | item if isinstance(item, dict) else item for item in items]
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, source, line, need_names)
    elif problem := _problem(value, need_names):
        raise InputError(problem, source, line)
    else:
        yield value


def _problem(value: Any, need_names: bool) -> str | None:
    if any(":\N{NO-BREAK SPACE}" in text for text in (value if isinstance(value, dict) else [str(value)])):
        return "a no-break space follows a colon, as in text copied from a web page; use an ordinary space"
    if not isinstance(value, dict):
        return "not a Kubernetes object: expected a map with apiVersion and kind"
    for field in ("apiVersion", "kind"):
        if not (isinstance(value.get(field), str) and value[field]):
            return f"not a Kubernetes object: it has no {field}"
    metadata = value.get("metadata") or {}
    if not isinstance(metadata, dict):
        return f"{value['kind']}: metadata must be a map"
    for field in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(field), str | None):
            return f"{value['kind']}: metadata.{field} must be text; put it in quotes"
    for field in ("labels", "annotations"):
        if not isinstance(metadata.get(field), dict | None):
            return f"{value['kind']}: metadata.{field} must be a map"
    if need_names and not (metadata.get("name") or metadata.get("generateName")):
        return f"{value['kind']}: metadata.name is missing"
    return None
