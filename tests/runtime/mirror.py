"""A small worker for testing the runtime: a Mirror copies ConfigMaps into children of its own."""

import asyncio
import os
import time
from pathlib import Path

from kubebus_runtime import Apply, Effect, Kind, Model, Outcome, Resource, Root, Worker

CONFIG_MAP = Kind("v1", "ConfigMap")
SECRET = Kind("v1", "Secret")


class MirrorSpec(Model):
    source: str = ""
    selector: str = ""
    other_kind: tuple[str, str] | None = None
    copies: tuple[str, ...] = ("copy",)
    copy_namespace: str | None = None
    leak_secret: str = ""
    gate: str = ""  # the pass reads, creates <gate>.entered, and waits until this file exists
    journal: str = ""  # the pass appends its start and end to this file


class Mirror(Resource):
    KIND = Kind("test.kubebus.dev/v1", "Mirror")
    spec: MirrorSpec


async def reconcile(mirror, reader):
    spec, data = mirror.spec, {}
    if spec.source:
        data |= (await reader.require(CONFIG_MAP, spec.source)).get("data", {})
    if spec.selector:
        data["members"] = ",".join(key.name for key in await reader.names(CONFIG_MAP, spec.selector))
    if spec.other_kind:
        data["others"] = str(len(await reader.list(Kind(*spec.other_kind))))
    if spec.leak_secret:
        raise RuntimeError(f"cannot use {(await reader.require(SECRET, spec.leak_secret))['data']}")
    if spec.gate:
        Path(f"{spec.gate}.entered").write_text(str(os.getpid()))
        while not Path(spec.gate).exists():
            await asyncio.sleep(0.01)
    children = [
        Apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": _named(mirror, copy), "data": data})
        for copy in spec.copies
    ]
    journal = [Effect("journal", lambda: _journal(mirror))] if spec.journal else []
    return Outcome([*journal, *children])


def _named(mirror, copy):
    return {"name": f"{mirror.metadata.name}-{copy}", "namespace": mirror.spec.copy_namespace}


async def _journal(mirror):
    started = time.monotonic()
    await asyncio.sleep(0.03)
    with Path(mirror.spec.journal).open("a") as file:
        file.write(f"{mirror.metadata.name} {os.getpid()} {started} {time.monotonic()}\n")


worker = Worker("mirror", [Root(Mirror, reconcile)])
