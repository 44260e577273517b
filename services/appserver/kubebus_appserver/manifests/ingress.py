"""The Ingress. It leads to Workhorse, because Puma alone serves neither Git nor uploads.

GitLab must answer its monitoring paths to any address, because the kubelet's is not known. An Ingress cannot deny a
path, so it sends those to a closed port. A Service with no endpoints would not do: Traefik passes over such a rule.
"""

from typing import get_args

from kubebus_appserver.models import GitLab, MonitoringPath
from kubebus_appserver.objects import APPSERVER, CLOSED, INGRESS, WORKHORSE, Port, object_of
from kubebus_runtime import Manifest

_ANNOTATIONS = {
    "nginx.ingress.kubernetes.io/proxy-body-size": "0",  # no limit, for large pushes
    "nginx.ingress.kubernetes.io/proxy-read-timeout": "600",
    "nginx.ingress.kubernetes.io/proxy-connect-timeout": "15",
    "nginx.ingress.kubernetes.io/service-upstream": "true",
}


def ingress(gitlab: GitLab) -> Manifest:
    name, url, options = gitlab.name_of(APPSERVER), gitlab.url, gitlab.spec.ingress

    def rule(path: str, path_type: str, port: Port) -> Manifest:
        backend = {"service": {"name": name, "port": {"number": port.number}}}
        return {"path": url.path + path, "pathType": path_type, "backend": backend}

    paths = [rule("/", "Prefix", WORKHORSE)]
    for path in get_args(MonitoringPath):
        if path not in options.public_paths:
            # Rails also answers with a format's suffix, as in /-/metrics.json, which Prefix does not match.
            # Traefik reads Prefix letter by letter, so without the slash it would close a group called health_checks.
            kinds = {path: "Exact", f"{path}/": "Prefix", f"{path}.": "ImplementationSpecific"}
            paths += [rule(each, path_type, CLOSED) for each, path_type in kinds.items()]
    spec: Manifest = {"rules": [{"host": url.host, "http": {"paths": paths}}]}
    if options.class_name:
        spec["ingressClassName"] = options.class_name
    if certificate := gitlab.spec.tls.certificate:
        spec["tls"] = [{"hosts": [url.host], "secretName": certificate.name}]
    return object_of(gitlab, APPSERVER, INGRESS, _ANNOTATIONS | options.annotations, spec=spec)
