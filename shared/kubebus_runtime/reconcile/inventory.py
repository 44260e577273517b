"""The inventory of a root whose status cannot hold it, such as a Namespace's or a Deployment's.

It is kept in a ControllerRevision in kubebus's namespace, so the root itself is never written to. That kind is
cheap, and no workload reads it. Its `data` cannot be changed, so the entries are in an annotation.
"""

import hashlib
import json
from typing import Any

from kubebus_engine import ApiError, Cluster, Key, Kind, Manifest, Selector, key_of, merge_patch
from kubebus_engine.core.annotations import annotation
from kubebus_runtime.reconcile.children import ROOT_ANNOTATION
from kubebus_runtime.reconcile.writer import Writer

RECORD = Kind("apps/v1", "ControllerRevision")
RECORD_OF = "kubebus.dev/inventory-of"  # a label, whose value is the worker's name
_ENTRIES = "kubebus.dev/inventory"


def revision(name: str, namespace: str, **metadata: object) -> Manifest:
    return RECORD.manifest(name, namespace, **metadata) | {"revision": 1, "data": {}}


async def recorded_roots(cluster: Cluster, worker: str, namespace: str) -> list[Key]:
    """The roots for which this worker has a record."""
    records = await cluster.list(RECORD, namespace, selector=Selector.of({RECORD_OF: worker}), metadata_only=True)
    paths = [annotation(record, ROOT_ANNOTATION).split("/") for record in records]
    return [Key(*parts) for parts in paths if len(parts) == len(Key._fields)]


class InventoryRecord:
    def __init__(self, worker: str, root: Key, writer: Writer, namespace: str) -> None:
        self.namespace = namespace
        self._writer = writer
        name = f"kubebus-{worker}-{hashlib.blake2b(root.path.encode(), digest_size=12).hexdigest()}"
        self._empty = revision(name, namespace, labels={RECORD_OF: worker}, annotations={ROOT_ANNOTATION: root.path})
        self._is_forbidden = False

    async def load(self) -> list[Any]:
        try:
            entries = json.loads(annotation(await self._live(), _ENTRIES) or "[]")
        except ValueError:
            return []  # someone has edited it; it is written again, and nothing is pruned by it
        return entries if isinstance(entries, list) else []

    async def save(self, entries: list[Manifest]) -> None:
        """A root with no children has no record."""
        if not self._writer.state.mode.keeps_books:
            return
        live = await self._live()
        patch = {"metadata": {"annotations": {_ENTRIES: json.dumps(entries, separators=(",", ":"))}}}
        try:
            if live and not entries:
                await self._writer.delete(live)
            elif live:
                await self._writer.patch(live, patch)
            elif entries:
                await self._writer.create(merge_patch(self._empty, patch))
        finally:
            self._writer.state.reads.forget(key_of(self._empty))

    async def _live(self) -> Manifest | None:
        """A worker that makes no children needs no right to these records."""
        try:
            return None if self._is_forbidden else await self._writer.live(self._empty)
        except ApiError as error:
            if error.status != 403:
                raise
            self._is_forbidden = True
            return None
        finally:
            self._writer.state.reads.forget(key_of(self._empty))
