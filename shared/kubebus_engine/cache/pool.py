"""Watches on other clusters: one for each cluster and kind, shared by all who listen. It keeps no object."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from cachetools import TTLCache

from kubebus_engine.cache.watch import changes_from_now
from kubebus_engine.client.connections import Connections
from kubebus_engine.core.errors import ApiError, EngineError, UnknownKind
from kubebus_engine.core.objects import GroupKind, Manifest

_MOST_WATCHES = 500  # each holds a connection
_OPEN_SECONDS = 5.0
_REFUSAL_SECONDS = 30.0

_Address = tuple[bytes, GroupKind]  # with a hash of the kubeconfig


class Listener(Protocol):
    @property
    def is_finished(self) -> bool:
        """The pool drops a listener that says so, and ends a watch that has none left."""

    async def notice(self, change: str, manifest: Manifest) -> None:
        """Called for every object of the kind, with its metadata only."""

    def lose(self, problem: str) -> None:
        """Changes may be missed from now on. `problem` is empty if the cluster does not serve the kind."""


@dataclass
class _Watch:
    listeners: set[Listener] = field(default_factory=set)
    is_open: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class WatchPool:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._watches: dict[_Address, _Watch] = {}
        self._refusals: TTLCache[_Address, str] = TTLCache(_MOST_WATCHES, _REFUSAL_SECONDS)

    async def follow(self, listener: Listener, kubeconfig: Manifest, kinds: Iterable[GroupKind]) -> None:
        """Returns once no later change can be missed without a call of `lose`. So call it before reading."""
        cluster = hashlib.sha256(json.dumps(kubeconfig, sort_keys=True).encode()).digest()
        watches = {kind: self._join(listener, (cluster, kind), kubeconfig) for kind in kinds}
        for kind, watch in watches.items():
            try:
                async with asyncio.timeout(_OPEN_SECONDS):
                    await (watch.is_open.wait() if watch else asyncio.sleep(0))
            except TimeoutError:
                listener.lose(f"the watch of {kind} did not open within {_OPEN_SECONDS:.0f} s")
                return

    def _join(self, listener: Listener, address: _Address, kubeconfig: Manifest) -> _Watch | None:
        if (watch := self._watches.get(address)) is None:
            if address in self._refusals or len(self._watches) >= _MOST_WATCHES:
                listener.lose(self._refusals.get(address, f"this replica has {_MOST_WATCHES} watches already"))
                return None
            watch = self._watches[address] = _Watch()
            watch.task = asyncio.create_task(self._run(watch, address, kubeconfig))
        watch.listeners.add(listener)
        return watch

    async def _run(self, watch: _Watch, address: _Address, kubeconfig: Manifest) -> None:
        """Ends at the first fault, or when its request is renewed with nobody listening."""
        problem, (_, kind) = "", address
        try:
            async with (
                self._connections.to(kubeconfig) as client,
                contextlib.aclosing(changes_from_now(client, kind)) as changes,
            ):
                async for change in changes:
                    watch.is_open.set()
                    watch.listeners = {each for each in watch.listeners if not each.is_finished}
                    if change is not None:
                        for listener in list(watch.listeners):
                            await listener.notice(change.type, change.object)
                    elif not watch.listeners:
                        return
        except UnknownKind:
            pass
        except EngineError as error:
            problem = f"{kind} cannot be watched: {error}"
            if isinstance(error, ApiError) and error.status in (403, 405):
                self._refusals[address] = problem
        finally:
            del self._watches[address]
            watch.is_open.set()
            for listener in watch.listeners:
                listener.lose(problem)
