"""The Service in front of the Deployment."""

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, CLOSED, METRICS, PUMA, SERVICE, WORKHORSE, labels, new_object, selector
from kubebus_runtime import Manifest


def service(gitlab: GitLab) -> Manifest:
    ports = [
        {"name": port.name, "port": port.number, "targetPort": port.name, "protocol": "TCP"}
        for port in (PUMA, WORKHORSE, METRICS)
    ]
    ports.append({"name": CLOSED.name, "port": CLOSED.number, "targetPort": CLOSED.number, "protocol": "TCP"})
    spec = {"type": "ClusterIP", "selector": selector(gitlab), "ports": ports}
    return new_object(SERVICE, gitlab.name_of(APPSERVER), labels(gitlab), spec=spec)
