"""Serves the page. It answers only GET, only on loopback, and never with an object's body."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Iterator
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from kubebus.errors import CommandError
from kubebus.insight.explanation import explanation
from kubebus.insight.overview import overview
from kubebus.insight.records import bus_problem, open_bus, read_replicas
from kubebus.ui.reports import Reports
from kubebus_engine import Client, EngineError, Key, UnknownKind
from kubebus_engine.gitops.tree import Node, read_tree
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus

_MOST_ROOTS = 500
_MOST_UNOWNED = 5  # the tree of each costs a list of every kind
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_OWN_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def serve(client: Client, port: int) -> None:
    """Runs until SIGTERM or SIGINT."""
    async with client, open_bus("ui", lasting=True) as bus:
        stopping, site = asyncio.Event(), _Site(client, bus)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise CommandError(f"cannot listen on port {port}: {error.strerror}; choose another --port") from None
            print(f"http://127.0.0.1:{runner.addresses[0][1]}/", flush=True)
            await stopping.wait()
        finally:
            site.reports.close()
            await runner.cleanup()


class _Site:
    def __init__(self, client: Client, bus: Bus) -> None:
        self.reports = Reports(bus)
        self._client = client
        self._bus = bus

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.add_routes(web.get(path, self._file) for path in _FILES)
        application.add_routes(
            [
                web.get("/api/overview", self._overview),
                web.get("/api/explanation", self._explanation),
                web.get("/api/tree", self._tree),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at 127.0.0.1. Any port will do, so that a tunnel works.
        host = request.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in _OWN_HOSTS:
            raise web.HTTPForbidden(text="This page answers only as 127.0.0.1 or localhost.\n")
        try:
            response = await handler(request)
        except EngineError as error:
            response = web.json_response({"error": str(error)}, status=503)
        except BUS_ERRORS as error:
            response = web.json_response({"error": str(bus_problem(self._bus, error))}, status=503)
        response.headers.update(_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name, content_type = _FILES[request.path]
        return web.Response(text=(files("kubebus.ui") / name).read_text(encoding="utf-8"), content_type=content_type)

    async def _overview(self, request: web.Request) -> web.Response:
        found = await overview(self._bus, await self.reports.current())
        words = request.query.get("search", "").lower().split()
        roots = [
            root
            for root in found.roots
            if all(word in f"{root.object} {root.worker} {root.state} {root.reason}".lower() for word in words)
        ]
        shown = found.model_copy(update={"roots": roots[:_MOST_ROOTS]}).model_dump(mode="json")
        place = {"installation": self._bus.prefix, "server": self._client.server}
        return web.json_response(shown | place | {"matching": len(roots), "clock": time.monotonic()})

    async def _explanation(self, request: web.Request) -> web.Response:
        reports, replicas = await self.reports.current(), await read_replicas(self._bus)
        found = await explanation(self._client, _key(request), reports, replicas)
        return web.json_response(text=found.model_dump_json())

    async def _tree(self, request: web.Request) -> web.Response:
        key = _key(request)
        if (tree := await read_tree(self._client, key)) is None:
            return web.json_response([])
        # Some children carry no owner reference, such as those in another namespace.
        owned = set(_keys_in(tree))
        reports = [report for report in await self.reports.current() if report.root == key]
        unowned = [child for report in reports for child in report.children if child not in owned]
        for child in unowned[:_MOST_UNOWNED]:
            with contextlib.suppress(UnknownKind):
                tree.children += filter(None, [await read_tree(self._client, child)])
        return web.json_response([tree.as_json()])


def _keys_in(node: Node) -> Iterator[Key]:
    yield node.key
    for child in node.children:
        yield from _keys_in(child)


def _key(request: web.Request) -> Key:
    key = Key(*(request.query.get(field, "") for field in Key._fields))
    if not (key.kind and key.name):
        raise web.HTTPBadRequest(text='{"error": "the address names no object"}', content_type="application/json")
    return key
