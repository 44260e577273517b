"""The Service in front of the Deployment."""

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, CLOSED, METRICS, PUMA, SERVICE, WORKHORSE, object_of, selector
from kubebus_runtime import Manifest


def service(gitlab: GitLab) -> Manifest:
    ports = [
        {"name": port.name, "port": port.number, "targetPort": port.name, "protocol": "TCP"}
        for port in (PUMA, WORKHORSE, METRICS)
    ]
    ports.append({"name": CLOSED.name, "port": CLOSED.number, "targetPort": CLOSED.number, "protocol": "TCP"})
    spec = {"type": "ClusterIP", "selector": selector(gitlab), "ports": ports}
    return object_of(gitlab, APPSERVER, SERVICE, spec=spec)
