"""What the passes of one replica share."""

import contextlib
import math
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from cachetools import LRUCache

from kubebus_application.inputs.clusters import RegisteredCluster
from kubebus_application.inputs.home import running
from kubebus_application.marks import Searches
from kubebus_application.settings import Settings
from kubebus_engine import Cluster, Key, Manifest, Sources
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.sources.sharing import Recent, SharedWork
from kubebus_runtime import Kind, Reader, RemoteCluster, Waiting

_CONTROLLERS = (
    "app.kubernetes.io/part-of=argocd,app.kubernetes.io/component in (application-controller,applicationset-controller)"
)
_WORKLOADS = (Kind("apps/v1", "StatefulSet"), Kind("apps/v1", "Deployment"))
_PATIENCE_SECONDS = 3.0
_ALONE_SECONDS = 2.0
_CAPABILITIES_SECONDS = 60.0


class Replica:
    def __init__(self, settings: Settings, sources: Sources | None = None) -> None:
        self.settings = settings
        self._sources = sources
        self.searches = Searches()
        self.plugin_answers: Recent[list[Manifest]] = Recent()
        self._capabilities: LRUCache[str, tuple[float, Capabilities]] = LRUCache(1024)
        self._shared = SharedWork()
        self._alone_until = self._ask_at = 0.0

    def sources(self, reader: Reader) -> Sources:
        """A live pass waits only briefly for a repository, so that one which never answers holds no slot."""
        if self._sources is None:
            settings = self.settings.for_sources()
            self._sources = Sources(settings if reader.offline else replace(settings, patience=_PATIENCE_SECONDS))
        return self._sources

    async def require_no_argo_cd(self, reader: Reader) -> None:
        """Two controllers would undo each other's work. That there is none is trusted briefly, to save reads."""
        if reader.is_preview or time.monotonic() < min(self._alone_until, self._ask_at):
            return
        self._ask_at = time.monotonic() + _ALONE_SECONDS / 2  # one pass asks early, or all of them would ask at once
        if controller := await argo_cd_controller(reader, self.settings):
            self._alone_until = 0.0
            raise Waiting("ArgoCDIsRunning", f"{controller} is Argo CD's controller; scale it to zero")
        self._alone_until = time.monotonic() + _ALONE_SECONDS

    @contextlib.asynccontextmanager
    async def connect(self, reader: Reader, cluster: RegisteredCluster) -> AsyncIterator[RemoteCluster | None]:
        """None for our own cluster. Raises ConnectionFailed or StillConnecting."""
        if cluster.is_local:
            yield None
        else:
            async with reader.connect(cluster.kubeconfig(), name=cluster.name or cluster.server) as remote:
                yield remote

    async def capabilities(self, cluster: Cluster, *, fresh: bool) -> Capabilities:
        asked, found = self._capabilities.get(cluster.server, (-math.inf, Capabilities()))
        if fresh or time.monotonic() - asked > _CAPABILITIES_SECONDS:
            latest = await self._shared.run(cluster.server, cluster.capabilities)
            found = found if latest == found else latest  # thousands of resting Applications share one copy
            self._capabilities[cluster.server] = time.monotonic(), found
        return found

    def known_capabilities(self, server: str) -> Capabilities | None:
        """What any pass last learned of them. It makes no request."""
        return self._capabilities.get(server, (0, None))[1]


async def argo_cd_controller(reader: Reader, settings: Settings) -> Key | None:
    for kind in _WORKLOADS:
        if controller := await running(reader, kind, _CONTROLLERS, settings):
            return controller
    return None
