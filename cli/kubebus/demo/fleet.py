"""Does what Cluster API's controllers would do, because the local stack runs none of them."""

from pathlib import Path

from kubebus.blocking import BlockingClient
from kubebus_engine import Manifest
from kubebus_helm_template.clusters.clusters import CAPI_VERSIONS

CLUSTER = CAPI_VERSIONS[-1]


def provision(management: BlockingClient, name: str, namespace: str, kubeconfig: Path) -> Manifest:
    """Stores an existing Cluster's kubeconfig, and marks it as ready."""
    metadata = {"name": f"{name}-kubeconfig", "namespace": namespace}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    management.apply(secret | {"stringData": {"value": kubeconfig.read_text()}})
    ready = {"status": {"initialization": {"controlPlaneInitialized": True}}}
    return management.patch(CLUSTER, name, namespace, ready, "status")
