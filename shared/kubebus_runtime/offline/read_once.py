"""A cluster that is asked each question once, and that has no method to write with."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from kubebus_engine import Client, GroupKind, Kind, Manifest, Selector, key_of
from kubebus_engine.client.protocol import Capabilities, Listing


class ReadOnce:
    def __init__(self, client: Client) -> None:
        self.manager = client.manager
        self._client = client
        self._answers: dict[Hashable, asyncio.Future[Any]] = {}
        self._listed: dict[Hashable, Manifest] = {}

    @property
    def server(self) -> str:
        return self._client.server

    @property
    def address(self) -> Manifest:
        return self._client.address

    @property
    def namespace(self) -> str:
        return self._client.namespace

    async def capabilities(self) -> Capabilities:
        return Capabilities(*await self._once("capabilities", self._client.capabilities))

    async def is_namespaced(self, kind: Kind) -> bool:
        return bool(await self._once(kind, lambda: self._client.is_namespaced(kind)))

    async def has_status(self, kind: Kind) -> bool:
        return await self._client.has_status(kind)

    async def served_kind(self, kind: GroupKind) -> Kind:
        return await self._client.served_kind(kind)

    async def list_all(self, namespace: str = "") -> Listing:
        return Listing(*await self._once(("all", namespace), lambda: self._client.list_all(namespace)))

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        question = (kind, namespace, name)
        return self._listed.get(question) or await self._once(question, lambda: self._client.get(kind, name, namespace))

    async def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: Selector = Selector(),
        metadata_only: bool = False,
        cached: bool = False,
    ) -> builtins.list[Manifest]:
        async def ask() -> builtins.list[Manifest]:
            found = await self._client.list(kind, namespace, selector=selector, metadata_only=metadata_only)
            for each in () if metadata_only else found:
                self._listed.setdefault((kind, key_of(each).namespace, key_of(each).name), each)
            return found

        return builtins.list(await self._once((kind, namespace, selector, metadata_only), ask))

    def _once(self, question: Hashable, ask: Callable[[], Awaitable[Any]]) -> asyncio.Future[Any]:
        if question not in self._answers:
            self._answers[question] = asyncio.ensure_future(ask())
        return asyncio.shield(self._answers[question])  # a pass that gives up must not cancel it for the others
