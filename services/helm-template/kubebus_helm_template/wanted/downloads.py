"""The engine's sources, with this worker's settings. One replica has one, so a fleet costs one download and build."""

import urllib.parse
from collections.abc import Sequence

from kubebus_engine import Manifest, RenderContext, Sources, SourceSettings
from kubebus_engine.sources.confinement import can_confine_files
from kubebus_engine.sources.fetch.artifacts import Artifact
from kubebus_helm_template.settings import Settings


class Downloads:
    def __init__(self, settings: Settings, sources: Sources | None = None) -> None:
        self._flux_host = settings.source_controller
        self.sources = sources or Sources(
            SourceSettings(
                helm=settings.helm,
                kubectl=settings.kubectl,
                max_processes=settings.max_processes,
                cache_mib=4 * settings.chart_cache_mib,  # a quarter is for charts, and a quarter for artifacts
            )
        )

    async def flux_artifact(self, url: str, digest: str) -> Artifact:
        if self._flux_host:
            url = urllib.parse.urlsplit(url)._replace(netloc=self._flux_host).geturl()
        return await self.sources.artifacts.verified_archive(url, digest)

    async def kustomize(self, artifact: Artifact, path: str, components: Sequence[str]) -> list[Manifest]:
        """An overlay may read anything in the artifact, where the kernel can keep it from reading more."""
        options = "--load-restrictor=LoadRestrictionsNone" if can_confine_files() else ""
        context = RenderContext(kustomize_options=options, remote_bases=False)
        block = {"path": path or ".", "kustomize": {"components": list(components)}}
        return (await self.sources.render_folder(artifact, block, context)).manifests
