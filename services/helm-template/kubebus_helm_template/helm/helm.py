"""The helm program, cut off from the worker's own files and settings."""

import asyncio
import contextlib
import os
import shutil
import signal
import tempfile
import weakref
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from kubebus_engine import Manifest, SourceError, Sources
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.sources.fetch.charts import helm_environment
from kubebus_engine.sources.processes import run_process, workspace
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.settings import Settings

_NEVER_INHERITED = ("HELM_", "KUBEBUS_", "KUBECONFIG", "KUBECACHEDIR", "KUBERNETES_SERVICE_", "TMPDIR")
_CACHED_CLUSTERS = 16


class _DiscoveryCache:
    """Saves helm downloading a cluster's OpenAPI documents for each release. It goes when nothing refers to it."""

    def __init__(self, _kubeconfig_digest: bytes) -> None:
        self.folder = tempfile.mkdtemp(dir=workspace())
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


class Helm:
    def __init__(self, settings: Settings, sources: Sources) -> None:
        self.settings, self.sources = settings, sources
        self._slots = asyncio.Semaphore(settings.max_processes)
        self._cluster_slots: weakref.WeakValueDictionary[bytes, asyncio.Semaphore] = weakref.WeakValueDictionary()
        self._cache_of = lru_cache(_CACHED_CLUSTERS)(_DiscoveryCache)

    async def run(
        self, arguments: Sequence[str], folder: Path, seconds: float, kubeconfig: Manifest | None = None
    ) -> Path:
        """Returns the file that holds its output."""
        command = [await self._locate(), *arguments]
        # After SIGTERM this one would begin a rollback, and outlive us by minutes.
        on_our_death = signal.SIGKILL if "--rollback-on-failure" in arguments else signal.SIGTERM
        env = self._environment(folder, for_cluster=kubeconfig is not None)
        if kubeconfig:
            (folder / "kubeconfig").write_text(dump_json_as_yaml(kubeconfig), encoding="utf-8")
            cache = self._cache_of(digest(kubeconfig))
            env["KUBECACHEDIR"] = cache.folder
        async with self._share_of(kubeconfig) if kubeconfig else contextlib.nullcontext(), self._slots:
            return await run_process(command, folder, env, seconds, on_our_death=on_our_death)

    def _share_of(self, kubeconfig: Manifest) -> asyncio.Semaphore:
        """A slow cluster leaves the others at least half of the processes."""
        share = asyncio.Semaphore(max(1, self.settings.max_processes // 2))
        return self._cluster_slots.setdefault(digest(kubeconfig["clusters"]), share)

    def _environment(self, folder: Path, *, for_cluster: bool) -> dict[str, str]:
        env = helm_environment(folder)
        if for_cluster and self.settings.allow_unsafe_kubeconfigs:  # credential plugins need their own settings
            env |= {name: value for name, value in os.environ.items() if not name.startswith(_NEVER_INHERITED)}
        return env

    async def _locate(self) -> str:
        try:
            return await self.sources.programs.locate("helm")
        except SourceError as error:
            raise RunFailed(f"{error}; or set KUBEBUS_HELM_TEMPLATE_HELM") from None
