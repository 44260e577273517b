"""What every process has: logs, /metrics, /healthz, /readyz and a clean stop on SIGTERM."""

import asyncio
import gc
import math
import os
import signal
import socket
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import uvloop
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kubebus_engine import Client, ConnectionOptions
from kubebus_engine.core.serving import listening, verdict
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.controller.metrics import BUS_FULL, count_request
from kubebus_runtime.process.cancellation import patch_wait_for
from kubebus_runtime.process.logs import configure_logging, log
from kubebus_runtime.process.settings import ServiceSettings
from kubebus_runtime.process.traces import exporting_traces

_UNHEALTHY_AFTER_SECONDS = 120.0
_STORAGE_CHECK_SECONDS = 0.25
# Python's 700 is fewer than the passes under way hold, so each collection would go through them, and free nothing.
_NEW_OBJECTS_PER_COLLECTION = 10_000


class Probes:
    """Each part of a service reports its problem here.

    A problem fails /readyz at once. If a restart may help, it also fails /healthz: after two minutes, or at once
    if it is fatal.
    """

    def __init__(self) -> None:
        self._problems: dict[str, tuple[str, float]] = {}  # with the time from which each fails /healthz

    def report(self, part: str, problem: str | None, *, fatal: bool = False, restart_helps: bool = True) -> None:
        _, deadline = self._problems.pop(part, ("", math.inf))
        if problem is not None:
            deadline = min(deadline, 0.0 if fatal else time.monotonic() + _UNHEALTHY_AFTER_SECONDS)
            self._problems[part] = (problem, deadline if restart_helps else math.inf)

    def unready(self) -> list[str]:
        return [f"{part}: {problem}" for part, (problem, _) in self._problems.items()]

    def unhealthy(self) -> list[str]:
        now = time.monotonic()
        return [f"{part}: {problem}" for part, (problem, deadline) in self._problems.items() if deadline < now]


@dataclass(frozen=True)
class Service:
    replica: str
    client: Client
    bus: Bus
    probes: Probes
    stopping: asyncio.Event


def run_service(
    name: str,
    settings: ServiceSettings,
    main: Callable[[Service], Awaitable[None]],
    connection: ConnectionOptions | None = None,
) -> None:
    """The entry point of every service. Runs `main`, which must return soon after `stopping` is set."""
    patch_wait_for()
    configure_logging(name, settings.log_level)
    gc.collect()
    gc.freeze()  # what was imported stays, so no later collection need look at it
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    with exporting_traces(name):
        uvloop.run(_run(name, settings, main, Client(connection, manager=f"kubebus-{name}")))


async def _run(
    name: str, settings: ServiceSettings, main: Callable[[Service], Awaitable[None]], client: Client
) -> None:
    stopping, probes = asyncio.Event(), Probes()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    client.on_request(count_request)
    replica = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{uuid.uuid4().hex[:4]}"
    bus = Bus(settings, name, on_link=lambda problem: probes.report("nats", problem))
    probes.report("nats", "not connected yet")
    async with client, serve_http(settings.http_address, probes) as address:
        log.info("started", replica=replica, http=address, server=client.server)
        if await until_set(stopping, bus.connect(patient=True)):
            storage = asyncio.create_task(_report_storage(bus, probes))
            try:
                service = asyncio.ensure_future(main(Service(replica, client, bus, probes, stopping)))
                if not await until_set(bus.closed, service):
                    raise bus.failure("the connection was closed for good")
            finally:
                storage.cancel()
                await bus.close()
    log.info("stopped")


async def _report_storage(bus: Bus, probes: Probes) -> None:
    reported = None
    while True:
        if (problem := bus.js.storage_problem) != reported:
            if problem:
                log.error("NATS is out of storage", error=problem)
            else:
                log.info("NATS stores messages again")
            probes.report("storage", problem, restart_helps=False)
            BUS_FULL.set(problem is not None)
            reported = problem
        await asyncio.sleep(_STORAGE_CHECK_SECONDS)


async def until_set(event: asyncio.Event, work: Awaitable[object]) -> bool:
    """Does `work`, cancelling it if the event is set first. Returns whether it finished."""
    working, waiting = asyncio.ensure_future(work), asyncio.ensure_future(event.wait())
    try:
        await asyncio.wait((working, waiting), return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()
        return working.done()
    finally:
        working.cancel()
        waiting.cancel()
        await asyncio.gather(working, waiting, return_exceptions=True)


def serve_http(address: str, probes: Probes) -> AbstractAsyncContextManager[str]:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def probe(request: web.Request) -> web.Response:
        return verdict(probes.unready() if request.path == "/readyz" else probes.unhealthy())

    routes = [web.get("/metrics", metrics), web.get("/healthz", probe), web.get("/readyz", probe)]
    return listening(routes, address, "KUBEBUS_HTTP_ADDRESS")
