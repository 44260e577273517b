"""Managed clusters as the management cluster describes them: Cluster API's Cluster, and SveltosCluster."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, TypeVar

from kubebus_engine import Key, Manifest, UnknownKind, dig, is_terminating, key_of
from kubebus_helm_template.clusters.windows import seconds_until_open
from kubebus_helm_template.models import AnyProfile, ProfileSpec, SveltosCluster
from kubebus_runtime import Kind, Reader

T = TypeVar("T")

CAPI_VERSIONS = (Kind("cluster.x-k8s.io/v1beta1", "Cluster"), Kind("cluster.x-k8s.io/v1beta2", "Cluster"))
PAUSED = "cluster.x-k8s.io/paused"
_TYPES = {"Cluster": "Capi", "SveltosCluster": "Sveltos"}


class ClusterId(NamedTuple):
    type: str
    namespace: str
    name: str

    @classmethod
    def from_reference(cls, reference: Manifest) -> "ClusterId":
        kind, namespace, name = (reference.get(field, "") for field in ("kind", "namespace", "name"))
        return cls(_TYPES.get(kind, kind), namespace, name)

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}"

    def __str__(self) -> str:
        return f"{'Cluster' if self.type == 'Capi' else 'SveltosCluster'} {self.path}"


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
        return dig(self.manifest, "spec", "paused") is True or self.opens_in is not None

    @cached_property
    def opens_in(self) -> float | None:
        """Seconds until its `activeWindow` opens, and None while it is open. One that is not valid never opens."""
        window = dig(self.manifest, "spec", "activeWindow") if self.id.type == "Sveltos" else None
        return seconds_until_open(window, datetime.now(UTC)) if window else None

    @property
    def version(self) -> str:
        """Of Kubernetes, where the cluster's object says it."""
        return str(dig(self.manifest, "status", "version") or dig(self.manifest, "spec", "topology", "version") or "")

    @property
    def ready(self) -> bool:
        status = dig(self.manifest, "status", default={})
        if self.id.type == "Sveltos":
            # Sveltos leaves `ready` out in place of false, but fills in other fields, such as connectionStatus.
            # If the status is empty, nothing manages this cluster, and connecting to it is the test.
            return status.get("ready") is True or not ("ready" in status or any(status.values()))
        conditions = [(dig(each, "type"), dig(each, "status")) for each in dig(status, "conditions", default=())]
        return (
            ("ControlPlaneInitialized", "True") in conditions
            or dig(status, "initialization", "controlPlaneInitialized") is True
            or status.get("controlPlaneReady") is True
        )

    def is_ready_for(self, reader: Reader) -> bool:
        """A cluster in a file has no status as a rule, and a preview shows what happens once it is ready."""
        return self.ready or reader.is_preview or (reader.offline and not self.manifest.get("status"))

    def is_chosen_by(self, profile: Key, spec: ProfileSpec) -> bool:
        if profile.namespace not in ("", self.id.namespace):
            return False
        selector = spec.cluster_selector.selector()
        labels = dig(self.manifest, "metadata", "labels", default={})
        return self.id in named_by(profile, spec) or (selector is not None and selector.matches(labels))


async def read_cluster(reader: Reader, cluster: ClusterId) -> Manifest | None:
    if not cluster.namespace:
        return None
    return await _in_served_version(cluster.type, lambda kind: reader.get(kind, cluster.name, cluster.namespace))


async def find_cluster(reader: Reader, cluster: ClusterId) -> Cluster | None:
    """None if it does not exist, or is being deleted."""
    found = await read_cluster(reader, cluster)
    return Cluster(found) if found and not is_terminating(found) else None


async def chosen_clusters(reader: Reader, profile: AnyProfile) -> dict[ClusterId, Cluster]:
    clusters = []
    if selector := profile.spec.cluster_selector.selector():
        for cluster_type in _TYPES.values():
            listed = await _in_served_version(cluster_type, lambda kind: reader.list(kind, selector))
            clusters += [Cluster(each) for each in listed or () if not is_terminating(each)]
    clusters += [found for each in named_by(profile.key, profile.spec) if (found := await find_cluster(reader, each))]
    return {cluster.id: cluster for cluster in clusters}


def named_by(profile: Key, spec: ProfileSpec) -> list[ClusterId]:
    return [ClusterId(_TYPES[each.kind], profile.namespace or each.namespace, each.name) for each in spec.cluster_refs]


async def _in_served_version(cluster_type: str, read: Callable[[Kind], Awaitable[T]]) -> T | None:
    """None where the CRD is not installed, and so there are no such clusters."""
    for kind in reversed(CAPI_VERSIONS) if cluster_type == "Capi" else [SveltosCluster.KIND]:
        with contextlib.suppress(UnknownKind):
            return await read(kind)
    return None
