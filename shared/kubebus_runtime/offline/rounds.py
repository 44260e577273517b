"""Runs passes over a simulated cluster until nothing changes. One root's writes can be another's inputs."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any, NamedTuple

from kubebus_engine import Key
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.reads import Reads
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Root, Worker
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.one_pass import Pass
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer

# At worst the roots form one chain, and each link takes a few rounds.
_SPARE_ROUNDS, _ROUNDS_PER_ROOT = 20, 3
_MOST_NAMED = 5


class Setup(NamedTuple):
    """What every pass of one run shares. With no `statuses`, no Event is emitted."""

    settings: WorkerSettings
    mode: Mode = Mode.OFFLINE
    statuses: StatusWriter | None = None


class Job(NamedTuple):
    worker: Worker
    root: Root[Any]
    key: Key

    async def run(self, simulation: Simulation, setup: Setup) -> tuple[Result, Reads]:
        simulation.manager = f"kubebus-{self.worker.name}"
        state = PassState(setup.mode)
        cluster = Tracked(simulation, state)
        reader = Reader(cluster, self.key, state=state)
        writer = Writer(reader, cluster, state)
        statuses = setup.statuses or StatusWriter(None, "")
        return await Pass(self.worker, self.root, reader, writer, statuses, setup.settings).run(), state.reads


def jobs_in(simulation: Simulation, workers: Iterable[Worker]) -> Iterator[Job]:
    """It looks for each kind's roots only when it gets to that kind, so it finds those that were made meanwhile."""
    for worker in workers:
        for root in worker.roots:
            yield from (Job(worker, root, key) for key in simulation.keys(root.model.KIND.group_kind))


class NotSettled(Exception):
    """Some roots change the cluster in every round."""


async def settle(
    simulation: Simulation,
    setup: Setup,
    next_round: Callable[[], Awaitable[Iterable[Job]]],
    roots: int,
) -> AsyncIterator[tuple[Job, Result, Reads]]:
    """Yields the result of each pass. `roots` is how many there are at the start. Raises NotSettled."""
    limit = _SPARE_ROUNDS + _ROUNDS_PER_ROOT * roots
    for _ in range(limit):
        writers = []
        for job in await next_round():
            revision = simulation.revision
            result, reads = await job.run(simulation, setup)
            if simulation.revision != revision:
                writers.append(str(job.key))
            yield job, result, reads
        if not writers:
            return
    more = f" and {len(writers) - _MOST_NAMED} more" if writers[_MOST_NAMED:] else ""
    raise NotSettled(
        f"{', '.join(writers[:_MOST_NAMED])}{more}: still changing objects after {limit} rounds of passes, "
        "so the output is incomplete"
    )
