"""Workers whose roots belong to Kubernetes itself."""

from kubebus_runtime import Kind, Patch, Resource, Root, Worker
from tests.support.mirrors import config_map

NAMESPACE, QUOTA, DEPLOYMENT = Kind("v1", "Namespace"), Kind("v1", "ResourceQuota"), Kind("apps/v1", "Deployment")


class Namespace(Resource):
    KIND = NAMESPACE
    NAMESPACED = False


class Deployment(Resource):
    KIND = DEPLOYMENT


async def limit(namespace, reader):
    metadata = {"name": "limits", "namespace": namespace.metadata.name}
    quota = {"apiVersion": "v1", "kind": QUOTA.kind, "metadata": metadata, "spec": {"hard": {"pods": "5"}}}
    return [quota] if "tier" in namespace.metadata.labels else []


async def describe(deployment, reader):
    return [config_map(deployment.metadata.namespace, f"{deployment.metadata.name}-about")]


async def stamp(deployment, reader):
    return [Patch(reader.root_manifest, {"spec": {"template": {"metadata": {"annotations": {"stamped": "yes"}}}}})]


async def wave_goodbye(deployment, reader):
    return []


stamper = Worker("stamper", [Root(Deployment, stamp, finalize=wave_goodbye, labels="stamp")])
quotas = Worker("quotas", [Root(Namespace, limit)])
describer = Worker("describer", [Root(Deployment, describe, labels="!quiet", annotations="example.com/describe")])


def team(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def deployment(namespace, name="web", **metadata):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata |= {"name": name, "namespace": namespace}
    return {"apiVersion": DEPLOYMENT.api_version, "kind": DEPLOYMENT.kind, "metadata": metadata, "spec": spec}
