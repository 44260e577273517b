"""Puts the agent together, with /metrics, /healthz and /api/v1/sync."""

import contextlib
from collections.abc import Mapping

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kubebus.agent.agent import Agent
from kubebus.agent.metrics import Exporter
from kubebus.agent.source import Source
from kubebus.output.console import Style, note
from kubebus_engine import App, Engine, InputError, SyncOptions
from kubebus_engine.core.serving import listening, verdict

_USUAL_PORT = 9001


async def run_agent(
    engine: Engine,
    app: App,
    options: SyncOptions,
    source: Source,
    style: Style,
    resync_seconds: float,
    address: tuple[str, int | None],
    cluster_labels: Mapping[str, str],
) -> None:
    """Runs until it is cancelled."""
    exporter = Exporter(engine, app, options, source.repository(), cluster_labels)
    agent = Agent(engine, app, options, source, exporter, style)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(exporter.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        return verdict([f"the watch of {kind} has died" for kind in engine.cache.crashed])

    async def sync(_: web.Request) -> web.Response:
        agent.request_sync()
        return web.Response(text="a sync is requested\n")

    routes = [web.get("/metrics", metrics), web.get("/healthz", health), web.route("*", "/api/v1/sync", sync)]
    async with contextlib.AsyncExitStack() as stack:
        host, port = address
        try:
            served = await stack.enter_async_context(
                listening(routes, f"{host}:{_USUAL_PORT if port is None else port}", "--host or --port")
            )
        except InputError:
            if port is not None:
                raise
            served = await stack.enter_async_context(listening(routes, f"{host}:0", "--host"))
        note(f"metrics at http://{served}/metrics")
        async with engine.cache:
            await engine.run()
            await agent.run(resync_seconds)
