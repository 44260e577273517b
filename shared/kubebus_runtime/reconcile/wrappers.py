"""The wrappers between a pass and a cluster. Whoever is handed one cannot get round the lease or the triggers."""

import builtins
import contextlib
from collections.abc import Awaitable, Callable, Iterator

from kubebus_engine import Cluster, EngineError, InputError, Kind, Manifest, Selector, UnknownKind, key_of
from kubebus_engine.client.wrapper import Answer, ClusterWrapper
from kubebus_engine.core.annotations import still_stored
from kubebus_runtime.api.state import PassState


class Fenced(ClusterWrapper):
    """Calls `check` before each write. It raises once the pass has lost its lease."""

    def __init__(self, inner: Cluster, check: Callable[[], None]) -> None:
        super().__init__(inner)
        self._check = check

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        self._check()
        return await send()


class Observed(ClusterWrapper):
    """Calls `observe` after each write, with its target and the server's answer."""

    def __init__(self, inner: Cluster, observe: Callable[[Manifest, Manifest | None], None]) -> None:
        super().__init__(inner)
        self._observe = observe

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        answer = await send()
        self._observe(target, answer)
        return answer


class Tracked(ClusterWrapper):
    """Records the version of everything that is read or written. The watcher makes triggers of that record."""

    def __init__(self, inner: Cluster, state: PassState) -> None:
        super().__init__(inner)
        self._state = state
        self._reads = state.reads

    async def is_namespaced(self, kind: Kind) -> bool:
        with self._awaiting_if_unknown(kind):
            return await self.inner.is_namespaced(kind)

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key = kind.key(name, namespace)
        try:
            with self._awaiting_if_unknown(kind):
                found = await self.inner.get(kind, name, namespace)
        except EngineError as error:
            if not isinstance(error, InputError):  # nothing can ever have an invalid name
                self._reads.could_not_read(key)
            raise
        self._reads.read(key, found)
        return found

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        with self._awaiting_if_unknown(kind):
            found = await self.inner.list(kind, namespace, selector=selector, **options)
        self._reads.listed(kind.group_kind, namespace, selector, {key_of(each) for each in found})
        for manifest in () if options.get("metadata_only") else sorted(found, key=key_of):
            self._reads.read(key_of(manifest), manifest)
        return found

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        self._state.has_acted = True
        answer = await send()
        if self._reads.wrote(key := key_of(target), still_stored(answer)):
            self._state.changes += 1
            self._state.written.add(key)
        return answer

    @contextlib.contextmanager
    def _awaiting_if_unknown(self, kind: Kind) -> Iterator[None]:
        """A root that asked for a kind which is not served runs again when it is."""
        try:
            yield
        except UnknownKind:
            self._reads.missing_kinds.add(kind)
            raise
