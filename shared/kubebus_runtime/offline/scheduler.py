"""Runs passes over clusters in memory until nothing changes. One root's writes can be another's inputs.

It does the watcher's job: a root runs again only when something that it has read changes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from kubebus_engine import Cluster, Conflict, GroupKind, Key, Manifest, Selector, dig
from kubebus_engine.client.protocol import Capabilities, ClusterReader
from kubebus_engine.core.wording import listed
from kubebus_runtime.api.outcome import State
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Root, Worker
from kubebus_runtime.bus.leases import Busy
from kubebus_runtime.offline.discovery import Kinds
from kubebus_runtime.offline.requests import Recorded, Request
from kubebus_runtime.offline.simulation import Simulation, is_listed
from kubebus_runtime.process.settings import WorkerSettings, load_settings
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.one_pass import Pass
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer

PROBLEMS = (State.WAITING, State.STALLED, State.FAILED)
# At worst the roots form one chain, and each link takes a few rounds.
_SPARE_ROUNDS, _ROUNDS_PER_ROOT, _MOST_ROUNDS = 60, 3, 1000
_MOST_GENERATIONS = 12
_SOON_SECONDS = 60
_MOST_NAMED = 5


class Place(NamedTuple):
    """One workload may go to many clusters. Ours has no name."""

    cluster: str
    key: Key


class Job(NamedTuple):
    """`rank` is the position of its kind among all the workers' roots."""

    rank: int
    key: Key


class NotSettled(Exception):
    """Some roots would never stop changing objects."""


_running: ContextVar[Job | None] = ContextVar("running", default=None)


class Scheduler:
    """`live` gives the real cluster to lay one in memory over, from a name and a kubeconfig. Ours has neither."""

    def __init__(
        self,
        workers: Sequence[Worker],
        mode: Mode,
        *,
        live: Callable[[str, Manifest], ClusterReader | None] = lambda *_: None,
        capabilities: Capabilities | None = None,
        may_download: bool = True,
    ) -> None:
        self.roots: list[tuple[Worker, Root[Any]]] = [(worker, root) for worker in workers for root in worker.roots]
        self.settings = load_settings(WorkerSettings)
        self._root_kinds = [root.model.KIND.group_kind for _, root in self.roots]
        self.due: set[Job] = set()
        self.clusters: dict[str, Simulation] = {}
        self.last_writer: dict[Place, Job] = {}
        self.deaf_to: dict[Job, set[Place]] = {}  # objects whose changes do not wake this root
        self.on_request: Callable[[str, Request], None] = lambda *_: None
        self._kinds, self._mode, self._live = Kinds(workers), mode, live
        self._capabilities, self._may_download = capabilities, may_download
        self.statuses = StatusWriter(None, "")  # it emits no Events
        self._readers: dict[Place, set[Job]] = defaultdict(set)
        self._listers: dict[tuple[str, GroupKind], dict[tuple[str, Selector], set[Job]]] = defaultdict(dict)
        self._awaiting_kinds: set[Job] = set()
        self._generation: dict[Key, int] = {}
        self._writers: set[Job] = set()
        self._claims: dict[tuple[str, str], Job] = {}
        self.home = self.cluster("")

    def cluster(self, name: str, kubeconfig: Manifest | None = None) -> Simulation:
        if name not in self.clusters:
            self.clusters[name] = Simulation(
                self._live(name, kubeconfig or {}),
                Kinds() if name else self._kinds,
                name=name,
                capabilities=self._capabilities,
                seed="preview" * (self._mode is Mode.OFFLINE),  # so that two previews can be compared
                on_change=partial(self._changed, name),
            )
        return self.clusters[name]

    def jobs_for(self, key: Key) -> list[Job]:
        return [Job(rank, key) for rank, kind in enumerate(self._root_kinds) if kind == key[:2]]

    def adopt_triggers(self, earlier: "Scheduler") -> None:
        """Lets a change wake the roots that have run only there."""
        self._readers, self._listers, self._awaiting_kinds = earlier._readers, earlier._listers, earlier._awaiting_kinds

    async def settle(
        self, take: Callable[[Job, Result, PassState], Awaitable[None]], skip: Callable[[Job], bool] = lambda _: False
    ) -> None:
        """`take` gets the result of each pass. A job that is skipped stays due. Raises NotSettled."""
        limit = min(_SPARE_ROUNDS + _ROUNDS_PER_ROOT * len(self.due), _MOST_ROUNDS)
        too_deep: set[Job] = set()
        for _ in range(limit):
            passes = 0
            for rank, (worker, _) in enumerate(self.roots):
                jobs = sorted(job for job in self.due if job.rank == rank and not skip(job))
                too_deep |= {job for job in jobs if self._generation.get(job.key, 0) > _MOST_GENERATIONS}
                self.due -= too_deep
                waiting = iter([job for job in jobs if job not in too_deep])
                async with asyncio.TaskGroup() as slots:
                    for _ in jobs[: worker.concurrency]:
                        slots.create_task(self._run_each(waiting, take))
                passes += len(jobs)
            if not passes:
                break
        else:
            stuck = {job for job in self.due if not skip(job)}
            self.due -= stuck
            raise NotSettled(f"{_named(stuck)}: still changing objects after {limit} rounds of passes, as in a cycle")
        if too_deep:
            raise NotSettled(f"{_named(too_deep)}: made by a chain of over {_MOST_GENERATIONS} roots, as in a cycle")

    async def _run_each(self, jobs: Iterable[Job], take: Callable[[Job, Result, PassState], Awaitable[None]]) -> None:
        for job in jobs:
            self.due.discard(job)
            self._writers.discard(job)
            _running.set(job)
            try:
                result, state = await self._run(job)
            except (Conflict, Busy):
                self.due.add(job)
                continue
            finally:
                self._claims = {name: holder for name, holder in self._claims.items() if holder != job}
                _running.set(None)
            if state.reads.missing_kinds:
                self._awaiting_kinds.add(job)
            if job in self._writers and (self._mode is Mode.SIMULATED or _goes_on(result)):
                self.due.add(job)
            await take(job, result, state)

    async def _run(self, job: Job) -> tuple[Result, PassState]:
        worker, root = self.roots[job.rank]

        def connect(name: str, kubeconfig: Manifest) -> Cluster:
            return recorded(self.cluster(name or _server_in(kubeconfig), kubeconfig))

        def recorded(cluster: Simulation) -> Cluster:
            return Recorded(cluster.as_manager(f"kubebus-{worker.name}"), partial(self._requested, job, cluster.name))

        async def claim(name: str) -> None:
            if self._claims.setdefault((worker.name, name), job) != job:
                raise Busy

        state = PassState(
            self._mode,
            other_cluster=connect,
            may_download=self._may_download,
            sees_live_cluster=self.home.live is not None,
        )
        cluster = Tracked(recorded(self.home), state)
        reader = Reader(cluster, job.key, claim, state=state)
        return await Pass(
            worker, root, reader, Writer(reader, cluster, state), self.statuses, self.settings
        ).run(), state

    def _requested(self, job: Job, cluster: str, request: Request) -> None:
        self.on_request(cluster, request)
        if request.verb == "get":
            self._readers[Place(cluster, request.key)].add(job)
        elif request.verb == "list":
            lists = self._listers[cluster, request.key.group_kind]
            lists.setdefault((request.key.namespace, request.selector), set()).add(job)

    def _changed(self, cluster: str, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        place, writer = Place(cluster, key), _running.get()
        own = [] if cluster else self.jobs_for(key)
        woken = {*own, *self._readers.get(place, ())}
        for (namespace, selector), jobs in self._listers[cluster, key.group_kind].items():
            if any(form and is_listed(key, form, namespace, selector) for form in (old, new)):
                woken |= jobs
        if key.kind == "CustomResourceDefinition":
            woken |= self._awaiting_kinds
        if writer:
            self._writers.add(writer)
            self.last_writer[place] = writer
            if own and not old:
                self._generation[key] = self._generation.get(writer.key, 0) + 1
            if writer not in own or dig(old, "spec") == dig(new, "spec"):
                woken.discard(writer)
                # A preview has no health to report, and a set need not generate 2,000 Applications again to learn that.
                if writer in own and new and self._mode is Mode.OFFLINE and self.roots[writer.rank][1].read_only:
                    return
        self.due |= {job for job in woken if job in own or place not in self.deaf_to.get(job, ())}


def _goes_on(result: Result) -> bool:
    """Whether it asks for its next step, and not for a retry or a poll."""
    longest = _SOON_SECONDS if result.condition.state is State.PROGRESSING else 0
    return result.requeue_after is not None and result.requeue_after <= longest and result.condition.complete


def _server_in(kubeconfig: Manifest) -> str:
    return str(dig(next(iter(kubeconfig.get("clusters") or ()), None), "cluster", "server", default="remote"))


def _named(jobs: set[Job]) -> str:
    return listed([job.key for job in sorted(jobs)], _MOST_NAMED)
