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
    replace: bool = True
    disable_hooks: bool = False
    take_ownership: bool = False
    recover_after_consecutive_failures: int = 5


class UpgradeOptions(Part):
    force: bool = False
    reset_values: bool = False
    reuse_values: bool = False
    reset_then_reuse_values: bool = False
    max_history: int = 2
    cleanup_on_fail: bool = False
    sub_notes: bool = False
    upgrade_crds: bool = Field(False, alias="upgradeCRDs")
    disable_hooks: bool = False
    take_ownership: bool = False
    recreate: bool = Field(False, description="Has no effect in helm 4.")

    @property
    def keeps_old_values(self) -> bool:
        return not self.reset_values and (self.reuse_values or self.reset_then_reuse_values)


class UninstallOptions(Part):
    keep_history: bool = False
    deletion_propagation: Literal["background", "foreground", "orphan"] = "background"
    disable_hooks: bool = False


class Options(Part):
    wait: bool = False
    wait_for_jobs: bool = False
    timeout: str = "5m"
    atomic: bool = False
    skip_crds: bool = Field(False, alias="skipCRDs")
    skip_schema_validation: bool = False
    disable_openapi_validation: bool = Field(False, alias="disableOpenAPIValidation")
    dependency_update: bool = False
    pass_credentials_all: bool = False
    description: str = ""
    labels: dict[str, str] = {}
    disable_hooks: bool = False
    run_tests: bool = False
    post_render_strategy: Literal["combined", "separate", "nohooks"] = "combined"
    enable_client_cache: bool = Field(False, description="Has no effect on the helm program.")
    install_options: InstallOptions = Field(default_factory=InstallOptions)
    upgrade_options: UpgradeOptions = Field(default_factory=UpgradeOptions)
    uninstall_options: UninstallOptions = Field(default_factory=UninstallOptions)


class RegistryConfig(Part):
    credentials: SecretRef | None = None
    key: str = ""
    ca: SecretRef | None = None
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    plain_http: bool = Field(False, alias="plainHTTP")


class Provenance(Part):
    keyring_secret_ref: SecretRef


class HelmChart(Part):
    repository_url: str = Field(alias="repositoryURL")
    repository_name: str = ""
    chart_name: str = ""
    chart_version: str = ""
    release_name: str
    release_namespace: str
    helm_chart_action: Literal["Install", "Uninstall"] = "Install"
    values: str = ""
    values_from: tuple[DataRef, ...] = ()
    options: Options = Field(default_factory=Options)
    registry_credentials_config: RegistryConfig = Field(default_factory=RegistryConfig)
    provenance_verification: Provenance | None = None
