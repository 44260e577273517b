"""The job's two writes with nothing around them. Run as a program, it is the limit that no operator can pass."""

import asyncio
import base64
import os
import ssl
import sys
from pathlib import Path

import aiohttp
import orjson
import uvloop
import yaml

API_VERSION = "bench.kubebus.dev/v1"


def connect() -> aiohttp.ClientSession:
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {user['token']}"}
    connector = aiohttp.TCPConnector(ssl=tls, limit=16)
    return aiohttp.ClientSession(cluster["server"], connector=connector, headers=headers, raise_for_status=True)


async def apply_config_map(session: aiohttp.ClientSession, widget: dict) -> None:
    name, namespace = widget["metadata"]["name"], widget["metadata"]["namespace"]
    owner = {"apiVersion": API_VERSION, "kind": "Widget", "name": name, "uid": widget["metadata"]["uid"]}
    metadata = {"name": name, "ownerReferences": [owner | {"controller": True}]}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": widget["spec"]["value"]}}
    path = f"/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=bench&force=true"
    await _patch(session, path, body, "application/apply-patch+yaml")


def status_of(widget: dict) -> dict:
    generation = widget["metadata"]["generation"]
    ready = {"type": "Ready", "status": "True", "reason": "Reconciled", "observedGeneration": generation}
    return {"observedGeneration": generation, "conditions": [ready]}


async def _patch(session: aiohttp.ClientSession, path: str, body: dict, content_type: str) -> None:
    async with session.patch(path, data=orjson.dumps(body), headers={"Content-Type": content_type}) as response:
        await response.read()


async def _drain(namespace: str) -> None:
    collection = f"/apis/{API_VERSION}/namespaces/{namespace}/widgets"
    async with connect() as session:
        async with session.get(collection) as response:
            widgets = iter(orjson.loads(await response.read())["items"])

        async def lane() -> None:
            for widget in widgets:
                await apply_config_map(session, widget)
                path = f"{collection}/{widget['metadata']['name']}/status"
                await _patch(session, path, {"status": status_of(widget)}, "application/merge-patch+json")

        await asyncio.gather(*(lane() for _ in range(16)))
    await asyncio.Future()  # like the others, it stays until it is stopped


if __name__ == "__main__":
    uvloop.run(_drain(sys.argv[1]))
