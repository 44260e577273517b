"""The test kit: a worker's real passes, against clusters in memory."""

import asyncio
import builtins
import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kubebus_engine import GroupKind, InputError, Key, Kind, Manifest, key_of, kind_of, merge_patch, read_manifests
from kubebus_engine.core.annotations import with_metadata
from kubebus_runtime.api.models import Resource
from kubebus_runtime.api.outcome import Condition, Write
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.scheduler import Job, Scheduler
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.reconcile.execution import Result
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

    `conditions` are from each root's last pass, and `objects` are all that the cluster holds afterwards.
    `clusters` has the same for each other cluster, by name. `reads`, `lists` and `writes` are from every pass. They
    include objects that were absent, and writes that changed nothing.
    """

    conditions: dict[Key, Condition] = field(default_factory=dict)
    objects: dict[Key, Manifest] = field(default_factory=dict)
    clusters: dict[str, dict[Key, Manifest]] = field(default_factory=dict)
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

    def get(
        self, kind: Kind | type[Resource], name: str, namespace: str = "default", *, cluster: str = ""
    ) -> Manifest | None:
        key, objects = _kind(kind).key(name, namespace), self.clusters[cluster] if cluster else self.objects
        return objects.get(key) or objects.get(key._replace(namespace=""))

    def list(self, kind: Kind | type[Resource], *, cluster: str = "") -> builtins.list[Manifest]:
        objects = self.clusters[cluster] if cluster else self.objects
        return [each for key, each in sorted(objects.items()) if key.group_kind == _kind(kind).group_kind]


class Harness:
    """`Harness(worker, *inputs).run()`. An input is a manifest, or the path of a file or folder.

    The clusters keep UIDs, generations, field managers and finalizers, and collect garbage. They validate nothing, add
    no defaults and run no other controller. With `workloads`, a worker may fetch and render charts.
    """

    def __init__(
        self, worker: Worker | Sequence[Worker], *inputs: Input, namespace: str = "default", workloads: bool = False
    ) -> None:
        workers = [worker] if isinstance(worker, Worker) else worker
        self._namespace = namespace
        self.scheduler = Scheduler(workers, Mode.SIMULATED, may_download=workloads)
        self._events = Simulation(self.scheduler.home)
        self.scheduler.statuses = StatusWriter(self._events, workers[0].name)
        self.apply(*inputs)

    def apply(self, *inputs: Input, cluster: str = "") -> None:
        """Adds objects, or replaces them. One that is given with no status keeps the status that it has."""
        manifests, target = list(_manifests(inputs)), self.scheduler.cluster(cluster)
        target.kinds.learn(manifests)
        for manifest in manifests:
            namespace = key_of(manifest).namespace or self._namespace
            manifest = with_metadata(
                manifest, namespace=namespace if target.kinds.is_namespaced(kind_of(manifest)) else None
            )
            old = target.find(key_of(manifest)) or {"metadata": {}}
            kept = {name: old["metadata"][name] for name in _KEPT_BY_THE_SERVER if name in old["metadata"]}
            status = {"status": old["status"]} if "status" in old else {}
            target.put(status | manifest | {"metadata": kept | manifest["metadata"]})

    def patch(
        self,
        kind: Kind | type[Resource],
        name: str,
        patch: Manifest,
        namespace: str | None = None,
        *,
        cluster: str = "",
    ) -> None:
        """A merge patch, of status too: a field that is None is removed."""
        self.scheduler.cluster(cluster).put(merge_patch(self._require(kind, name, namespace, cluster), patch))

    def delete(
        self,
        kind: Kind | type[Resource],
        name: str,
        namespace: str | None = None,
        *,
        cascade: Literal["background", "orphan"] = "background",
        cluster: str = "",
    ) -> None:
        """As `kubectl delete`. An object with finalizers stays until a run has removed them."""
        doomed = self._require(kind, name, namespace, cluster)
        self.scheduler.cluster(cluster).remove(doomed, orphan=cascade == "orphan")

    def run(self) -> Run:
        """Gives every root passes until nothing changes."""
        return asyncio.run(self.run_async())

    async def run_async(self) -> Run:
        """`run`, for a test that has an event loop."""
        run, scheduler, earlier_events = Run(), self.scheduler, len(self._events.stored())

        async def take(job: Job, result: Result, state: PassState) -> None:
            run.writes += result.writes
            run.reads |= state.reads.versions.keys()
            run.lists |= {ListCall(each.kind, each.namespace, each.selector) for each in state.reads.lists()}
            run.conditions[job.key] = result.condition
            if result.gone:
                del run.conditions[job.key]

        scheduler.due |= {
            job for key, each in scheduler.home.stored().items() if each for job in scheduler.jobs_for(key)
        }
        await scheduler.settle(take)
        run.clusters = {name: _contents(cluster) for name, cluster in scheduler.clusters.items()}
        run.objects = run.clusters.pop("")
        run.events = list(_contents(self._events).values())[earlier_events:]
        return run

    def _require(self, kind: Kind | type[Resource], name: str, namespace: str | None, cluster: str) -> Manifest:
        target = self.scheduler.cluster(cluster)
        key = _kind(kind).key(name, namespace or self._namespace if target.kinds.is_namespaced(_kind(kind)) else "")
        if (found := target.find(key)) is None:
            raise InputError(f"{key} does not exist")
        return found


def _manifests(inputs: tuple[Input, ...]) -> Iterator[Manifest]:
    for each in inputs:
        yield from [copy.deepcopy(each)] if isinstance(each, dict) else read_manifests(each)


def _contents(cluster: Simulation) -> dict[Key, Manifest]:
    return {
        key: copy.deepcopy(with_metadata(each, managedFields=None)) for key, each in cluster.stored().items() if each
    }


def _kind(kind: Kind | type[Resource]) -> Kind:
    return kind if isinstance(kind, Kind) else kind.KIND
