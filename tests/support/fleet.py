import subprocess

from prometheus_client.parser import text_string_to_metric_families

from kubebus.demo.fleet import CLUSTER, provision
from kubebus.stack.programs import program


def register_cluster(management, name, namespace, kubeconfig, labels):
    """Makes a ready Cluster for the API server that `kubeconfig` names."""
    metadata = {"name": name, "namespace": namespace, "labels": dict(labels)}
    spec = {"paused": False}
    management.apply({"apiVersion": CLUSTER.api_version, "kind": CLUSTER.kind, "metadata": metadata, "spec": spec})
    return provision(management, name, namespace, kubeconfig)


def requests_served(kubeconfig):
    """How often an API server has been asked for ConfigMaps or Secrets, apart from watches."""
    text = subprocess.check_output(
        [program("kubectl"), f"--kubeconfig={kubeconfig}", "get", "--raw=/metrics"], text=True
    )
    lines = "".join(line for line in text.splitlines(True) if line.startswith("apiserver_request_total{"))
    samples = [sample for family in text_string_to_metric_families(lines) for sample in family.samples]
    asked = (each for each in samples if each.labels["resource"] in ("configmaps", "secrets"))
    return sum(each.value for each in asked if each.labels["verb"] != "WATCH")
