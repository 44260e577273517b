"""Objects for the Mirror worker, and a place to look at what it made."""

from pathlib import Path

from kubebus.crds import install_crds
from kubebus_engine import dig
from tests.runtime.mirror import CONFIG_MAP, Mirror, worker

WORKER = "tests.runtime.mirror:worker"
ENV = {"PYTHONPATH": str(Path(__file__).parents[2])}


def install(cluster):
    cluster.run(install_crds(cluster.client, worker.crds()))


def mirror(namespace, name="m", metadata=None, **spec):
    metadata = {"name": name, "namespace": namespace} | (metadata or {})
    return {"apiVersion": Mirror.KIND.api_version, "kind": "Mirror", "metadata": metadata, "spec": spec}


def config_map(namespace, name, labels=None, **data):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def copied(cluster, namespace, name="m-copy"):
    """The child's data, or None while there is no child."""
    child = cluster.get(CONFIG_MAP, name, namespace)
    return child and dig(child, "data", default={})
