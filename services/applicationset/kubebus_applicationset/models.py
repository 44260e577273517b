"""EDP's five kinds, as far as the ApplicationSet and delivery depend on them.

Several values end up inside the set's Go template, a URL or quoted YAML, so their characters are limited.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from kubebus_applicationset import coverage
from kubebus_runtime import DNS_NAME, DnsLabel, Kind, Model, Resource, is_dns_label, matching

API_VERSION = "v2.edp.epam.com/v1"
LOCAL_CLUSTER = "in-cluster"
FINALIZER = "kubebus.dev/applicationset"
PIPELINE_LABEL = "app.edp.epam.com/cdPipelineName"

# Part of an Application's name, and a label's value too.
Name = Annotated[str, Field(max_length=63), matching(DNS_NAME, "lower-case letters, digits, dashes and dots")]
Host = Annotated[str, matching(r"[\w][-\w.]*|\[[0-9A-Fa-f:.]+\]", "a host name or address, with no scheme or port")]
User = Annotated[str, matching(r"[-\w.+%@]*", "a user name")]
GitPath = Annotated[str, matching(r"[-\w./~+%@:=, ]*\w[-\w./~+%@:=, ]*", "a repository path such as /group/app")]
Image = Annotated[str, matching(r"[-\w./:\[\]]+", "an image name such as registry.example.com/team/app")]
Text = Annotated[str, Field(min_length=1)]


class Destination(NamedTuple):
    """Where a Stage's applications run. The names are also an element's keys."""

    cluster: str
    namespace: str


class CDPipelineSpec(Model):
    applications: Annotated[tuple[Name, ...], Field(min_length=1)]
    """Names of the Codebases that are deployed to every Stage."""
    input_docker_streams: tuple[str, ...] = ()
    """The streams, or their branches, whose tags are deployed. A Codebase with none here uses its default branch."""
    applications_to_promote: tuple[str, ...] = ()
    """Those that must pass each Stage to reach the next. Any other is fed from its branch in every Stage."""


class CDPipeline(Resource):
    """Applications that move through Stages together."""

    KIND = Kind(API_VERSION, "CDPipeline")
    FORMAT = coverage.CD_PIPELINE
    spec: CDPipelineSpec


class QualityGate(Model):
    quality_gate_type: str = ""
    """manual waits for an approval, and autotests for a Job."""
    step_name: str = ""
    """The gate's name in status and in messages."""
    autotest_name: str = ""
    """The CronJob, beside the Stage, from which the Job is made."""
    branch_name: str = ""
    """The Job gets it as AUTOTEST_BRANCH."""


class StageSpec(Model):
    cd_pipeline: Name
    """The name of the CDPipeline."""
    name: Name
    """The stage's short name, such as dev."""
    namespace: Annotated[DnsLabel | None, BeforeValidator(lambda name: None if name == "" else name)] = None
    """Where its applications run. The default is <the Stage's namespace>-<the Stage's name>."""
    cluster_name: Annotated[str, AfterValidator(lambda name: name or LOCAL_CLUSTER)] = LOCAL_CLUSTER
    """The cluster's name in Argo CD."""
    order: StrictInt = 0
    """Its place in the pipeline: from 0, in steps of 1."""
    trigger_type: Annotated[
        Literal["Manual", "Auto", "Auto-stable"], BeforeValidator(lambda name: name or "Manual")
    ] = "Manual"
    """On a new tag, Auto deploys the latest of every application, and Auto-stable the stable tags of the rest."""
    trigger_template: str = "deploy"
    """What Tekton runs, where it drives. Where kubebus does, it must be deploy or deploy-with-autotests."""
    quality_gates: tuple[QualityGate, ...] = ()
    """What a tag must pass, in this order, once it is healthy here."""


class Stage(Resource):
    """One environment of a CDPipeline."""

    KIND = Kind(API_VERSION, "Stage")
    FORMAT = coverage.STAGE
    COLUMNS = {"Pipeline": ".spec.cdPipeline", "Cluster": ".spec.clusterName"}
    spec: StageSpec

    @property
    def target_namespace(self) -> str:
        return self.spec.namespace or f"{self.metadata.namespace}-{self.metadata.name}"

    @property
    def destination(self) -> Destination:
        return Destination(self.spec.cluster_name, self.target_namespace)

    @model_validator(mode="after")
    def _has_a_namespace(self) -> Self:
        if not is_dns_label(self.target_namespace):
            raise ValueError(f"spec.namespace is required, because {self.target_namespace} cannot be a namespace")
        return self


class Versioning(Model):
    type: Text
    """default, edp or semver. The last two deploy the git tag build/<image tag>."""


class CodebaseSpec(Model):
    git_url_path: GitPath
    """The repository's path on its server, such as /shop/cart."""
    git_server: Text
    """The name of the GitServer."""
    default_branch: Text
    """The branch whose image stream is deployed, unless the pipeline names another."""
    versioning: Versioning
    type: str = ""
    """The values repository must have the type system."""


class Codebase(Resource):
    """A git repository."""

    KIND = Kind(API_VERSION, "Codebase")
    FORMAT = coverage.CODEBASE
    spec: CodebaseSpec


class Tag(Model):
    name: str = ""
    """The image's tag."""
    created: str = ""
    """When it was built, as in 2026-01-05T09:30:00Z. The latest tag is the one that was built last."""
    digest: str = ""
    """The image's digest, if the build records it."""

    @property
    def time(self) -> float:
        """0 if `created` is not a time. Older releases of EDP wrote no zone, and meant UTC."""
        with suppress(ValueError):
            built = datetime.fromisoformat(self.created)
            return built.replace(tzinfo=built.tzinfo or UTC).timestamp()
        return 0


class CodebaseImageStreamSpec(Model):
    codebase: str
    """The name of the Codebase."""
    image_name: Image
    """The image's repository, with no tag."""
    tags: tuple[Tag, ...] = ()
    """A build appends one."""


class CodebaseImageStream(Resource):
    """The images that are built from one branch of a Codebase."""

    KIND = Kind(API_VERSION, "CodebaseImageStream")
    FORMAT = coverage.IMAGE_STREAM
    spec: CodebaseImageStreamSpec


class GitServerSpec(Model):
    git_host: Host
    """The host in repository URLs, which are ssh://user@host:port/path."""
    git_user: Annotated[User, AfterValidator(lambda user: user or "git")] = "git"
    """The user in those URLs."""
    ssh_port: Annotated[StrictInt, Field(ge=1, le=65535)]
    """The port in those URLs."""


class GitServer(Resource):
    """Where Codebases are hosted."""

    KIND = Kind(API_VERSION, "GitServer")
    FORMAT = coverage.GIT_SERVER
    spec: GitServerSpec

    @property
    def url(self) -> str:
        return f"ssh://{self.spec.git_user}@{self.spec.git_host}:{self.spec.ssh_port}"
