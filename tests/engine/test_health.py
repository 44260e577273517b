import re

import pytest

from kubebus_engine import GroupKind, Health, HealthStatus, health_of, load_yaml
from kubebus_engine.health import app_health, application, reports_status
from kubebus_engine.manifests.files import read_documents
from tests.engine.apps import A, config_map, deployment, pod
from tests.support.upstream_files import upstream_folder

VERSIONS = {
    "apps/v1": "Deployment StatefulSet DaemonSet ReplicaSet",
    "batch/v1": "Job CronJob",
    "v1": "Pod Service PersistentVolumeClaim ConfigMap",
    "autoscaling/v2beta2": "HorizontalPodAutoscaler",
    "policy/v1": "PodDisruptionBudget",
    "route.openshift.io/v1": "Route",
    "operators.coreos.com/v1alpha1": "ClusterServiceVersion Subscription",
    "argoproj.io/v1alpha1": "Application Workflow Rollout AnalysisRun",
    "gateway.networking.k8s.io/v1": "Gateway GatewayClass HTTPRoute BackendTLSPolicy ReferenceGrant",
    "cert-manager.io/v1": "Certificate CertificateRequest Issuer",
    "external-secrets.io/v1": "ExternalSecret ClusterExternalSecret",
    "bitnami.com/v1alpha1": "SealedSecret",
    "source.toolkit.fluxcd.io/v1": "GitRepository HelmRepository",
    "keda.sh/v1alpha1": "ScaledObject",
    "s3.aws.upbound.io/v1beta1": "Bucket ProviderConfig",
    "pkg.crossplane.io/v1": "Provider",
    "monitoring.coreos.com/v1": "Prometheus ServiceMonitor",
    "cluster.x-k8s.io/v1beta1": "Cluster",
}
# Kind | the object, where C(type, status, reason[, observedGeneration]) is a condition | health
CASES = """
Deployment | spec: {paused: true} | Suspended
Deployment | metadata: {generation: 2}, status: {observedGeneration: 1} | Progressing
Deployment | status: {conditions: [C(Progressing, False, ProgressDeadlineExceeded)]} | Degraded
Deployment | status: {replicas: 2, updatedReplicas: 1, availableReplicas: 2} | Progressing
Deployment | status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1} | Healthy
Deployment | status: {replicas: many} | Unknown
Deployment | spec: {replicas: "0"} | Healthy
Deployment | spec: {replicas: "2"} | Progressing
ReplicaSet | spec: {replicas: "0"} | Healthy
StatefulSet | spec: {replicas: "1"}, status: {observedGeneration: 1, readyReplicas: 1} | Healthy
StatefulSet | status: {} | Progressing
StatefulSet | status: {observedGeneration: 1, updateRevision: b, currentRevision: a} | Progressing
StatefulSet | spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, updateRevision: b} | Healthy
DaemonSet | status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1} | Progressing
ReplicaSet | status: {conditions: [C(ReplicaFailure, True, Quota)]} | Degraded
Job | status: {conditions: [C(Suspended, False, Resumed)]} | Progressing
Job | status: {conditions: [C(Suspended, False, Resumed), C(Complete, True, Done)]} | Healthy
CronJob | status: {} | Healthy
CronJob | spec: {} | Progressing
CronJob | status: {lastSuccessfulTime: 2020-01-01T00:00:00Z, lastScheduleTime: 2020-01-02T00:00:00Z} | Degraded
Pod | spec: {restartPolicy: Always}, status: {containerStatuses: [{state: {waiting: {reason: ErrX}}}]} | Degraded
Pod | spec: {restartPolicy: Never}, status: {phase: Running, conditions: [C(Ready, True, Up)]} | Progressing
Service | spec: {type: LoadBalancer} | Progressing
PersistentVolumeClaim | status: {} | Unknown
HorizontalPodAutoscaler | status: {conditions: [C(ScalingActive, False, InvalidSelector)]} | Degraded
PodDisruptionBudget | status: {conditions: [C(DisruptionAllowed, False, InsufficientPods)]} | Healthy
PodDisruptionBudget | status: {conditions: [C(DisruptionAllowed, False, SyncFailed)]} | Degraded
Route | status: {ingress: []} | Progressing
Route | status: {ingress: [{conditions: [C(Admitted, True, A)]}, {}]} | Progressing
ClusterServiceVersion | status: {phase: Failed} | Degraded
Subscription | status: {state: UpgradeFailed, conditions: [C(Other, True, A)]} | Degraded
Workflow | status: {phase: Error} | Degraded
Cluster | status: {conditions: [{type: Ready, status: "False", severity: Info}]} | Progressing
Application | status: {health: {status: Degraded}, phase: Failed} | None
ConfigMap | data: {} | None
ConfigMap | metadata: {deletionTimestamp: now} | Progressing
ConfigMap | metadata: {deletionTimestamp: now, finalizers: [argocd.argoproj.io/hook-finalizer]} | None
Other | spec: {suspend: true}, status: {phase: Failed} | Suspended
Other | metadata: {generation: 2}, status: {observedGeneration: 1, phase: Ready} | Progressing
Other | status: {conditions: [C(Stalled, True, A), C(Reconciling, True, B)]} | Degraded
Other | status: {conditions: [C(Ready, True, A), C(SyncError, True, B)]} | Degraded
Other | status: {conditions: [C(Ready, False, Starting), C(Available, True, A)]} | Progressing
Other | status: {conditions: [C(Available, False, InvalidSpec)]} | Degraded
Other | status: {phase: "", state: RUNNING} | Healthy
Other | status: {state: Creating} | Progressing
Other | status: {conditions: {a: b}, phase: 3, state: [x]} | None
Other | status: [odd] | None
Other | status: {conditions: [C(Ready, True, A), C(NoErrors, True, B), C(FailoverReady, True, C)]} | Healthy
Other | status: {conditions: [C(Ready, True, A), C(Synced, False, ApplyError)]} | Degraded
Other | status: {conditions: [{type: Synced, status: "False", reason: Error, severity: Info}], phase: Ready} | Healthy
Other | status: {conditions: [{type: Ready, status: "False", severity: Error}]} | Degraded
Other | status: {conditions: [C(Ready, True, A)], phase: Failed} | Degraded
Other | status: {conditions: [C(Ready, True, A), C(Paused, True, B)]} | Suspended
Other | status: {conditions: [C(PodsHealthy, False, Starting)], phase: Running} | Progressing
Other | SECOND, status: {conditions: [C(Ready, True, A, 1)]} | Progressing
Other | SECOND, status: {conditions: [C(Ready, True, A, 2), C(Failed, True, B, 1)]} | Healthy
Other | status: {conditions: [C(Succeeded, Unknown, Running)]} | Progressing
Other | status: {conditions: [C(Succeeded, False, TimedOut)]} | Degraded
Other | status: {conditions: [C(Complete, True, JobFailed)]} | Degraded
Other | status: {phase: Ready, health: red} | Degraded
Other | status: {phase: Paused} | Suspended
Other | status: {status: "3 of 3, no errors"} | None
Other | status: {phase: Ready, members: [{state: Up}, {state: Crashed}]} | Progressing
Other | status: {phase: Ready, history: [{state: Failed}], backup: {lastState: Failed}} | Healthy
Rollout | spec: {} | Progressing
Rollout | SECOND, status: {observedGeneration: "1", phase: Healthy} | Progressing
Rollout | SECOND, status: {observedGeneration: "2", phase: Degraded, conditions: [C(Available, True, A)]} | Degraded
Rollout | SECOND, status: {observedGeneration: "2", phase: Paused} | Suspended
Rollout | SECOND, status: {observedGeneration: 6f7c, abort: true} | Degraded
Rollout | status: {observedGeneration: 6f, UP, currentPodHash: a, stableRS: a} | Healthy
Rollout | status: {observedGeneration: 6f, UP, currentPodHash: b, stableRS: a} | Progressing
AnalysisRun | status: {phase: Inconclusive} | Unknown
Gateway | status: {conditions: [C(Accepted, Unknown, Pending), C(Programmed, Unknown, Pending)]} | Progressing
Gateway | status: {conditions: [C(Accepted, False, InvalidParameters), C(Programmed, False, Invalid)]} | Degraded
Gateway | status: {conditions: [C(Accepted, True, A), C(Programmed, False, AddressNotAssigned)]} | Progressing
Gateway | status: {conditions: [C(Programmed, True, A)], listeners: [{conditions: [C(Conflicted, True, B)]}]} | Degraded
Gateway | status: {conditions: [C(Programmed, True, A)], listeners: [{conditions: [C(Conflicted, False, B)]}]} | Healthy
GatewayClass | SECOND, status: {conditions: [C(Accepted, False, InvalidParameters, 1)]} | Progressing
HTTPRoute | spec: {} | None
HTTPRoute | spec: {parentRefs: [{name: a}]} | Progressing
HTTPRoute | SECOND, status: {parents: [{conditions: [C(Accepted, True, A, 1)]}]} | Progressing
HTTPRoute | SECOND, status: {parents: [{conditions: [C(Accepted, False, A, 1), C(Accepted, True, A, 2)]}]} | Healthy
HTTPRoute | status: {parents: [{conditions: [C(Accepted, True, A), C(ResolvedRefs, False, A)]}]} | Degraded
BackendTLSPolicy | spec: {} | None
ReferenceGrant | spec: {} | None
Certificate | status: {conditions: [C(Ready, False, DoesNotExist)]} | Progressing
Certificate | status: {conditions: [C(Ready, False, Expired), C(Issuing, True, Expired)]} | Progressing
Certificate | status: {conditions: [C(Ready, True, Ready), C(Issuing, False, Failed)]} | Degraded
CertificateRequest | status: {conditions: [C(Ready, False, Pending), C(Denied, True, Policy)]} | Degraded
Issuer | status: {conditions: [C(Ready, False, ErrGetKeyPair)]} | Degraded
ExternalSecret | spec: {} | Progressing
ClusterExternalSecret | status: {failedNamespaces: [{namespace: a}], conditions: [C(Ready, True, A)]} | Degraded
SealedSecret | status: {conditions: [C(Synced, False, A)]} | Degraded
SealedSecret | SECOND, status: {observedGeneration: 1, conditions: [C(Synced, False, A)]} | Progressing
GitRepository | SECOND, status: {conditions: [C(Reconciling, True, A, 2), C(Ready, False, B, 2)]} | Degraded
GitRepository | SECOND, status: {conditions: [C(Stalled, True, A, 1), C(Ready, False, B, 1)]} | Progressing
GitRepository | SECOND, status: {observedGeneration: 1, conditions: [C(Ready, False, B, 2)]} | Degraded
GitRepository | status: {conditions: [C(Ready, False, DependencyNotReady)]} | Progressing
HelmRepository | spec: {type: oci} | None
ScaledObject | status: {conditions: [C(Ready, True, A), C(Active, False, B)]} | Healthy
ScaledObject | status: {conditions: [C(Ready, True, A), C(Fallback, True, B)]} | Degraded
Bucket | spec: {forProvider: {}} | Progressing
Bucket | status: {conditions: [C(Ready, True, Available), C(LastAsyncOperation, False, A)]} | Degraded
Bucket | status: {conditions: [C(Ready, True, Available), C(Synced, False, ReconcilePaused)]} | Suspended
ProviderConfig | status: {users: 2} | None
Provider | status: {conditions: [C(Installed, True, A), C(Healthy, False, B)]} | Progressing
Prometheus | status: {conditions: [C(Available, Degraded, SomePodsNotReady), C(Reconciled, True, A)]} | Progressing
Prometheus | status: {conditions: [C(Available, True, A), C(Reconciled, False, B)]} | Degraded
ServiceMonitor | spec: {} | None
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_rules(case):
    kind, fields, expected = case.split(" | ")
    version = next((version for version, kinds in VERSIONS.items() if kind in kinds.split()), "example.com/v1")
    fields = re.sub(r"C\((\w+), (\w+), (\w+)\)", r'{type: \1, status: "\2", reason: \3}', fields)
    fields = re.sub(
        r"C\((\w+), (\w+), (\w+), (\d)\)", r'{type: \1, status: "\2", reason: \3, observedGeneration: \4}', fields
    )
    fields = fields.replace("UP", "updatedReplicas: 1, availableReplicas: 1").replace(
        "SECOND", "metadata: {generation: 2}"
    )
    health = health_of({"apiVersion": version, "kind": kind} | load_yaml(f"{{{fields}}}"))
    assert str(health and health.status) == expected


@pytest.mark.parametrize(("partition", "expected"), [(1, "Healthy"), ("1", "Healthy"), ("0", "Progressing")])
def test_a_partitioned_rollout(partition, expected):
    spec = {"replicas": 2, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}}
    status = {"observedGeneration": 1, "readyReplicas": 2, "updatedReplicas": 1}
    assert (
        health_of({"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec, "status": status}).status == expected
    )


# The status that upstream's tests expect of each of their fixtures. None is for a kind that has no health.
UPSTREAMS_VERDICTS = {
    "Degraded": """
        ApplicationSet/errorApplicationSetWithStatusMessage Cluster/degraded_failed Cluster/degraded_provisioning_error
        CustomResourceDefinition/crd-v1-names-not-accepted-degraded Route/degraded
        Subscription/catalog_sources_unhealthy Subscription/resolution_failed builtin/deployment-degraded
        builtin/hpa-v1-degraded builtin/hpa-v2-degraded builtin/job-failed builtin/pod-crashloop builtin/pod-error
        builtin/pod-imagepullbackoff builtin/pod-running-restart-never-with-ignore-annotation-backoff
    """,
    "Healthy": """
        ApplicationSet/healthyApplicationSet Cluster/healthy_provisioned CustomResourceDefinition/crd-v1-healthy
        Subscription/healthy Subscription/install_plan_missing builtin/apiservice-v1beta1-true
        builtin/daemonset-ondelete builtin/hpa-v1-healthy-toofew builtin/hpa-v1-healthy builtin/hpa-v2-healthy
        builtin/hpa-v2beta1-healthy-disabled builtin/hpa-v2beta1-healthy builtin/ingress-nonemptylist
        builtin/job-succeeded builtin/nginx builtin/pod-running-restart-never-with-ignore-annotation
        builtin/pod-succeeded builtin/statefulset builtin/svc-clusterip builtin/svc-loadbalancer-nonemptylist
    """,
    "Progressing": """
        ApplicationSet/progressiveSyncApplicationSet Cluster/progressing_provisioning
        CustomResourceDefinition/crd-v1-installing-progressing CustomResourceDefinition/crd-v1-no-conditions-progressing
        CustomResourceDefinition/crd-v1-terminating-condition-progressing Route/progressing
        Subscription/first_update_with_status Subscription/install_plan_pending builtin/apiservice-v1-false
        builtin/apiservice-v1beta1-false builtin/deployment-progressing builtin/hpa-v1-progressing-with-no-annotations
        builtin/ingress-unassigned builtin/pod-running-not-ready
        builtin/pod-running-restart-never-hook-with-ignore-annotation builtin/pod-running-restart-onfailure
        builtin/pvc-pending builtin/svc-loadbalancer-unassigned
    """,
    "Suspended": """
        Cluster/suspended_paused builtin/job-suspended
    """,
    None: """
        builtin/application-degraded builtin/application-healthy builtin/knative-service
    """,
}


def test_upstream_fixtures():
    folder = upstream_folder("health")
    expected = {f"{name}.yaml": status for status, names in UPSTREAMS_VERDICTS.items() for name in names.split()}
    found = {name: health_of(read_documents([folder / name], need_names=False)[0].manifest) for name in expected}
    assert {name: health and health.status for name, health in found.items()} == expected


def test_a_rule_belongs_to_its_group():
    assert health_of({"apiVersion": "serving.knative.dev/v1", "kind": "Service"}) is None


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda _: Health(HealthStatus.SUSPENDED), "Suspended"),
        (lambda _: None, "Healthy"),
        (lambda _: 1 / 0, "Unknown"),
        (reports_status, "Progressing"),
        (application, "Progressing"),
    ],
)
def test_overrides(rule, expected):
    assert health_of(deployment("web"), {GroupKind("apps", "Deployment"): rule}).status == expected


def test_an_apps_health():
    failed, plain = {"status": {"phase": "Failed"}}, config_map("map")
    left_out = [pod("hook", "PreSync") | failed, pod("ignored", notes={A + "ignore-healthcheck": "true"}) | failed]
    assert app_health([(plain, None)]) == "Missing"
    assert app_health([(plain, None), (plain, plain), *((each, each) for each in left_out)]) == "Healthy"
    assert app_health([(None, pod("a") | failed), (None, deployment("web", replicas=1))]) == "Degraded"
