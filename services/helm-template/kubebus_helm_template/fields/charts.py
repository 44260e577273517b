"""An entry of `helmCharts`."""

from typing import Literal, NamedTuple

from pydantic import Field

from kubebus_helm_template.fields.common import DataRef, Part, SecretRef


class ReleaseId(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class InstallOptions(Part):
    create_namespace: bool = True
    """Create the release's namespace if it is missing."""
    replace: bool = True
    """Use the name of a release that was uninstalled with its history kept."""
    disable_hooks: bool = False
    """Run no hooks in an install."""
    take_ownership: bool = False
    """Adopt objects that exist already."""
    recover_after_consecutive_failures: int = 5
    """After this many failures, clear the history of an uninstalled release of this name."""


class UpgradeOptions(Part):
    force: bool = False
    """Replace objects in place of applying them: helm's --force-replace."""
    reset_values: bool = False
    """Drop the last release's values. That also happens unless one of the next two is set."""
    reuse_values: bool = False
    """Start from the last release's values: helm's --reuse-values."""
    reset_then_reuse_values: bool = False
    """Start from the chart's values, and then the last release's: helm's --reset-then-reuse-values."""
    max_history: int = 2
    """How many revisions helm keeps."""
    cleanup_on_fail: bool = False
    """Delete the objects that a failed upgrade has created."""
    sub_notes: bool = False
    """Render the notes of subcharts too."""
    upgrade_crds: bool = Field(False, alias="upgradeCRDs")
    """Apply the CRDs of the chart and of its enabled subcharts first."""
    disable_hooks: bool = False
    """Run no hooks in an upgrade."""
    take_ownership: bool = False
    """Adopt objects that exist already."""
    recreate: bool = Field(False, description="Has no effect in helm 4.")

    @property
    def keeps_old_values(self) -> bool:
        return not self.reset_values and (self.reuse_values or self.reset_then_reuse_values)


class UninstallOptions(Part):
    keep_history: bool = False
    """Keep the release's revisions."""
    deletion_propagation: Literal["background", "foreground", "orphan"] = "background"
    """What becomes of the dependents of the release's objects."""
    disable_hooks: bool = False
    """Run no hooks in an uninstall."""


class Options(Part):
    wait: bool = False
    """Wait until the release's objects are ready."""
    wait_for_jobs: bool = False
    """With wait, also wait until its Jobs have completed."""
    timeout: str = "5m"
    """How long helm waits for a hook, or for the objects."""
    atomic: bool = False
    """Wait, and undo an install or an upgrade that fails."""
    skip_crds: bool = Field(False, alias="skipCRDs")
    """Do not install the chart's crds folder."""
    skip_schema_validation: bool = False
    """Do not check the values against the chart's schema."""
    disable_openapi_validation: bool = Field(False, alias="disableOpenAPIValidation")
    """Do not check the objects against the cluster's OpenAPI schema."""
    dependency_update: bool = False
    """Fetch the dependencies that the chart lacks."""
    pass_credentials_all: bool = False
    """Send the repository's login to other hosts that its index names, too."""
    description: str = ""
    """Shown in helm's history."""
    labels: dict[str, str] = {}
    """Labels of the release itself, not of its objects."""
    disable_hooks: bool = False
    """Run no hooks at all."""
    run_tests: bool = False
    """Run the chart's tests after each install and upgrade."""
    post_render_strategy: Literal["combined", "separate", "nohooks"] = "combined"
    """How hooks and manifests are given to the patches."""
    enable_client_cache: bool = Field(False, description="Has no effect on the helm program.")
    install_options: InstallOptions = Field(default_factory=InstallOptions)
    upgrade_options: UpgradeOptions = Field(default_factory=UpgradeOptions)
    uninstall_options: UninstallOptions = Field(default_factory=UninstallOptions)


class RegistryConfig(Part):
    credentials: SecretRef | None = None
    """A Secret with username and password, or with a Docker config."""
    key: str = ""
    """The key of the Docker config in that Secret."""
    ca: SecretRef | None = None
    """A Secret with the repository's CA under ca.crt."""
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    """Do not check the repository's certificate."""
    plain_http: bool = Field(False, alias="plainHTTP")
    """Reach an OCI registry without TLS."""


class Provenance(Part):
    keyring_secret_ref: SecretRef
    """A Secret with the signers' public keys under keyring.gpg."""


class HelmChart(Part):
    repository_url: str = Field(alias="repositoryURL")
    """An http, https or oci URL, or a folder in a Flux source: gitrepository://NAMESPACE/NAME/PATH."""
    repository_name: str = ""
    """The prefix that chartName may have."""
    chart_name: str = ""
    """The chart's name, alone or as <repositoryName>/<name>."""
    chart_version: str = ""
    """One exact version. A leading v makes no difference."""
    release_name: str
    """When it changes, the old release is uninstalled once the new one stands."""
    release_namespace: str
    """Where the release goes. A change acts as a change of its name does."""
    helm_chart_action: Literal["Install", "Uninstall"] = "Install"
    """Uninstall keeps the release absent."""
    values: str = ""
    """The chart's values, as YAML text."""
    values_from: tuple[DataRef, ...] = ()
    """ConfigMaps and Secrets with further values, which win over values."""
    options: Options = Field(default_factory=Options)
    registry_credentials_config: RegistryConfig = Field(default_factory=RegistryConfig)
    provenance_verification: Provenance | None = None
    """Check the chart's signature. Not for OCI."""
