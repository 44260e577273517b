"""An entry of `policyRefs` or `kustomizationRefs`, and the patches and exclusions that act on what is deployed."""

from typing import Literal, Self

from pydantic import Field, model_validator

from kubebus_helm_template.fields.common import DataRef, Part, SecretRef


class RemoteUrl(Part):
    url: str
    interval: str = "5m"
    secret_ref: SecretRef | None = None
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    plain_http: bool = Field(False, alias="plainHTTP")


class TemplatedUrl(RemoteUrl):
    template: bool = False


class ManifestRef(Part):
    kind: Literal["", "ConfigMap", "Secret", "GitRepository", "OCIRepository", "Bucket"] = ""
    name: str = ""
    namespace: str = ""
    path: str = ""
    remote_url: RemoteUrl | None = Field(None, alias="remoteURL")
    optional: bool = False
    deployment_type: Literal["Local", "Remote"] = "Remote"
    skip_namespace_creation: bool = False
    force: bool = False
    tier: int = Field(100, ge=1)

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if bool(self.kind and self.name) == bool(self.remote_url):
            raise ValueError("must have either a kind and a name, or a remoteURL")
        return self

    @property
    def is_local(self) -> bool:
        return self.deployment_type == "Local"


class PolicyRef(ManifestRef):
    remote_url: TemplatedUrl | None = Field(None, alias="remoteURL")


class KustomizationRef(ManifestRef):
    components: tuple[str, ...] = ()
    target_namespace: str = ""
    values: dict[str, str] = {}
    values_from: tuple[DataRef, ...] = ()


class Target(Part):
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    label_selector: str = ""
    annotation_selector: str = ""


class KustomizePatch(Part):
    patch: str
    target: Target | None = None


class DriftExclusion(Part):
    paths: tuple[str, ...]
    target: Target = Field(default_factory=Target)
