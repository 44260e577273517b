"""A cluster in memory. Laid over a real one, it makes a dry run: reads get through, and writes do not.

It keeps what the engine relies on: UIDs, resource versions and their preconditions, generations, field managers,
finalizers and garbage collection. It validates nothing, adds no defaults and runs no controller.
"""

import builtins
import contextlib
import copy
import hashlib
import itertools
import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import Self

from kubebus_engine import (
    Conflict,
    GroupKind,
    Key,
    Kind,
    Manifest,
    NotFound,
    Selector,
    UnknownKind,
    dig,
    key_of,
    kind_of,
)
from kubebus_engine.client.protocol import Capabilities, ClusterReader, Listing, Propagation, read_live
from kubebus_engine.core.annotations import finalizers_of, is_terminating, with_metadata
from kubebus_engine.core.objects import CRD, NAMESPACE, maps_in, merge_patch, same_json
from kubebus_engine.core.secrets import with_data_only
from kubebus_runtime.offline.discovery import Kinds
from kubebus_runtime.offline.managed_fields import after_apply, after_update

# Every UID that is made up here starts so, to keep it out of output that someone may apply.
INVENTED_UID = "00000000-0000-"
_FIRST_VERSION = 10**15  # beyond those of the live cluster
# What the API server itself sets. Without it, a new hook would count as failed.
_FIRST_STATUS: dict[GroupKind, Manifest] = {
    CRD: {"conditions": [{"type": name, "status": "True"} for name in ("NamesAccepted", "Established")]},
    GroupKind("", "Pod"): {"phase": "Pending"},
    GroupKind("", "PersistentVolumeClaim"): {"phase": "Pending"},
}

OnChange = Callable[[Key, Manifest | None, Manifest | None], None]


class Simulation:
    """Objects that are put here hide those of `live`, which is only ever read.

    `on_change` gets an object's key, and its old and new forms. The same `seed` gives the same UIDs.
    All state is in containers, so that the copies from `as_manager` share it.
    """

    def __init__(
        self,
        live: ClusterReader | None = None,
        kinds: Kinds | None = None,
        *,
        name: str = "",
        capabilities: Capabilities | None = None,
        seed: str = "",
        on_change: OnChange = lambda *_: None,
    ) -> None:
        self.name, self.live, self.kinds = name, live, kinds or Kinds()
        self.manager = live.manager if live else "kubebus"
        self.originals: dict[Key, Manifest | None] = {}  # each object before it was first written here
        self._capabilities = capabilities
        self._seed = seed or uuid.uuid4().hex
        self._on_change = on_change
        self._versions = itertools.count(_FIRST_VERSION)
        self._objects: dict[GroupKind, dict[Key, Manifest | None]] = defaultdict(dict)
        self._dependents: dict[str, dict[Key, Manifest]] = defaultdict(dict)  # by the owner's UID
        self._deleted_uids: set[str] = set()

    @property
    def server(self) -> str:
        return self.name or (self.live.server if self.live else "")

    @property
    def address(self) -> Manifest:
        return self.live.address if self.live else {"server": self.server}

    @property
    def namespace(self) -> str:
        return self.live.namespace if self.live else "default"

    def as_manager(self, manager: str) -> Self:
        other = copy.copy(self)
        other.manager = manager
        return other

    async def capabilities(self) -> Capabilities:
        return self._capabilities or (await self.live.capabilities() if self.live else Capabilities())

    async def is_namespaced(self, kind: Kind) -> bool:
        if self.live and not self.kinds.is_defined(kind):
            return await self.live.is_namespaced(kind)
        return self.kinds.is_namespaced(kind)

    async def has_status(self, kind: Kind) -> bool:
        return self.kinds.has_status(kind)

    async def served_kind(self, kind: GroupKind) -> Kind:
        if self.live is None:
            raise UnknownKind(kind)
        return await self.live.served_kind(kind)

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key, objects, found = kind.key(name, namespace), self._objects[kind.group_kind], None
        if self.live and key not in objects:
            with self._unless_to_come(kind):
                found = await self.live.get(kind, name, namespace)
        return objects.get(key, found)

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        objects, live = self._objects[kind.group_kind], []
        if self.live:
            with self._unless_to_come(kind):
                live = await self.live.list(kind, namespace, selector=selector, **options)
        own = [each for key, each in objects.items() if each and is_listed(key, each, namespace, selector)]
        return own + [each for each in live if key_of(each) not in objects]

    async def list_all(self, namespace: str = "") -> Listing:
        live, stored = await self.live.list_all(namespace) if self.live else Listing([], []), self.stored()
        found = [each for key, each in stored.items() if each and namespace in ("", key.namespace)]
        return Listing(found + [each for each in live.objects if key_of(each) not in stored], live.gaps)

    async def create(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        if not key_of(manifest).name:
            prefix = dig(manifest, "metadata", "generateName", default="")
            manifest = with_metadata(manifest, name=f"{prefix}{next(self._versions) % 10**5:05}")
        if await self._current(manifest, {}):
            raise Conflict(409, "AlreadyExists", f"{key_of(manifest)} already exists")
        return self._write(None, after_update(None, copy.deepcopy(manifest), self.manager), dry_run)

    async def replace(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        current = await self._existing(manifest, manifest)
        owners = dig(manifest, "metadata", "managedFields") or current["metadata"].get("managedFields")
        manifest = with_metadata(copy.deepcopy(manifest), managedFields=owners)
        return self._write(current, after_update(current, manifest, self.manager), dry_run)

    async def apply(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        current = await self._current(manifest, manifest)
        return self._write(current, after_apply(current, manifest, self.manager), dry_run)

    async def patch(
        self, target: Manifest, patch: Manifest, *, subresource: str = "", dry_run: bool = False
    ) -> Manifest:
        current = await self._existing(target, patch)
        patched: Manifest = merge_patch(current, copy.deepcopy(patch))
        if subresource == "status":
            patched = _with_status(current, patched.get("status"))
            return patched if dry_run else self.put(patched, current)
        return self._write(current, after_update(current, patched, self.manager), dry_run)

    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: Propagation = "Background"
    ) -> Manifest | None:
        current = await self._current(live, live if if_unchanged else with_metadata(live, resourceVersion=None))
        return current and self.remove(current, orphan=propagation == "Orphan")

    def put(self, manifest: Manifest, live: Manifest | None = None) -> Manifest:
        """Stores an object as it is given, status too. `live` is the one that it hides."""
        key = key_of(manifest)
        old = self._objects[key.group_kind].get(key, live)
        self.originals.setdefault(key, live)
        manifest = self._stamped(with_data_only(manifest), old)
        if old and same_json(old, manifest):
            return old
        manifest = with_metadata(manifest, resourceVersion=str(next(self._versions)))
        is_gone = is_terminating(manifest) and not finalizers_of(manifest)
        self._store(key, old, None if is_gone else manifest)
        return manifest

    def remove(self, current: Manifest, *, orphan: bool = False) -> Manifest | None:
        """Returns the object while finalizers hold it."""
        uid = dig(current, "metadata", "uid")
        for each in builtins.list(self._dependents[uid].values()) if orphan else ():
            others = [owner for owner in each["metadata"]["ownerReferences"] if owner.get("uid") != uid]
            self.put(with_metadata(each, ownerReferences=others or None), each)
        deleted = self.put(with_metadata(current, deletionTimestamp="1970-01-01T00:00:00Z"), current)
        return deleted if finalizers_of(deleted) else None

    def note_owners(self, manifest: Manifest) -> None:
        """A live object goes with its owner only once it has been noted, since nothing else here would find it."""
        for uid in _owners_of(manifest):
            self._dependents[uid][key_of(manifest)] = manifest

    def find(self, key: Key) -> Manifest | None:
        """Among what was put here."""
        return self._objects[key.group_kind].get(key)

    def stored(self) -> dict[Key, Manifest | None]:
        """Everything that was put here, with None for what was deleted."""
        return {key: manifest for objects in self._objects.values() for key, manifest in objects.items()}

    def _unless_to_come(self, kind: Kind) -> contextlib.suppress:
        """A kind whose CRD is only here has no live objects."""
        return contextlib.suppress(*[UnknownKind] * self.kinds.is_defined(kind))

    async def _current(self, target: Manifest, request: Manifest) -> Manifest | None:
        """Raises Conflict unless it has the UID and the version that the request names."""
        key, current = key_of(target), await read_live(self, target)
        for field in ("uid", "resourceVersion") if current else ():
            if (dig(request, "metadata", field) or dig(current, "metadata", field)) != dig(current, "metadata", field):
                raise Conflict(409, "Conflict", f"{key} has changed since it was read")
        return current

    async def _existing(self, target: Manifest, request: Manifest) -> Manifest:
        if (current := await self._current(target, request)) is None:
            raise NotFound(404, "NotFound", f"{key_of(target)} does not exist")
        return current

    def _write(self, current: Manifest | None, manifest: Manifest, dry_run: bool) -> Manifest:
        if self.kinds.has_status(kind_of(manifest)):
            manifest = _with_status(manifest, dig(current, "status"))
        kept = {name: dig(current, "metadata", name) for name in ("uid", "creationTimestamp", "deletionTimestamp")}
        manifest = with_metadata(manifest, **kept)
        return self._stamped(with_data_only(manifest), current) if dry_run else self.put(manifest, current)

    def _stamped(self, manifest: Manifest, old: Manifest | None) -> Manifest:
        """Without a generation, a Deployment that never started would look healthy."""
        key, generation = key_of(manifest), dig(old or manifest, "metadata", "generation", default=1)
        ignored = {"metadata", *["status"] * self.kinds.has_status(kind_of(manifest))}
        if old and any(old.get(name) != manifest.get(name) for name in (old.keys() | manifest.keys()) - ignored):
            generation += 1
        if key.group_kind in _FIRST_STATUS and not manifest.get("status"):
            manifest = _with_status(manifest, _FIRST_STATUS[key.group_kind])
        uid = dig(manifest, "metadata", "uid") or dig(old, "metadata", "uid") or self._new_uid(key)
        version = dig(old, "metadata", "resourceVersion")
        return with_metadata(manifest, uid=uid, generation=generation, resourceVersion=version)

    def _new_uid(self, key: Key) -> str:
        digests = (hashlib.sha256(f"{self._seed} {key.path} {life}".encode()).hexdigest() for life in itertools.count())
        uids = (f"{INVENTED_UID}{each[:4]}-{each[4:8]}-{each[8:20]}" for each in digests)
        return next(uid for uid in uids if uid not in self._deleted_uids)

    def _store(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        self._objects[key.group_kind][key] = new
        for uid in _owners_of(old):
            self._dependents[uid].pop(key, None)
        doomed = []
        if new:
            self.note_owners(new)
            self.kinds.learn([new])
            doomed = [key] * self._is_garbage(new)
        elif uid := dig(old, "metadata", "uid"):
            self._deleted_uids.add(uid)
            doomed = [each for each, dependent in self._dependents[uid].items() if self._is_garbage(dependent)]
            doomed += (
                [each for each in self.stored() if each.namespace == key.name] if key.group_kind == NAMESPACE else []
            )
        self._on_change(key, old, new)
        for each in doomed:
            noted = self._dependents[dig(old, "metadata", "uid")].get(each)
            if (manifest := self._objects[each.group_kind].get(each, noted)) and not is_terminating(manifest):
                self.remove(manifest)

    def _is_garbage(self, manifest: Manifest) -> bool:
        """Only once its owners were deleted here: an input may name an owner that was left out."""
        return bool(owners := _owners_of(manifest)) and owners <= self._deleted_uids


def is_listed(key: Key, manifest: Manifest, namespace: str, selector: Selector) -> bool:
    return namespace in ("", key.namespace) and selector.matches(dig(manifest, "metadata", "labels", default={}))


def _owners_of(manifest: Manifest | None) -> set[str]:
    return {str(owner.get("uid")) for owner in maps_in(dig(manifest, "metadata", "ownerReferences"))}


def _with_status(manifest: Manifest, status: object) -> Manifest:
    rest = {name: value for name, value in manifest.items() if name != "status"}
    return rest if status is None else rest | {"status": status}
