"""The Ingress. It leads to Workhorse, because Puma alone serves neither Git nor uploads."""

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, INGRESS, WORKHORSE, labels, new_object
from kubebus_runtime import Manifest

_ANNOTATIONS = {
    "nginx.ingress.kubernetes.io/proxy-body-size": "0",  # no limit, for large pushes
    "nginx.ingress.kubernetes.io/proxy-read-timeout": "600",
    "nginx.ingress.kubernetes.io/proxy-connect-timeout": "15",
    "nginx.ingress.kubernetes.io/service-upstream": "true",
}


def ingress(gitlab: GitLab) -> Manifest:
    name, url, options = gitlab.name_of(APPSERVER), gitlab.url, gitlab.spec.ingress
    backend = {"service": {"name": name, "port": {"number": WORKHORSE.number}}}
    path = {"path": f"{url.path}/", "pathType": "Prefix", "backend": backend}
    spec: Manifest = {"rules": [{"host": url.host, "http": {"paths": [path]}}]}
    if options.class_name:
        spec["ingressClassName"] = options.class_name
    if certificate := gitlab.spec.tls.certificate:
        spec["tls"] = [{"hosts": [url.host], "secretName": certificate.name}]
    return new_object(INGRESS, name, labels(gitlab), _ANNOTATIONS | options.annotations, spec=spec)
