"""The record of what one pass read and wrote, which becomes its triggers."""

from kubebus_engine import GroupKind, Key, Kind, Manifest, Selector, dig
from kubebus_runtime.bus.messages import ABSENT, UNKNOWN, ListRead


def version_of(manifest: Manifest | None) -> str:
    return str(dig(manifest, "metadata", "resourceVersion", default=ABSENT))


class Reads:
    def __init__(self) -> None:
        self.versions: dict[Key, str] = {}
        self.missing_kinds: set[Kind] = set()
        self._lists: dict[tuple[GroupKind, str, Selector], set[Key] | None] = {}

    def read(self, key: Key, manifest: Manifest | None) -> None:
        # Of two different readings the first is kept, so the watcher finds it stale and asks for a pass.
        if self.versions.get(key, UNKNOWN) == UNKNOWN:
            self.versions[key] = version_of(manifest)

    def could_not_read(self, key: Key) -> None:
        self.versions.setdefault(key, UNKNOWN)

    def listed(self, kind: GroupKind, namespace: str, selector: Selector, members: set[Key] | None) -> None:
        self._lists.setdefault((kind, namespace, selector), members)

    def wrote(self, key: Key, before: Manifest | None, after: Manifest | None) -> None:
        """The write was conditional on `before`, so no other change can hide behind the new version."""
        if self.versions.get(key, version_of(before)) != version_of(before):
            return
        self.versions[key] = version_of(after)
        for (kind, namespace, selector), members in self._lists.items():
            if members is not None and kind == key.group_kind and namespace in ("", key.namespace):
                if after is not None and selector.matches(dig(after, "metadata", "labels", default={})):
                    members.add(key)
                else:
                    members.discard(key)

    def lists(self) -> list[ListRead]:
        return [
            ListRead(
                kind=kind,
                namespace=namespace,
                selector=str(selector),
                members=None if members is None else sorted((key.namespace, key.name) for key in members),
            )
            for (kind, namespace, selector), members in self._lists.items()
        ]

    def coarsen(self, root: Key) -> None:
        """Replaces the detail by whole kinds, for a record too large for one message."""
        kinds = {key.group_kind for key in self.versions if key != root} | {kind for kind, _, _ in self._lists}
        self.versions = {root: self.versions.get(root, UNKNOWN)}
        self._lists = {(kind, "", Selector()): None for kind in kinds}
