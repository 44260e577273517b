"""A root's children: how they are marked, the inventory of them, and their pruning."""

import contextlib
from collections.abc import Callable, Iterable

from kubebus_engine import Cause, Evidence, Key, Manifest, UnknownKind, annotation, dig, is_terminating, key_of, kind_of
from kubebus_runtime.api.outcome import Apply, Waiting
from kubebus_runtime.reconcile.writer import DeletionRefused, Writer

ROOT_ANNOTATION = "kubebus.dev/root"
ROOT_UID_ANNOTATION = "kubebus.dev/root-uid"
_USED_BY_NAME = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")


def owner_reference(owner: Manifest, *, controller: bool = False) -> Manifest:
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"].get("uid", ""),
    }
    return reference | {"controller": True} if controller else reference


def is_owned_by(child: Manifest, owner: Manifest) -> bool:
    """By UID, so it is false after `--cascade=orphan`, and for a successor of the same name."""
    references = dig(child, "metadata", "ownerReferences", default=())
    return any(reference.get("uid") == dig(owner, "metadata", "uid") for reference in references)


def uses(child: Manifest, other: Key) -> bool:
    """Whether the child would be wrong without `other`, as a Deployment is without the ConfigMap that it mounts."""
    if other.kind == "Namespace":
        return key_of(child).namespace == other.name
    is_neighbour = other.kind in _USED_BY_NAME and key_of(child).namespace == other.namespace
    return is_neighbour and _mentions(child.get("spec"), other.name)


def _mentions(value: object, name: str) -> bool:
    if isinstance(value, dict):
        return any(_mentions(each, name) for field, each in value.items() if field not in ("selector", "metadata"))
    return any(_mentions(each, name) for each in value) if isinstance(value, list) else value == name


class Children:
    def __init__(self, root: Manifest, writer: Writer, recorded: Iterable[object]) -> None:
        self.kept: list[str] = []  # why each child that should have been pruned stays
        self._root = root
        self._key = key_of(root)
        self._uid = dig(root, "metadata", "uid", default="")
        self._writer = writer
        self._wanted: set[Key] = set()
        self._inventory: dict[Key, Manifest] = {
            key_of(_stub(entry)): entry
            for entry in recorded
            if isinstance(entry, dict) and all(isinstance(entry.get(f), str) for f in ("apiVersion", "kind", "name"))
        }

    @property
    def inventory(self) -> list[Manifest]:
        return list(self._inventory.values())

    @property
    def keys(self) -> list[Key]:
        return list(self._inventory)

    def can_own(self, child: Apply) -> bool:
        # A reference across namespaces counts as an absent owner, and the child would be collected.
        return child.owner and self._key.namespace in ("", key_of(child.manifest).namespace)

    def record(self, child: Apply) -> bool:
        """Returns whether the child is new."""
        key = key_of(child.manifest)
        entry: Manifest = {"apiVersion": child.manifest["apiVersion"], "kind": key.kind, "name": key.name}
        if key.namespace:
            entry["namespace"] = key.namespace
        if not self.can_own(child):
            entry["ownerReference"] = False
        is_new = key not in self._inventory
        self._inventory[key] = entry
        self._wanted.add(key)
        return is_new

    def spare(self, keys: Iterable[Key]) -> None:
        """These are still wanted, although this pass does not apply them."""
        self._wanted.update(keys)

    async def check_name(self, child: Apply) -> None:
        """Raises Waiting if it belongs to someone else."""
        live = await self._writer.live(child.manifest)
        if live is not None and (problem := self._why_not_ours(live, child.adopt)):
            raise Waiting("NameTaken", f"{key_of(live)} {problem}")

    def marked(self, child: Apply) -> Manifest:
        metadata = dict(child.manifest["metadata"])
        marks = {ROOT_ANNOTATION: self._key.path} | ({ROOT_UID_ANNOTATION: self._uid} if self._uid else {})
        metadata["annotations"] = (metadata.get("annotations") or {}) | marks
        if self._uid and self.can_own(child):
            metadata["ownerReferences"] = [owner_reference(self._root, controller=True)]
        return child.manifest | {"metadata": metadata}

    async def prune(self, may_delete: Callable[[Manifest], bool] | None) -> list[Key]:
        """Deletes, last made first, what this pass did not ask for. Returns what is not gone yet."""
        remaining = []
        is_deleted = is_terminating(self._root)
        evidence = Evidence(Cause.OWNER_DELETED if is_deleted else Cause.DROPPED, self._has_marks, self._wanted)
        for key, entry in reversed(list(self._inventory.items())):
            if key in self._wanted:
                continue
            live = await self._live(entry)
            if annotation(live, ROOT_ANNOTATION) == self._key.path and not self._has_marks(live or {}):
                self.kept.append(f"{key} is not deleted: it was made before a restore; delete it if it should go")
                continue
            if live is not None and self._is_ours(live, entry) and (may_delete is None or may_delete(live)):
                try:
                    await self._writer.delete(live, evidence)
                except DeletionRefused as refusal:
                    self.kept.append(str(refusal))
                    continue  # it stays in the inventory, for when its protection is lifted
                if await self._writer.live(live) is not None:
                    remaining.append(key)
                    continue
            del self._inventory[key]
        return remaining

    @property
    def has_unowned(self) -> bool:
        """Whether some child has no owner reference, so that the garbage collector would not delete it."""
        return any(entry.get("ownerReference") is False for entry in self._inventory.values())

    async def _live(self, entry: Manifest) -> Manifest | None:
        """The version in the inventory may no longer be served."""
        with contextlib.suppress(UnknownKind):
            return await self._writer.live(_stub(entry))
        with contextlib.suppress(UnknownKind):
            served = await self._writer.cluster.served_kind(kind_of(entry).group_kind)
            return await self._writer.live(_stub(entry | {"apiVersion": served.api_version}))
        return None

    def _has_marks(self, live: Manifest) -> bool:
        return (annotation(live, ROOT_ANNOTATION), annotation(live, ROOT_UID_ANNOTATION)) == (self._key.path, self._uid)

    def _is_ours(self, live: Manifest, entry: Manifest) -> bool:
        is_orphan = (
            is_terminating(self._root) and entry.get("ownerReference", True) and not is_owned_by(live, self._root)
        )
        return self._has_marks(live) and not is_orphan

    def _why_not_ours(self, live: Manifest, adopt: bool) -> str | None:
        if dig(live, "metadata", "deletionTimestamp"):
            return "is still being deleted"
        mark = dig(live, "metadata", "annotations", ROOT_ANNOTATION)
        if mark is not None:
            return None if mark == self._key.path else f"belongs to {mark.lstrip('/')}"
        for owner in dig(live, "metadata", "ownerReferences", default=()):
            if (kind_of(owner).group_kind, owner["name"]) == (self._key.group_kind, self._key.name):
                return None
            if owner.get("controller"):
                return f"belongs to {owner['kind']} {owner['name']}"
        handover = f"annotate it {ROOT_ANNOTATION}={self._key.path} to hand it over"
        return None if adopt else f"is not ours; delete it, or {handover}"


def _stub(entry: Manifest) -> Manifest:
    return kind_of(entry).manifest(entry["name"], entry.get("namespace", ""))
