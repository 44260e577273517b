"""The GitLab resource."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kubebus_appserver import coverage
from kubebus_appserver.fields import versions
from kubebus_appserver.fields.common import Bucket, Endpoint, Port, SecretKey, SecretKeyRef, SecretName, Text
from kubebus_appserver.fields.integrations import Certificates, Email, Ldap, OmniAuth, Proxy, Smtp
from kubebus_appserver.fields.nulls import with_applied_nulls
from kubebus_appserver.fields.url import ExternalUrl
from kubebus_appserver.fields.versions import Version
from kubebus_appserver.fields.workloads import AppServer, Shell, Sidekiq
from kubebus_runtime import DnsLabel, DnsName, Kind, Model, Resource

MonitoringPath = Literal["/-/metrics", "/-/liveness", "/-/readiness", "/-/health", "/health_check"]
_LONGEST_NAME = 63 - len("-appserver")


def _supported(text: str) -> str:
    if (version := Version.read(text)) is None:
        raise ValueError("must be three numbers, such as 18.2.1")
    if version < versions.OLDEST:
        raise ValueError(f"must be {versions.OLDEST} or later")
    return text


def _external_url(text: str) -> str:
    ExternalUrl.parse(text)
    return text


def _default_storage(name: str) -> str:
    if name != "default":
        raise ValueError("must be default, because GitLab needs a storage of that name")
    return name


class TokenRef(SecretName):
    key: SecretKey = "token"
    """The key in that Secret."""


class ServiceRef(Model):
    name: DnsLabel
    """The Service's name. For a host outside the cluster, use an ExternalName Service."""
    namespace: DnsLabel | None = None
    """The default is the GitLab's own."""
    port: Port | None = None
    """The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly."""


class Provider(Model):
    service: ServiceRef


class BasicAuthentication(Model):
    basic: SecretName
    """A Secret with the key password, and optionally username."""


class OptionalAuthentication(Model):
    basic: SecretName | None = None
    """A Secret with the key password, and optionally username."""


class TokenAuthentication(Model):
    token: TokenRef
    """Gitaly's token."""


class PostgreSQL(Model):
    name: str = "default"
    """A label for the connection. It is not the database's name."""
    provider: Provider
    database: Text = "gitlabhq_production"
    """The database's name."""
    authentication: BasicAuthentication


class Redis(Model):
    name: str = "default"
    """A label for the connection."""
    provider: Provider
    authentication: OptionalAuthentication = OptionalAuthentication()


class Repository(Model):
    name: Annotated[str, AfterValidator(_default_storage)] = "default"
    """The storage's name in Gitaly."""
    provider: Provider
    authentication: TokenAuthentication


class Aws(Model):
    access_key_id: SecretKeyRef
    """Where the access key's id is."""
    access_key_secret: SecretKeyRef
    """Where the access key itself is."""
    region: Text = "us-east-1"
    """The buckets' region."""
    endpoint: Endpoint | None = None
    """For a store other than AWS itself. It turns on path-style addressing."""


class ObjectStoreProvider(Model):
    aws: Aws


class Destination(Model):
    bucket_name: Bucket
    """An existing bucket, or bucket/prefix."""


class Destinations(Model):
    """A feature that has no destination is turned off."""

    artifacts: Destination
    uploads: Destination
    external_diffs: Destination | None = None
    lfs: Destination | None = None
    packages: Destination | None = None
    dependency_proxy: Destination | None = None
    terraform_states: Destination | None = None
    ci_secure_files: Destination | None = None


class ObjectStore(Model):
    provider: ObjectStoreProvider
    destinations: Destinations


class AppConfig(Model):
    object_store: ObjectStore
    smtp: Smtp | None = None
    email: Email | None = None
    omniauth: OmniAuth | None = None
    ldap: Ldap | None = None
    trusted_proxies: tuple[Proxy, ...] = ()
    """Addresses or CIDR ranges whose X-Forwarded-For is believed."""
    gitlab_yml: dict[str, Any] = {}
    """Further settings, merged into gitlab.yml below production. It is no place for secrets."""


class Tls(Model):
    certificate: SecretName | None = None
    """The Ingress's certificate. It may be made later."""


class IngressOptions(Model):
    class_name: DnsName | None = None
    """The default is the cluster's default IngressClass."""
    annotations: dict[str, str] = {}
    """These win over the worker's own."""
    public_paths: tuple[MonitoringPath, ...] = ()
    """The monitoring paths that the Ingress serves. It closes the others."""


class GitLabSpec(Model):
    version: Annotated[str, AfterValidator(_supported)]
    """X.Y.Z, from 16.11.0."""
    edition: Literal["ee", "ce"] = "ee"
    """ee runs without a licence too."""
    external_url: Annotated[str, Field(max_length=2048), AfterValidator(_external_url)]
    """Where users reach GitLab: http(s)://host[:port][/path]."""
    tls: Tls = Tls()
    postgresql: PostgreSQL
    redis: Redis
    repository: Repository
    """The Gitaly that holds the git repositories."""
    app_config: AppConfig
    pod_template: dict[str, Any] = {}
    """A strategic merge patch for the Pod template of every workload."""
    app_server: AppServer = AppServer()
    """Puma and Workhorse."""
    sidekiq: Sidekiq | None = None
    """Runs background jobs. {} turns it on."""
    shell: Shell | None = None
    """Serves git over SSH. {} turns it on."""
    certificates: Certificates = Certificates()
    ingress: IngressOptions = IngressOptions()


class GitLab(Resource):
    """GitLab's application server, with the services and Secrets that it uses."""

    KIND = Kind("gitlab.com/v2alpha1", "GitLab")
    FORMAT = coverage.GITLAB
    COLUMNS = {"Version": ".spec.version", "URL": ".spec.externalUrl"}
    spec: GitLabSpec
    status: dict[str, Any] = {}

    @property
    def version(self) -> Version:
        return Version(*map(int, self.spec.version.split(".")))

    @property
    def url(self) -> ExternalUrl:
        return ExternalUrl.parse(self.spec.external_url)

    def name_of(self, part: str) -> str:
        return f"{self.metadata.name}-{part}"

    def address_of(self, provider: Provider, default_port: int) -> dict[str, Any]:
        service = provider.service
        host = f"{service.name}.{service.namespace or self.metadata.namespace}.svc"
        return {"host": host, "port": service.port or default_port}

    @model_validator(mode="before")
    @classmethod
    def _keeps_nulls(cls, manifest: Any) -> Any:
        return with_applied_nulls(manifest)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.metadata.name) > _LONGEST_NAME or not re.fullmatch("[a-z][-a-z0-9]*", self.metadata.name):
            raise ValueError(
                f"metadata.name must start with a letter, and be at most {_LONGEST_NAME} lower-case letters, "
                "digits and dashes, because a Service is named after it"
            )
        if self.spec.tls.certificate and not self.url.https:
            raise ValueError("spec.tls needs an https spec.externalUrl")
        if self.url.path and self.version < versions.SUB_PATHS:
            raise ValueError(f"a path in spec.externalUrl needs spec.version {versions.SUB_PATHS} or later")
        if self.spec.shell and not (self.spec.shell.version or self.version.series in versions.SHELL):
            raise ValueError(f"spec.shell.version is required for GitLab {self.version}; see its GITLAB_SHELL_VERSION")
        return self
