"""A proxy on loopback, in front of a real API server, that can be told to misbehave."""

import asyncio
import contextlib
import ssl
import time
from collections import deque

import aiohttp
from aiohttp import web

from kubebus_engine import load_yaml


class FaultyProxy:
    """`answers` are statuses to give to the next requests; `failing` is a function that picks one, or None, for each.

    `cut_watches` ends each watch in the middle of its next event. `silence` makes the watches that
    are open now deliver nothing more, without closing them.
    """

    def __init__(self, stack):
        self._upstream = stack.control_plane.server()
        self._tls = stack.control_plane.tls()
        self._config = load_yaml(stack.kubeconfig.read_text())
        self._certificates = stack.control_plane.certificates
        self._watches = {}  # the open ones, and whether each is silenced
        self.expired_watches = 0
        self.last_write = 0.0  # other than to a Lease
        self.answers = deque()
        self.failing = None
        self.cut_watches = False
        self.requests = []

    async def __aenter__(self):
        connector = aiohttp.TCPConnector(ssl=self._tls, limit=0)
        self._session = aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(), auto_decompress=False
        )
        self._runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._certificates.cert, self._certificates.key)
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        self._config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._session.close()

    def kubeconfig(self, **user):
        return self._config | ({"users": [self._config["users"][0] | {"user": user}]} if user else {})

    @property
    def has_silent_watches(self):
        return any(list(self._watches.values()))

    def silence(self, resource=""):
        for watch in list(self._watches):
            if resource in watch[0]:
                self._watches[watch] = True

    async def _handle(self, request):
        self.requests.append(request)
        del self.requests[:-1000]
        status = self.answers.popleft() if self.answers else self.failing and self.failing(request)
        if status:
            return web.Response(status=status, headers={"Retry-After": "1"} if status == 429 else {})
        headers = {
            name: request.headers[name]
            for name in ("Accept", "Authorization", "Content-Type")
            if name in request.headers
        }
        headers["Accept-Encoding"] = "identity"
        body = await request.content.read()
        if request.method != "GET" and "/leases" not in request.path:
            self.last_write = time.monotonic()
        url = self._upstream + request.raw_path
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.request(request.method, url, headers=headers, data=body) as answer:
                if "watch" in request.query and answer.status == 200:
                    return await self._relay_watch(request, answer)
                passed = {
                    name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers
                }
                return web.Response(status=answer.status, body=await answer.read(), headers=passed)
        return web.Response(status=502)

    async def _relay_watch(self, request, answer):
        response, watch = web.StreamResponse(), (request.path, id(request))
        self._watches[watch] = False
        try:
            await response.prepare(request)
            with contextlib.suppress(aiohttp.ClientError):
                async for chunk in answer.content.iter_any():
                    if self._watches[watch]:
                        break
                    if self.cut_watches:
                        await response.write(chunk[: min(20, len(chunk) // 2)])
                        return response
                    self.expired_watches += b'"code":410' in chunk
                    await response.write(chunk)
            if self._watches[watch]:
                await asyncio.Future()  # until the client gives up
            return response
        finally:
            del self._watches[watch]
