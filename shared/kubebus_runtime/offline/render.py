"""Runs workers on files. It is the same pass as in a cluster, against one held in memory."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kubebus_engine import GroupKind, InputError, Key, Manifest, UnknownKind, dig, key_of, kind_of
from kubebus_engine.core.annotations import is_terminating
from kubebus_engine.core.secrets import MASK, mask_secret
from kubebus_engine.manifests.files import Document
from kubebus_runtime.api.crds import CRD
from kubebus_runtime.api.outcome import Apply, Create, Delete, Effect, Patch, State, Sync, Update, Write
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.expansion import Expansion
from kubebus_runtime.offline.rounds import Job, NotSettled, Setup, jobs_in, settle
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.settings import WorkerSettings, load_settings
from kubebus_runtime.reconcile.execution import Result

PROBLEMS = (State.WAITING, State.STALLED, State.FAILED)
SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass
class Rendered:
    """`objects` are fit to print: no Secret value is in them."""

    objects: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    roots: int = 0


class Notes:
    """Keeps each root's first notes, because a later round sees the status that an earlier one wrote."""

    def __init__(self) -> None:
        self._first: dict[Key, Sequence[str]] = {}

    def take(self, key: Key, result: Result) -> None:
        if result.notes:
            self._first.setdefault(key, result.notes)

    def lines(self) -> list[str]:
        return [f"{key}: {text}" for key, texts in self._first.items() for text in texts]


async def render(
    workers: Sequence[Worker],
    documents: Sequence[Document],
    *,
    namespace: str = "default",
    expansion: Expansion | None = None,
) -> Rendered:
    cluster = Simulation(namespaced=known_scopes(workers, [document.manifest for document in documents]))
    origins = {}
    for document in documents:  # of two with one name the last wins, as with kubectl
        origins[key_of(cluster.put(await placed(document, cluster, namespace)))] = document
    setup = Setup(load_settings(WorkerSettings))
    results: dict[Key, Result] = {}
    outputs = _Outputs(cluster)
    notes = Notes()

    async def next_round() -> Iterator[Job]:
        results.clear()
        return jobs_in(cluster, workers)

    rendered = Rendered()
    try:
        async for job, result, _reads in settle(cluster, setup, next_round, roots=len(list(jobs_in(cluster, workers)))):
            results[job.key] = result
            for write in result.writes:
                await outputs.add(write)
            notes.take(job.key, result)
    except NotSettled as error:
        rendered.problems.append(str(error))
    rendered.notes, rendered.roots = notes.lines() + _deletions(origins, cluster), len(results)
    for key, result in results.items():
        if result.condition.state in PROBLEMS:
            rendered.problems.append(problem_of(key, result, origins.get(key)))
    given = [each for key, each in cluster.stored().items() if each and key in origins and key not in outputs.objects]
    for manifest in (*outputs.objects.values(), *given):
        rendered.objects += [manifest] * (key_of(manifest) in outputs.objects)
        if expansion:
            rendered.objects += map(printable, await expansion.of_object(manifest, cluster) or ())
    if expansion:
        for result in results.values():
            rendered.objects += map(printable, await expansion.of_effects(result.writes) or ())
        rendered.problems += expansion.problems
    return rendered


def known_scopes(workers: Sequence[Worker], manifests: Iterable[Manifest]) -> dict[GroupKind, bool]:
    """Which kinds are namespaced, from the workers' models and from the CRDs among `manifests`."""
    models = [model for worker in workers for model in (*(root.model for root in worker.roots), *worker.inputs)]
    crds = [*(crd for worker in workers for crd in worker.stand_ins), *manifests]
    return {model.KIND.group_kind: model.NAMESPACED for model in models} | scopes_in(crds)


def problem_of(key: Key, result: Result, origin: Document | None) -> str:
    place = f"{origin.source}:{origin.line}: " if origin else ""
    return f"{place}{key}: {result.condition.message.removeprefix(f'{key}: ')}"


def scopes_in(manifests: Iterable[Manifest]) -> dict[GroupKind, bool]:
    """Whether each kind that a CRD among these defines is namespaced."""
    specs = [dig(each, "spec") for each in manifests if kind_of(each) == CRD]
    return {
        GroupKind(str(dig(spec, "group")), str(dig(spec, "names", "kind"))): dig(spec, "scope") != "Cluster"
        for spec in specs
    }


async def placed(document: Document, cluster: Simulation, namespace: str) -> Manifest:
    """The document's object, with the namespace that kubectl would give it."""
    manifest, source, line = document
    metadata = {name: value for name, value in manifest["metadata"].items() if value is not None}
    for section in ("labels", "annotations"):
        for name, value in metadata.get(section, {}).items():
            if not isinstance(value, str):
                raise InputError(f"{key_of(manifest)}: metadata.{section}.{name} must be text; quote it", source, line)
    if not isinstance(manifest.get("status"), dict | None):
        raise InputError(f"{key_of(manifest)}: status must be a map", source, line)
    given = metadata.pop("namespace", None)
    try:
        if await cluster.is_namespaced(kind_of(manifest)):
            metadata["namespace"] = given or namespace
    except UnknownKind as error:
        raise InputError(str(error), source, line) from None
    return manifest | {"metadata": metadata}


class _Outputs:
    """What the workers have written, fit to print, in the order of each object's first write."""

    def __init__(self, cluster: Simulation) -> None:
        self.objects: dict[Key, Manifest] = {}
        self._cluster = cluster
        self._sensitive: dict[Key, Sequence[Sequence[str]]] = {}

    async def add(self, write: Write) -> None:
        match write:
            case Apply(manifest, sensitive=paths):
                self.objects[key_of(manifest)] = printable(manifest, paths)
                self._sensitive[key_of(manifest)] = paths
            case Patch(target, subresource="", shown=True):
                key = key_of(target)
                if patched := await self._cluster.get(kind_of(target), key.name, key.namespace):
                    self.objects[key] = printable(patched, self._sensitive.get(key, ()))
            case Create(manifest) | Update(manifest) | Effect(preview=dict(manifest)):
                self.objects[key_of(manifest)] = printable(manifest)
            case Sync():
                self.objects |= {key_of(each): printable(each) for each in write.manifests}
            case Delete(target):
                self.objects.pop(key_of(target), None)


def _deletions(origins: dict[Key, Document], cluster: Simulation) -> list[str]:
    stored = cluster.stored()
    given = [key for key, document in origins.items() if not is_terminating(document.manifest)]
    return [f"{key} is deleted" for key in given if stored[key] is None or is_terminating(stored[key])]


def printable(manifest: Manifest, sensitive: Sequence[Sequence[str]] = ()) -> Manifest:
    shown = copy.deepcopy(mask_secret(manifest))
    for *parents, last in sensitive:
        if last in (parent := dig(shown, *parents, default={})):
            parent[last] = MASK
    shown.pop("status", None)
    metadata = shown["metadata"]
    for name in SERVER_FIELDS:
        metadata.pop(name, None)
    dig(metadata, "annotations", default={}).pop(_LAST_APPLIED, None)
    for owner in dig(metadata, "ownerReferences", default=()):
        if not owner.get("uid"):  # a file that was never applied has none
            owner.pop("uid", None)
    return shown
