"""Files and folders that are kept within a budget of disk space."""

import shutil
import uuid
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Generic, TypeVar

from cachetools import LRUCache

from kubebus_engine.sources.processes import workspace

K = TypeVar("K", bound=Hashable)


class Kept:
    """Takes over a file or folder, and removes it once nothing refers to this object. So eviction hurts no reader."""

    def __init__(self, path: Path) -> None:
        self.path = path.rename(workspace() / uuid.uuid4().hex)
        weakref.finalize(self, _remove, self.path)


class DiskCache(Generic[K]):
    """The least recently used entry goes first. One that is larger than the budget is kept alone."""

    def __init__(self, max_mib: int) -> None:
        self._entries: LRUCache[K, tuple[Kept, int]] = LRUCache(max_mib * 2**20, lambda entry: entry[1])

    def get(self, key: K) -> Kept | None:
        """Whatever has vanished from the disk counts as absent."""
        entry = self._entries.get(key)
        return entry[0] if entry and entry[0].path.exists() else None

    def put(self, key: K, kept: Kept, size: int) -> Kept:
        self._entries[key] = (kept, min(size, int(self._entries.maxsize)))
        return kept

    def drop(self, key: K) -> None:
        self._entries.pop(key, None)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
