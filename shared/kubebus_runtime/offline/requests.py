"""What a pass asks of a cluster, in the terms of RBAC. Offline, triggers and roles both follow from it."""

import builtins
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from kubebus_engine import Cluster, Key, Kind, Manifest, Selector, key_of
from kubebus_engine.client import wrapper
from kubebus_engine.client.protocol import Listing
from kubebus_engine.client.wrapper import Answer, ClusterWrapper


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

    async def around(self, request: wrapper.Request, send: Callable[[], Awaitable[Answer]]) -> Answer:
        self._record(Request(request.verb, key_of(request.target), request.subresource))
        return await send()
