"""What the engine and the runtime ask of a cluster. `Client` is the real one; wrappers add one behaviour each."""

import builtins
from typing import Any, Literal, NamedTuple, Protocol, Self

from kubebus_engine.core.objects import GroupKind, Kind, Manifest, key_of, kind_of
from kubebus_engine.core.selectors import Selector

Propagation = Literal["Background", "Foreground", "Orphan"]


class Capabilities(NamedTuple):
    """What a Helm chart can ask about a cluster. `api_versions` has both `apps/v1` and `apps/v1/Deployment`."""

    kube_version: str = ""
    api_versions: tuple[str, ...] = ()


class Listing(NamedTuple):
    """The metadata of objects of every kind. `gaps` say, for each kind or API that could not be listed, why not."""

    objects: list[Manifest]
    gaps: list[str]


class ClusterReader(Protocol):
    """`Client` documents each method."""

    @property
    def manager(self) -> str: ...
    @property
    def server(self) -> str: ...
    @property
    def address(self) -> Manifest: ...
    @property
    def namespace(self) -> str: ...

    async def capabilities(self) -> Capabilities: ...
    async def is_namespaced(self, kind: Kind) -> bool: ...
    async def has_status(self, kind: Kind) -> bool: ...
    async def served_kind(self, kind: GroupKind) -> Kind: ...
    async def list_all(self, namespace: str = "") -> Listing: ...
    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None: ...
    async def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: Selector = Selector(),
        metadata_only: bool = False,
        cached: bool = False,
    ) -> builtins.list[Manifest]: ...


class Cluster(ClusterReader, Protocol):
    """A cluster that can be written to as well."""

    def as_manager(self, manager: str) -> Self: ...

    async def create(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest: ...
    async def apply(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest: ...
    async def replace(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest: ...
    async def patch(
        self, target: Manifest, patch: Any, *, subresource: str = "", dry_run: bool = False
    ) -> Manifest: ...
    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: Propagation = "Background"
    ) -> Manifest | None: ...


async def read_live(cluster: ClusterReader, manifest: Manifest) -> Manifest | None:
    """The live object that has this one's kind, namespace and name."""
    key = key_of(manifest)
    return await cluster.get(kind_of(manifest), key.name, key.namespace)
