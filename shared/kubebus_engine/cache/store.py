"""What the cache keeps of each object, indexed by namespace and, on demand, by label."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from kubebus_engine.core.annotations import INSTALLATION_ID, TRACKING_ID
from kubebus_engine.core.objects import GroupKind, Key, Manifest, dig, kind_of
from kubebus_engine.core.selectors import Selector

SERVICE_ACCOUNT_TOKEN = "kubernetes.io/service-account-token"
STATEFUL_SET = GroupKind("apps", "StatefulSet")
_NO_LABELS: Mapping[str, str] = MappingProxyType({})


class Owner(NamedTuple):
    group: str
    kind: str
    name: str
    uid: str  # empty when the owner is matched by name


@dataclass(slots=True)
class Entry:
    key: Key
    api_version: str
    uid: str
    resource_version: str
    created: str
    labels: Mapping[str, str]
    owners: tuple[Owner, ...]
    info: Any = None
    manifest: Manifest | None = None
    tracking_id: str = ""
    installation_id: str = ""
    synthetic_owners: tuple[Owner, ...] = ()
    claim_templates: tuple[str, ...] = ()  # of a StatefulSet

    @classmethod
    def of(cls, manifest: Manifest) -> "Entry":
        # Most of these strings repeat across objects, and a large cluster has many.
        same = sys.intern
        metadata, kind = manifest["metadata"], kind_of(manifest)
        annotations = metadata.get("annotations") or {}
        labels = {same(name): same(value) for name, value in (metadata.get("labels") or {}).items()}
        owners = tuple(
            Owner(same(kind_of(owner).group), same(owner["kind"]), owner["name"], owner.get("uid", ""))
            for owner in metadata.get("ownerReferences") or ()
        )
        return cls(
            Key(same(kind.group), kind.kind, same(metadata.get("namespace", "")), metadata["name"]),
            kind.api_version,
            metadata.get("uid", ""),
            metadata.get("resourceVersion", ""),
            same(metadata.get("creationTimestamp") or ""),
            labels or _NO_LABELS,
            owners,
            tracking_id=annotations.get(TRACKING_ID, ""),
            installation_id=same(annotations.get(INSTALLATION_ID, "")),
            synthetic_owners=_synthetic_owners(manifest, annotations),
            claim_templates=_claim_templates(manifest),
        )


def _synthetic_owners(manifest: Manifest, annotations: Mapping[str, str]) -> tuple[Owner, ...]:
    """Parents that no ownerReference names. They exist only here, and are never written to the cluster."""
    match kind_of(manifest).group_kind:
        case ("", "Endpoints") if not manifest["metadata"].get("ownerReferences"):
            return (Owner("", "Service", manifest["metadata"]["name"], ""),)
        case ("operators.coreos.com", "ClusterServiceVersion") if group := annotations.get("olm.operatorGroup"):
            return (Owner("operators.coreos.com", "OperatorGroup", group, ""),)
        case ("", "Secret") if manifest.get("type") == SERVICE_ACCOUNT_TOKEN:
            name, uid = (annotations.get(f"kubernetes.io/service-account.{field}") for field in ("name", "uid"))
            return (Owner("", "ServiceAccount", name, uid),) if name and uid else ()
    return ()


def _claim_templates(manifest: Manifest) -> tuple[str, ...]:
    is_set = kind_of(manifest).group_kind == STATEFUL_SET
    templates = dig(manifest, "spec", "volumeClaimTemplates", default=()) if is_set else ()
    return tuple(dig(template, "metadata", "name", default="") for template in templates)


class Store:
    """The entries of one kind."""

    def __init__(self) -> None:
        self._namespaces: dict[str, dict[str, Entry]] = {}
        self._labels: dict[str, dict[str, dict[Key, Entry]]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._namespaces.values()))

    def get(self, key: Key) -> Entry | None:
        names = self._namespaces.get(key.namespace)
        return names.get(key.name) if names else None

    def put(self, entry: Entry) -> Entry | None:
        """Returns the entry that it replaced."""
        old = self.remove(entry.key)
        self._namespaces.setdefault(entry.key.namespace, {})[entry.key.name] = entry
        for label, index in self._labels.items():
            if label in entry.labels:
                index.setdefault(entry.labels[label], {})[entry.key] = entry
        return old

    def remove(self, key: Key) -> Entry | None:
        old = self.get(key)
        if old is not None:
            _discard(self._namespaces, key.namespace, key.name)
            for label, index in self._labels.items():
                if label in old.labels:
                    _discard(index, old.labels[label], key)
        return old

    def select(self, namespace: str = "", selector: Selector | None = None) -> list[Entry]:
        if selector is None or not selector.requirements:
            return self._within(namespace)
        candidates: Iterable[Entry]
        if narrowest := selector.narrowest:
            index = self._index(narrowest.key)
            candidates = [entry for value in narrowest.values or () for entry in list(index.get(value, {}).values())]
        else:
            candidates = self._within(namespace)
        return [each for each in candidates if namespace in ("", each.key.namespace) and selector.matches(each.labels)]

    def _within(self, namespace: str) -> list[Entry]:
        # Each dict is copied in one step, because handlers read from other threads.
        groups = [self._namespaces.get(namespace, {})] if namespace else list(self._namespaces.values())
        return [entry for names in groups for entry in list(names.values())]

    def _index(self, label: str) -> dict[str, dict[Key, Entry]]:
        if label not in self._labels:
            index: dict[str, dict[Key, Entry]] = {}
            for entry in self._within(""):
                if label in entry.labels:
                    index.setdefault(entry.labels[label], {})[entry.key] = entry
            self._labels = self._labels | {label: index}
        return self._labels[label]


def _discard(groups: dict[str, dict[Any, Entry]], group: str, member: object) -> None:
    members = groups.get(group, {})
    members.pop(member, None)
    if not members:
        groups.pop(group, None)
