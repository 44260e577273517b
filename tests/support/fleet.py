from kubebus.demo.fleet import CLUSTER, provision


def register_cluster(management, name, namespace, kubeconfig, labels):
    """Makes a ready Cluster for the API server that `kubeconfig` names."""
    metadata = {"name": name, "namespace": namespace, "labels": dict(labels)}
    spec = {"paused": False}
    management.apply({"apiVersion": CLUSTER.api_version, "kind": CLUSTER.kind, "metadata": metadata, "spec": spec})
    return provision(management, name, namespace, kubeconfig)
