"""A pool of connections to one server, through the `kubernetes` package. No other module imports that package.

It and aiohttp take most of a second to import, so they are loaded only when a connection is made.
"""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kubebus_engine.client.tls import Tls
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.urls import without_login

_SOCKS_PORT = 1080


@dataclass(frozen=True, slots=True)
class Route:
    """All that is fixed when a connection is opened. A different route needs a new session."""

    server: str
    proxy: str = field(repr=False)
    tls: Tls


class Session:
    def __init__(self, route: Route) -> None:
        import aiohttp
        from kubernetes.aio.client import ApiClient, Configuration

        self.route = route
        self._socks = route.proxy.startswith("socks")
        self._connector = self._make_connector()
        configuration = Configuration()
        configuration.proxy = None if self._socks else route.proxy or None
        # The package builds a TLS context that our connector replaces. This spares it the system's certificates.
        configuration.ca_cert_data = route.tls.authority_pem() or None
        configuration.client_session_kwargs = {
            "connector": self._connector,
            "cookie_jar": aiohttp.DummyCookieJar(),
            "read_bufsize": 2**16,
            "trust_env": False,  # or aiohttp looks for proxies and a netrc file in a thread on every request
        }
        self._api_client = ApiClient(configuration)

    async def request(
        self,
        method: str,
        url: str,
        headers: Iterable[tuple[str, str]],
        timeout: Any,
        body: Any = None,
        form: Mapping[str, str] | None = None,
    ) -> Any:
        """An aiohttp response whose body has not been read. A header may be repeated."""
        from multidict import CIMultiDict

        try:
            answer = await self._api_client.call_api(
                method, url, CIMultiDict(headers), body, form, _request_timeout=timeout
            )
        except self._socks_errors() as error:
            raise ConnectionError(str(error)) from error
        return answer.response

    async def close(self) -> None:
        await self._api_client.close()
        await self._connector.close()

    def explain(self, error: Exception) -> str:
        """Why a request failed, without the proxy's password."""
        import aiohttp

        if isinstance(error, TimeoutError):
            cause = "it did not answer in time"
        elif isinstance(error, aiohttp.ClientResponseError):
            cause = f"HTTP {error.status} {error.message}"
        else:
            inner = getattr(error, "os_error", error)
            cause = getattr(inner, "strerror", None) or str(inner) or type(inner).__name__
        return f"{cause} (through the proxy {without_login(self.route.proxy)})" if self.route.proxy else cause

    def _make_connector(self) -> Any:
        import aiohttp

        options: dict[str, Any] = {"ssl": self.route.tls.ssl_context(), "limit": 0}  # each watch holds a connection
        if not self._socks:
            return aiohttp.TCPConnector(**options)
        from aiohttp_socks import ProxyConnector

        url = urlsplit(self.route.proxy)
        username, password = (part and unquote(part) for part in (url.username, url.password))
        # As in Go, the proxy resolves the server's name.
        return ProxyConnector(
            url.hostname or "", url.port or _SOCKS_PORT, username=username, password=password, rdns=True, **options
        )

    def _socks_errors(self) -> tuple[type[Exception], ...]:
        if not self._socks:
            return ()
        from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

        return ProxyConnectionError, ProxyError, ProxyTimeoutError, asyncio.IncompleteReadError


def in_cluster_server(token: Path, authority: Path) -> str:
    """The API server's address inside a Pod. Raises InputError if the Pod lacks part of what a connection needs."""
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.config import ConfigException
    from kubernetes.aio.config.incluster_config import InClusterConfigLoader

    configuration = Configuration()
    try:
        InClusterConfigLoader(str(token), str(authority), try_refresh_token=False).load_and_set(configuration)
    except ConfigException as error:
        raise InputError(str(error)) from None
    return str(configuration.host)
