"""Managed clusters as the management cluster describes them: Cluster API's Cluster, and SveltosCluster."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from kubebus_engine import Manifest, UnknownKind, dig, key_of
from kubebus_helm_template.models import AnyProfile, SveltosCluster
from kubebus_runtime import Kind, Reader

T = TypeVar("T")

CAPI_VERSIONS = (Kind("cluster.x-k8s.io/v1beta1", "Cluster"), Kind("cluster.x-k8s.io/v1beta2", "Cluster"))
PAUSED = "cluster.x-k8s.io/paused"
_TYPES = {"Cluster": "Capi", "SveltosCluster": "Sveltos"}


class ClusterId(NamedTuple):
    type: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{'Cluster' if self.type == 'Capi' else 'SveltosCluster'} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Cluster:
    manifest: Manifest

    @property
    def id(self) -> ClusterId:
        key = key_of(self.manifest)
        return ClusterId(_TYPES[key.kind], key.namespace, key.name)

    @property
    def reference(self) -> Manifest:
        typed = {field: self.manifest[field] for field in ("apiVersion", "kind")}
        return typed | {"namespace": self.id.namespace, "name": self.id.name}

    @property
    def paused(self) -> bool:
        return dig(self.manifest, "spec", "paused") is True

    @property
    def ready(self) -> bool:
        status = dig(self.manifest, "status", default={})
        if self.id.type == "Sveltos":
            # Only Sveltos sets this. Without it, connecting is the test.
            return status.get("ready") is not False
        conditions = [(dig(each, "type"), dig(each, "status")) for each in dig(status, "conditions", default=())]
        return (
            ("ControlPlaneInitialized", "True") in conditions
            or dig(status, "initialization", "controlPlaneInitialized") is True
            or status.get("controlPlaneReady") is True
        )

    def is_chosen_by(self, profile: AnyProfile) -> bool:
        if profile.metadata.namespace not in ("", self.id.namespace):
            return False
        selector = profile.spec.cluster_selector.selector()
        labels = dig(self.manifest, "metadata", "labels", default={})
        return self.id in _named_by(profile) or (selector is not None and selector.matches(labels))


async def find_cluster(reader: Reader, cluster: ClusterId) -> Cluster | None:
    """None if it is gone or going."""
    if not cluster.namespace:
        return None
    found = await _in_served_version(cluster.type, lambda kind: reader.get(kind, cluster.name, cluster.namespace))
    return Cluster(found) if found and not _is_going(found) else None


async def chosen_clusters(reader: Reader, profile: AnyProfile) -> dict[ClusterId, Cluster]:
    clusters = []
    if selector := profile.spec.cluster_selector.selector():
        for cluster_type in _TYPES.values():
            listed = await _in_served_version(cluster_type, lambda kind: reader.list(kind, selector))
            clusters += [Cluster(each) for each in listed or () if not _is_going(each)]
    clusters += [found for each in _named_by(profile) if (found := await find_cluster(reader, each))]
    return {cluster.id: cluster for cluster in clusters}


def _named_by(profile: AnyProfile) -> list[ClusterId]:
    own = profile.metadata.namespace
    return [ClusterId(_TYPES[each.kind], own or each.namespace, each.name) for each in profile.spec.cluster_refs]


async def _in_served_version(cluster_type: str, read: Callable[[Kind], Awaitable[T]]) -> T | None:
    """None where the CRD is not installed, and so there are no such clusters."""
    for kind in reversed(CAPI_VERSIONS) if cluster_type == "Capi" else [SveltosCluster.KIND]:
        with contextlib.suppress(UnknownKind):
            return await read(kind)
    return None


def _is_going(manifest: Manifest) -> bool:
    return bool(dig(manifest, "metadata", "deletionTimestamp"))
