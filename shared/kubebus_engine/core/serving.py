"""A small HTTP server for the length of a block."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence

from aiohttp import web
from aiohttp.typedefs import Middleware

from kubebus_engine.core.errors import InputError


@contextlib.asynccontextmanager
async def listening(
    routes: Iterable[web.RouteDef], address: str, setting: str = "", middlewares: Sequence[Middleware] = ()
) -> AsyncIterator[str]:
    """Gives the address with its real port. Raises InputError, which names the `setting` that chooses the address."""
    application = web.Application(middlewares=middlewares)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, auto_decompress=False)
    await runner.setup()
    host, _, port = address.rpartition(":")
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on {address}: {error}; set {setting}") from None
        yield f"{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def verdict(problems: Sequence[str]) -> web.Response:
    """The answer to a probe."""
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")
