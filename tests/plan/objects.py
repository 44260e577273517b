"""Small objects for the tests of `kubebus plan`."""

from kubebus_engine import Key, merge_patch

OWNER = Key("argoproj.io", "Application", "argocd", "shop")
RBAC = "rbac.authorization.k8s.io/v1"
FINALIZER = "resources-finalizer.argocd.argoproj.io"


def thing(kind, name="web", api_version="v1", **fields):
    return merge_patch({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}, fields)


def workload(kind="Deployment", name="web", image="shop:1", pod=None, container=None, **spec):
    containers = [{"name": "main", "image": image} | (container or {})]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers} | (pod or {})}
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return thing(kind, name, version, spec=merge_patch(selector | {"template": template}, spec))


def annotated(manifest, **annotations):
    names = {"options": "argocd.argoproj.io/sync-options", "hook": "argocd.argoproj.io/hook"}
    names["policy"] = "helm.sh/resource-policy"
    return merge_patch(manifest, {"metadata": {"annotations": {names[k]: v for k, v in annotations.items()}}})
