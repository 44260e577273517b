"""Serves the page. It answers only GET, only on loopback, and never with an object's body."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from nats.js.errors import NotFoundError

from kubebus.errors import CommandError
from kubebus.insight.delivery import read_pipelines
from kubebus.insight.explanation import explanation
from kubebus.insight.fleet.progress import Fleet, read_fleet
from kubebus.insight.overview import RootState, overview
from kubebus.insight.records import bus_problem, open_bus, read_replicas
from kubebus.ui.grid import grid_of
from kubebus.ui.history import read_history
from kubebus.ui.outages import Monitor, check_api_server, check_nats
from kubebus.ui.pipelines import shown_pipelines
from kubebus.ui.problems import Problem, outage_problems, service_problems
from kubebus.ui.reports import Reports
from kubebus_engine import Client, EngineError, Key, Kind, Manifest, UnknownKind, dig
from kubebus_engine.core.serving import listening
from kubebus_engine.gitops.tree import read_tree
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.controller.service import until_set

_MAX_ROOTS = 500
_SCRIPTS = ("page", "dom", "flow", "charts", "detail", "application", "roots", "fleet", "pipelines")
_FILES = ("index.html", "page.css", *(f"{name}.js" for name in _SCRIPTS))
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_NO_PROMETHEUS = "The charts need Prometheus: start `kubebus ui` with --prometheus URL or KUBEBUS_PROMETHEUS_URL."
_OWN_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def serve(client: Client, port: int, prometheus_url: str | None = None) -> None:
    """Runs until SIGTERM or SIGINT."""
    async with client, open_bus("ui", lasting=True) as bus:
        stopping, site = asyncio.Event(), _Site(client, bus, prometheus_url)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with listening(site.routes(), f"127.0.0.1:{port}", "--port", [site.guard]) as address:
            print(f"http://{address}/", flush=True)
            with contextlib.closing(site.reports):
                await until_set(stopping, asyncio.gather(site.nats.run(), site.api_server.run()))


class _Site:
    def __init__(self, client: Client, bus: Bus, prometheus_url: str | None) -> None:
        self.reports = Reports(bus)
        self.nats = Monitor(partial(check_nats, bus))
        self.api_server = Monitor(partial(check_api_server, client))
        self._prometheus_url = prometheus_url
        self._client = client
        self._bus = bus

    def routes(self) -> list[web.RouteDef]:
        return [
            *(web.get(f"/{name}", self._file) for name in ("", *_FILES)),
            web.get("/api/overview", self._overview),
            web.get("/api/history", self._history),
            web.get("/api/explanation", self._explanation),
            web.get("/api/fleet", self._fleet),
            web.get("/api/pipelines", self._pipelines),
            web.get("/api/tree", self._tree),
        ]

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at 127.0.0.1. Any port will do, so that a tunnel works.
        host = request.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in _OWN_HOSTS:
            raise web.HTTPForbidden(text="This page answers only as 127.0.0.1 or localhost.\n")
        try:
            response = await handler(request)
        except EngineError as error:
            response = self._unavailable(str(error))
        except NotFoundError as error:
            response = self._unavailable(str(bus_problem(self._bus, error)))
        except BUS_ERRORS as error:
            await self.nats.check_now()
            response = self._unavailable(f"Cannot reach NATS: {str(error) or 'it does not answer'}")
        response.headers.update(_HEADERS)
        return response

    def _unavailable(self, error: str) -> web.Response:
        return web.json_response({"error": error, "problems": self._problems()}, status=503)

    def _problems(self, others: Iterable[Problem] = ()) -> list[dict[str, Any]]:
        problems = (*outage_problems(self.nats.outage, self.api_server.outage), *others)
        return [problem.model_dump(mode="json") for problem in problems]

    def _require(self, *monitors: Monitor) -> None:
        """Fails at once, where a request would only wait for a server that is known to be down."""
        for name, monitor in (("NATS", self.nats), ("the API server", self.api_server)):
            if monitor in monitors and monitor.outage:
                raise CommandError(f"Cannot reach {name}.")

    async def _file(self, request: web.Request) -> web.Response:
        name = request.path.removeprefix("/") or "index.html"
        text = (files("kubebus.ui") / name).read_text(encoding="utf-8")
        return web.Response(text=text, content_type=_CONTENT_TYPES[PurePath(name).suffix])

    async def _overview(self, request: web.Request) -> web.Response:
        self._require(self.nats)
        found = await overview(self._bus, await self.reports.current())
        words = request.query.get("search", "").casefold().split()
        roots = [root for root in found.roots if matches(root, words)]
        answers = self.api_server.outage is None
        return web.json_response(
            found.model_copy(update={"roots": roots[:_MAX_ROOTS]}).model_dump(mode="json")
            | {
                "installation": self._bus.prefix,
                "server": self._client.server,
                "server_answers": answers,
                "problems": self._problems(service_problems(found, api_server_answers=answers)),
                "troubled": sum(root.is_troubled for root in found.roots),
                "matching": len(roots),
                "clock": time.monotonic(),
            }
        )

    async def _history(self, _: web.Request) -> web.Response:
        if not self._prometheus_url:
            return web.json_response({"advice": _NO_PROMETHEUS})
        return web.json_response(text=(await read_history(self._prometheus_url)).model_dump_json())

    async def _fleet(self, _: web.Request) -> web.Response:
        self._require(self.api_server)
        try:
            found = await read_fleet(self._client)
        except UnknownKind:
            found = Fleet([], [])  # profiles are not in use here
        return web.json_response(grid_of(found))

    async def _pipelines(self, request: web.Request) -> web.Response:
        self._require(self.api_server)
        words = request.query.get("search", "").casefold().split()
        return web.json_response(shown_pipelines(await read_pipelines(self._client, ""), words))

    async def _explanation(self, request: web.Request) -> web.Response:
        key = _key(request)
        self._require(self.nats, self.api_server)
        reports, replicas = await self.reports.current(), await read_replicas(self._bus)
        found = await explanation(self._client, key, reports, replicas)
        return web.json_response(text=found.model_dump_json())

    async def _tree(self, request: web.Request) -> web.Response:
        key = _key(request)
        self._require(self.nats, self.api_server)
        # Some children have no owner reference. A report has only those that its pass touched, and a paused or
        # stalled pass touches none, so the inventory in the root's status is read too.
        reports = [report for report in await self.reports.current() if report.root == key]
        children = [child for report in reports for child in report.children]
        if reports and (root := await self._client.get(key.group_kind, key.name, key.namespace)):
            children += _inventory(root)
        tree = await read_tree(self._client, key, also=children)
        return web.json_response([tree.as_json()] if tree else [])


def matches(root: RootState, words: list[str]) -> bool:
    state = f"{root.state} overdue" if root.overdue else root.state
    text = f"{root.object} {root.worker} {state} {root.sync} {root.health} {root.reason} {root.message}".casefold()
    return all(word in text for word in words)


def _inventory(root: Manifest) -> list[Key]:
    entries = dig(root, "status", "inventory")
    return [
        Kind(entry["apiVersion"], entry["kind"]).key(entry["name"], entry.get("namespace", ""))
        for entry in (entries if isinstance(entries, list) else ())
        if all(isinstance(dig(entry, field), str) for field in ("apiVersion", "kind", "name"))
    ]


def _key(request: web.Request) -> Key:
    key = Key(*(request.query.get(field, "") for field in Key._fields))
    if not (key.kind and key.name):
        raise web.HTTPBadRequest(text='{"error": "the address names no object"}', content_type="application/json")
    return key
