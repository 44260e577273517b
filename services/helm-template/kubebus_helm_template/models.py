"""The Sveltos kinds, as far as this worker acts on them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from pydantic.alias_generators import to_snake

from kubebus_engine import Key, Manifest, dig
from kubebus_helm_template import coverage
from kubebus_helm_template.fields.charts import HelmChart
from kubebus_helm_template.fields.checks import HealthCheck
from kubebus_helm_template.fields.common import DataRef, Part, Reference
from kubebus_helm_template.fields.manifests import DriftExclusion, KustomizationRef, KustomizePatch, PolicyRef
from kubebus_helm_template.fields.selection import LabelSelector, names_a_cluster, usable
from kubebus_runtime import Kind, Model, Resource

_CONFIG = "config.projectsveltos.io/v1beta1"
_READINESS = "spec.readinessChecks is"
NAMESPACE = Kind("v1", "Namespace")
SECRET = Kind("v1", "Secret")

# Sveltos's word for one of the three ways in which a profile deploys. They are listed in the order in which they run.
Feature = Literal["Resources", "Helm", "Kustomize"]
FIELD_OF_FEATURE: dict[Feature, str] = {
    "Resources": "policyRefs",
    "Helm": "helmCharts",
    "Kustomize": "kustomizationRefs",
}
MANIFEST_FEATURES: tuple[Feature, ...] = ("Resources", "Kustomize")


class TemplateResourceRef(Part):
    resource: Reference
    """The object. Its name and namespace are templates, and the namespace defaults to the cluster's."""
    identifier: str
    """Its key in .MgmtResources."""
    optional: bool = False
    """The object need not exist."""
    ignore_status_changes: bool = False
    """Templates see it without its status."""
    watch_fields: tuple[str, ...] = ()
    """Templates see only these of its fields, such as data.region."""


def _count_or_percent(value: Any) -> Any:
    if not re.fullmatch(r"\d{1,9}%?", str(value), re.ASCII):
        raise ValueError("must be a count such as 2, or a percentage such as 30%")
    return value


class ProfileSpec(Part):
    cluster_selector: Annotated[LabelSelector, AfterValidator(usable)] = Field(default_factory=LabelSelector)
    """Clusters with these labels get the profile. An empty selector matches none."""
    cluster_refs: tuple[Annotated[Reference, AfterValidator(names_a_cluster)], ...] = ()
    """Further clusters, each a Cluster or a SveltosCluster."""
    sync_mode: Literal["OneTime", "Continuous", "ContinuousWithDriftDetection", "DryRun"] = "Continuous"
    """Whether to deploy once, follow every input, also repair drift, or only report."""
    tier: int = Field(100, ge=1)
    """Of several profiles that want one release, the first keeps it unless another's tier is lower."""
    continue_on_conflict: bool = False
    """Go on past a chart or an object that another profile manages."""
    continue_on_error: bool = False
    """Go on past a chart or an object that fails."""
    depends_on: tuple[str, ...] = ()
    """Profiles of the same kind that must be Provisioned on a cluster first. They are deployed there too."""
    max_update: Annotated[Any, AfterValidator(_count_or_percent)] = 0
    """How many clusters take a change at once: a count, or a percentage such as 30%. 0 is no limit."""
    stop_matching_behavior: Literal["WithdrawPolicies", "LeavePolicies"] = "WithdrawPolicies"
    """What becomes of all that is deployed when a cluster stops matching, or the profile is deleted."""
    max_consecutive_failures: int | None = None
    """After this many failures of helm or of an apply, wait until an input changes."""
    template_resource_refs: tuple[TemplateResourceRef, ...] = ()
    """Objects of the management cluster that templates can read."""
    helm_charts: tuple[HelmChart, ...] = ()
    """Releases, which are deployed in this order. Each text is a Go template over the cluster."""
    policy_refs: tuple[PolicyRef, ...] = ()
    """Sources of plain manifests."""
    kustomization_refs: tuple[KustomizationRef, ...] = ()
    """Sources of kustomizations."""
    pre_deploy_checks: tuple[HealthCheck, ...] = ()
    """These must pass before a change is deployed."""
    validate_healths: tuple[HealthCheck, ...] = ()
    """These must pass after a change, before the cluster counts as Provisioned."""
    pre_delete_checks: tuple[HealthCheck, ...] = ()
    """These must pass before anything is withdrawn or uninstalled."""
    post_delete_checks: tuple[HealthCheck, ...] = ()
    """These must pass afterwards, before the finalizer goes."""
    extra_labels: dict[str, str] = {}
    """Set on every object that is deployed."""
    extra_annotations: dict[str, str] = {}
    """Set on every object that is deployed."""
    patches: tuple[KustomizePatch, ...] = ()
    """Kustomize patches for every chart and policy."""
    patches_from: tuple[DataRef, ...] = ()
    """ConfigMaps and Secrets that hold further patches."""
    drift_exclusions: tuple[DriftExclusion, ...] = ()
    """Fields that drift checks ignore. An upgrade keeps their live values."""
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
    FORMAT = coverage.PROFILE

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


class ClusterPlace(Model):
    cluster_namespace: str
    """The cluster's namespace."""
    cluster_name: str
    """The cluster's name."""


class SummarySpec(ClusterPlace):
    cluster_type: Literal["Capi", "Sveltos"]
    """Whether it is a Cluster of Cluster API, or a SveltosCluster."""
    cluster_profile_spec: ProfileSpec = Field(default_factory=ProfileSpec)
    """The profile's spec, as this cluster is to have it."""


class ClusterSummary(Resource):
    """One profile on one cluster. The worker writes it."""

    KIND = Kind(_CONFIG, "ClusterSummary")
    FORMAT = coverage.SUMMARY
    COLUMNS = {"Cluster": ".spec.clusterName"} | {
        feature: f'.status.featureSummaries[?(@.featureID=="{feature}")].status'
        for feature in ("Helm", *MANIFEST_FEATURES)
    }

    spec: SummarySpec


class ClusterReport(Resource):
    """What a profile in DryRun would do on one cluster. The worker writes it."""

    KIND = Kind(_CONFIG, "ClusterReport")
    FORMAT = coverage.REPORT

    spec: ClusterPlace


class SveltosClusterSpec(Model):
    kubeconfig_name: str = ""
    """The Secret with its kubeconfig. The default is <name>-sveltos-kubeconfig."""
    kubeconfig_key_name: str = ""
    """The key in that Secret. The default is the first by name."""
    paused: bool = False
    """Change nothing on this cluster."""


class SveltosCluster(Resource):
    """A cluster that is registered by hand."""

    KIND = Kind("lib.projectsveltos.io/v1beta1", "SveltosCluster")
    FORMAT = coverage.SVELTOS_CLUSTER

    spec: SveltosClusterSpec = Field(default_factory=SveltosClusterSpec)

    @classmethod
    def refusals(cls, manifest: Manifest) -> list[str]:
        # A status shows that Sveltos's manager looks after the cluster, and `status.ready` then has its checks' result.
        is_managed = any(dig(manifest, "status", default={}).values())
        return [each for each in super().refusals(manifest) if not (is_managed and each.startswith(_READINESS))]
