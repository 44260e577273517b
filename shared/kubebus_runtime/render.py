"""Runs workers on files. It is the same pass as in a cluster, against one held in memory."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

from kubebus_engine import GroupKind, InputError, Key, Manifest, dig, key_of, kind_of
from kubebus_engine.files import Document
from kubebus_engine.secrets import MASK, mask_secret
from kubebus_runtime.crds import CRD
from kubebus_runtime.one_pass import Pass, Result
from kubebus_runtime.outcome import Apply, Create, Delete, Effect, Halt, State, Update
from kubebus_runtime.reader import Reader
from kubebus_runtime.settings import WorkerSettings, load_settings
from kubebus_runtime.simulation import Simulation
from kubebus_runtime.status import StatusWriter
from kubebus_runtime.worker import Worker
from kubebus_runtime.writer import Writer

_MOST_ROUNDS = 12
_SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass
class Rendered:
    """`objects` are fit to print: no Secret value is in them."""

    objects: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    roots: int = 0


async def render(
    workers: Sequence[Worker],
    documents: Sequence[Document],
    *,
    namespace: str = "default",
    expand: bool = False,
) -> Rendered:
    cluster = Simulation(namespaced=_scopes(workers, documents))
    origins = await _load(cluster, documents, namespace)
    settings, statuses = load_settings(WorkerSettings), StatusWriter(None, "")
    results: dict[Key, Result] = {}
    outputs: dict[Key, tuple[Worker, Manifest]] = {}
    # One root's writes can be another's inputs, or be roots themselves, so it runs until nothing changes.
    for _ in range(_MOST_ROUNDS):
        revision, results = cluster.revision, {}
        for worker in workers:
            for root in worker.roots:
                for key in cluster.keys(root.model.KIND.group_kind):
                    reader = Reader(cluster, key)
                    one = Pass(root, worker.finalizer_of(root), reader, Writer(reader, cluster), statuses, settings)
                    results[key] = await one.run()
                    _collect(results[key], worker, outputs)
        if cluster.revision == revision:
            break
    rendered = Rendered(roots=len(results))
    for key, result in results.items():
        if result.condition.state in (State.WAITING, State.STALLED, State.FAILED):
            message = result.condition.message.removeprefix(f"{key}: ")
            rendered.problems.append(f"{origins.get(key, '')}{key}: {message}")
    for key, (worker, manifest) in outputs.items():
        rendered.objects.append(manifest)
        if expand and worker.expand:
            try:
                rendered.objects += worker.expand(manifest)
            except Halt as error:
                rendered.problems.append(f"{key}: {error}")
    return rendered


def _scopes(workers: Sequence[Worker], documents: Sequence[Document]) -> dict[GroupKind, bool]:
    models = [model for worker in workers for model in (*(root.model for root in worker.roots), *worker.inputs)]
    crds = [crd for worker in workers for crd in worker.stand_ins]
    crds += [document.manifest for document in documents if kind_of(document.manifest) == CRD]
    return {model.KIND.group_kind: model.NAMESPACED for model in models} | {
        GroupKind(str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind"))): dig(crd, "spec", "scope")
        != "Cluster"
        for crd in crds
    }


async def _load(cluster: Simulation, documents: Sequence[Document], namespace: str) -> dict[Key, str]:
    """Returns where each object came from. Of two with one name the last wins, as with kubectl."""
    origins = {}
    for manifest, source, line in documents:
        metadata = {name: value for name, value in manifest["metadata"].items() if value is not None}
        for section in ("labels", "annotations"):
            for name, value in metadata.get(section, {}).items():
                if not isinstance(value, str):
                    raise InputError(
                        f"{key_of(manifest)}: metadata.{section}.{name} must be text; quote it", source, line
                    )
        given = metadata.pop("namespace", None)
        if await cluster.is_namespaced(kind_of(manifest)):
            metadata["namespace"] = given or namespace
        origins[key_of(cluster.put(manifest | {"metadata": metadata}))] = f"{source}:{line}: "
    return origins


def _collect(result: Result, worker: Worker, outputs: dict[Key, tuple[Worker, Manifest]]) -> None:
    for write in result.writes:
        match write:
            case Apply(manifest, sensitive=paths):
                outputs[key_of(manifest)] = worker, _printable(manifest, paths)
            case Create(manifest) | Update(manifest) | Effect(preview=dict(manifest)):
                outputs[key_of(manifest)] = worker, _printable(manifest, ())
            case Delete(target):
                outputs.pop(key_of(target), None)


def _printable(manifest: Manifest, sensitive: Sequence[Sequence[str]]) -> Manifest:
    shown = copy.deepcopy(mask_secret(manifest))
    for *parents, last in sensitive:
        if last in (parent := dig(shown, *parents, default={})):
            parent[last] = MASK
    shown.pop("status", None)
    metadata = shown["metadata"]
    for name in _SERVER_FIELDS:
        metadata.pop(name, None)
    dig(metadata, "annotations", default={}).pop(_LAST_APPLIED, None)
    for owner in dig(metadata, "ownerReferences", default=()):
        if not owner.get("uid"):  # a file that was never applied has none
            owner.pop("uid", None)
    return shown
