"""Keeps a copy of one ConfigMap in every namespace that has certain labels."""

from kubebus_engine import Selector
from kubebus_runtime import Kind, Manifest, Model, Reader, Resource, Root, Worker

CONFIG_MAP = Kind("v1", "ConfigMap")
NAMESPACE = Kind("v1", "Namespace")


class MirrorSpec(Model):
    config_map: str
    from_namespace: str
    namespace_labels: dict[str, str]


class Mirror(Resource):
    KIND = Kind("example.com/v1", "Mirror")
    NAMESPACED = False

    spec: MirrorSpec


async def reconcile(mirror: Mirror, reader: Reader) -> list[Manifest]:
    spec = mirror.spec
    source = await reader.require(CONFIG_MAP, spec.config_map, spec.from_namespace)
    namespaces = await reader.list(NAMESPACE, Selector.of(spec.namespace_labels))
    names = [each["metadata"]["name"] for each in namespaces if "deletionTimestamp" not in each["metadata"]]
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": spec.config_map, "namespace": name},
            "data": source.get("data", {}),
        }
        for name in names
        if name != spec.from_namespace
    ]


worker = Worker("mirror", [Root(Mirror, reconcile)])
