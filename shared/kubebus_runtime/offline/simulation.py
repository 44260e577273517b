"""A cluster in memory. Laid over a real one, it makes a dry run: reads get through, and writes do not."""

import builtins
import copy
from collections import defaultdict
from collections.abc import Mapping
from typing import Self

from kubebus_engine import GroupKind, Key, Kind, Manifest, Selector, UnknownKind, dig, key_of, kind_of
from kubebus_engine.client.protocol import Capabilities, ClusterReader, Listing
from kubebus_engine.core.objects import merge_patch
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.ssa.overlay import applied_over

_CLUSTER_SCOPED = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "networking.k8s.io": "IngressClass",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment",
}


class Simulation:
    """Objects that are put here hide those of `live`, which is only ever read."""

    def __init__(self, live: ClusterReader | None = None, namespaced: Mapping[GroupKind, bool] | None = None) -> None:
        self.manager = live.manager if live else "kubebus"
        self.server, self.namespace = (live.server, live.namespace) if live else ("", "default")
        self.revision = 0  # counts changes
        self.kinds: dict[Key, Kind] = {}  # of everything that was put or deleted here
        self.deleted_uids: set[str] = set()
        self._live = live
        self._namespaced = dict(namespaced or {})
        self._objects: dict[GroupKind, dict[Key, Manifest | None]] = defaultdict(dict)
        self._applies: dict[Key, tuple[Manifest | None, Manifest]] = {}  # the object before the first, and the last

    def as_manager(self, manager: str) -> Self:
        other = copy.copy(self)
        other.manager = manager
        return other

    async def capabilities(self) -> Capabilities:
        return await self._live.capabilities() if self._live else Capabilities()

    async def is_namespaced(self, kind: Kind) -> bool:
        if self._live and kind.group_kind not in self._namespaced:
            return await self._live.is_namespaced(kind)
        return self.scope_of(kind)

    def scope_of(self, kind: Kind) -> bool:
        """Whether the kind is namespaced, as far as can be told with no cluster to ask."""
        return self._namespaced.get(kind.group_kind, kind.kind not in _CLUSTER_SCOPED.get(kind.group, "").split())

    async def has_status(self, kind: Kind) -> bool:
        return True

    async def served_kind(self, kind: GroupKind) -> Kind:
        if self._live is None:
            raise UnknownKind(kind)
        return await self._live.served_kind(kind)

    async def list_all(self, namespace: str = "") -> Listing:
        live, stored = await self._live.list_all(namespace) if self._live else Listing([], []), self.stored()
        found = [each for key, each in stored.items() if each and namespace in ("", key.namespace)]
        return Listing(found + [each for each in live.objects if key_of(each) not in stored], live.gaps)

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key, objects = kind.key(name, namespace), self._objects[kind.group_kind]
        if key in objects or self._live is None:
            return objects.get(key)
        return await self._live.get(kind, name, namespace)

    async def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        selector: Selector = Selector(),
        metadata_only: bool = False,
        cached: bool = False,
    ) -> builtins.list[Manifest]:
        objects = self._objects[kind.group_kind]
        found = [
            manifest
            for key, manifest in objects.items()
            if manifest
            and namespace in ("", key.namespace)
            and selector.matches(manifest["metadata"].get("labels") or {})
        ]
        if self._live:
            live = await self._live.list(kind, namespace, selector=selector, metadata_only=metadata_only, cached=cached)
            found += [manifest for manifest in live if key_of(manifest) not in objects]
        return found

    async def create(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        return manifest if dry_run else self.put(manifest)

    replace = create

    async def apply(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        key = key_of(manifest)
        current = await self.get(kind_of(manifest), key.name, key.namespace)
        original, last = self._applies.get(key, (current, None))
        if current and manifest == last:
            return current
        # Each apply starts from the original, because only that has a record of who owns which field.
        result = applied_over(original or {"metadata": {}}, manifest, self.manager)
        kept = {"status": dig(current, "status"), "metadata": {"managedFields": None}}
        merged: Manifest = merge_patch(result, kept)
        if dry_run:
            return merged
        self._applies[key] = original, manifest
        return self.put(merged)

    async def patch(
        self, target: Manifest, patch: Manifest, *, subresource: str = "", dry_run: bool = False
    ) -> Manifest:
        key = key_of(target)
        patched: Manifest = merge_patch(await self.get(kind_of(target), key.name, key.namespace) or target, patch)
        return patched if dry_run else self.put(patched)

    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: str = "Background"
    ) -> Manifest | None:
        return self.remove(live)

    def remove(self, live: Manifest) -> Manifest | None:
        if dig(live, "metadata", "finalizers"):
            return self.put(merge_patch(live, {"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}}))
        self._store(live, gone=True)
        return None

    def put(self, manifest: Manifest) -> Manifest:
        manifest = with_data_only(manifest)
        gone = dig(manifest, "metadata", "deletionTimestamp") and not dig(manifest, "metadata", "finalizers")
        self._store(manifest, gone=bool(gone))
        return manifest

    def keys(self, kind: GroupKind) -> builtins.list[Key]:
        return sorted(key for key, manifest in self._objects[kind].items() if manifest)

    def stored(self) -> dict[Key, Manifest | None]:
        """Everything that was put here, with None for what was deleted."""
        return {key: manifest for objects in self._objects.values() for key, manifest in objects.items()}

    def _store(self, target: Manifest, *, gone: bool) -> None:
        key, manifest = key_of(target), None if gone else target
        self.kinds[key] = kind_of(target)
        if gone:
            self.deleted_uids |= {dig(target, "metadata", "uid")} - {None}
            self._applies.pop(key, None)
        objects = self._objects[key.group_kind]
        if key not in objects or objects[key] != manifest:
            objects[key] = manifest
            self.revision += 1
