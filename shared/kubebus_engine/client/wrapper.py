"""The base of a wrapper around a cluster. It passes everything on, so a subclass overrides only what it changes."""

import builtins
import copy
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from kubebus_engine.client.protocol import Capabilities, Cluster, Listing, Propagation
from kubebus_engine.core.objects import GroupKind, Kind, Manifest, key_of
from kubebus_engine.core.selectors import Selector

Answer = TypeVar("Answer", bound=Manifest | None)


class Request(NamedTuple):
    """A write. `verb` is as in RBAC, where `apply` is a `patch` that may also create."""

    verb: str
    target: Manifest
    body: Any
    dry_run: bool = False
    subresource: str = ""


class ClusterWrapper:
    def __init__(self, inner: Cluster) -> None:
        self.inner = inner

    async def around(self, request: Request, send: Callable[[], Awaitable[Answer]]) -> Answer:
        """Every write comes through here."""
        return await (send() if request.dry_run else self.around_write(request.target, send))

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        """The same, except for dry runs."""
        return await send()

    @property
    def manager(self) -> str:
        return self.inner.manager

    @property
    def server(self) -> str:
        return self.inner.server

    @property
    def address(self) -> Manifest:
        return self.inner.address

    @property
    def namespace(self) -> str:
        return self.inner.namespace

    def as_manager(self, manager: str) -> Self:
        other = copy.copy(self)
        other.inner = self.inner.as_manager(manager)
        return other

    async def capabilities(self) -> Capabilities:
        return await self.inner.capabilities()

    async def is_namespaced(self, kind: Kind) -> bool:
        return await self.inner.is_namespaced(kind)

    async def has_status(self, kind: Kind) -> bool:
        return await self.inner.has_status(kind)

    async def served_kind(self, kind: GroupKind) -> Kind:
        return await self.inner.served_kind(kind)

    async def list_all(self, namespace: str = "") -> Listing:
        return await self.inner.list_all(namespace)

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        return await self.inner.get(kind, name, namespace)

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        return await self.inner.list(kind, namespace, selector=selector, **options)

    async def create(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        send = partial(self.inner.create, manifest, dry_run=dry_run, validate=validate)
        return await self.around(Request("create", manifest, manifest, dry_run), send)

    async def apply(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        send = partial(self.inner.apply, manifest, dry_run=dry_run, validate=validate)
        return await self.around(Request("apply", manifest, manifest, dry_run), send)

    async def replace(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        send = partial(self.inner.replace, manifest, dry_run=dry_run, validate=validate)
        return await self.around(Request("update", manifest, manifest, dry_run), send)

    async def patch(self, target: Manifest, patch: Any, *, subresource: str = "", dry_run: bool = False) -> Manifest:
        send = partial(self.inner.patch, target, patch, subresource=subresource, dry_run=dry_run)
        return await self.around(Request("patch", target, patch, dry_run, subresource), send)

    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: Propagation = "Background"
    ) -> Manifest | None:
        send = partial(self.inner.delete, live, if_unchanged=if_unchanged, propagation=propagation)
        return await self.around(Request("delete", live, None), send)


class ReadOnly(ClusterWrapper):
    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        raise TypeError(f"{key_of(target)} cannot be written through a view that only reads; yield the write instead")
