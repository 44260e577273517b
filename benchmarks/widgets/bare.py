"""The job's two writes with nothing around them. Run as a program, it is the limit that no operator can pass.

With `--reading` it also makes kubebus's live read and keeps its two watches, and still does nothing with them.
With `--rate` it is held to that many objects a second, which shows what the control plane charges a slower client.
"""

import argparse
import asyncio
import base64
import os
import ssl
import time
from pathlib import Path

import aiohttp
import orjson
import uvloop
import yaml

API_VERSION = "bench.kubebus.dev/v1"
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


def connect() -> aiohttp.ClientSession:
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {user['token']}"}
    connector = aiohttp.TCPConnector(ssl=tls, limit=16)
    return aiohttp.ClientSession(cluster["server"], connector=connector, headers=headers, raise_for_status=True)


async def apply_config_map(session: aiohttp.ClientSession, widget: dict, **more_metadata: dict) -> None:
    name, namespace = widget["metadata"]["name"], widget["metadata"]["namespace"]
    owner = {"apiVersion": API_VERSION, "kind": "Widget", "name": name, "uid": widget["metadata"]["uid"]}
    metadata = {"name": name, "ownerReferences": [owner | {"controller": True}]} | more_metadata
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": widget["spec"]["value"]}}
    path = f"/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=bench&force=true"
    await _patch(session, path, body, "application/apply-patch+yaml")


def status_of(widget: dict) -> dict:
    generation = widget["metadata"]["generation"]
    ready = {"type": "Ready", "status": "True", "reason": "Reconciled", "observedGeneration": generation}
    ready |= {"message": "", "lastTransitionTime": widget["metadata"]["creationTimestamp"]}
    return {"observedGeneration": generation, "conditions": [ready]}


async def _patch(session: aiohttp.ClientSession, path: str, body: dict, content_type: str) -> None:
    async with session.patch(path, data=orjson.dumps(body), headers={"Content-Type": content_type}) as response:
        await response.read()


async def _write_as_kubebus_does(session: aiohttp.ClientSession, collection: str, widget: dict) -> None:
    name, namespace, uid = (widget["metadata"][field] for field in ("name", "namespace", "uid"))
    marks = {"kubebus.dev/root": f"bench.kubebus.dev/Widget/{namespace}/{name}", "kubebus.dev/root-uid": uid}
    await apply_config_map(session, widget, annotations=marks)
    status = status_of(widget)
    status["inventory"] = [{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "namespace": namespace}]
    await _patch(session, f"{collection}/{name}/status", {"status": status}, "application/merge-patch+json")


async def _get(session: aiohttp.ClientSession, path: str) -> dict:
    async with session.get(path) as response:
        return orjson.loads(await response.read())


async def _ignore_changes(collection: str) -> None:
    async with connect() as session:
        version = (await _get(session, f"{collection}?limit=1"))["metadata"]["resourceVersion"]
        path = f"{collection}?watch=true&resourceVersion={version}"
        async with session.get(path, headers={"Accept": _METADATA_ONLY}) as response:
            async for _ in response.content.iter_any():
                pass


async def _drain(namespace: str, reading: bool, rate: float | None) -> None:
    collection = f"/apis/{API_VERSION}/namespaces/{namespace}/widgets"
    watched = (collection, f"/api/v1/namespaces/{namespace}/configmaps") if reading else ()
    async with connect() as session:
        widgets, started = enumerate((await _get(session, collection))["items"]), time.monotonic()

        async def lane() -> None:
            for number, listed in widgets:
                if rate:
                    await asyncio.sleep(started + number / rate - time.monotonic())
                widget = await _get(session, f"{collection}/{listed['metadata']['name']}") if reading else listed
                await _write_as_kubebus_does(session, collection, widget)

        await asyncio.gather(*map(_ignore_changes, watched), *(lane() for _ in range(16)))
    await asyncio.Future()  # like the others, it stays until it is stopped


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("namespace")
    parser.add_argument("--reading", action="store_true")
    parser.add_argument("--rate", type=float)
    uvloop.run(_drain(**vars(parser.parse_args())))
