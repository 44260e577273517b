import asyncio

from kubebus_runtime import Kind, Manifest, Model, Reader, Resource, Root, Worker


class WidgetSpec(Model):
    value: str
    wait: float = 0  # seconds, standing in for a slow outside system


class Widget(Resource):
    KIND = Kind("bench.kubebus.dev/v1", "Widget")
    spec: WidgetSpec


async def reconcile(widget: Widget, reader: Reader) -> list[Manifest]:
    if widget.spec.wait:
        await asyncio.sleep(widget.spec.wait)
    metadata = {"name": widget.metadata.name}
    return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": widget.spec.value}}]


worker = Worker("widgets", [Root(Widget, reconcile)])
