"""Finds an Application's objects by their tracking marks, where its status may not list them all.

A search lists the metadata of every kind. The Applications of one cluster share it, if it began late enough for them.
"""

import asyncio
import time
from collections import defaultdict
from typing import NamedTuple

from cachetools import TTLCache

from kubebus_engine import App, Cluster, Entry, Tracking

_KEPT_SECONDS = 30.0
# While a large set makes its Applications, each would start a search as soon as the last has ended. So after a burst,
# searches take a quarter of the time, and each then serves all the Applications that came during the pause.
_PAUSE_FACTOR, _BURST_SECONDS, _LONGEST_PAUSE = 4, 10.0, 15.0


class Marked(NamedTuple):
    """The objects that may be each app's, by its name. `gaps` say what could not be listed."""

    entries: dict[str, list[Entry]]
    gaps: list[str]

    def of(self, app: App) -> list[Entry]:
        return [each for each in self.entries.get(app.name, ()) if app.manages(each)]


class Searches:
    def __init__(self) -> None:
        self._latest: TTLCache[tuple[str, ...], tuple[float, asyncio.Task[Marked]]] = TTLCache(64, _KEPT_SECONDS)
        self._next_at: TTLCache[str, float] = TTLCache(64, _KEPT_SECONDS)  # by server

    async def search(self, cluster: Cluster, app: App, namespace: str, *, since: float) -> Marked:
        """Of one namespace, or of all. The answer is from a search that began no earlier than `since`, in Unix time."""
        name, since = (cluster.server, namespace, app.tracking, app.instance_label), min(since, time.time())
        while (latest := self._latest.get(name)) is None or latest[0] < since or _has_failed(latest[1]):
            if latest and not latest[1].done():
                await asyncio.wait([latest[1]])  # all who wait for it share the next one
            elif (pause := self._next_at.get(cluster.server, 0) - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            else:
                self._latest[name] = time.time(), asyncio.create_task(self._timed(cluster, app, namespace))
        return await asyncio.shield(latest[1])

    async def _timed(self, cluster: Cluster, app: App, namespace: str) -> Marked:
        started = time.monotonic()
        marked = await search(cluster, app, namespace)
        cost = min(_PAUSE_FACTOR * (time.monotonic() - started), _LONGEST_PAUSE)
        self._next_at[cluster.server] = max(self._next_at.get(cluster.server, 0), started - _BURST_SECONDS) + cost
        return marked


async def search(cluster: Cluster, app: App, namespace: str) -> Marked:
    listing, entries = await cluster.list_all(namespace), defaultdict(list)
    for entry in map(Entry.of, listing.objects):
        by_label = app.tracking == Tracking.LABEL
        name = entry.labels.get(app.instance_label, "") if by_label else entry.tracking_id.partition(":")[0]
        if name and not entry.owners:
            entries[name].append(entry)
    return Marked(entries, listing.gaps)


def _has_failed(task: asyncio.Task[Marked]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)
