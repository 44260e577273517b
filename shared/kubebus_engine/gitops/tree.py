"""An object and everything that it owns, with health."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kubebus_engine.cache.hierarchy import Hierarchy
from kubebus_engine.cache.snapshot import take_snapshot
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, UnknownKind
from kubebus_engine.core.objects import Key, Kind
from kubebus_engine.health import NO_OVERRIDES, Health, HealthOverrides, HealthStatus, health_of

_DEEPEST = 100
_log = logging.getLogger("kubebus_engine")


@dataclass
class Node:
    key: Key
    api_version: str
    uid: str
    created: str
    health: Health | None = None
    children: list["Node"] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return self.key.as_json() | {
            "apiVersion": self.api_version,
            "uid": self.uid,
            "created": self.created,
            "health": self.health and self.health._asdict(),
            "children": [child.as_json() for child in self.children],
        }


async def read_tree(
    client: Client, key: Key, overrides: HealthOverrides = NO_OVERRIDES, *, also: Sequence[Key] = ()
) -> Node | None:
    """None if there is no such object. One with several owners in the tree appears under the first.

    `also` names children that may have no owner reference. Those that exist go under the root.
    """
    if (root := await client.get(key.group_kind, key.name, key.namespace)) is None:
        return None
    namespaces = {each.namespace for each in (key, *also)}
    entries: dict[Key, Entry] = {}
    for namespace in [""] if "" in namespaces else sorted(namespaces):  # "" is the whole cluster
        snapshot = await take_snapshot(client, only=namespace)
        entries |= snapshot.entries
        for warning in snapshot.warnings:
            _log.warning("the tree may be incomplete: %s", warning)
    # One by one, for a child whose kind may be read but not listed.
    for child in also:
        with contextlib.suppress(ApiError, UnknownKind):
            if child not in entries and (live := await client.get(child.group_kind, child.name, child.namespace)):
                entries[child] = Entry.of(live)
    hierarchy = Hierarchy([*entries.values(), top := Entry.of(root)])
    nodes: dict[Key, Node] = {}

    def grow(entry: Entry, depth: int) -> Node:
        node = nodes[entry.key] = Node(entry.key, entry.api_version, entry.uid, entry.created)
        for child in hierarchy.children(entry.key) if depth < _DEEPEST else ():
            if child.key not in nodes:
                node.children.append(grow(child, depth + 1))
        return node

    async def judge(node: Node) -> None:
        try:
            live = await client.get(Kind(node.api_version, node.key.kind), node.key.name, node.key.namespace)
            node.health = health_of(live, overrides) if live else Health(HealthStatus.MISSING)
        except (ApiError, UnknownKind) as error:
            node.health = Health(HealthStatus.UNKNOWN, str(error))

    tree = grow(top, 0)
    for child in also:
        if child in entries and child not in nodes:
            tree.children.append(grow(entries[child], 1))
    await concurrently(judge, nodes.values())
    return tree
