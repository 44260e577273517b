"""Puts the agent together, with /metrics, /healthz and /api/v1/sync."""

from collections.abc import Mapping

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kubebus.agent.agent import Agent
from kubebus.agent.metrics import Exporter
from kubebus.agent.source import Source
from kubebus.errors import CommandError
from kubebus.output.console import Style, note
from kubebus_engine import App, Engine, SyncOptions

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
        problems = [f"the watch of {kind} has died" for kind in engine.cache.crashed]
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    async def sync(_: web.Request) -> web.Response:
        agent.request_sync()
        return web.Response(text="a sync is requested\n")

    routes = web.Application()
    routes.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.route("*", "/api/v1/sync", sync)])
    runner = web.AppRunner(routes, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, *address)
        async with engine.cache:
            await engine.run()
            await agent.run(resync_seconds)
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int | None) -> None:
    try:
        await web.TCPSite(runner, host, _USUAL_PORT if port is None else port).start()
    except OSError as error:
        if port is not None:
            raise CommandError(f"cannot listen on {host}:{port}: {error.strerror}; set --host or --port") from None
        await _listen(runner, host, 0)
    else:
        note(f"metrics at http://{host}:{runner.addresses[0][1]}/metrics")
