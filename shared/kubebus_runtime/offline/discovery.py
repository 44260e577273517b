"""What an API server would say about a kind, as far as can be told with none to ask."""

import re
from collections.abc import Iterable

from kubebus_engine import GroupKind, Kind, Manifest, dig
from kubebus_engine.core.objects import coming_kinds, maps_in
from kubebus_runtime.api.crds import plural_of
from kubebus_runtime.api.worker import Worker

_CLUSTER_SCOPED = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
    "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "gateway.networking.k8s.io": "GatewayClass",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass VolumeSnapshotContent",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
# By custom, as in ClusterRole and ClusterIssuer. Cluster API's kinds are the exception.
_NAMED_FOR_ITS_SCOPE = re.compile("Cluster[A-Z]")


class Kinds:
    """Knows the built-in kinds, those of some workers, and those whose CRDs it has been shown."""

    def __init__(self, workers: Iterable[Worker] = ()) -> None:
        self._specs: dict[GroupKind, Manifest] = {}
        self._scopes: dict[GroupKind, bool] = {}
        self._defined: set[GroupKind] = set()
        for worker in workers:
            self.learn(worker.stand_ins)
            for model in (*(root.model for root in worker.roots), *worker.inputs):
                self._specs.setdefault(model.KIND.group_kind, {"names": {"plural": model.PLURAL}})
                self._scopes[model.KIND.group_kind] = model.NAMESPACED
        self._defined.clear()

    def copy(self) -> "Kinds":
        other = Kinds()
        other._specs, other._scopes, other._defined = dict(self._specs), dict(self._scopes), set(self._defined)
        return other

    def learn(self, manifests: Iterable[Manifest]) -> None:
        for kind, spec in coming_kinds(manifests).items():
            self._specs[kind], self._scopes[kind] = spec, dig(spec, "scope") != "Cluster"
            self._defined.add(kind)

    def is_defined(self, kind: Kind) -> bool:
        """Whether its CRD was among the objects. A worker's own kind may well be missing from a live cluster."""
        return kind.group_kind in self._defined

    def is_namespaced(self, kind: Kind) -> bool:
        if kind.group_kind in self._scopes:
            return self._scopes[kind.group_kind]
        if _NAMED_FOR_ITS_SCOPE.match(kind.kind) and not kind.group.endswith("cluster.x-k8s.io"):
            return False
        return kind.kind not in _CLUSTER_SCOPED.get(kind.group, "").split()

    def has_status(self, kind: Kind) -> bool:
        versions = maps_in(dig(self._specs.get(kind.group_kind), "versions"))
        return not versions or any(dig(each, "subresources", "status") is not None for each in versions)

    def plural(self, kind: GroupKind) -> str:
        return str(dig(self._specs.get(kind), "names", "plural") or plural_of(kind.kind))
