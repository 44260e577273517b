"""Argo CD's own objects, for tests."""

import json

from kubebus_engine import Kind
from tests.engine.apps import thing

APPLICATION, APPLICATION_SET = (Kind("argoproj.io/v1alpha1", kind) for kind in ("Application", "ApplicationSet"))
HOME, IN_CLUSTER = "argocd", "https://kubernetes.default.svc"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
SELF_HEAL = {"automated": {"prune": True, "selfHeal": True}}


def project(name="default", home=HOME, **spec):
    anything = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    return thing("argoproj.io/v1alpha1", "AppProject", name, home, spec=anything | spec)


def application(name, url, namespace, home=HOME, source=None, **spec):
    spec = {
        "project": "default",
        "destination": {"server": IN_CLUSTER, "namespace": namespace},
        "source": {"repoURL": url, "path": "app"} | (source or {}),
    } | spec
    found = thing(*APPLICATION, name, home, spec={field: value for field, value in spec.items() if value is not None})
    found["metadata"]["finalizers"] = [FINALIZER]
    return found


def application_set(name, generators, application_name, *, notes=None, home=HOME, **spec):
    template = application("", "https://git.example.com/shop.git", "shop")
    metadata = {"name": application_name} | ({"annotations": notes} if notes else {})
    spec = {"generators": generators, "template": {"metadata": metadata, "spec": template["spec"]}} | spec
    return thing(*APPLICATION_SET, name, home, spec=spec)


def secret(kind, name, home=HOME, labels=None, /, **data):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in data.items()}
    found = thing("v1", "Secret", name, home, stringData=texts)
    found["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": kind} | (labels or {})
    return found


def settings_map(name, data, home=HOME):
    found = thing("v1", "ConfigMap", name, home, data=data)
    found["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
    return found
