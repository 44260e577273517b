"""The Sveltos kinds, as far as this worker acts on them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from pydantic.alias_generators import to_snake

from kubebus_engine import Key, Manifest, dig
from kubebus_helm_template import coverage
from kubebus_helm_template.fields.charts import (
    HelmChart,
)
from kubebus_helm_template.fields.checks import HealthCheck
from kubebus_helm_template.fields.common import DataRef, Part, Reference
from kubebus_helm_template.fields.manifests import (
    DriftExclusion,
    KustomizationRef,
    KustomizePatch,
    PolicyRef,
)
from kubebus_helm_template.fields.selection import LabelSelector, names_a_cluster, usable
from kubebus_runtime import Kind, Model, Resource

_CONFIG = "config.projectsveltos.io/v1beta1"
_READINESS = "spec.readinessChecks is"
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
    identifier: str
    optional: bool = False
    ignore_status_changes: bool = False
    watch_fields: tuple[str, ...] = ()


def _count_or_percent(value: Any) -> Any:
    if not re.fullmatch(r"\d{1,9}%?", str(value), re.ASCII):
        raise ValueError("must be a count such as 2, or a percentage such as 30%")
    return value


class ProfileSpec(Part):
    cluster_selector: Annotated[LabelSelector, AfterValidator(usable)] = Field(default_factory=LabelSelector)
    cluster_refs: tuple[Annotated[Reference, AfterValidator(names_a_cluster)], ...] = ()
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


class SummarySpec(Model):
    cluster_namespace: str
    cluster_name: str
    cluster_type: Literal["Capi", "Sveltos"]
    cluster_profile_spec: ProfileSpec = Field(default_factory=ProfileSpec)


class ClusterSummary(Resource):
    """One profile on one cluster. The worker writes it."""

    KIND = Kind(_CONFIG, "ClusterSummary")
    FORMAT = coverage.SUMMARY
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
    FORMAT = coverage.REPORT

    spec: ReportSpec


class SveltosClusterSpec(Model):
    kubeconfig_name: str = ""
    kubeconfig_key_name: str = ""
    paused: bool = False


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
