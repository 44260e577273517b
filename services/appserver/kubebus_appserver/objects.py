"""What the objects of one GitLab have in common: kinds, labels, annotations and ports."""

from typing import NamedTuple

from kubebus_appserver.models import GitLab
from kubebus_runtime import Kind, Manifest

CONFIG_MAP = Kind("v1", "ConfigMap")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")
DEPLOYMENT = Kind("apps/v1", "Deployment")
JOB = Kind("batch/v1", "Job")
INGRESS = Kind("networking.k8s.io/v1", "Ingress")
AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget")

APPSERVER = "appserver"
MIGRATIONS = "migrations"
SIDEKIQ = "sidekiq"
SHELL = "shell"

VERSION_LABEL = "app.kubernetes.io/version"
DIGEST = "gitlab.com/config-digest"

# How long a stopping Puma fails its readiness probe before it stops serving.
BLACKOUT_SECONDS = 10


class Port(NamedTuple):
    name: str
    number: int


PUMA = Port("http-webservice", 8080)
WORKHORSE = Port("http-workhorse", 8181)
METRICS = Port("http-metrics-ws", 8083)
CLOSED = Port("closed", 9)  # nothing listens there; see manifests/ingress.py
SIDEKIQ_METRICS = Port("http-metrics", 3807)
SIDEKIQ_HEALTH = 3808


def selector(gitlab: GitLab, component: str = APPSERVER) -> dict[str, str]:
    """A Deployment's selector can never change, so the version stays out of it."""
    return {
        "app.kubernetes.io/name": "gitlab",
        "app.kubernetes.io/instance": gitlab.metadata.name,
        "app.kubernetes.io/component": component,
    }


def labels(gitlab: GitLab, component: str = APPSERVER) -> dict[str, str]:
    return selector(gitlab, component) | {VERSION_LABEL: gitlab.spec.version}


def new_object(
    kind: Kind, name: str, labels: dict[str, str], annotations: dict[str, str] | None = None, **fields: object
) -> Manifest:
    metadata = {"name": name, "labels": labels | {"app.kubernetes.io/managed-by": "kubebus"}}
    if annotations:
        metadata["annotations"] = annotations
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **fields}


def object_of(
    gitlab: GitLab, component: str, kind: Kind, annotations: dict[str, str] | None = None, **fields: object
) -> Manifest:
    """With the component's name and labels."""
    return new_object(kind, gitlab.name_of(component), labels(gitlab, component), annotations, **fields)
