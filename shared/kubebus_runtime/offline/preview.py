"""What the workers would change in a live cluster if some files were applied to it. Nothing is written.

Each live root first gets a pass against the cluster as it is. That shows what it reads, so no bus is needed
to find the roots that the files would wake.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kubebus_engine import Client, Key, Manifest, Selector, UnknownKind, dig, is_terminating, key_of, kind_of
from kubebus_engine.core.objects import merge_patch
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests.files import Document
from kubebus_engine.ssa.overlay import applied_over, likely_applier
from kubebus_runtime.api.outcome import Effect, State, Sync
from kubebus_runtime.api.reads import Reads
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.differences import Difference, Masker
from kubebus_runtime.offline.expansion import Expansion, Place
from kubebus_runtime.offline.read_once import ReadOnce
from kubebus_runtime.offline.render import PROBLEMS, SERVER_FIELDS, Notes, placed, problem_of, scopes_in
from kubebus_runtime.offline.rounds import Job, NotSettled, Setup, settle
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.settings import WorkerSettings, load_settings
from kubebus_runtime.reconcile.execution import Result

_PASSES_AT_ONCE = 16
_JobName = tuple[str, Key]
_Pairs = dict[Place, tuple[Manifest | None, Manifest | None]]


@dataclass
class Preview:
    """`problems` are those that the files hold or cause; `notes` are only worth knowing."""

    differences: list[Difference] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    roots: int = 0


class _Baseline(NamedTuple):
    result: Result
    reads: Reads


async def preview(
    workers: Sequence[Worker],
    documents: Sequence[Document],
    client: Client,
    *,
    namespace: str,
    expansion: Expansion | None = None,
) -> Preview:
    run = _Run(workers, documents, client)
    await run.load(documents, namespace)
    await run.run_baselines()
    await run.settle()
    return await run.conclude(expansion)


class _Run:
    def __init__(self, workers: Sequence[Worker], documents: Sequence[Document], client: Client) -> None:
        self._workers = workers
        self._setup = Setup(load_settings(WorkerSettings))
        self._new_kinds = scopes_in(document.manifest for document in documents)
        self._live = ReadOnce(client, self._new_kinds)
        self._cluster = Simulation(self._live, self._new_kinds)
        self._origins: dict[Key, Document] = {}
        self._loaded: dict[Key, Manifest] = {}
        self._baselines: dict[_JobName, _Baseline] = {}
        self._woken: set[_JobName] = set()
        self._results: dict[_JobName, Result] = {}
        self._masker = Masker()
        self._notes = Notes()
        self._problems: list[str] = []

    async def load(self, documents: Sequence[Document], namespace: str) -> None:
        for document in documents:
            manifest = await placed(document, self._cluster, namespace)
            manifest = merge_patch(manifest, {"metadata": dict.fromkeys(SERVER_FIELDS)})
            key = key_of(manifest)
            if key.name and (live := await self._live.get(kind_of(manifest), key.name, key.namespace)):
                manifest = applied_over(live, manifest, likely_applier(live, manifest))
                manifest = {name: value for name, value in manifest.items() if name != "status"}
                manifest |= {"status": live["status"]} if "status" in live else {}
            self._origins[key], self._loaded[key] = document, self._cluster.put(manifest)

    async def run_baselines(self) -> None:
        slots = asyncio.Semaphore(_PASSES_AT_ONCE)

        async def run(job: Job) -> None:
            async with slots:
                result, reads = await job.run(Simulation(self._live), self._setup)
            self._baselines[job.worker.name, job.key] = _Baseline(result, reads)
            self._masker.learn(result.writes)

        jobs = []
        for worker in self._workers:
            for root in worker.roots:
                for namespace in self._setup.settings.namespaces or [""]:
                    with contextlib.suppress(UnknownKind):
                        found = await self._live.list(
                            root.model.KIND, namespace, selector=Selector(), metadata_only=False
                        )
                        jobs += [Job(worker, root, key_of(each)) for each in found]
        await asyncio.gather(*map(run, jobs))

    async def settle(self) -> None:
        """Runs the files' roots and every root that a change wakes, until nothing changes."""
        roots = len(self._baselines) + len(list(self._jobs()))
        try:
            async for job, result, _reads in settle(self._cluster, self._setup, self._next_round, roots):
                self._results[job.worker.name, job.key] = result
                self._notes.take(job.key, result)
                self._masker.learn(result.writes)
        except NotSettled as error:
            self._problems.append(str(error))

    async def _next_round(self) -> Iterator[Job]:
        await self._wake_readers()
        return self._jobs()

    def _jobs(self) -> Iterator[Job]:
        for worker in self._workers:
            for root in worker.roots:
                kind = root.model.KIND.group_kind
                woken = [key for name, key in self._woken if name == worker.name and key.group_kind == kind]
                yield from (Job(worker, root, key) for key in sorted({*self._cluster.keys(kind), *woken}))

    async def conclude(self, expansion: Expansion | None) -> Preview:
        found = Preview(problems=self._problems, notes=self._notes.lines(), roots=len(self._results))
        for name, result in self._results.items():
            key, baseline = name[1], self._baselines.get(name)
            is_old = key not in self._origins and baseline and baseline.result.condition == result.condition
            if result.condition.state is State.PAUSED:
                found.notes.append(f"{key} is left alone: {result.condition.message}")
            elif result.condition.state in PROBLEMS and is_old:
                found.notes.append(f"with or without these files, {problem_of(key, result, None)}")
            elif result.condition.state in PROBLEMS:
                found.problems.append(problem_of(key, result, self._origins.get(key)))
        found.notes += [note async for note in self._hidden_changes()]
        pairs: _Pairs = {
            Place("", key): (self._loaded.get(key) or await self._live_form(key), manifest)
            for key, manifest in self._cluster.stored().items()
        }
        # Work outside this cluster cannot be read back, so it is compared with the pass without the files.
        before = [baseline.result for name, baseline in self._baselines.items() if name in self._results]
        pairs |= _paired(list(_previews(before)), list(_previews(list(self._results.values()))))
        if expansion:
            pairs = await self._expanded(expansion) | pairs
            found.problems += expansion.problems
        differences = (self._masker.difference(place, *pairs[place]) for place in sorted(pairs))
        found.differences = list(filter(None, differences))
        return found

    async def _expanded(self, expansion: Expansion) -> _Pairs:
        """A side that cannot be expanded says nothing about what would go, and counts as empty if it is the old one."""
        earlier, as_it_is = replace(expansion, problems=[]), Simulation(self._live)
        old: list[Manifest] = []
        new: list[Manifest] = []
        for key, manifest in self._cluster.stored().items():
            if (live := await self._live_form(key)) == manifest:
                continue
            is_gone = manifest is None or is_terminating(manifest)
            if (after := [] if is_gone else await expansion.of_object(manifest or {}, self._cluster)) is not None:
                old += (live and await earlier.of_object(live, as_it_is)) or ()
                new += after
        for name, result in self._results.items():
            if result.condition.complete and (after := await expansion.of_effects(result.writes)) is not None:
                old += (
                    await earlier.of_effects(self._baselines[name].result.writes if name in self._baselines else ())
                    or ()
                )
                new += after
        return _paired(old, new)

    async def _hidden_changes(self) -> AsyncIterator[str]:
        """A worker masks its previews itself, so a value from a Secret looks the same before and after."""
        for key, manifest in self._loaded.items():
            live = await self._live_form(key)
            if is_secret(manifest) and live and live.get("data") != manifest.get("data"):
                for (_, root), (result, reads) in self._baselines.items():
                    if key in reads.versions and any(_previews([result])):
                        yield f"{root} reads {key}, which changes; a value that is masked here may change with it"

    async def _wake_readers(self) -> None:
        changed: dict[Key, list[Manifest]] = {}
        for key, manifest in self._cluster.stored().items():
            if (live := await self._live_form(key)) != manifest:
                changed[key] = [each for each in (live, manifest) if each]
        for name, (_, reads) in self._baselines.items():
            awaited = any(kind.group_kind in self._new_kinds for kind in reads.missing_kinds)
            if name not in self._woken and (awaited or _depends(reads, changed)):
                self._woken.add(name)

    async def _live_form(self, key: Key) -> Manifest | None:
        return await self._live.get(self._cluster.kinds[key], key.name, key.namespace) if key.name else None


def _depends(reads: Reads, changed: dict[Key, list[Manifest]]) -> bool:
    return any(key in changed for key in reads.versions) or any(
        Selector.parse(read.selector).matches(dig(form, "metadata", "labels", default={}))
        for read in reads.lists()
        for key, forms in changed.items()
        if key.group_kind == read.kind and read.namespace in ("", key.namespace)
        for form in forms
    )


def _previews(results: Sequence[Result]) -> Iterator[Manifest]:
    for write in (write for each in results for write in each.writes):
        if isinstance(write, Effect) and write.preview:
            yield write.preview
        elif isinstance(write, Sync):
            yield from write.manifests


def _paired(before: list[Manifest], after: list[Manifest]) -> _Pairs:
    old, new = ({Place.of(each): each for each in side} for side in (before, after))
    return {key: (old.get(key), new.get(key)) for key in old | new}
