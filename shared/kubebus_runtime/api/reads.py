"""The record of what one pass read and wrote, which becomes its triggers."""

from kubebus_engine import GroupKind, Key, Kind, Manifest, Selector, dig
from kubebus_runtime.bus.messages import ABSENT, UNKNOWN, ListRead


def version_of(manifest: Manifest | None) -> str:
    return str(dig(manifest, "metadata", "resourceVersion", default=ABSENT))


class Reads:
    def __init__(self) -> None:
        self.versions: dict[Key, str] = {}
        self._latest: dict[Key, str] = {}
        self.missing_kinds: set[Kind] = set()
        self._lists: dict[tuple[GroupKind, str, Selector], set[Key] | None] = {}

    def read(self, key: Key, manifest: Manifest | None) -> None:
        self._latest[key] = version_of(manifest)
        # If two readings differ, the first is reported. The watcher finds it out of date, and asks for another pass.
        if self.versions.get(key, UNKNOWN) == UNKNOWN:
            self.versions[key] = version_of(manifest)

    def could_not_read(self, key: Key) -> None:
        self.versions.setdefault(key, UNKNOWN)

    def forget(self, key: Key) -> None:
        """For the runtime's own records, which need no watching."""
        self.versions.pop(key, None)

    def listed(self, kind: GroupKind, namespace: str, selector: Selector, members: set[Key] | None) -> None:
        self._lists.setdefault((kind, namespace, selector), members)

    def wrote(self, key: Key, after: Manifest | None) -> bool:
        """Reports the written version in place of the one that was read. Returns whether they differ.

        Without this, each of a pass's own writes would cost another pass.
        """
        before = self._latest.get(key, ABSENT)
        self._latest[key] = version_of(after)
        if self.versions.get(key, before) == before:
            self.versions[key] = version_of(after)
            self._update_lists(key, after)
        return before != version_of(after)

    def _update_lists(self, key: Key, after: Manifest | None) -> None:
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
