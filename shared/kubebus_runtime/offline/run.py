"""One run of some workers with nothing to write to: from documents to every object in every cluster.

`render`, `render --diff` and `plan` all use it. What one root writes may be a root itself, and then it runs too.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubebus_engine import EngineError, InputError, Key, Manifest, UnknownKind, dig, key_of, kind_of, redact
from kubebus_engine.client.protocol import Capabilities, ClusterReader
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.manifests.files import Document
from kubebus_engine.ssa.overlay import applied_over, likely_applier
from kubebus_runtime.api.outcome import Condition, Halt, State
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.lineage import lineage
from kubebus_runtime.offline.outputs import SERVER_FIELDS, Deployed, Outputs
from kubebus_runtime.offline.scheduler import PROBLEMS, Job, NotSettled, Scheduler
from kubebus_runtime.reconcile.execution import Result

# For a document that names none.
Namespace = str | Callable[[Manifest], str]


class RootResult(NamedTuple):
    """How a root's last pass ended. `origin` is its document, unless another root renders it.

    `via` are the roots above it, from the top. `reads` are the objects of our own cluster that it has read.
    """

    key: Key
    manifest: Manifest
    via: tuple[Key, ...]
    origin: Document | None
    condition: Condition
    notes: Sequence[str]
    reads: frozenset[Key]

    @property
    def error(self) -> str:
        message = self.condition.message.removeprefix(f"{self.key}: ") or self.condition.reason
        return message if self.condition.state in PROBLEMS else ""

    def describe(self, text: str) -> str:
        return f"{f'{self.origin.source}:{self.origin.line}: ' if self.origin else ''}{self.key}: {text}"


class _Passes(NamedTuple):
    condition: Condition
    notes: Sequence[str]
    reads: frozenset[Key]


class OfflineRun:
    """`add` the documents, `settle`, and then ask for `roots` and `objects`. `problems` belong to no one root.

    With `may_download` false, workers fetch no chart and no URL. `live` is as for `Scheduler`.
    """

    def __init__(
        self,
        workers: Sequence[Worker],
        *,
        capabilities: Capabilities | None = None,
        may_download: bool = True,
        live: Callable[[str, Manifest], ClusterReader | None] = lambda *_: None,
    ) -> None:
        self.scheduler = Scheduler(
            workers, Mode.OFFLINE, live=live, capabilities=capabilities, may_download=may_download
        )
        self.outputs = Outputs(self.scheduler)
        self.may_download = may_download
        self.origins: dict[Key, Document] = {}
        self.given: dict[Key, Manifest] = {}  # each document's object, before any worker wrote to it
        self.problems: list[str] = []
        self.refused: list[InputError] = []
        self.hidden: list[str] = []  # roots that a later document of the same name replaces
        self._home = self.scheduler.home
        self._live_roots: dict[Key, Manifest] = {}
        self._passes: dict[Job, _Passes] = {}
        self._withdrawn: set[Key] = set()

    async def add(self, document: Document, namespace: str = "default") -> None:
        """Of two with one name the last wins, as with kubectl. Add CRDs first. Raises InputError."""
        manifest, live = await self._placed(document, namespace), None
        key = key_of(manifest)
        if self._home.live and key.name and (live := await self._home.get(kind_of(manifest), key.name, key.namespace)):
            manifest = with_metadata(manifest, **dict.fromkeys(SERVER_FIELDS))
            manifest = {name: value for name, value in manifest.items() if name != "status"}
            manifest = applied_over(live, manifest, likely_applier(live, manifest))
        if (
            (earlier := self.origins.get(key))
            and earlier.source != document.source
            and earlier.manifest != document.manifest
            and self.scheduler.jobs_for(key)
        ):
            self.hidden.append(f"{key} is in both {earlier.source} and {document.source}; only the second counts")
        self.origins[key], self.given[key] = document, self._home.put(manifest, live)
        self.scheduler.due.update(self.scheduler.jobs_for(key))

    async def add_all(self, documents: Sequence[Document], namespace: Namespace = "default") -> None:
        """One that no API server would take goes to `refused`, and hides no other."""
        self._home.kinds.learn(each.manifest for each in documents)
        for document in documents:
            try:
                await self.add(document, namespace if isinstance(namespace, str) else namespace(document.manifest))
            except InputError as error:
                self.refused.append(error)

    async def add_live_roots(self, wake: Callable[[Manifest], bool]) -> None:
        """Those that `wake` rejects run only if something that they are known to read changes."""
        for rank, (_, root) in enumerate(self.scheduler.roots):
            for namespace in self.scheduler.settings.namespaces or [""]:
                with contextlib.suppress(UnknownKind):
                    for manifest in await self._home.list(root.model.KIND, namespace):
                        self._live_roots[key_of(manifest)] = manifest
                        self._home.note_owners(manifest)
                        self.scheduler.due.update([Job(rank, key_of(manifest))] * wake(manifest))

    async def settle(self, skip: Callable[[Manifest], bool] = lambda _: False) -> None:
        """A root that `skip` accepts costs nothing, and stays due for a later call."""
        try:
            await self.scheduler.settle(self._take, lambda job: bool((root := self._root(job.key)) and skip(root)))
        except NotSettled as error:
            self.problems.append(f"{error}, so the output is incomplete")

    def withdraw(self, key: Key) -> None:
        """For a document that turns out to be another root's raw material, and no root of its own."""
        self._withdrawn.add(key)

    def roots(self) -> dict[Key, RootResult]:
        """Those that have had a pass. If several workers have one root, it shows the one with a problem."""
        found: dict[Key, RootResult] = {}
        for key, via in self.lineage().items():
            origin = None if via else self.origins.get(key)
            for passes in filter(None, map(self._passes.get, self.scheduler.jobs_for(key))):
                if not (key in found and found[key].error):
                    found[key] = RootResult(key, self._root(key) or {}, via, origin, *passes)
        return found

    def objects(self) -> list[Deployed]:
        """An object that two roots want is listed for each."""
        jobs = ((job, via) for key, via in self.lineage().items() for job in self.scheduler.jobs_for(key))
        return [each for job, via in jobs for each in self.outputs.deployed(job, via)]

    def cycles(self) -> list[str]:
        """Those that come to rest, which is no fault. A root that only deploys itself is not named."""
        return [
            f"a cycle, in which each root counts once: {' -> '.join(map(str, [*via[via.index(child) :], key, child]))}"
            for key, via in self.lineage().items()
            for child in self._children(key)
            if child in via
        ]

    def lineage(self) -> dict[Key, tuple[Key, ...]]:
        """Each root that counts, with the roots above it. What an outdated form of a root has made does not count."""
        made = {key: self._children(key) for key in sorted({job.key for job in self._passes})}
        tops = {key for key in (*self.origins, *self._live_roots) if self.scheduler.jobs_for(key)}
        unplaced = {key for key in tops & self.origins.keys() if not key_of(self.origins[key].manifest).namespace}
        found = lineage(tops, made, unplaced, self._withdrawn)
        return dict(sorted(found.items(), key=lambda each: (len(each[1]), self.scheduler.jobs_for(each[0]))))

    def _children(self, key: Key) -> list[Key]:
        made = (child for job in self.scheduler.jobs_for(key) for child in self.outputs.made_by(job))
        return [child for child in made if self.scheduler.jobs_for(child)]

    def _root(self, key: Key) -> Manifest | None:
        return self._home.find(key) if key in self._home.originals else self._live_roots.get(key)

    async def _take(self, job: Job, result: Result, state: PassState) -> None:
        try:
            await self.outputs.take(job, result, may_download=self.may_download)
        except (Halt, EngineError) as error:
            result.condition = Condition.failed("Failed", redact(str(error), state.secrets))
        # A later pass sees the status that the first one wrote, so it may have no notes.
        earlier = self._passes.get(job, _Passes(Condition(State.READY), (), frozenset()))
        reads = earlier.reads.union(state.reads.versions)
        self._passes[job] = _Passes(result.condition, earlier.notes or result.notes, reads)
        for place, rendered in () if self._home.live else self.outputs.synced.get(job, {}).items():
            # The sync leaves a field that only the file has, as it would another manager's.
            is_given_root = not place.cluster and place.key in self.origins and self.scheduler.jobs_for(place.key)
            if is_given_root and "spec" in rendered and (stored := self._home.find(place.key)):
                self._home.put(stored | {"spec": rendered["spec"]})

    async def _placed(self, document: Document, namespace: str) -> Manifest:
        """The document's object, with the namespace that kubectl would give it."""
        manifest, source, line = document
        key = key_of(manifest)
        for section in ("labels", "annotations"):
            for name, value in dig(manifest, "metadata", section, default={}).items():
                if not isinstance(value, str):
                    raise InputError(f"{key}: metadata.{section}.{name} must be text; quote it", source, line)
        if not isinstance(manifest.get("status"), dict | None):
            raise InputError(f"{key}: status must be a map", source, line)
        try:
            is_namespaced = await self._home.is_namespaced(kind_of(manifest))
        except UnknownKind as error:
            raise InputError(str(error), source, line) from None
        return with_metadata(manifest, namespace=key.namespace or namespace if is_namespaced else None)
