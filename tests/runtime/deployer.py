"""A worker that hands manifests to the engine, for the cluster that it runs in or for another."""

import contextlib
from typing import Any

from kubebus_engine import App, Client, SyncOptions
from kubebus_runtime import Kind, Model, Outcome, Resource, Root, Sync, Worker


class BundleSpec(Model):
    manifests: list[dict[str, Any]]
    kubeconfig: str = ""
    timeout: float = 300


class Bundle(Resource):
    KIND = Kind("test.kubebus.dev/v1", "Bundle")
    spec: BundleSpec


async def reconcile(bundle, reader):
    spec, app = bundle.spec, App(bundle.metadata.name, bundle.metadata.namespace)
    options = SyncOptions(prune=True, timeout=spec.timeout, settings={"PrunePropagationPolicy": "background"})
    async with Client(spec.kubeconfig) if spec.kubeconfig else contextlib.nullcontext() as cluster:
        yield Sync(spec.manifests, app, options, cluster=cluster)
    yield Outcome(status={"deployed": len(spec.manifests)})


worker = Worker("deployer", [Root(Bundle, reconcile)], concurrency=1)
