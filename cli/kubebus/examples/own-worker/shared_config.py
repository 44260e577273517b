"""Keeps a copy of one ConfigMap in every namespace that has certain labels."""

from kubebus_engine import Selector
from kubebus_runtime import Kind, Manifest, Model, Reader, Resource, Root, Worker

CONFIG_MAP = Kind("v1", "ConfigMap")
NAMESPACE = Kind("v1", "Namespace")


class SharedConfigSpec(Model):
    config_map: str
    from_namespace: str
    namespace_labels: dict[str, str]


class SharedConfig(Resource):
    KIND = Kind("example.com/v1", "SharedConfig")
    NAMESPACED = False

    spec: SharedConfigSpec


async def reconcile(shared: SharedConfig, reader: Reader) -> list[Manifest]:
    spec = shared.spec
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


worker = Worker("shared-config", [Root(SharedConfig, reconcile)])
