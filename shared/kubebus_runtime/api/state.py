"""What the reader, the writer and the cluster wrappers of one pass share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from kubebus_engine import Cluster, Key, Kind, Manifest
from kubebus_engine.core.secrets import secret_values
from kubebus_runtime.api.reads import Reads

if TYPE_CHECKING:
    from kubebus_runtime.api.remote import RemoteClusters

Wake = Callable[[Key], Awaitable[None]]


class Mode(Enum):
    LIVE = auto()
    DRY_RUN = auto()  # reads are live, and writes are only logged
    OFFLINE = auto()  # `kubebus render`
    SIMULATED = auto()  # the test kit

    @property
    def is_offline(self) -> bool:
        return self in (Mode.OFFLINE, Mode.SIMULATED)

    @property
    def keeps_books(self) -> bool:
        """Whether orphan markers and inventory records are written. In a preview they would only be noise."""
        return self in (Mode.LIVE, Mode.SIMULATED)


@dataclass
class PassState:
    mode: Mode = Mode.LIVE
    reads: Reads = field(default_factory=Reads)
    # Each object as the worker was shown it, by API version. None means absent.
    seen: dict[Key, dict[str, Manifest | None]] = field(default_factory=dict)
    # Values that must not appear in anything that the pass logs or stores.
    secrets: set[str] = field(default_factory=set, repr=False)
    has_acted: bool = False  # it has written, claimed or run something, so every further read must be a new one
    has_old_reads: bool = False  # some input was not read live, so nothing may be done that cannot be undone
    wake: Wake | None = None
    pushed_at: float = 0.0
    remotes: "RemoteClusters | None" = None  # the replica's
    # Offline, this stands in for each other cluster. It is given the cluster's name and its kubeconfig.
    other_cluster: Callable[[str, Manifest], Cluster] | None = None
    may_download: bool = True
    sees_live_cluster: bool = True
    unwatched: str = ""  # why another cluster that was read cannot be watched
    changes: int = 0  # writes that changed something
    written: set[Key] = field(default_factory=set)  # the objects of those writes
    written_elsewhere: set[Key] = field(default_factory=set)  # in other clusters

    def remember(self, kind: Kind, key: Key, manifest: Manifest | None) -> None:
        self.seen.setdefault(key, {})[kind.api_version] = manifest
        self.keep_secret(manifest)

    def latest(self, key: Key) -> Manifest | None:
        """As it was read, or as this pass has written it."""
        return next(filter(None, self.seen.get(key, {}).values()), None)

    def keep_secret(self, manifest: Manifest | None) -> None:
        if manifest is not None:
            self.secrets |= secret_values(manifest)
