"""Tells whether a deleted root's children were meant to go with it.

`--cascade=orphan` shows on the root only for a moment, which a worker that is down would miss. But the garbage
collector also removes the owner reference from each dependent. So the root gets one dependent for just that
purpose, the orphan marker: an empty ControllerRevision.

A marker can be missing for two reasons. A foreground deletion takes it first, and the children should follow.
Or the root never had one, as after a restore, and nothing is known. An annotation on the root tells them apart.
"""

from enum import Enum, auto

from kubebus_engine import Manifest, dig, key_of
from kubebus_engine.core.annotations import annotation, finalizers_of
from kubebus_runtime.reconcile.children import is_owned_by, owner_reference
from kubebus_runtime.reconcile.inventory import revision
from kubebus_runtime.reconcile.writer import Writer

MARKED = "kubebus.dev/orphan-marker"
# The markers of cluster-scoped roots live in kubebus's namespace, and go if that is deleted. This object goes with
# them, so while it keeps its UID, only the garbage collector can have taken a marker.
_WITNESS = "kubebus-orphan-markers"


class Cascade(Enum):
    DELETE = auto()
    ORPHAN = auto()
    UNKNOWN = auto()


def orphan_marker(root: Manifest, namespace: str = "") -> Manifest:
    """By default in the root's namespace. A worker that serves a finalizer itself can make and read it too."""
    uid = dig(root, "metadata", "uid", default="")
    marks = {"ownerReferences": [owner_reference(root)], "annotations": {MARKED: uid}}
    return revision(f"kubebus-{uid}", namespace or key_of(root).namespace, **marks)


def cascade_of(root: Manifest, marker: Manifest | None, *, came_first: bool) -> Cascade:
    """How a root was deleted. `came_first` says that it is known to have had its marker before that."""
    if "orphan" in finalizers_of(root):
        return Cascade.ORPHAN
    if "foregroundDeletion" in finalizers_of(root):
        return Cascade.DELETE
    if marker and not is_owned_by(marker, root):
        return Cascade.ORPHAN
    return Cascade.DELETE if came_first else Cascade.UNKNOWN


class OrphanMarker:
    def __init__(self, root: Manifest, writer: Writer, own_namespace: str) -> None:
        self._root = root
        self._writer = writer
        self._uid = dig(root, "metadata", "uid", default="")
        self._is_cluster_scoped = not key_of(root).namespace
        self._namespace = key_of(root).namespace or own_namespace

    @property
    def was_ever_made(self) -> bool:
        """Also true of a restored root, whose annotation names its earlier UID."""
        return bool(annotation(self._root, MARKED))

    async def ensure(self, root: Manifest) -> dict[str, str]:
        """Creates the marker if it is missing, and returns the annotation that `root` should have.

        Write it on condition that the root is unchanged. That proves that the marker came before any deletion.
        """
        is_new = await self._writer.live(self._marker()) is None
        await self._writer.create(self._marker())
        if not is_new and annotation(root, MARKED).partition("/")[0] == self._uid:
            return {MARKED: annotation(root, MARKED)}
        if self._is_cluster_scoped:
            await self._writer.create(revision(_WITNESS, self._namespace))
        return {MARKED: await self._proof()}

    async def cascade(self) -> Cascade:
        """How the root was deleted."""
        recorded = annotation(self._root, MARKED)
        if (marker := await self._writer.live(self._marker())) is None:
            came_first = recorded == await self._proof()
        else:  # a marker that lacks the annotation was made by a version that put none on the root either
            came_first = recorded.partition("/")[0] == self._uid or not annotation(marker, MARKED)
        return cascade_of(self._root, marker, came_first=came_first)

    async def delete(self) -> None:
        """An orphaned marker is the only record of the orphaning, so call this after the annotation has gone."""
        await self._writer.delete(self._marker())

    async def _proof(self) -> str:
        if not self._is_cluster_scoped:
            return str(self._uid)
        witness = await self._writer.live(revision(_WITNESS, self._namespace))
        return f"{self._uid}/{dig(witness, 'metadata', 'uid')}"

    def _marker(self) -> Manifest:
        return orphan_marker(self._root, self._namespace)
