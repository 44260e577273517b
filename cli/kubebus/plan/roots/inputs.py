"""Decides which documents each side's workers are given, and names the touched files that cannot be used."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kubebus.finding import find_manifests
from kubebus.plan.git.side import Side, file_key, is_argo_cd_input, is_below
from kubebus.plan.mentions import ROOTS, worker_of
from kubebus.plan.result import Failure
from kubebus.workers import load_worker
from kubebus_engine import InputError, Key, Manifest, key_of, kind_of
from kubebus_engine.core.objects import CRD
from kubebus_engine.manifests.files import Document
from kubebus_runtime.offline.near_misses import near_miss

_ROOT_WORDS = {word.lower() for group, kinds in ROOTS.values() for word in (group, *kinds.split())}


@dataclass
class Inputs:
    """`folders` limit where roots are looked for. `extra` go to both sides, and win over the repository's."""

    base: Side
    head: Side
    changed: set[str]
    folders: Sequence[str]
    extra: Sequence[Document]
    argo_cd_namespace: str
    errors: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unknown: set[Key] = field(default_factory=set)  # the roots of a file that is broken on the other side
    preferred: set[str] = field(default_factory=set)  # kustomizations that read a changed file
    _only_argo_cd: bool = False

    def workers(self) -> set[str]:
        """Those that a file mentions. Another may turn out to be needed, for a root that a chart gives."""
        found = {name for side in (self.base, self.head) for names in side.mentions().values() for name in names}
        return found | set(filter(None, (worker_of(each.manifest) for each in self.extra)))

    def read(self, workers: set[str]) -> None:
        """Argo CD's inputs can be told from their text, so most files are never parsed. Other workers read any kind."""
        self.errors, self.notes, self.unknown = [], [], set()
        self._only_argo_cd = workers <= {"application"}
        for side in (self.base, self.head):
            paths = {*side.mentions(), *self.changed} if self._only_argo_cd else side.tree.files
            side.scan(path for path in paths if is_below(path, self.folders))
        for path in sorted(self.changed):
            self._check(path)

    def crds(self) -> list[Manifest]:
        """Those in the repository's files after the change, and in `extra`."""
        self.head.scan(self.head.tree.files)
        return [each.manifest for each in (*self.head.documents, *self.extra) if key_of(each.manifest)[:2] == CRD]

    def namespace_for(self, manifest: Manifest) -> str:
        """Where a file leaves it to `kubectl apply -n`."""
        is_argo_cds = worker_of(manifest) == "application" or is_argo_cd_input(manifest)
        return self.argo_cd_namespace if is_argo_cds else "default"

    def key_for(self, manifest: Manifest) -> Key:
        key = key_of(manifest)
        is_namespaced = not key.kind.startswith("Cluster") or key.kind in ("Cluster", "ClusterSummary")
        return key._replace(namespace=key.namespace or self.namespace_for(manifest) if is_namespaced else "")

    def _check(self, path: str) -> None:
        problems: dict[str, str] = {}
        for name, side, other in (("base", self.base, self.head), ("head", self.head, self.base)):
            if other.roots_in(path):
                side.require_readable(path)
            if problem := side.broken.get(path) or _slip_in(side.documents_in(path)):
                problems[name] = str(problem)
        if problems:
            roots = [self.key_for(each.manifest) for side in (self.base, self.head) for each in side.roots_in(path)]
            self.unknown.update(roots)
            for owner in dict.fromkeys(roots) or [file_key(path)]:
                self.errors.append(Failure.of(owner, problems.get("base", ""), problems.get("head", "")))

    def documents(self, side: Side) -> list[Document]:
        """Of two with one name the last counts, so a file that the change touches comes last."""
        touched, files = self.changed | self.preferred, defaultdict(list)
        found = [each for each in (*self._settings_in_patches(side), *side.documents) if self._matters(each.manifest)]
        found.sort(key=lambda each: (each.manifest["kind"] != "CustomResourceDefinition", each.source in touched))
        for each in found if side is self.head else ():
            if worker_of(each.manifest):
                files[self.key_for(each.manifest)].append(each.source)
        for key, paths in files.items():
            if len(paths) > 1 and paths[-1] in touched:
                self.notes.append(f"{key} is in {' and '.join(paths)}; the last counts, unless PATH names another")
        return [*found, *self.extra]

    def _matters(self, manifest: Manifest) -> bool:
        return not self._only_argo_cd or bool(worker_of(manifest)) or is_argo_cd_input(manifest)

    def _settings_in_patches(self, side: Side) -> Iterator[Document]:
        """Argo CD's own manifests have an empty `argocd-cm`, so a patch to them holds all of its settings."""
        if not any(key_of(each.manifest).name == "argocd-cm" for each in side.documents):
            regular = set(side.tree.regular_files())
            for path in (each for each in side.mentions() if each in regular and is_below(each, self.folders)):
                with contextlib.suppress(InputError):
                    if "/templates/" not in path and not side.documents_in(path) and "argocd-cm" in side.read(path):
                        documents = find_manifests([path], side.read).documents
                        yield from (each for each in documents if key_of(each.manifest).name == "argocd-cm")


def _slip_in(documents: Sequence[Document]) -> str | None:
    """A root with a misspelt kind or apiVersion would otherwise pass for one that has been removed."""
    for manifest, source, line in documents:
        kind = kind_of(manifest)
        if not (kind.kind.isascii() and kind.api_version.isascii()):
            return f"{source}:{line}: kind and apiVersion must be plain ASCII; type them again"
        is_near = not _ROOT_WORDS.isdisjoint((kind.group.lower(), kind.kind.lower()))
        is_right = worker_of(manifest) == "application" and kind.api_version.endswith("/v1alpha1")
        if is_near and not is_right and (problem := near_miss(manifest, map(load_worker, ROOTS))):
            return f"{source}:{line}: {problem}"
    return None
