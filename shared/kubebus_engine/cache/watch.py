"""Lists a kind and watches it for ever. After any fault it backs off, and then resumes or lists again."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from kubebus_engine.cache.versions import current_version
from kubebus_engine.client.client import Client
from kubebus_engine.client.discovery import ApiResource
from kubebus_engine.client.transport import retry_after
from kubebus_engine.core.backoff import backoff, jitter
from kubebus_engine.core.errors import ApiError, EngineError, Expired, UnknownKind, api_error
from kubebus_engine.core.objects import GroupKind, Manifest


@dataclass(frozen=True, slots=True)
class WatchTimings:
    # The server ends each request before `idle`, so silence for that long means a dead connection.
    request: int = 55
    idle: float = 70.0
    relist: float = 600.0
    first_retry: float = 1.0
    longest_retry: float = 5.0
    restore_check: float | None = 10.0  # with None, only when a watch resumes
    poll: float | None = None  # list this often, and never watch


@dataclass(frozen=True, slots=True)
class ListStarted:
    resource: ApiResource


@dataclass(frozen=True, slots=True)
class Listed:
    objects: list[Manifest]


@dataclass(frozen=True, slots=True)
class ListFinished:
    """Whatever was not Listed since the last ListStarted is gone."""

    version: str


@dataclass(frozen=True, slots=True)
class Watching:
    """The server has accepted a watch request."""


@dataclass(frozen=True, slots=True)
class Changed:
    type: str  # ADDED, MODIFIED or DELETED
    object: Manifest


@dataclass(frozen=True, slots=True)
class Bookmark:
    """Nothing more has changed up to this version."""

    version: str


@dataclass(frozen=True, slots=True)
class Failed:
    """The watch will try again. What is known so far may be out of date until then."""

    error: EngineError


WatchEvent = ListStarted | Listed | ListFinished | Watching | Changed | Bookmark | Failed


async def follow(
    client: Client,
    kind: GroupKind,
    namespace: str = "",
    *,
    name: str = "",
    metadata_only: bool = False,
    timings: WatchTimings = WatchTimings(),
    list_slots: asyncio.Semaphore | None = None,
) -> AsyncGenerator[WatchEvent, None]:
    """Everything that happens to one kind, or to its objects of one `name`, for as long as the caller iterates."""
    only = {"fieldSelector": f"metadata.name={name}"} if name else {}
    version, relist_at, failures = "", 0.0, 0
    while True:
        started = time.monotonic()
        try:
            resource = await client.discovery.resource(kind)
            if not version or started > relist_at:
                version = listed = ""
                async with list_slots or contextlib.nullcontext():
                    yield ListStarted(resource)
                    async for objects, page_version in client.pages(resource, namespace, metadata_only, only):
                        listed = page_version
                        yield Listed(objects)
                version, relist_at = listed, time.monotonic() + jitter(timings.relist)
                yield ListFinished(version)
            if timings.poll:
                version, failures = "", 0
                await asyncio.sleep(jitter(timings.poll))
                continue
            events = client.events(resource, namespace, metadata_only, version, timings.request, timings.idle, only)
            async with contextlib.aclosing(events):
                async for event in events:
                    if event is None:
                        yield Watching()
                    elif event["type"] == "ERROR":
                        raise api_error(event["object"].get("code") or 500, event["object"])
                    else:
                        version, failures = event["object"]["metadata"]["resourceVersion"], 0
                        is_bookmark = event["type"] == "BOOKMARK"
                        yield Bookmark(version) if is_bookmark else Changed(event["type"], event["object"])
            # A server that hangs up at once must not be asked in a tight loop.
            await asyncio.sleep(max(0.0, started + timings.first_retry - time.monotonic()))
            failures = 0
        except EngineError as error:
            failures += 1
            if _cannot_resume(error):
                version = ""
            if isinstance(error, Expired) and failures == 1:
                continue
            yield Failed(error)
            await asyncio.sleep(retry_after(error) or backoff(failures, timings.first_retry, timings.longest_retry))


async def changes_from_now(client: Client, kind: GroupKind) -> AsyncGenerator[Changed | None, None]:
    """The metadata of each change, with no list of what exists. Raises EngineError at the first fault.

    It gives None each time that a request opens, so the first None means that no later change will be missed.
    """
    resource, timings = await client.discovery.resource(kind), WatchTimings()
    version = await current_version(client, resource, "")
    while True:
        started = time.monotonic()
        events = client.events(resource, "", True, version, timings.request, timings.idle)
        async with contextlib.aclosing(events):
            async for event in events:
                if event is None:
                    yield None
                elif event["type"] == "ERROR":
                    raise api_error(event["object"].get("code") or 500, event["object"])
                else:
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield Changed(event["type"], event["object"])
        await asyncio.sleep(max(0.0, started + timings.first_retry - time.monotonic()))


def _cannot_resume(error: EngineError) -> bool:
    # 504 is "too large resource version": the cluster was restored to an earlier state.
    return isinstance(error, Expired | UnknownKind) or (isinstance(error, ApiError) and error.status == 504)
