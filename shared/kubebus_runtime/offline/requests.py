"""What a pass asks of a cluster, in the terms of RBAC. Offline, triggers and roles both follow from it."""

import builtins
from collections.abc import Callable
from typing import Any, NamedTuple

from kubebus_engine import Cluster, Key, Kind, Manifest, Selector, key_of
from kubebus_engine.client.protocol import Listing, Propagation
from kubebus_engine.client.wrapper import ClusterWrapper


class Request(NamedTuple):
    """The key of a list has no name. `apply` is a `patch` that may also create."""

    verb: str
    key: Key
    subresource: str = ""
    selector: Selector = Selector()


class Recorded(ClusterWrapper):
    """Calls `record` before each request, dry runs too."""

    def __init__(self, inner: Cluster, record: Callable[[Request], None]) -> None:
        super().__init__(inner)
        self._record = record

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        self._record(Request("get", kind.key(name, namespace)))
        return await self.inner.get(kind, name, namespace)

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        self._record(Request("list", kind.key("", namespace), selector=selector))
        return await self.inner.list(kind, namespace, selector=selector, **options)

    async def list_all(self, namespace: str = "") -> Listing:
        self._record(Request("list", Key("*", "*", namespace, "")))
        return await self.inner.list_all(namespace)

    async def create(self, manifest: Manifest, **options: bool) -> Manifest:
        self._record(Request("create", key_of(manifest)))
        return await self.inner.create(manifest, **options)

    async def apply(self, manifest: Manifest, **options: bool) -> Manifest:
        self._record(Request("apply", key_of(manifest)))
        return await self.inner.apply(manifest, **options)

    async def replace(self, manifest: Manifest, **options: bool) -> Manifest:
        self._record(Request("update", key_of(manifest)))
        return await self.inner.replace(manifest, **options)

    async def patch(self, target: Manifest, patch: Any, *, subresource: str = "", dry_run: bool = False) -> Manifest:
        self._record(Request("patch", key_of(target), subresource))
        return await self.inner.patch(target, patch, subresource=subresource, dry_run=dry_run)

    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: Propagation = "Background"
    ) -> Manifest | None:
        self._record(Request("delete", key_of(live)))
        return await self.inner.delete(live, if_unchanged=if_unchanged, propagation=propagation)
