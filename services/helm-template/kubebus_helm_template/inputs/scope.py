"""What one profile may read for one cluster, and the rendering of its templates from that."""

import base64
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubebus_engine import InputError, Key, Manifest, UnknownKind, dig, key_of, redact
from kubebus_engine.core.redaction import MASK
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests.generated import further_renders
from kubebus_helm_template.clusters.clusters import Cluster
from kubebus_helm_template.models import ProfileSpec, TemplateResourceRef
from kubebus_runtime import CRD, Kind, Reader, Stalled, Waiting
from kubebus_templates import Functions, TemplateError, render_isolated

_PROVIDERS = {"InfrastructureProvider": "infrastructureRef", "KubeadmControlPlane": "controlPlaneRef"}
_CONTRACTS = ("cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1")
_DECOY = base64.b64encode(b"kubebus-decoy").decode()


class Rendered(NamedTuple):
    """`public` is the template rendered with decoy data in every Secret. Whatever differs came from a Secret."""

    text: str
    public: str

    @property
    def is_secret(self) -> bool:
        return self.text != self.public


@dataclass
class Scope:
    reader: Reader
    profile: Key
    cluster: Cluster
    spec: ProfileSpec
    _secrets: set[str] = field(default_factory=set)
    secret_words: set[str] = field(default_factory=set)  # whole fields that came from a Secret
    absent_references: list[str] = field(default_factory=list)  # optional ones that do not exist
    empty_sources: set[str] = field(default_factory=set)  # ConfigMaps and Secrets with no key at all
    refetch_after: float | None = None  # seconds until a URL that was read has to be read again
    repeats: int = 0  # the further renderings that its templates' random, key and clock functions call for
    variant: int = 0  # see render_isolated
    _resources: tuple[Manifest, Manifest] | None = None

    def keep_secret(self, *texts: str) -> None:
        self._secrets |= {text for text in texts if text}

    def shown(self, text: str) -> str:
        """A rendered field for status: masked if it came from a Secret."""
        return MASK if text in self.secret_words else text

    def redact(self, text: str) -> str:
        return redact(self.reader.redact(text), self._secrets)

    def redact_manifest(self, text: str) -> str:
        """Masks only what was rendered from Secrets. A kubeconfig has many lines that any manifest has too."""
        return redact(text, self._secrets)

    def invalid(self, path: str, problem: str, reason: str = "InvalidSpec") -> Stalled:
        return Stalled(reason, f"{self.profile} on {self.cluster.id}: {path}: {self.redact(problem)}")

    @contextlib.contextmanager
    def checking(self, path: str) -> Iterator[None]:
        """Blames the field at `path` for an InputError."""
        try:
            yield
        except InputError as error:
            raise self.invalid(path, str(error)) from None

    async def fetch(self, kind: Kind, name: str, namespace: str = "", *, optional: bool = False) -> Manifest | None:
        """A Profile's references all resolve in its own namespace."""
        confined = self.profile.namespace
        asked, namespace = namespace, confined or namespace or self.cluster.id.namespace
        try:
            found = await self.reader.get(kind, name, namespace)
        except UnknownKind:
            if not optional:
                raise
            found = None
        if found and confined and key_of(found).namespace != confined:
            raise self.invalid(kind.kind, "a Profile cannot read a cluster-scoped kind", "OutsideNamespace")
        if found is None:
            missing = redact(f"{kind.kind} {namespace}/{name}", self._secrets)
            if not optional:
                hint = "; a Profile reads only its own namespace" if asked not in ("", namespace) else ""
                raise Waiting("ReferenceMissing", f"Referenced resource: {missing} does not exist{hint}")
            self.absent_references.append(missing)
        return found

    async def require(self, kind: Kind, name: str, namespace: str = "") -> Manifest:
        return await self.fetch(kind, name, namespace) or {}

    async def render(self, source: str, path: str, *, from_secret: bool = False) -> Rendered:
        if "{{" not in source:
            return Rendered(source, source)
        self.repeats = max(self.repeats, further_renders(source))
        resources, decoys = await self.resources()
        providers = {root: await self._provider(ref) if root in source else {} for root, ref in _PROVIDERS.items()}
        data = {"Cluster": self._cluster_data, "MgmtResources": resources} | providers
        try:
            text = await render_isolated(
                source, data, functions=Functions.SPRIG, resources=resources, variant=self.variant
            )
        except TemplateError as error:
            raise self._template_error(path, error, from_secret) from None
        public = data | {"MgmtResources": decoys} | {root: _decoy(each) for root, each in providers.items()}
        if public == data:
            return Rendered(text, text)
        try:
            return Rendered(text, await render_isolated(source, public, functions=Functions.SPRIG, resources=decoys))
        except TemplateError:
            return Rendered(text, "")

    async def word(self, source: str, path: str, *, public: bool = False) -> str:
        """A field that is one word. A `public` one ends up in status or in a command line."""
        rendered = await self.render(source, path)
        text = rendered.text.strip()
        if rendered.is_secret:
            if public:
                raise self.invalid(path, "is shown openly, so it cannot come from a Secret")
            self.keep_secret(text)
            self.secret_words.add(text)
        if "<no value>" in text:
            raise self.invalid(path, "renders to <no value>: a key is missing; give it a `default`", "TemplateError")
        return text

    async def place(self, source: str, path: str) -> str:
        """The name or the namespace of a referenced object. Its template sees only the cluster."""
        cluster = self.cluster
        data = {"Cluster": self._cluster_data, "ClusterName": cluster.id.name, "ClusterNamespace": cluster.id.namespace}
        try:
            return (await render_isolated(source, data, functions=Functions.SPRIG)).strip()
        except TemplateError as error:
            raise self._template_error(path, error) from None

    async def resources(self) -> tuple[Manifest, Manifest]:
        """The objects of `templateResourceRefs` by identifier, and the same with decoys for Secrets."""
        if self._resources is None:
            real, decoys, seen = {}, {}, set()
            for index, reference in enumerate(self.spec.template_resource_refs):
                path = f"spec.templateResourceRefs[{index}]"
                if reference.identifier in seen:
                    raise self.invalid(path, f"the identifier {reference.identifier} is used twice")
                seen.add(reference.identifier)
                if found := await self._resource(reference, path):
                    real[reference.identifier] = _stripped(found, reference)
                    decoys[reference.identifier] = _stripped(_decoy(found), reference)
            self._resources = real, decoys
        return self._resources

    @property
    def _cluster_data(self) -> Manifest:
        """Sveltos makes it from a Go struct, which has these two even where the stored object does not."""
        return {"spec": {}, "status": {}} | self.cluster.manifest

    async def _resource(self, reference: TemplateResourceRef, path: str) -> Manifest | None:
        resource = reference.resource
        if not (resource.api_version and resource.kind and resource.name):
            raise self.invalid(f"{path}.resource", "needs apiVersion, kind and name")
        name = await self.place(resource.name, f"{path}.resource.name")
        namespace = await self.place(resource.namespace, f"{path}.resource.namespace")
        return await self.fetch(Kind(resource.api_version, resource.kind), name, namespace, optional=reference.optional)

    async def _provider(self, field: str) -> Manifest:
        reference = dig(self.cluster.manifest, "spec", field, default={})
        kind, name = dig(reference, "kind"), dig(reference, "name")
        if self.cluster.id.type != "Capi" or not (kind and name):
            return {}
        api_version = reference.get("apiVersion") or await self._contract_version(reference.get("apiGroup", ""), kind)
        return await self.require(Kind(api_version, kind), name)

    async def _contract_version(self, group: str, kind: str) -> str:
        """A v1beta2 reference has no version. Cluster API takes it from a label on the kind's CRD."""
        for key in await self.reader.names(CRD):
            plural, _, its_group = key.name.partition(".")
            if its_group == group and plural.startswith(kind.lower()[:-1]):
                crd = await self.reader.require(CRD, key.name)
                if crd["spec"]["names"]["kind"] == kind:
                    stored = next(each["name"] for each in crd["spec"]["versions"] if each["storage"])
                    labels = (dig(crd, "metadata", "labels", contract) for contract in _CONTRACTS)
                    return f"{group}/{next(filter(None, labels), stored).rpartition('_')[2]}"
        return f"{group}/v1beta2"

    def _template_error(self, path: str, error: TemplateError, from_secret: bool = False) -> Stalled:
        problem = "the template fails; the cause could quote the Secret" if from_secret else error.problem
        return self.invalid(f"{path}, line {error.line or 1}", problem, "TemplateError")


def _decoy(manifest: Manifest) -> Manifest:
    if not is_secret(manifest):
        return manifest
    # kubectl keeps a second copy of the data in an annotation.
    annotations = dig(manifest, "metadata", "annotations", default={})
    kept = {name: "{}" if name.endswith("/last-applied-configuration") else text for name, text in annotations.items()}
    metadata = manifest["metadata"] | ({"annotations": kept} if kept else {})
    return manifest | {"metadata": metadata, "data": dict.fromkeys(manifest.get("data") or (), _DECOY)}


def _stripped(manifest: Manifest, reference: TemplateResourceRef) -> Manifest:
    if reference.watch_fields:
        kept: dict[str, Any] = {}
        # Longest first, so that a path never writes into a map that a shorter one took from the original.
        for *parents, last in sorted((path.split(".") for path in reference.watch_fields), key=len, reverse=True):
            if (value := dig(manifest, *parents, last)) is not None:
                place = kept
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[last] = value
        return kept
    if not reference.ignore_status_changes:
        return manifest
    metadata = {k: v for k, v in manifest["metadata"].items() if k not in ("resourceVersion", "managedFields")}
    return {name: value for name, value in manifest.items() if name != "status"} | {"metadata": metadata}
