"""Everything that is done on one managed cluster."""

import contextlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from kubebus_engine import Client, Manifest, RunFailed, scratch
from kubebus_helm_template.clusters.kubeconfig import read_kubeconfig
from kubebus_helm_template.clusters.watches import DriftWatches
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.helm import objects, releases
from kubebus_helm_template.helm.crds import apply_crds
from kubebus_helm_template.helm.flags import deadline_of, uninstall_flags, upgrade_flags
from kubebus_helm_template.helm.helm import Helm
from kubebus_helm_template.helm.preparation import Deployment, Preparation
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.helm.rendering import ChartRun, chart_run
from kubebus_helm_template.inputs.desired import Desired
from kubebus_helm_template.inputs.downloads import Downloads
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import merged
from kubebus_helm_template.settings import Settings
from kubebus_runtime import RemoteClusters


class ManagedClusters:
    """What the passes of one replica share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.helm = Helm(settings)
        self.charts = self.helm.chart_cache()
        self.downloads = Downloads(settings)
        self.remotes = RemoteClusters()
        self.connections = self.remotes.connections
        self.watches = DriftWatches(self.remotes.watches)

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

    @contextlib.asynccontextmanager
    async def client_as_helm(self) -> AsyncIterator[Client]:
        """Its dry runs predict exactly what helm's own apply would do."""
        async with self.client() as client:
            yield client.as_manager(objects.HELM)

    def chart_run(self, desired: Desired) -> AbstractAsyncContextManager[ChartRun]:
        return chart_run(self.clusters.helm, self.clusters.charts, desired)

    async def deploy(self, deployment: Deployment, failures: int) -> list[str]:
        """Installs or upgrades, from whatever state the release is in. Returns warnings about the chart."""
        desired, options = deployment.desired, deployment.desired.options
        async with self.chart_run(desired) as run, self.client_as_helm() as client:
            await self._recover(deployment, failures)
            if options.upgrade_options.upgrade_crds and not deployment.installs:
                async with self.client() as own_client:
                    await apply_crds(own_client, await self.crds(run, deployment), options.timeout)
            # helm would undo a failed install by deleting its objects, even those that it took from a predecessor.
            undo_ourselves = options.atomic and deployment.installs and bool(deployment.predecessors)
            if undo_ourselves:
                options = options.model_copy(update={"atomic": False, "wait": True})
            preparation = Preparation(client, deployment)
            arguments = command_for(replace(deployment, desired=replace(desired, options=options)), run)
            try:
                await run.run(arguments, self.kubeconfig, preparation.prepare, must_adjust=bool(deployment.exclusions))
            except Exception:
                await preparation.give_back()
                if undo_ourselves:
                    await self.uninstall(desired.id, options)
                raise
            finally:
                if deployment.installs and deployment.release:
                    await releases.trim_failed(client, desired.id, options.upgrade_options.max_history)
            return run.warnings

    async def crds(self, run: ChartRun, deployment: Deployment) -> list[Manifest]:
        values, release = run.chart.values, deployment.release
        if release and run.desired.options.upgrade_options.keeps_old_values and not deployment.installs:
            values = merged(release.values, values)
        async with self.client() as client:
            return await run.crds(await client.version(), values)

    async def test(self, desired: Desired) -> None:
        try:
            await self._helm(["test", f"--timeout={desired.options.timeout}"], desired.id, desired.options)
        except RunFailed as error:
            raise RunFailed(f"its tests failed: {error}") from None

    async def uninstall(self, release: ReleaseId, options: Options) -> None:
        """Spares the objects that have passed to another release, which helm would delete all the same."""
        async with self.client() as client:
            if found := await releases.latest(client, release):
                located = await objects.locate(client, await objects.parse(found.manifest), release)
                own = [each.rendered for each in located if objects.release_of(each.live) in (release, None)]
                if len(own) < len(located):
                    await releases.set_manifest(client, found, await objects.serialize(own))
        await self._helm(["uninstall", *uninstall_flags(options)], release, options)

    async def has_lost_objects(self, deployment: Deployment) -> bool:
        """Whether a predecessor holds objects of the release, as it does when a move is reverted half way."""
        if not (deployment.release and deployment.predecessors):
            return False
        async with self.client() as client:
            rendered = await objects.parse(deployment.release.manifest)
            located = await objects.locate(client, rendered, deployment.desired.id)
        return any(objects.release_of(each.live) in deployment.predecessors for each in located)

    async def _helm(self, arguments: list[str], release: ReleaseId, options: Options) -> None:
        with scratch() as folder:
            arguments = [*arguments, f"--namespace={release.namespace}", "--", release.name]
            await self.clusters.helm.run(arguments, folder, deadline_of(options), self.kubeconfig)

    async def _recover(self, deployment: Deployment, failures: int) -> None:
        """Brings the release into a state that helm accepts."""
        desired, release = deployment.desired, deployment.release
        if release is None:
            return
        install = desired.options.install_options
        async with self.client() as client:
            if release.status == "uninstalling":
                await self.uninstall(desired.id, desired.options)
            elif release.pending:
                await releases.mark_failed(client, release)
            elif release.status == "uninstalled":
                every = install.recover_after_consecutive_failures
                if failures and every > 0 and failures % every == 0:
                    await releases.clear_history(client, desired.id)
                elif not install.replace:
                    raise RunFailed("an uninstalled release has that name, and installOptions.replace is false")


def command_for(deployment: Deployment, run: ChartRun) -> list[str]:
    flags = upgrade_flags(deployment.desired.options, run.chart.fingerprint, installing=deployment.installs)
    return ["install" if deployment.installs else "upgrade", *flags]
