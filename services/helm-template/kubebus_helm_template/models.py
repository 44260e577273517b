"""The Sveltos kinds, as far as this worker acts on them. Text fields may still be templates here."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_snake

from kubebus_engine import InputError, Key, Selector
from kubebus_runtime import Kind, Model, Resource

_CONFIG = "config.projectsveltos.io/v1beta1"
SECRET = Kind("v1", "Secret")

# Sveltos's word for one of the three ways in which a profile deploys. They are listed in the order in which they run.
Feature = Literal["Resources", "Helm", "Kustomize"]
FIELD_OF_FEATURE: dict[Feature, str] = {
    "Resources": "policyRefs",
    "Helm": "helmCharts",
    "Kustomize": "kustomizationRefs",
}
MANIFEST_FEATURES: tuple[Feature, ...] = ("Resources", "Kustomize")
# These make Sveltos deploy with a tenant's rights, so ignoring them would deploy with more.
_TENANT_LABELS = ("projectsveltos.io/serviceaccount-name", "projectsveltos.io/serviceaccount-namespace")


class ReleaseId(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Part(Model):
    """Remembers the fields that it does not know, so that they can be refused by name."""

    model_config = ConfigDict(extra="allow")


class Reference(Model):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class SecretRef(Part):
    name: str = ""
    namespace: str = ""


class DataRef(Part):
    kind: Literal["ConfigMap", "Secret"]
    name: str
    namespace: str = ""
    optional: bool = False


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
    post_render_strategy: str = "combined"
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


class RemoteUrl(Part):
    url: str
    interval: str = "5m"
    secret_ref: SecretRef | None = None
    template: bool = False
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    plain_http: bool = Field(False, alias="plainHTTP")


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
    pass


class KustomizationRef(ManifestRef):
    components: tuple[str, ...] = ()
    target_namespace: str = ""
    values: dict[str, str] = {}
    values_from: tuple[DataRef, ...] = ()


class TemplateResourceRef(Part):
    resource: Reference
    identifier: str
    optional: bool = False
    ignore_status_changes: bool = False
    watch_fields: tuple[str, ...] = ()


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


class LabelFilter(Part):
    key: str
    operation: Literal["Equal", "Different", "Has", "DoesNotHave"]
    value: str = ""


class CelRule(Part):
    name: str
    rule: str


class HealthCheck(Part):
    name: str
    feature_id: str = Field(alias="featureID")
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: str = ""
    label_filters: tuple[LabelFilter, ...] = ()
    evaluate_cel: tuple[CelRule, ...] = Field((), alias="evaluateCEL")
    script: str = ""


class Expression(Model):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Part):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def selector(self) -> Selector | None:
        """None when it is empty, which here matches nothing."""
        selector = Selector.from_spec(self.model_dump(by_alias=True))
        return selector if selector.requirements else None


def _usable(selector: LabelSelector) -> LabelSelector:
    # A misspelt field would read as "no cluster matches", and everything would be uninstalled.
    if selector.model_extra:
        raise ValueError(f"has no field {min(selector.model_extra)}; use matchLabels or matchExpressions")
    try:
        selector.selector()
    except InputError as error:
        raise ValueError(f"is not valid: {error}") from None
    return selector


def _names_a_cluster(reference: Reference) -> Reference:
    if reference.kind not in ("Cluster", "SveltosCluster") or not reference.name:
        raise ValueError("must have a name, and the kind Cluster or SveltosCluster")
    return reference


def _count_or_percent(value: Any) -> Any:
    if not re.fullmatch(r"\d{1,9}%?", str(value), re.ASCII):
        raise ValueError("must be a count such as 2, or a percentage such as 30%")
    return value


class ProfileSpec(Part):
    cluster_selector: Annotated[LabelSelector, AfterValidator(_usable)] = Field(default_factory=LabelSelector)
    cluster_refs: tuple[Annotated[Reference, AfterValidator(_names_a_cluster)], ...] = ()
    sync_mode: Literal["OneTime", "Continuous", "ContinuousWithDriftDetection", "DryRun"] = "Continuous"
    tier: int = Field(100, ge=1)
    continue_on_conflict: bool = False
    continue_on_error: bool = False
    depends_on: tuple[str, ...] = ()
    max_update: Annotated[Any, AfterValidator(_count_or_percent)] = 0
    stop_matching_behavior: Literal["WithdrawPolicies", "LeavePolicies"] = "WithdrawPolicies"
    max_consecutive_failures: int | None = None
    template_resource_refs: tuple[TemplateResourceRef, ...] = ()
    helm_charts: tuple[HelmChart, ...] = ()
    policy_refs: tuple[PolicyRef, ...] = ()
    kustomization_refs: tuple[KustomizationRef, ...] = ()
    pre_deploy_checks: tuple[HealthCheck, ...] = ()
    validate_healths: tuple[HealthCheck, ...] = ()
    pre_delete_checks: tuple[HealthCheck, ...] = ()
    post_delete_checks: tuple[HealthCheck, ...] = ()
    extra_labels: dict[str, str] = {}
    extra_annotations: dict[str, str] = {}
    patches: tuple[KustomizePatch, ...] = ()
    patches_from: tuple[DataRef, ...] = ()
    drift_exclusions: tuple[DriftExclusion, ...] = ()
    reloader: bool = Field(False, description="Not supported.")

    def references(self, feature: Feature) -> tuple[PolicyRef | KustomizationRef, ...]:
        if feature == "Helm":
            return ()
        return self.policy_refs if feature == "Resources" else self.kustomization_refs

    def checks(self, field: str, feature: Feature) -> list[HealthCheck]:
        """`field` is as a profile spells it."""
        return [each for each in getattr(self, to_snake(field)) if each.feature_id == feature]

    @property
    def deploys_locally(self) -> bool:
        return any(each.is_local for each in (*self.policy_refs, *self.kustomization_refs))

    @property
    def limits_updates(self) -> bool:
        return self.sync_mode != "DryRun" and int(str(self.max_update).rstrip("%")) > 0


class AnyProfile(Resource):
    spec: ProfileSpec = Field(default_factory=ProfileSpec)


class ClusterProfile(AnyProfile):
    """Charts and manifests for every matching cluster."""

    KIND = Kind(_CONFIG, "ClusterProfile")
    NAMESPACED = False


class Profile(AnyProfile):
    """Charts and manifests for the matching clusters of its own namespace."""

    KIND = Kind(_CONFIG, "Profile")


def kind_of_profile(profile: Key) -> Kind:
    return Profile.KIND if profile.namespace else ClusterProfile.KIND


class SummarySpec(Model):
    cluster_namespace: str
    cluster_name: str
    cluster_type: Literal["Capi", "Sveltos"]
    cluster_profile_spec: ProfileSpec = Field(default_factory=ProfileSpec)


class ClusterSummary(Resource):
    """One profile on one cluster. The worker writes it."""

    KIND = Kind(_CONFIG, "ClusterSummary")
    COLUMNS = {"Cluster": ".spec.clusterName"} | {
        feature: f'.status.featureSummaries[?(@.featureID=="{feature}")].status'
        for feature in ("Helm", *MANIFEST_FEATURES)
    }

    spec: SummarySpec


class ReportSpec(Model):
    cluster_namespace: str
    cluster_name: str


class ClusterReport(Resource):
    """What a profile in DryRun would do on one cluster. The worker writes it."""

    KIND = Kind(_CONFIG, "ClusterReport")

    spec: ReportSpec


class SveltosClusterSpec(Model):
    kubeconfig_name: str = ""
    kubeconfig_key_name: str = ""
    paused: bool = False


class SveltosCluster(Resource):
    """A cluster that is registered by hand."""

    KIND = Kind("lib.projectsveltos.io/v1beta1", "SveltosCluster")

    spec: SveltosClusterSpec = Field(default_factory=SveltosClusterSpec)


def unsupported(value: Any, path: str = "spec") -> Iterator[str]:
    """The path of everything in use that the worker does not support."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from unsupported(item, f"{path}[{index}]")
    elif isinstance(value, Part):
        unknown = {name: given for name, given in (value.model_extra or {}).items() if given}
        if isinstance(value, Options) and value.install_options.create_namespace:
            unknown.pop(
                "createNamespace", None
            )  # misplaced in Sveltos's own examples, and asks for what happens anyway
        yield from (f"{path}.{name}" for name in unknown)
        match value:
            case ProfileSpec(reloader=True):
                yield f"{path}.reloader"
            case Options(post_render_strategy=strategy) if strategy != "combined":
                yield f"{path}.postRenderStrategy: {strategy}"
            case HealthCheck(feature_id=feature) if feature not in FIELD_OF_FEATURE:
                yield f"{path}.featureID: {feature}"
        for name, field in type(value).model_fields.items():
            yield from unsupported(getattr(value, name), f"{path}.{field.alias}")


def refusal(spec: ProfileSpec, labels: Mapping[str, str]) -> str | None:
    names = [*unsupported(spec), *(f"the label {each}" for each in _TENANT_LABELS if each in labels)]
    return f"not supported, so nothing is deployed: {', '.join(names)}" if names else None
