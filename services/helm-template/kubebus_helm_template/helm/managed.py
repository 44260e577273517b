"""Everything that is done on one managed cluster."""

import contextlib
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from kubebus_engine import ApiError, Key, Manifest, Sources, merge_patch
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.sources.processes import scratch
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.helm import objects, releases
from kubebus_helm_template.helm.crds import apply_crds
from kubebus_helm_template.helm.flags import deadline_of, uninstall_flags, upgrade_flags
from kubebus_helm_template.helm.helm import Helm
from kubebus_helm_template.helm.objects import Located
from kubebus_helm_template.helm.preparation import Deployment, Preparation
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.helm.rendering import ChartRun, chart_run
from kubebus_helm_template.inputs.kubeconfig import read_kubeconfig
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import merged
from kubebus_helm_template.settings import Settings
from kubebus_helm_template.wanted.desired import Desired
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_helm_template.wording import warning
from kubebus_runtime import Emit, RemoteCluster, Waiting, Watch

_STALE_VERSION = "unable to build kubernetes objects from current release manifest"


class ManagedClusters:
    """What the passes of one replica share."""

    def __init__(self, settings: Settings, sources: Sources | None) -> None:
        self.settings = settings
        self.downloads = Downloads(settings, sources)
        self.helm = Helm(settings, self.downloads.sources)

    async def kubeconfig(self, scope: Scope) -> Manifest:
        """Offline it may be absent. A preview checks one that is there, but connects to nothing."""
        try:
            found = await read_kubeconfig(scope, allow_unsafe=self.settings.allow_unsafe_kubeconfigs)
        except (Waiting, ApiError):
            if not scope.reader.offline:
                raise
            return {}
        return {} if scope.reader.is_preview else found

    @contextlib.asynccontextmanager
    async def connect(self, scope: Scope, watch: Watch = Watch.NOTHING) -> AsyncIterator["ManagedCluster"]:
        kubeconfig = await self.kubeconfig(scope)
        async with scope.reader.connect(kubeconfig, name=scope.cluster.id.path) as remote:
            yield ManagedCluster(self, scope, kubeconfig, remote.watching(Watch.NOTHING), remote.watching(watch))


@dataclass(frozen=True, repr=False)
class ManagedCluster:
    """As one pass sees it. What is read through `followed` is watched for drift, if the profile asks for that."""

    clusters: ManagedClusters
    scope: Scope
    kubeconfig: Manifest
    client: RemoteCluster
    followed: RemoteCluster

    async def release(self, release: ReleaseId) -> Release | None:
        return await releases.latest(self.followed, release)

    async def with_live_values(self, wanted: list[Desired]) -> list[Desired]:
        """A generated value that a release has already stays."""
        found = [await self.release(each.id) if each.chart and each.chart.generated else None for each in wanted]
        return [each.with_values_of(live.values) if live else each for each, live in zip(wanted, found, strict=True)]

    async def repeats(self, run: ChartRun, deployment: Deployment) -> list[list[Manifest]]:
        """Dry runs, if the chart or its patches may generate values that the release has already."""
        if not deployment.release:
            return []
        return await run.repeats([*command_for(deployment, run), "--dry-run=server"], self.kubeconfig)

    def chart_run(self, desired: Desired) -> AbstractAsyncContextManager[ChartRun]:
        return chart_run(self.clusters.helm, desired)

    async def deploy(self, deployment: Deployment, failures: int) -> list[Emit]:
        """Installs or upgrades, from whatever state the release is in. Returns warnings about the chart."""
        desired, options = deployment.desired, deployment.desired.options
        async with self.chart_run(desired) as run:
            await self._recover(deployment, failures)
            if options.upgrade_options.upgrade_crds and not deployment.installs:
                await apply_crds(self.client, await self.crds(run, deployment), options.timeout)
            # helm would undo a failed install by deleting its objects, even those that were there before.
            adopts = bool(deployment.predecessors) or options.install_options.take_ownership
            if undo_ourselves := options.atomic and deployment.installs and adopts:
                options = options.model_copy(update={"atomic": False, "wait": True})
            repeats = await self.repeats(run, deployment)
            preparation = Preparation(self.client.as_manager(objects.HELM), deployment, repeats)
            arguments = command_for(replace(deployment, desired=replace(desired, options=options)), run)
            must_adjust = bool(deployment.exclusions or repeats)
            try:
                await run.run(arguments, self.kubeconfig, preparation.prepare, must_adjust=must_adjust)
            except Exception as error:
                await preparation.give_back()
                if undo_ourselves:
                    await self.uninstall(desired.id, options, spare=preparation.adopted)
                elif _STALE_VERSION in str(error):
                    await self._mend_versions(desired.id)
                raise
            finally:
                if deployment.installs and deployment.release:
                    await releases.trim_failed(self.client, desired.id, options.upgrade_options.max_history)
            return [*warning("DuplicatesDropped", run.warnings), *warning("ObjectsLeft", preparation.notes)]

    async def crds(self, run: ChartRun, deployment: Deployment) -> list[Manifest]:
        values, release = run.chart.values, deployment.release
        if release and run.desired.options.upgrade_options.keeps_old_values and not deployment.installs:
            values = merged(release.values, values)
        return await run.crds((await self.client.capabilities()).kube_version, values)

    async def test(self, desired: Desired) -> None:
        try:
            await self._helm(["test", f"--timeout={desired.options.timeout}"], desired.id, desired.options)
        except RunFailed as error:
            raise RunFailed(f"its tests failed: {error}") from None

    async def uninstall(self, release: ReleaseId, options: Options, spare: Collection[Key] = ()) -> list[Emit]:
        """helm deletes all that its record lists. So what the gate keeps is taken out of the record first."""
        notes: list[str] = []
        if found := await releases.latest(self.client, release):
            going = [each.rendered for each in await self.going(found, release, notes) if each.key not in spare]
            if going != await objects.parse(found.manifest):
                await releases.set_manifest(self.client, found, await objects.serialize(going))
        await self._helm(["uninstall", *uninstall_flags(options)], release, options)
        return warning("ObjectsLeft", notes)

    async def going(self, found: Release, release: ReleaseId, notes: list[str]) -> list[Located]:
        """The objects of a revision that may be deleted. `notes` gets the reason for each of its own that may not."""
        going = []
        for each in await objects.locate_stored(self.client, found.manifest, release):
            if each.live and objects.release_of(each.live) in (release, None):
                marked = merge_patch(each.live, {"metadata": objects.marks_of(release)})  # its record is proof enough
                if reason := await objects.reason_to_keep(self.client, marked, objects.evidence_of(release)):
                    notes.append(f"{each.key} is left, because {reason}")
                    continue
            if each.is_served and objects.release_of(each.live) in (release, None):
                going.append(each)
        return going

    async def has_lost_objects(self, deployment: Deployment) -> bool:
        """Whether a predecessor holds objects of the release, as it does when a move is reverted half way."""
        if not (deployment.release and deployment.predecessors):
            return False
        located = await objects.locate_stored(self.client, deployment.release.manifest, deployment.desired.id)
        return any(objects.release_of(each.live) in deployment.predecessors for each in located)

    async def _mend_versions(self, release: ReleaseId) -> None:
        """helm cannot upgrade from a revision that names a version which is no longer served."""
        if found := await releases.last_deployed(self.client, release):
            located = await objects.locate_stored(self.client, found.manifest, release)
            manifest = await objects.serialize(each.rendered for each in located if each.is_served)
            await releases.set_manifest(self.client, found, manifest)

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
        if release.status == "uninstalling":
            await self.uninstall(desired.id, desired.options)
        elif release.pending:
            await releases.mark_failed(self.client, release)
        elif release.status == "uninstalled":
            every = install.recover_after_consecutive_failures
            if failures and every > 0 and failures % every == 0:
                await releases.clear_history(self.client, desired.id)
            elif not install.replace:
                raise RunFailed("an uninstalled release has that name, and installOptions.replace is false")


def command_for(deployment: Deployment, run: ChartRun) -> list[str]:
    flags = upgrade_flags(deployment.desired.options, run.chart.fingerprint, installing=deployment.installs)
    return ["install" if deployment.installs else "upgrade", *flags]
