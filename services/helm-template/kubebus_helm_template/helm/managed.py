"""Everything that is done on one managed cluster."""

import asyncio
import json
import sys
import tarfile
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from kubebus_engine import (
    Client,
    EngineError,
    Manifest,
    RunFailed,
    delete_permitted,
    dig,
    dump_json_as_yaml,
    key_of,
    load_documents,
    scratch,
)
from kubebus_helm_template.clusters.connections import Connections
from kubebus_helm_template.clusters.kubeconfig import read_kubeconfig
from kubebus_helm_template.helm import releases
from kubebus_helm_template.helm.flags import uninstall_flags, upgrade_flags
from kubebus_helm_template.helm.helm import Helm, locate
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.inputs import fields
from kubebus_helm_template.inputs.desired import Chart, Desired
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import DriftExclusion, Options, ReleaseId
from kubebus_helm_template.settings import Settings
from kubebus_runtime import CRD

_STEPS = 5  # helm's timeout bounds each of them: hooks, waiting, hooks, and a rollback's
_SPARE_SECONDS = 60
_PLUGIN = "kubebus"


class ManagedClusters:
    """What the passes of one replica share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.helm = Helm(settings)
        self.charts = self.helm.chart_cache()
        self.connections = Connections()

    async def cluster(self, scope: Scope) -> "ManagedCluster":
        return ManagedCluster(self, await read_kubeconfig(scope, allow_unsafe=self.settings.allow_unsafe_kubeconfigs))


@dataclass(frozen=True, repr=False)
class ManagedCluster:
    clusters: ManagedClusters
    kubeconfig: Manifest

    def client(self) -> AbstractAsyncContextManager[Client]:
        return self.clusters.connections.to(self.kubeconfig)

    async def release(self, release: ReleaseId) -> Release | None:
        async with self.clusters.connections.to(self.kubeconfig, probe=True) as client:
            return await releases.latest(client, release)

    async def deploy(
        self,
        desired: Desired,
        chart: Chart,
        release: Release | None,
        exclusions: Sequence[DriftExclusion],
        failures: int,
    ) -> None:
        """Installs or upgrades, from whatever state the release is in."""
        options = desired.options
        with scratch() as folder:
            archive = await self.clusters.charts.place(chart.as_written, folder)
            installing = await self._prepare_release(desired, release, failures)
            if options.upgrade_options.upgrade_crds and not installing:
                await self._upgrade_crds(archive, options)
            (folder / "values.json").write_text(dump_json_as_yaml(chart.values), encoding="utf-8")
            arguments = [
                *("upgrade", "--install", f"--values={folder / 'values.json'}"),
                *upgrade_flags(options, chart.fingerprint, installing=installing),
                *self._post_renderer(folder, desired.id, chart.patches, () if installing else exclusions),
            ]
            location = await asyncio.to_thread(_unpacked, archive) if options.dependency_update else archive
            try:
                await self._helm(arguments, desired.id, options, folder, str(location))
            except RunFailed:
                if (complaint := folder / "plugins" / _PLUGIN / "error").exists():
                    raise RunFailed(f"cannot apply the patches: {complaint.read_text(encoding='utf-8')}") from None
                raise

    async def test(self, desired: Desired) -> None:
        with scratch() as folder:
            try:
                await self._helm(["test", f"--timeout={desired.options.timeout}"], desired.id, desired.options, folder)
            except RunFailed as error:
                raise RunFailed(f"its tests failed: {error}") from None

    async def uninstall(self, release: ReleaseId, options: Options) -> None:
        with scratch() as folder:
            await self._helm(["uninstall", *uninstall_flags(options)], release, options, folder)

    async def _helm(self, arguments: list[str], release: ReleaseId, options: Options, folder: Path, *rest: str) -> None:
        arguments = [*arguments, f"--namespace={release.namespace}", "--", release.name, *rest]
        seconds = _STEPS * fields.seconds(options.timeout) + _SPARE_SECONDS
        await self.clusters.helm.run(arguments, folder, seconds, self.kubeconfig)

    async def _prepare_release(self, desired: Desired, release: Release | None, failures: int) -> bool:
        """Returns whether what follows is an install."""
        install = desired.options.install_options
        if release is None:
            return True
        if release.status == "uninstalling":
            await self.uninstall(desired.id, desired.options)
            return True
        async with self.client() as client:
            if release.pending:
                await releases.mark_failed(client, release)
            elif release.status == "uninstalled":
                every = install.recover_after_consecutive_failures
                if failures and every > 0 and failures % every == 0:
                    for revision in await releases.history(client, desired.id):
                        await delete_permitted(client, revision, None)
                elif not install.replace:
                    raise RunFailed("an uninstalled release has that name, and installOptions.replace is false")
        return release.status == "uninstalled"

    async def _upgrade_crds(self, archive: Path, options: Options) -> None:
        shown = await self.clusters.helm.run(["show", "crds", "--", str(archive)], archive.parent, _SPARE_SECONDS)
        crds = [each for _, each in load_documents(shown.read_text(encoding="utf-8"), "the chart's CRDs")]
        async with self.client() as client:
            for crd in crds:
                await client.apply(crd, validate=False)
            try:
                async with asyncio.timeout(fields.seconds(options.timeout)):
                    for crd in (each for each in crds if each["kind"] == CRD.kind):
                        while not _is_established(await client.get(CRD, key_of(crd).name)):
                            await asyncio.sleep(0.2)
            except TimeoutError:
                raise EngineError(f"{key_of(crd)} was not established within {options.timeout}") from None

    def _post_renderer(
        self, folder: Path, release: ReleaseId, patches: list[Manifest], exclusions: Sequence[DriftExclusion]
    ) -> list[str]:
        """helm 4 takes a post-renderer only as a plugin."""
        if not (patches or exclusions):
            return []
        home = folder / "plugins" / _PLUGIN
        home.mkdir(parents=True)
        plan = {
            "kubectl": locate(self.clusters.settings.kubectl, "KUBECTL") if patches else None,
            "namespace": release.namespace,
            "patches": patches,
            "exclusions": [each.model_dump(by_alias=True) for each in exclusions],
        }
        command = {"command": sys.executable, "args": ["-m", f"{__package__}.post_render", str(home / "plan.json")]}
        plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": _PLUGIN, "version": "1.0.0"}
        plugin_runtime = {"runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]}}
        (home / "plan.json").write_text(json.dumps(plan))
        (home / "plugin.yaml").write_text(json.dumps(plugin | plugin_runtime))
        return [f"--post-renderer={_PLUGIN}"]


def _is_established(crd: Manifest | None) -> bool:
    true = {each["type"] for each in dig(crd, "status", "conditions", default=()) if each["status"] == "True"}
    return true >= {"Established", "NamesAccepted"}


def _unpacked(archive: Path) -> Path:
    """helm fetches missing dependencies only into a folder."""
    folder = archive.with_suffix("")
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
        return next(folder.glob("*/Chart.yaml")).parent
    except (tarfile.TarError, StopIteration):
        raise RunFailed("the download is not a chart archive") from None
