"""Does what Cluster API's controllers would do, because the local stack runs none of them."""

from pathlib import Path

from kubebus.blocking import BlockingClient
from kubebus_engine import Manifest
from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS
from kubebus_helm_template.models import SECRET

CLUSTER = CAPI_VERSIONS[-1]


def provision(management: BlockingClient, name: str, namespace: str, kubeconfig: Path) -> Manifest:
    """Stores an existing Cluster's kubeconfig, and marks it as ready."""
    secret = SECRET.manifest(f"{name}-kubeconfig", namespace)
    management.apply(secret | {"stringData": {"value": kubeconfig.read_text()}})
    ready = {"status": {"initialization": {"controlPlaneInitialized": True}}}
    return management.patch(CLUSTER, name, namespace, ready, "status")
