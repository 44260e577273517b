"""One object that a profile wants on a cluster, and where it came from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kubebus_engine import Manifest, merge_patch
from kubebus_engine.core.secrets import is_secret, secret_values
from kubebus_engine.manifests.volatile import Volatile
from kubebus_helm_template.fields.manifests import ManifestRef
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import hidden, masked
from kubebus_helm_template.models import Feature


class Origin(NamedTuple):
    """A reference as an object's marks name it. A URL has only a name."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.kind else self.name


@dataclass(frozen=True)
class DesiredObject:
    """`shown` is the manifest with a mask on whatever came from a Secret."""

    manifest: Manifest = field(repr=False)
    shown: Manifest
    feature: Feature
    origin: Origin
    entry: ManifestRef
    subresources: tuple[str, ...] = ()
    volatile: Volatile = field(default_factory=Volatile)  # the values that a template generates

    @property
    def is_local(self) -> bool:
        return self.entry.is_local


def masked_object(scope: Scope, manifest: Manifest, public: Manifest | None) -> Manifest:
    """Masks all that `public` does not say too, except which object it is. Messages then leave that out as well."""
    if is_secret(manifest):
        scope.keep_secret(*secret_values(manifest))
    if manifest == public:
        return manifest
    shown = masked(manifest, public)
    metadata = {part: manifest["metadata"].get(part) for part in ("name", "namespace")}
    typed = {part: manifest[part] for part in ("apiVersion", "kind")}
    scope.keep_secret(*set(hidden(manifest, shown)) - {*metadata.values(), *typed.values()})
    return dict(merge_patch(shown, typed | {"metadata": metadata}))
