"""The test kit: a worker's real passes, against a cluster in memory."""

import asyncio
import builtins
import copy
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kubebus_engine import GroupKind, InputError, Key, Kind, Manifest, dig, key_of, merge_patch, read_manifests
from kubebus_engine.core.annotations import is_terminating, with_metadata
from kubebus_runtime.api.models import Resource
from kubebus_runtime.api.outcome import Condition, Write
from kubebus_runtime.api.state import Mode
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.render import known_scopes
from kubebus_runtime.offline.rounds import Job, Setup, jobs_in, settle
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.settings import WorkerSettings, load_settings
from kubebus_runtime.reconcile.status import StatusWriter

Input = Manifest | str | os.PathLike[str]

_KEPT_BY_THE_SERVER = ("finalizers", "deletionTimestamp")


class ListCall(NamedTuple):
    kind: GroupKind
    namespace: str  # empty for all of them
    selector: str


@dataclass
class Run:
    """What the passes of one `Harness.run` came to.

    `conditions` are from each root's last pass, and `objects` are all that the cluster holds afterwards. `reads`,
    `lists` and `writes` are from every pass. They include objects that were absent, and writes that changed nothing.
    """

    conditions: dict[Key, Condition] = field(default_factory=dict)
    objects: dict[Key, Manifest] = field(default_factory=dict)
    reads: set[Key] = field(default_factory=set)
    lists: set[ListCall] = field(default_factory=set)
    writes: list[Write] = field(default_factory=list)
    events: list[Manifest] = field(default_factory=list)

    @property
    def condition(self) -> Condition:
        """That of the only root."""
        if len(self.conditions) != 1:
            raise LookupError(f"{len(self.conditions)} roots had a pass; look one up in `conditions`")
        return next(iter(self.conditions.values()))

    def get(self, kind: Kind | type[Resource], name: str, namespace: str = "default") -> Manifest | None:
        key = _kind(kind).key(name, namespace)
        return self.objects.get(key) or self.objects.get(key._replace(namespace=""))

    def list(self, kind: Kind | type[Resource]) -> builtins.list[Manifest]:
        return [each for key, each in sorted(self.objects.items()) if key.group_kind == _kind(kind).group_kind]


class _Server(Simulation):
    """Gives each object a UID and a generation. Without one, a Deployment that never started would look healthy."""

    def put(self, manifest: Manifest) -> Manifest:
        key = key_of(manifest)
        old = self._objects[key.group_kind].get(key) or {"metadata": {"uid": str(uuid.uuid4())}}
        generation = old["metadata"].get("generation")
        if generation is None:
            generation = manifest["metadata"].get("generation", 1)
        elif manifest.get("spec") != old.get("spec"):
            generation += 1
        uid = manifest["metadata"].get("uid") or old["metadata"]["uid"]
        return super().put(with_metadata(manifest, uid=uid, generation=generation))


class Harness:
    """`Harness(worker, *inputs).run()`. An input is a manifest, or the path of a file or folder.

    The cluster keeps UIDs, generations and finalizers, and collects garbage. It validates nothing, adds no
    defaults and runs no other controller. An `Effect` or a `Sync` is listed in `writes`, and is not run.
    """

    def __init__(self, worker: Worker, *inputs: Input, namespace: str = "default") -> None:
        manifests = list(_manifests(inputs))
        self._worker = worker
        self._namespace = namespace
        self._cluster = _Server(namespaced=known_scopes([worker], manifests))
        self._events = Simulation()
        self._setup = Setup(load_settings(WorkerSettings), Mode.SIMULATED, StatusWriter(self._events, worker.name))
        self._roots: dict[Key, Job] = {}
        self.apply(*manifests)

    def apply(self, *inputs: Input) -> None:
        """Adds objects, or replaces them. One that is given with no status keeps the status that it has."""
        for manifest in _manifests(inputs):
            namespaced = self._cluster.scope_of(Kind(manifest["apiVersion"], manifest["kind"]))
            manifest = with_metadata(
                manifest, namespace=key_of(manifest).namespace or self._namespace if namespaced else None
            )
            old = self._cluster.stored().get(key_of(manifest)) or {"metadata": {}}
            kept = {name: old["metadata"][name] for name in _KEPT_BY_THE_SERVER if name in old["metadata"]}
            status = {"status": old["status"]} if "status" in old else {}
            self._cluster.put(status | manifest | {"metadata": kept | manifest["metadata"]})

    def patch(self, kind: Kind | type[Resource], name: str, patch: Manifest, namespace: str | None = None) -> None:
        """A merge patch, of status too: a field that is None is removed."""
        self._cluster.put(merge_patch(self._require(kind, name, namespace), patch))

    def delete(
        self,
        kind: Kind | type[Resource],
        name: str,
        namespace: str | None = None,
        *,
        cascade: Literal["background", "orphan"] = "background",
    ) -> None:
        """As `kubectl delete`. An object with finalizers stays until a run has removed them."""
        doomed = self._require(kind, name, namespace)
        for dependent in self._dependents({doomed["metadata"]["uid"]}) if cascade == "orphan" else ():
            self._cluster.put(with_metadata(dependent, ownerReferences=None))
        self._cluster.remove(doomed)

    def run(self) -> Run:
        """Gives every root passes until nothing changes."""
        return asyncio.run(self.run_async())

    async def run_async(self) -> Run:
        """`run`, for a test that has an event loop."""
        run, earlier_events = Run(), len(self._events.stored())

        async def next_round() -> Iterator[Job]:
            self._collect_garbage()
            run.conditions.clear()
            # A root that has gone gets one more pass, as it does in a cluster.
            before, self._roots = self._roots, {job.key: job for job in jobs_in(self._cluster, [self._worker])}
            return iter((before | self._roots).values())

        roots = len(list(jobs_in(self._cluster, [self._worker])))
        async for job, result, reads in settle(self._cluster, self._setup, next_round, roots):
            run.writes += result.writes
            run.reads |= reads.versions.keys()
            run.lists |= {ListCall(each.kind, each.namespace, each.selector) for each in reads.lists()}
            if not result.gone:
                run.conditions[job.key] = result.condition
        self._collect_garbage()
        run.objects = {key: copy.deepcopy(each) for key, each in self._cluster.stored().items() if each}
        run.events = [each for each in self._events.stored().values() if each][earlier_events:]
        return run

    def _require(self, kind: Kind | type[Resource], name: str, namespace: str | None) -> Manifest:
        key = _kind(kind).key(name, namespace or self._namespace if self._cluster.scope_of(_kind(kind)) else "")
        if (found := self._cluster.stored().get(key)) is None:
            raise InputError(f"{key} does not exist")
        return found

    def _dependents(self, owners: set[str]) -> list[Manifest]:
        return [each for each in self._cluster.stored().values() if each and owners & _owners_of(each)]

    def _collect_garbage(self) -> None:
        """Only the dependents of objects that were deleted here: an input may name an owner that was left out."""
        while doomed := [
            each
            for each in self._dependents(self._cluster.deleted_uids)
            if _owners_of(each) <= self._cluster.deleted_uids and not is_terminating(each)
        ]:
            for each in doomed:
                self._cluster.remove(each)


def _manifests(inputs: tuple[Input, ...]) -> Iterator[Manifest]:
    for each in inputs:
        yield from [copy.deepcopy(each)] if isinstance(each, dict) else read_manifests(each)


def _owners_of(manifest: Manifest) -> set[str]:
    return {owner.get("uid", "") for owner in dig(manifest, "metadata", "ownerReferences", default=())}


def _kind(kind: Kind | type[Resource]) -> Kind:
    return kind if isinstance(kind, Kind) else kind.KIND
