"""What a worker decides: writes in order, and a condition. The runtime carries it out."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self, TypeAlias

from kubebus_engine import (
    App,
    ApplyOptions,
    Cluster,
    Deletion,
    EngineError,
    Evidence,
    Key,
    Manifest,
    RecordedState,
    SyncOptions,
    SyncState,
)

# On a workload that `kubebus render` shows, it names the cluster if that is not our own.
CLUSTER_ANNOTATION = "kubebus.dev/cluster"


class State(StrEnum):
    READY = "ready"
    PROGRESSING = "progressing"  # all is written, and the cluster is catching up
    WAITING = "waiting"  # an input is missing; retried slowly, and at once when it appears
    STALLED = "stalled"  # an input is wrong; nothing happens until one is edited
    FAILED = "failed"  # something went wrong; retried with backoff
    PAUSED = "paused"


@dataclass(frozen=True)
class Condition:
    """Becomes the root's `Ready` condition. `reason` is one CamelCase word; `message` says what to do."""

    state: State = State.READY
    reason: str = "Reconciled"
    message: str = ""

    @property
    def complete(self) -> bool:
        """Whether the writes were all that the root should have, so that anything else may be pruned."""
        return self.state in (State.READY, State.PROGRESSING)

    @classmethod
    def ready(cls, message: str = "", reason: str = "Reconciled") -> Self:
        return cls(State.READY, reason, message)

    @classmethod
    def progressing(cls, reason: str, message: str) -> Self:
        return cls(State.PROGRESSING, reason, message)

    @classmethod
    def waiting(cls, reason: str, message: str) -> Self:
        return cls(State.WAITING, reason, message)

    @classmethod
    def stalled(cls, reason: str, message: str) -> Self:
        return cls(State.STALLED, reason, message)

    @classmethod
    def failed(cls, reason: str, message: str) -> Self:
        return cls(State.FAILED, reason, message)


class Halt(Exception):
    """Ends a pass with a condition, and with no further write. `requeue_after` asks for another, in seconds."""

    def __init__(self, condition: Condition, requeue_after: float | None = None) -> None:
        super().__init__(condition.message)
        self.condition = condition
        self.requeue_after = requeue_after


class Waiting(Halt):
    """An input is missing."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(Condition.waiting(reason, message))


class Stalled(Halt):
    """An input is wrong, and only an edit can help."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(Condition.stalled(reason, message))


@dataclass(frozen=True)
class Apply:
    """A child: applied server-side, marked as this root's, and pruned once an outcome leaves it out.

    It gets an owner reference where Kubernetes allows one, unless `owner` is false. An object that
    is there already and is nobody's child is taken over only with `adopt`. `sensitive` holds the
    paths of fields that were copied from Secrets, which are masked wherever the child is shown.
    """

    manifest: Manifest
    _: KW_ONLY
    owner: bool = True
    adopt: bool = False
    sensitive: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Create:
    """Made only if it is absent, and then never changed or deleted."""

    manifest: Manifest


@dataclass(frozen=True)
class Update:
    """Compare-and-set of a whole object that others write too. The pass runs again if it has changed.

    With `as_status`, it is the root's own status, of a kind that has no subresource for that. Fields that the CRD
    lacks are then dropped, and `kubebus render` does not print it.
    """

    manifest: Manifest
    _: KW_ONLY
    as_status: bool = False


@dataclass(frozen=True)
class Patch:
    """Compare-and-set of some fields, as a merge patch. `target` is the object as it was read.

    `kubebus render` prints the patched object, unless the patch is of status or is not to be `shown`.
    """

    target: Manifest
    patch: Manifest
    subresource: str = ""
    _: KW_ONLY
    shown: bool = True


@dataclass(frozen=True)
class Delete:
    """Deletes the object as it was read, and not one that has changed since.

    It goes through the engine's gate, by default with `Evidence.naming(target)`. If the gate keeps the object, the
    root waits with the reason `DeletionRefused`, unless this is an `Attempt`.
    """

    target: Manifest
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Put:
    """A server-side apply of an object that is no child, for `On`. `live` is the object as it was read."""

    manifest: Manifest
    live: Manifest | None
    options: ApplyOptions = ApplyOptions()


@dataclass(frozen=True)
class On:
    """A write in a cluster from `Reader.connect`, or in ours if that is None, under the field manager `manager`.

    Nothing is read again: the write is conditional on the object that it names.
    """

    cluster: Cluster | None
    write: Put | Create | Patch | Delete
    _: KW_ONLY
    manager: str = ""


@dataclass(frozen=True)
class Effect:
    """Work outside this cluster. A dry run logs `description`, and `render` prints `preview`.

    `render --workloads` also prints what `workloads` gives: the objects that the work would deploy.
    Offline, the writes that `offline` yields are made in place of `run`, so that later steps find the work done.
    """

    description: str
    run: Callable[[], Awaitable[None]]
    preview: Manifest | None = None
    workloads: Callable[[], Awaitable[Sequence[Manifest]]] | None = None
    offline: Callable[[], "Steps"] | None = None


@dataclass(frozen=True)
class Attempt:
    """A write that the API server may refuse without ending the pass.

    `refused` is told why, and the pass starts again if the object has changed since it was read. Without `refused`,
    the refusal or the Conflict is raised where the Attempt was yielded.
    """

    write: Create | Update | Patch | Delete | On
    refused: Callable[[str], None] | None = None


@dataclass
class Journal:
    """The progress of a `Sync` or an `Undeploy`, for a worker that stores it in a form of its own.

    The engine brings `state` and `objects` up to date. Before a write that the next pass must know of, it makes the
    writes that `save` yields; `save` is given the objects that may yet be written. `error` is what cut the step short.
    """

    state: SyncState
    objects: RecordedState
    save: Callable[[Sequence[Manifest]], "Steps"]
    error: EngineError | None = None


@dataclass(frozen=True)
class Sync:
    """Manifests for the GitOps engine to deploy, with waves, hooks and pruning, on `cluster` or else on ours.

    The pass goes on past it only once the sync has succeeded. While the sync waits, the pass ends as
    progressing, and a later one resumes from the root's `status.<status_field>`, on any replica.
    With a `journal`, the pass goes on after one step, and the worker decides what follows.
    """

    manifests: Sequence[Manifest]
    app: App
    options: SyncOptions = SyncOptions()
    _: KW_ONLY
    cluster: Cluster | None = None
    manager: str = ""
    status_field: str = "sync"
    journal: Journal | None = None


@dataclass(frozen=True)
class Undeploy:
    """One step in deleting the objects that syncs of `app` have made. `manifests` supply its delete hooks.

    `report` names the phases of hooks that are still due, and afterwards says how far the deletion has come.
    """

    manifests: Sequence[Manifest]
    app: App
    options: SyncOptions
    report: Deletion
    journal: Journal
    _: KW_ONLY
    cluster: Cluster | None = None
    manager: str = ""


@dataclass(frozen=True)
class Emit:
    """A Kubernetes Event about the root. Decide on it together with the write that it reports, or it repeats."""

    reason: str
    message: str
    warning: bool = False


Write = Apply | Create | Update | Patch | Delete | On | Effect | Attempt | Sync | Undeploy | Emit


class Polled(NamedTuple):
    """`root` replaces the stored one if it differs, as `Update(root, as_status=True)` does."""

    root: Manifest
    condition: Condition
    requeue_after: float


# Looks at an outside system. It gets the root and `Reader.pushed_at`, and gives None to ask for a whole pass.
Poll = Callable[[Manifest, float], Awaitable[Polled | None]]


@dataclass(frozen=True)
class Outcome:
    """Writes to make, and how the root stands afterwards. A bare manifest in `writes` is an Apply.

    Each field of `status` replaces the root's, and None removes it. It is read when the pass ends, however it ends,
    so it may be a working copy. `requeue_after` asks for another pass, in seconds. `notes` are printed by
    `kubebus render`. With `dry_run_first`, the server checks every changed child before the first write, so a
    refusal changes nothing.

    `children` are objects that the worker manages by other means than `Apply`, to be shown below the root.
    One that an earlier pass applied stays as it is, and is not pruned.
    `info` maps a metric's name, which ends in `_info`, to the labels of the root's series. The watcher exports it.
    While nothing that the pass read changes, the replica may run `poll` in place of a requeued pass.
    """

    writes: Sequence[Write | Manifest] = ()
    condition: Condition = field(default_factory=Condition)
    _: KW_ONLY
    status: Mapping[str, Any] = field(default_factory=dict)
    requeue_after: float | None = None
    dry_run_first: bool = False
    notes: Sequence[str] = ()
    children: Sequence[Key] = ()
    info: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    poll: Poll | None = None


# A pass that decides, writes and decides again is an async generator. It resumes once what it
# yielded is written, and the reader then returns what the server made of it. The status of all
# its outcomes is merged, and the last one gives the condition. Yielding other Steps runs them, as
# `yield from` would. Yielding an `On` gives what the server made of the object, or None if it is gone.
Steps: TypeAlias = AsyncGenerator["Outcome | Write | Manifest | Steps", Any]
Decision = Awaitable[Outcome | Sequence[Write | Manifest]] | Steps
