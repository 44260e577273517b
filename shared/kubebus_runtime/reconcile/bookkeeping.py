"""What the runtime stores about a root, so that its children can be deleted later: inventory, finalizer, marker."""

from typing import Any

from kubebus_engine import ApiError, Conflict, Key, Manifest, dig
from kubebus_engine.core.annotations import finalizers_of
from kubebus_runtime.api.outcome import Apply, Condition, Halt
from kubebus_runtime.api.worker import Root
from kubebus_runtime.reconcile.children import Children
from kubebus_runtime.reconcile.inventory import InventoryRecord
from kubebus_runtime.reconcile.orphaning import MARKED, Cascade, OrphanMarker
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.writer import Writer


class Bookkeeping:
    """Call `load` first. `in_status` then says whether the root's status is the worker's."""

    def __init__(
        self,
        root: Root[Any],
        finalizer: str,
        manifest: Manifest,
        writer: Writer,
        statuses: StatusWriter,
        record: InventoryRecord,
    ) -> None:
        self.is_held = finalizer in finalizers_of(manifest)
        self.in_status = False
        self.children: Children
        self._root = root
        self._finalizer = finalizer
        self._manifest = manifest
        self._writer = writer
        self._statuses = statuses
        self._record = record
        self._uses_record = False
        self._marker = OrphanMarker(manifest, writer, record.namespace)
        self._keeps_books = writer.state.mode.keeps_books

    async def load(self) -> None:
        root, statuses = self._root, self._statuses
        owns = await statuses.owns(root, self._manifest) if root.is_writable else statuses.is_known_to_own(root)
        self.in_status = owns and root.is_writable and await self._writer.cluster.has_status(root.model.KIND)
        # The records of filtered roots also show which objects were inside the filter, after the bus has been wiped.
        self._uses_record = root.is_filtered or not owns
        listed = dig(self._manifest, "status", "inventory") if owns else None
        recorded = await self._record.load() if self._uses_record else []
        self.children = Children(
            self._manifest, self._writer, [*(listed if isinstance(listed, list) else ()), *recorded]
        )

    async def root(self) -> Manifest | None:
        """With this pass's own writes to it."""
        return await self._writer.live(self._manifest)

    async def record(self, children: list[Apply]) -> None:
        """Stores new children before they are made, so that a crash cannot leave one unrecorded.

        A root's first children skip the status write if owner references tie them to it anyway.
        """
        had_children = bool(self.children.keys)
        new = [child for child in children if self.children.record(child)]
        has_unowned = not all(map(self.children.can_own, children))
        if not self._keeps_books:
            return
        if has_unowned:
            await self.hold()
        if new and self._uses_record:
            try:
                await self._record.save(self.children.inventory)
            except ApiError as error:
                if error.status != 403:  # the children are still made, and `prune` then names the missing right
                    raise
        elif new and self.in_status and (had_children or has_unowned) and (root := await self.root()):
            await self._statuses.write(self._writer, root, {"inventory": self.children.inventory})

    async def prune(self) -> list[Key]:
        """Deletes the children that this pass did not ask for. Returns those that are not gone yet."""
        remaining = await self.children.prune(self._root.may_delete)
        if self._uses_record:
            try:
                await self._record.save(self.children.inventory)
            except Conflict:
                raise
            except ApiError as error:
                problem = f"its children cannot be recorded, so they would never be pruned: {error}"
                raise Halt(Condition.failed("InventoryNotStored", problem)) from None
        return remaining

    async def hold(self) -> None:
        """Puts our finalizer on the root, together with what will tell an orphan deletion from another."""
        if not self._root.is_writable or (root := await self.root()) is None:
            return
        metadata: Manifest = {"finalizers": list(dict.fromkeys([*finalizers_of(root), self._finalizer]))}
        if self._keeps_books and self._needs_marker():
            metadata["annotations"] = await self._marker.ensure(root)
        await self._writer.patch(root, {"metadata": metadata})

    async def cascade(self) -> Cascade:
        """How the root was deleted."""
        if "orphan" in finalizers_of(self._manifest):
            return Cascade.ORPHAN
        return await self._marker.cascade() if self._needs_marker() else Cascade.DELETE

    async def release(self, cascade: Cascade) -> None:
        """Takes our finalizer off. An owned marker is left to the garbage collector."""
        if not self.is_held or (root := await self.root()) is None:
            return
        metadata: Manifest = {"finalizers": [name for name in finalizers_of(root) if name != self._finalizer]}
        drops_marker = cascade is not Cascade.DELETE and self._needs_marker()
        if drops_marker and self._marker.was_ever_made:
            # Another worker may hold this root too, and must not read the missing marker as a cascade.
            metadata["annotations"] = {MARKED: None}
        await self._writer.patch(root, {"metadata": metadata})
        if drops_marker:
            await self._marker.delete()

    def _needs_marker(self) -> bool:
        return self._root.track_orphaning or self.children.has_unowned or self._marker.was_ever_made
