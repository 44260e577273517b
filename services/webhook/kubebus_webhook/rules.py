"""The secrets and the size limit, from Argo CD's argocd-secret and argocd-cm."""

import asyncio
import time
from typing import NamedTuple

from kubebus_engine import Cluster, EngineError, Kind, dig
from kubebus_runtime import mounted_files
from kubebus_runtime.process.logs import log
from kubebus_webhook.providers import PROVIDERS

SIZE_KEY = "webhook.maxPayloadSizeMB"
_SECRET, _CONFIG_MAP = Kind("v1", "Secret"), Kind("v1", "ConfigMap")
_DEFAULT_MIB = 25  # the most that GitHub sends
_PAUSE_SECONDS = 0.25


class Rules(NamedTuple):
    secrets: dict[str, bytes]
    most_mib: int


class LiveRules:
    """A request sees every change made before it came. Requests share reads, so a flood spares the API server."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._lock = asyncio.Lock()
        self._read_at = 0.0
        self._rules: Rules | None = None

    async def current(self) -> Rules | None:
        """None if they cannot be read."""
        asked = time.monotonic()
        async with self._lock:
            if self._read_at <= asked:
                await asyncio.sleep(max(0.0, self._read_at + _PAUSE_SECONDS - time.monotonic()))
                self._read_at, self._rules = time.monotonic(), None
                try:
                    self._rules = Rules(*await asyncio.gather(self._secrets(), self._most_mib()))
                except EngineError as error:
                    log.warning("cannot read the webhook's secrets and settings", error=str(error))
            return self._rules

    async def _most_mib(self) -> int:
        text = dig(await self._cluster.get(_CONFIG_MAP, "argocd-cm", self._namespace), "data", SIZE_KEY, default="")
        return (text.isdecimal() and int(text)) or _DEFAULT_MIB

    async def _secrets(self) -> dict[str, bytes]:
        secret = await self._cluster.get(_SECRET, "argocd-secret", self._namespace)
        data = mounted_files(secret) if secret else {}
        return {each.key: (await self._resolved(data.get(each.key, b""), data)).strip() for each in PROVIDERS}

    async def _resolved(self, value: bytes, data: dict[str, bytes]) -> bytes:
        """`$key` and `$secret:key` stand for other values. One that leads nowhere could be guessed, so it is none."""
        if not value.startswith(b"$"):
            return value
        name, _, key = value[1:].strip().decode(errors="replace").rpartition(":")
        if not name:
            return data.get(key, b"")
        try:
            other = await self._cluster.get(_SECRET, name, self._namespace)
        except EngineError:  # its text would quote the value, which may be a password that begins with a dollar
            log.warning("cannot read a Secret that argocd-secret refers to; add it to the role kubebus-webhook")
            return b""
        is_argo_cds = dig(other, "metadata", "labels", "app.kubernetes.io/part-of") == "argocd"
        return mounted_files(other).get(key, b"") if other and is_argo_cds else b""
