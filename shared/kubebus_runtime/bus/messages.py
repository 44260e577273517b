"""Everything that is stored on the bus. None of it holds an object's body or annotations.

Readers ignore fields that they do not know, so a field may be added without a new `version`.
"""

import hashlib
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from kubebus_engine import GroupKind, Key, Kind, Manifest, Selector, dig

ABSENT = ""
UNKNOWN = "?"  # the read failed, so there is no version to compare; any change to the object wakes the root
CHECKPOINT_KEY = "watcher.checkpoint"


def key_id(worker: str, key: Key) -> str:
    """A token that is valid both in a subject and as a KV key, which names are not."""
    return f"{worker}.{hashlib.blake2b(key.path.encode(), digest_size=12).hexdigest()}"


def now() -> datetime:
    return datetime.now(UTC)


class Change(BaseModel, frozen=True):
    """What happened to an object, or another reason to look at it."""

    version: int = 1
    object: Key
    type: Literal["added", "modified", "deleted", "kind-served", "resync", "sweep", "requested", "pushed"]
    resource_version: str = ""
    seen_at: AwareDatetime = Field(default_factory=now)
    elsewhere: bool = False  # the object is in a cluster that the root deploys to

    @property
    def is_edit(self) -> bool:
        return self.type in ("added", "modified", "deleted")


class Event(BaseModel, frozen=True):
    """A hint that a root needs a pass."""

    version: int = 1
    root: Key
    cause: Change
    delay: float = 0.0  # seconds for which it lets others go first


class ListRead(BaseModel, frozen=True):
    kind: GroupKind
    namespace: str
    selector: str
    members: list[tuple[str, str]] | None  # namespace and name; None asks for every change that matches


class Report(BaseModel, frozen=True):
    """What a root's last pass read and wrote, and how it ended."""

    version: int = 1
    worker: str
    root: Key
    pass_id: str
    fingerprint: str
    cause: Change
    finished_at: AwareDatetime = Field(default_factory=now)
    state: str
    reason: str
    message: str
    objects: list[tuple[Key, str]]  # each with its resourceVersion, ABSENT or UNKNOWN
    lists: list[ListRead]
    missing_kinds: list[Kind]
    children: list[Key]  # what the root manages, whether or not this pass wrote it
    wrote: list[Key] = []  # what this pass changed or deleted, apart from the root
    wrote_elsewhere: list[Key] = []  # the same, in a cluster that the root deploys to
    since: AwareDatetime | None = None  # when the root entered this state
    degraded: list[Key] = []  # children of a progressing root whose health is Degraded
    group: str = ""  # see Root.group
    unwatched: str = ""  # why another cluster is polled
    info: dict[str, dict[str, str]] = {}  # see Outcome.info


class Checkpoint(BaseModel, frozen=True):
    """How far the cluster had come when the reports were made. It is stored among them, under CHECKPOINT_KEY."""

    version: int = 1
    lease_version: str  # the resourceVersion of the watcher's Lease


class Watch(BaseModel, frozen=True):
    kind: GroupKind
    objects: int
    error: str | None = None


class StreamCopies(BaseModel, frozen=True):
    """How many NATS servers should hold a stream, and how many hold an up-to-date copy."""

    name: str
    wanted: int
    current: int
    error: str | None = None

    @property
    def shortfall(self) -> str | None:
        if self.current >= self.wanted:
            return None
        return f"{self.name} has {self.current} of {self.wanted} copies" + (f": {self.error}" if self.error else "")


class RootFilter(BaseModel, frozen=True):
    """Which objects of a kind a worker wants. See `Root.labels`."""

    kind: GroupKind
    labels: str = ""
    annotations: str = ""
    finalizer: str = ""

    def selects(self, manifest: Manifest) -> bool:
        return all(
            Selector.parse(selector).matches(dig(manifest, "metadata", section, default={}))
            for section, selector in (("labels", self.labels), ("annotations", self.annotations))
            if selector
        )

    def admits(self, manifest: Manifest) -> bool:
        """An object that has left the filter needs a pass for as long as the worker's finalizer holds it."""
        return self.finalizer in dig(manifest, "metadata", "finalizers", default=()) or self.selects(manifest)


class Registration(BaseModel, frozen=True):
    """A live replica. A report with another `fingerprint` was made by other code or settings."""

    version: int = 1
    service: str
    replica: str
    roots: list[GroupKind] = []
    filters: list[RootFilter] = []  # for those of `roots` that have one
    fingerprint: str = ""
    started_at: AwareDatetime = Field(default_factory=now)
    active: bool = True  # false in a standby watcher
    watches: list[Watch] = []
    nats_replicas: int | None = None  # KUBEBUS_NATS_REPLICAS, if this replica has it set
    streams: list[StreamCopies] = []  # from the active watcher
