"""Where the API server is and how to prove who we are, found as kubectl finds it.

`kubernetes` takes most of a second to import, so it is loaded only when a connection is made.
"""

import asyncio
import os
import time
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from kubebus_engine.core.errors import ConnectionFailed
from kubebus_engine.core.objects import Manifest

_REFRESH_SECONDS = 60.0
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

Kubeconfig = str | os.PathLike[str] | Manifest | None


class Credentials:
    """A `kubernetes.aio` configuration whose token is read again each minute and after a 401."""

    def __init__(self, kubeconfig: Kubeconfig, context: str | None) -> None:
        self._source = _locate(kubeconfig)
        self._context = context
        self._loader: Any = None
        self._loaded_at = float("-inf")
        self._lock = asyncio.Lock()
        self.configuration: Any = None
        self.namespace = "default"

    @property
    def headers(self) -> dict[str, str]:
        token = self.configuration.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}

    @property
    def stale(self) -> bool:
        return time.monotonic() - self._loaded_at > _REFRESH_SECONDS

    def reject(self) -> None:
        """The server refused the token, so not even a plugin's cached one is to be used."""
        self._loader = None
        self._loaded_at = float("-inf")

    async def refresh(self) -> None:
        async with self._lock:
            if not self.stale:
                return
            try:
                self.configuration = await self._load()
            except ConnectionFailed:
                raise
            except Exception as error:
                raise ConnectionFailed(f"cannot use {self._describe()}: {_explain(error)}") from None
            self._loaded_at = time.monotonic()

    async def _load(self) -> Any:
        from kubernetes.aio import config
        from kubernetes.aio.client.configuration import Configuration

        configuration = Configuration()
        configuration.proxy = None
        if self._source is None:
            config.load_incluster_config(configuration, try_refresh_token=False)
            self.namespace = (_SERVICE_ACCOUNT / "namespace").read_text().strip()
        elif self._loader is not None:
            await self._loader.load_and_set(configuration)
        elif isinstance(self._source, dict):
            self._loader = await config.load_kube_config_from_dict(self._source, self._context, configuration)
        else:
            self._loader = await config.load_kube_config(
                self._source, self._context, configuration, persist_config=False
            )
        if self._loader is not None:
            self.namespace = self._loader.current_context["context"].get("namespace") or "default"
            self._check_plugin(configuration)
        configuration.proxy = configuration.proxy or _proxy_for(configuration.host)
        configuration.connection_pool_maxsize = 0  # each watch holds a connection
        # With trust_env, aiohttp looks for proxies and a netrc file in a thread on every request.
        configuration.client_session_kwargs = {"trust_env": False, "read_bufsize": 2**16}
        return configuration

    def _check_plugin(self, configuration: Any) -> None:
        # The library only logs a plugin's failure, and carries on with no credentials.
        user = self._loader._user
        if user and "exec" in user and not (configuration.api_key or configuration.cert_file):
            self._loader = None
            raise ConnectionFailed(f"the credential plugin {user['exec']['command']!r} gave no credentials")

    def _describe(self) -> str:
        if self._source is None:
            return "the Pod's service account"
        return "the kubeconfig" if isinstance(self._source, dict) else f"the kubeconfig {self._source}"


def _locate(kubeconfig: Kubeconfig) -> str | Manifest | None:
    """A kubeconfig's paths or content, or None for the Pod's service account."""
    if isinstance(kubeconfig, dict):
        return kubeconfig
    named = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
    paths = named or "~/.kube/config"
    if any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep) if path):
        return paths
    if not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    raise ConnectionFailed(f"no kubeconfig at {paths}; set KUBECONFIG, or start a local stack with `kubebus up`")


def _explain(error: Exception) -> str:
    from kubernetes.aio.config import ConfigException

    # Any other error may quote the file, tokens included.
    return str(error) if isinstance(error, ConfigException | OSError) else "it is not a valid kubeconfig"


def _proxy_for(server: str) -> str | None:
    url = urllib.parse.urlsplit(server)
    host = url.hostname or ""
    if host in ("localhost", "::1") or host.startswith("127.") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(url.scheme)
