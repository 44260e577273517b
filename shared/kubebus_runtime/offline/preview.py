"""What the workers would change in live clusters if some files were applied. Nothing is written.

Each live root first gets a pass against the cluster as it is. That shows what it reads, so no bus is needed
to find the roots that the files would wake.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubebus_engine import Client, GroupKind, InputError, Key, Manifest, is_terminating, key_of
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests.files import Document
from kubebus_runtime.api.outcome import State
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.outputs import Paths, is_release_record, portable
from kubebus_runtime.offline.read_once import ReadOnce
from kubebus_runtime.offline.render import expansions
from kubebus_runtime.offline.run import Namespace, OfflineRun, RootResult
from kubebus_runtime.offline.scheduler import Job, Place


class Pair(NamedTuple):
    """Two forms of an object, not masked. They may be alike."""

    cluster: str
    before: Manifest | None
    after: Manifest | None
    owner: Key
    via: tuple[Key, ...]
    sensitive: Paths


@dataclass
class Preview:
    """`errors` are those that the files hold or cause, by root. `manifests` has each form of each object."""

    pairs: list[Pair] = field(default_factory=list)
    errors: list[tuple[Key | None, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    manifests: list[Manifest] = field(default_factory=list)
    refused: list[InputError] = field(default_factory=list)
    roots: int = 0


async def preview(
    workers: Sequence[Worker],
    documents: Sequence[Document],
    client: Client,
    *,
    namespace: Namespace,
    expand: bool = False,
    workloads: bool = False,
    skip: Callable[[Manifest], bool] = lambda _: False,
    wake: Callable[[Manifest], bool] = lambda _: False,
) -> Preview:
    """`wake` picks the live roots that count as if they were among the documents."""
    async with contextlib.AsyncExitStack() as connections:
        clusters = {"": ReadOnce(client)}

        def live(name: str, kubeconfig: Manifest) -> ReadOnce | None:
            if name not in clusters and kubeconfig and workloads:
                connections.push_async_exit(other := Client(kubeconfig))
                clusters[name] = ReadOnce(other)
            return clusters.get(name)

        baseline = run = OfflineRun(workers, may_download=workloads, live=live)
        if documents:
            baseline = OfflineRun(workers, may_download=workloads, live=live)
            await baseline.add_live_roots(lambda _: True)
            await baseline.settle(skip)
            run.scheduler.adopt_triggers(baseline.scheduler)
        await run.add_all(documents, namespace)
        await run.add_live_roots(wake)
        await run.settle(skip)
    roots, earlier = run.roots(), baseline.roots()
    found = Preview(
        errors=[(None, problem) for problem in run.problems],
        notes=run.cycles() + run.hidden,
        refused=run.refused,
        roots=len(roots),
    )
    for key, root in roots.items():
        is_asked_for = key in run.origins or any(
            wake(roots[each].manifest) for each in (*root.via, key) if each in roots
        )
        found.notes += [f"{key}: {text}" for text in root.notes]
        if root.condition.state is State.PAUSED:
            found.notes.append(f"{key} is left alone: {root.condition.message}")
        elif root.error and not is_asked_for and key in earlier and earlier[key].condition == root.condition:
            found.notes.append(f"with or without these files, {root.describe(root.error)}")
        elif root.error:
            found.errors.append((key, root.describe(root.error)))
    unread = [name for name, cluster in run.scheduler.clusters.items() if not cluster.live and not documents]
    found.notes += [f"the cluster {name} is not read, so what runs there is not compared" for name in unread]
    found.notes += _hidden_changes(run, earlier, baseline)
    found.pairs = list(_pairs(run, baseline, roots, workers if expand else ()))
    given = [form for key, each in run.given.items() for form in (each, run.scheduler.home.originals[key])]
    forms = [*given, *(form for pair in found.pairs for form in (pair.before, pair.after))]
    found.manifests = list(filter(None, forms))
    return found


def _pairs(
    run: OfflineRun, baseline: OfflineRun, roots: dict[Key, RootResult], expanding: Sequence[Worker]
) -> Iterator[Pair]:
    # A field that is sensitive in one object is masked in all of its kind, where it may be about to go.
    sensitive: dict[GroupKind, list[Sequence[str]]] = defaultdict(list)
    for place, paths in (*baseline.outputs.sensitive.items(), *run.outputs.sensitive.items()):
        sensitive[place.key.group_kind] += paths

    def pair(place: Place, before: Manifest | None, after: Manifest | None, owner: Key) -> Pair:
        via = roots[owner].via if owner in roots else ()
        after = None if is_terminating(after) and not is_terminating(before) else after  # finalizers only delay it
        # Finalizers are the workers' own bookkeeping.
        before, after = (each and with_metadata(portable(each), finalizers=None) for each in (before, after))
        return Pair(place.cluster, before, after, owner, via, sensitive[place.key.group_kind])

    def paired(before: list[tuple[Place, Manifest]], after: list[tuple[Place, Manifest]], owner: Key) -> Iterator[Pair]:
        old, new = dict(before), dict(after)
        return (pair(place, old.get(place), new.get(place), owner) for place in old | new)

    # An edit to an input is no worker's doing. But a file that a sync deploys is no input, even if it was given as one.
    synced = {place: job for job, each in run.outputs.synced.items() for place in each}
    given = {Place("", key): each for key, each in run.given.items() if Place("", key) not in synced}
    for name, cluster in run.scheduler.clusters.items():
        for key, after in cluster.stored().items() if cluster.live else ():
            place, before = Place(name, key), cluster.originals[key]
            writer = run.scheduler.last_writer.get(place) or synced.get(place)
            if writer and not is_release_record(before or after):
                yield pair(place, given.get(place, before), after, writer.key)
            old, new = (
                [(Place(name, key_of(made)), made) for made in expansions(expanding, [each] if each else [])]
                for each in (before, after)
            )
            yield from paired(old, new, writer.key if writer else key)
    # Work outside the live clusters cannot be read back, so it is compared with the pass without the files.
    for job in run.outputs.previews:
        if not (job.key in roots and roots[job.key].error):
            yield from paired(_unreadable(baseline, job), _unreadable(run, job), job.key)


def _unreadable(run: OfflineRun, job: Job) -> list[tuple[Place, Manifest]]:
    made = run.outputs.of(job) if run.may_download else ()
    in_memory = [(place, each) for place, each in made if not run.scheduler.cluster(place.cluster).live]
    return [*run.outputs.previews.get(job, ()), *in_memory]


def _hidden_changes(run: OfflineRun, earlier: dict[Key, RootResult], baseline: OfflineRun) -> Iterator[str]:
    """A worker masks its previews itself, so a value from a Secret looks the same before and after."""
    for key, manifest in run.given.items():
        live = run.scheduler.home.originals[key]
        if is_secret(manifest) and live and live.get("data") != manifest.get("data"):
            for job, previews in baseline.outputs.previews.items():
                if previews and job.key in earlier and key in earlier[job.key].reads:
                    yield f"{job.key} reads {key}, which changes; a value that is masked here may change with it"
