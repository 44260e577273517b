"""One side of a plan: its files in a private folder, and the manifests among them."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from kubebus.finding import find_manifests
from kubebus.plan.git.trees import Tree, export
from kubebus.plan.mentions import worker_of, workers_in
from kubebus_engine import InputError, Key, Manifest, dig, key_of
from kubebus_engine.core.argo_cd import SECRET_TYPE
from kubebus_engine.manifests.files import SUFFIXES, Document, decode_text, parse_documents, read_text
from kubebus_engine.manifests.yaml_load import one_alias_limit
from kubebus_engine.sources.spec import KUSTOMIZATION_FILES

_STRUCTURE = ("Chart.yaml", *KUSTOMIZATION_FILES)
_WORD = re.compile(r"[\w.+@-]+")
_PROSE = (".md", ".txt", ".rst", ".adoc")


class Texts:
    """What is known of each blob. The two sides share most of theirs."""

    def __init__(self) -> None:
        self.workers: dict[str, frozenset[str]] = {}
        self.patches: dict[str, set[str]] = {}  # the names of files in a text that speaks of patches
        self.documents: dict[tuple[str, str], list[Document]] = {}  # by path and blob

    def look(self, blob: str, content: bytes) -> None:
        with contextlib.suppress(InputError):
            if found := workers_in(text := decode_text(content, "")):
                self.workers[blob] = found
            if "patches" in text:
                self.patches[blob] = {each for each in _WORD.findall(text) if each.lower().endswith(SUFFIXES)}


@dataclass
class Side:
    """`commit` is None for the working tree."""

    commit: str | None
    tree: Tree
    folder: Path
    texts: Texts
    documents: list[Document] = field(default_factory=list)
    broken: dict[str, InputError] = field(default_factory=dict)
    _by_file: dict[str, list[Document]] = field(default_factory=dict)

    def export(self, twin: "Side | None" = None) -> None:
        export(self.tree, self.folder, (twin.tree, twin.folder) if twin else None, self.texts.look)

    def mentions(self) -> dict[str, frozenset[str]]:
        """The files that may hold roots or settings, or give them when they are rendered."""
        found = {path: self.texts.workers.get(entry.blob) for path, entry in self.tree.files.items()}
        return {path: workers for path, workers in found.items() if workers and not path.endswith(_PROSE)}

    def read(self, path: str) -> str:
        """`path` is a regular file of the tree."""
        return read_text(self.folder / path, path)

    def scan(self, paths: Iterable[str]) -> None:
        """Finds the manifests in these files."""
        regular = set(self.tree.regular_files())
        wanted = {path for path in paths if path in regular and path.lower().endswith(SUFFIXES)}
        above = {folder for path in wanted for folder in folders_of(path)}
        names = {each for path in wanted for each in _WORD.findall(path)[-1:]}
        known: list[Document] = []

        def matters(path: str) -> bool:
            """Whether it can make one of the files a template, or a patch."""
            folder, _, name = path.rpartition("/")
            patches = self.texts.patches.get(self.tree.files[path].blob, ())
            return name in _STRUCTURE and (folder in above or not names.isdisjoint(patches))

        def read_if_new(path: str) -> str:
            if (documents := self.texts.documents.get((path, self.tree.files[path].blob))) is None:
                return self.read(path)
            known.extend(documents)
            return ""

        with one_alias_limit():
            new, self.broken = find_manifests(sorted(wanted.union(filter(matters, regular))), read_if_new)
        self.documents = sorted([*known, *new], key=lambda each: each.source)
        self._by_file = {path: list(each) for path, each in groupby(self.documents, lambda each: each.source)}
        for path, documents in self._by_file.items():
            if not path.endswith(_STRUCTURE):
                self.texts.documents[path, self.tree.files[path].blob] = documents

    def require_readable(self, path: str) -> None:
        """For a file that holds roots on the other side. It must not pass for one that merely holds no manifests."""
        if path in self.tree.regular_files() and path not in self.broken:
            try:
                parse_documents(self.read(path), path, warn=lambda _: None)
            except InputError as error:
                self.broken[path] = error

    def documents_in(self, path: str) -> list[Document]:
        return self._by_file.get(path, [])

    def roots_in(self, path: str) -> list[Document]:
        return [each for each in self.documents_in(path) if worker_of(each.manifest)]


def folders_of(path: str) -> list[str]:
    """From the top, which is the empty string."""
    steps = path.split("/")
    return ["/".join(steps[:count]) for count in range(len(steps))]


def is_below(path: str, folders: Sequence[str]) -> bool:
    return any(not each or path == each or path.startswith(f"{each}/") for each in folders)


def is_argo_cd_input(manifest: Manifest) -> bool:
    key = key_of(manifest)
    is_setting = key.kind == "ConfigMap" and key.name in ("argocd-cm", "argocd-cmd-params-cm")
    return is_setting or bool(dig(manifest, "metadata", "labels", SECRET_TYPE))


def file_key(path: str) -> Key:
    """Stands for the owner of an error in a file in which no root can be made out."""
    return Key("", "File", "", path)
