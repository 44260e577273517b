"""Waits until a worker's companion is wanted."""

import asyncio
import contextlib
import math

from kubebus_engine import Client, EngineError, GroupKind
from kubebus_engine.cache import watch
from kubebus_runtime.api.worker import Companion
from kubebus_runtime.process.logs import log

_CONFIG_MAP = GroupKind("", "ConfigMap")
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
    events = watch.follow(client, _CONFIG_MAP, companion.namespace, name=companion.config_map, timings=_ONE_LIST)
    async with contextlib.aclosing(events):
        async for event in events:
            match event:
                case watch.Listed([found]) | watch.Changed("ADDED" | "MODIFIED", found):
                    if any(key.startswith(companion.key_prefix) for key in found.get("data") or ()):
                        return
                case watch.Failed(error):
                    raise error
