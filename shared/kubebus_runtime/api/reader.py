"""How a worker reads the cluster. Whatever it reads is watched afterwards."""

import builtins
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar, overload

from kubebus_engine import Cluster, InputError, Key, Kind, Manifest, Selector, UnknownKind, key_of, redact
from kubebus_engine.client.wrapper import ReadOnly
from kubebus_runtime.api.models import Resource
from kubebus_runtime.api.outcome import Waiting
from kubebus_runtime.api.remote import RemoteCluster, RemoteClusters
from kubebus_runtime.api.state import Mode, PassState

R = TypeVar("R", bound=Resource)


class Reader:
    """Reads from the cluster, or from files under `kubebus render`.

    Ask with a model to get a validated model, or with a Kind to get raw data, which must not be
    changed. The namespace defaults to the root's. A kind that the cluster does not serve raises
    UnknownKind, and the root runs again when it arrives.
    """

    def __init__(
        self,
        cluster: Cluster,
        root: Key,
        claim: Callable[[str], Awaitable[None]] | None = None,
        *,
        state: PassState | None = None,
    ) -> None:
        self.root = root
        self._cluster = cluster
        self._claim = claim
        self._state = state or PassState()

    @property
    def offline(self) -> bool:
        """True under `kubebus render` and the test kit, where nothing is written and no other system is to be asked."""
        return self._state.mode.is_offline

    @property
    def is_preview(self) -> bool:
        """True under `render` and `plan`, which show what would be deployed once everything has gone well."""
        return self._state.mode is Mode.OFFLINE

    @property
    def may_download(self) -> bool:
        """False under `render` and the test kit unless workloads are asked for. Fetch no chart and no URL then."""
        return self._state.may_download

    @property
    def sees_live_cluster(self) -> bool:
        """False where files are all the input, so that an absent object may only have been left out of them."""
        return self._state.sees_live_cluster

    @property
    def cluster(self) -> Cluster:
        """Our own cluster, for the engine's functions. Its reads are watched too. It takes dry runs, and no writes."""
        return ReadOnly(self._cluster)

    def connect(
        self, kubeconfig: Manifest, *, name: str = "", probe: bool = True
    ) -> AbstractAsyncContextManager[RemoteCluster]:
        """Another cluster, in which reads are watched too. Offline, it is the one in memory that has this `name`."""
        return (self._state.remotes or RemoteClusters()).connect(self, kubeconfig, name=name, probe=probe)

    def is_unchanged(self, name: str, state: bytes) -> bool:
        """Whether an earlier pass vouched for the cluster `name` with this `state`, and no change has been seen since.

        So a periodic pass need not ask that cluster anything. After half an hour the answer is no regardless.
        """
        return bool(self.wake and self._state.remotes and self._state.remotes.is_unchanged(self.root, name, state))

    def stand_in(self, name: str, kubeconfig: Manifest) -> Cluster | None:
        """For `RemoteClusters`: what takes another cluster's place offline."""
        return self._state.other_cluster(name, kubeconfig) if self._state.other_cluster else None

    @property
    def pushed_at(self) -> float:
        """When the push to git that asked for this pass was announced, in Unix time. Otherwise 0."""
        return self._state.pushed_at

    @property
    def wake(self) -> Callable[[Key], Awaitable[None]] | None:
        """Asks for another pass of this root, for a change to something that the watcher cannot see, named by its key.

        It outlasts the pass but not the replica, so pair it with `requeue_after`. It is None offline.
        """
        return self._state.wake

    def note_unwatched(self, problem: str) -> None:
        """Has `kubebus status` say that this root polls another cluster, and why."""
        self._state.unwatched = self.redact(problem)

    @property
    def root_manifest(self) -> Manifest:
        """The root as raw data, with this pass's own writes to it. It costs no request, and must not be changed."""
        if (found := self._state.latest(self.root)) is None:
            raise Waiting(f"{self.root.kind}Missing", f"{self.root} does not exist")
        return found

    @overload
    async def get(self, kind: type[R], name: str, namespace: str | None = None) -> R | None: ...
    @overload
    async def get(self, kind: Kind, name: str, namespace: str | None = None) -> Manifest | None: ...
    async def get(self, kind: type[R] | Kind, name: str, namespace: str | None = None) -> Any:
        """The live object, or None. Asking again in one pass gives the same answer, or our own write."""
        found = await self._get(_kind(kind), name, namespace)
        return found if found is None or isinstance(kind, Kind) else kind.parse(found)

    @overload
    async def require(self, kind: type[R], name: str, namespace: str | None = None) -> R: ...
    @overload
    async def require(self, kind: Kind, name: str, namespace: str | None = None) -> Manifest: ...
    async def require(self, kind: type[R] | Kind, name: str, namespace: str | None = None) -> Any:
        """As `get`, but the root waits for an object that is absent."""
        if (found := await self.get(kind, name, namespace)) is None:
            key = _kind(kind).key(name, await self._namespace(_kind(kind), namespace))
            raise Waiting(f"{key.kind}Missing", f"{key} does not exist")
        return found

    @overload
    async def list(
        self,
        kind: type[R],
        selector: Selector | str = "",
        namespace: str | None = None,
        *,
        refresh: bool = False,
    ) -> builtins.list[R]: ...
    @overload
    async def list(
        self,
        kind: Kind,
        selector: Selector | str = "",
        namespace: str | None = None,
        *,
        refresh: bool = False,
    ) -> builtins.list[Manifest]: ...
    async def list(
        self,
        kind: type[R] | Kind,
        selector: Selector | str = "",
        namespace: str | None = None,
        *,
        refresh: bool = False,
    ) -> Any:
        """The live objects that match, in order of name. The namespace "" means all of them.

        A write is conditional on what was decided from, so this pass's earlier reading of an object stands.
        With `refresh` the new one replaces it, and whatever was decided from the old one must be decided again.
        """
        found = await self._list(_kind(kind), selector, namespace, names_only=False)
        for index, manifest in enumerate(found):
            key = key_of(manifest)
            if refresh:
                self._state.seen.pop(key, None)
            found[index] = self._state.seen.get(key, {}).get(_kind(kind).api_version) or manifest
            self._state.remember(_kind(kind), key, found[index])
        return found if isinstance(kind, Kind) else [kind.parse(manifest) for manifest in found]

    async def names(
        self, kind: type[Resource] | Kind, selector: Selector | str = "", namespace: str | None = None
    ) -> builtins.list[Key]:
        """Which objects match, cheaply, from the API server's cache. `get` each before acting on it."""
        return [key_of(each) for each in await self._list(_kind(kind), selector, namespace, names_only=True)]

    async def serves(self, kind: type[Resource] | Kind) -> bool:
        try:
            await self._namespace(_kind(kind), None)
        except UnknownKind:
            return False
        return True

    async def claim(self, name: str) -> None:
        """Holds something that several roots may want, until this pass ends. Read it only afterwards.

        If another pass holds it, this one stops here and runs again shortly.
        """
        self._state.has_acted = True
        if self._claim:
            await self._claim(name)

    def stop_watching(self, key: Key) -> None:
        """For an object that another controller rewrites without end. Call it last, and set `requeue_after`."""
        self._state.reads.forget(key)

    def redact(self, text: str) -> str:
        """Another program's words, without the values of any Secret that this pass has seen."""
        return redact(text, self._state.secrets)

    async def _get(self, kind: Kind, name: str, namespace: str | None) -> Manifest | None:
        key = kind.key(name, await self._namespace(kind, namespace))
        if kind.api_version in (seen := self._state.seen.get(key, {})):
            return seen[kind.api_version]
        try:
            found = await self._cluster.get(kind, name, key.namespace)
        except InputError:
            return None  # nothing can have such a name
        found = self._state.seen.get(key, {}).get(kind.api_version, found)  # a concurrent read may have come first
        self._state.remember(kind, key, found)
        return found

    async def _list(
        self, kind: Kind, selector: Selector | str, namespace: str | None, *, names_only: bool
    ) -> builtins.list[Manifest]:
        selector = Selector.parse(selector) if isinstance(selector, str) else selector
        namespace = await self._namespace(kind, namespace)
        found = await self._cluster.list(
            kind, namespace, selector=selector, metadata_only=names_only, cached=names_only
        )
        return sorted(found, key=key_of)

    async def _namespace(self, kind: Kind, namespace: str | None) -> str:
        namespaced = await self._cluster.is_namespaced(kind)
        return (self.root.namespace if namespace is None else namespace) if namespaced else ""


def _kind(kind: type[Resource] | Kind) -> Kind:
    return kind if isinstance(kind, Kind) else kind.KIND
