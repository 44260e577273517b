"""An entry of `policyRefs` or `kustomizationRefs`, and the patches and exclusions that act on what is deployed."""

from typing import Literal, Self

from pydantic import Field, model_validator

from kubebus_helm_template.fields.common import DataRef, Part, SecretRef


class RemoteUrl(Part):
    url: str
    """An http, https or oci URL."""
    interval: str = "5m"
    """How often it is read again."""
    secret_ref: SecretRef | None = None
    """A Secret with token, or with username and password, and perhaps with caFile."""
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    """Do not check the server's certificate."""
    plain_http: bool = Field(False, alias="plainHTTP")
    """Reach an OCI registry without TLS."""


class TemplatedUrl(RemoteUrl):
    template: bool = False
    """Render what it gives as a Go template."""


class ManifestRef(Part):
    kind: Literal["", "ConfigMap", "Secret", "GitRepository", "OCIRepository", "Bucket"] = ""
    """The source's kind. The last three are Flux's."""
    name: str = ""
    """The source's name, which is a template."""
    namespace: str = ""
    """The source's namespace, which is a template. The default is the cluster's."""
    path: str = ""
    """The folder within the source."""
    remote_url: RemoteUrl | None = Field(None, alias="remoteURL")
    """A URL in place of kind and name."""
    optional: bool = False
    """The source need not exist."""
    deployment_type: Literal["Local", "Remote"] = "Remote"
    """Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that."""
    skip_namespace_creation: bool = False
    """Do not create a namespace that is missing."""
    force: bool = False
    """Delete an object and make it again, if only its immutable fields stand in the way."""
    tier: int = Field(100, ge=1)
    """If two entries of the profile have one object, the lower tier wins."""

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
    """Kustomize components to add. Each is a template."""
    target_namespace: str = ""
    """Replaces each object's namespace after the build."""
    values: dict[str, str] = {}
    """Variables. With any, each string in the built objects is a template over them."""
    values_from: tuple[DataRef, ...] = ()
    """ConfigMaps and Secrets with further variables, one for each key."""


class Target(Part):
    group: str = ""
    """The API group of the objects."""
    version: str = ""
    """Their API version."""
    kind: str = ""
    """Their kind."""
    namespace: str = ""
    """Their namespace."""
    name: str = ""
    """Their name."""
    label_selector: str = ""
    """A selector of their labels, such as app=web."""
    annotation_selector: str = ""
    """A selector of their annotations."""


class KustomizePatch(Part):
    patch: str
    """A JSON 6902 patch or a strategic merge patch, as text."""
    target: Target | None = None
    """The objects to patch."""


class DriftExclusion(Part):
    paths: tuple[str, ...]
    """JSON pointers, such as /spec/replicas."""
    target: Target = Field(default_factory=Target)
    """The objects that have these fields. The default is all."""
