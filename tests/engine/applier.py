"""A worker whose children are the manifests in its spec."""

from typing import Any

from kubebus_runtime import Apply, Kind, Model, Outcome, Resource, Root, Worker


class ParcelSpec(Model):
    children: list[dict[str, Any]]


class Parcel(Resource):
    KIND = Kind("test.kubebus.dev/v1", "Parcel")
    spec: ParcelSpec


async def reconcile(parcel, reader):
    return Outcome([Apply(child) for child in parcel.spec.children])


worker = Worker("applier", [Root(Parcel, reconcile)])
