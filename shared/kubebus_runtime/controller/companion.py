"""Waits until a worker's companion is wanted."""

import asyncio
import contextlib
import math

from kubebus_engine import Client, EngineError, Kind
from kubebus_engine.cache import watch
from kubebus_runtime.api.worker import Companion
from kubebus_runtime.process.logs import log

_CONFIG_MAP = Kind("v1", "ConfigMap")
_ONE_LIST = watch.WatchTimings(relist=math.inf)  # so that an idle worker sends nothing but watches
_RETRY_SECONDS = 5.0


async def until_wanted(client: Client, companion: Companion) -> None:
    reported = ""
    while True:
        try:
            return await _watch(client, companion)
        except EngineError as error:
            if reported != (reported := str(error)):
                log.warning("cannot watch a ConfigMap", name=companion.config_map, error=reported)
            await asyncio.sleep(_RETRY_SECONDS)


async def _watch(client: Client, companion: Companion) -> None:
    name, namespace = companion.config_map, companion.namespace
    events = watch.follow(client, _CONFIG_MAP.group_kind, namespace, metadata_only=True, timings=_ONE_LIST)
    async with contextlib.aclosing(events):
        async for event in events:
            match event:
                case watch.Listed(objects):
                    changed = objects
                case watch.Changed(_, manifest):
                    changed = [manifest]
                case watch.Failed(error):
                    raise error
                case _:
                    continue
            if any(each["metadata"]["name"] == name for each in changed):
                found = await client.get(_CONFIG_MAP, name, namespace)
                if found and any(key.startswith(companion.key_prefix) for key in found.get("data") or ()):
                    return
