"""One chart, downloaded and ready for helm to install, upgrade or render with a profile's values and patches."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kubebus_engine import (
    ChartCache,
    Manifest,
    RunFailed,
    dump_json_as_yaml,
    retarget_services,
    scratch,
    without_duplicates,
)
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.crds import remove_templates, unpack_chart
from kubebus_helm_template.helm.flags import deadline_of, template_flags
from kubebus_helm_template.helm.helm import Helm, locate
from kubebus_helm_template.helm.patches import patched
from kubebus_helm_template.helm.post_render import post_renderer
from kubebus_helm_template.inputs.desired import Chart, Desired

Adjust = Callable[[list[Manifest]], Awaitable[list[Manifest]]]
_CANNOT_POST_RENDER = "error merging manifests"


@dataclass
class ChartRun:
    helm: Helm
    desired: Desired
    chart: Chart
    archive: Path
    warnings: list[str] = field(default_factory=list)

    async def run(
        self, arguments: Sequence[str], kubeconfig: Manifest | None, adjust: Adjust, *, must_adjust: bool = True
    ) -> None:
        """`adjust` gets the patched objects, hooks included, and returns those that helm is to go on with."""
        folder, location = self.archive.parent, self.archive
        if self.desired.options.dependency_update:  # helm fetches missing dependencies only into a folder
            location = await asyncio.to_thread(unpack_chart, self.archive, folder / "chart")
        try:
            async with post_renderer(folder, partial(self._transform, adjust)) as flag:
                await self._helm([*arguments, flag], location, self.chart.values, kubeconfig)
        except RunFailed as error:
            # helm cannot hand every valid manifest to a post-renderer: one whose annotations are an alias, for one.
            if must_adjust or self.chart.patches or _CANNOT_POST_RENDER not in str(error):
                raise
            await self._helm(arguments, location, self.chart.values, kubeconfig)

    async def crds(self, kube_version: str, values: Manifest) -> list[Manifest]:
        """Those of the chart, and of the subcharts that these values enable."""
        chart = await asyncio.to_thread(
            lambda: remove_templates(unpack_chart(self.archive, self.archive.parent / "crds"))
        )
        arguments = ["template", "--include-crds", "--skip-schema-validation", f"--kube-version={kube_version}"]
        arguments += ["--dependency-update"] * self.desired.options.dependency_update
        output = await self._helm(arguments, chart, values, None)
        text = output.read_text(encoding="utf-8")
        return await objects.parse(text[text.find("---") :])  # a dependency update reports its progress first

    async def _transform(self, adjust: Adjust, text: str) -> str:
        """A chart that needs no change reaches the cluster exactly as it was written."""
        rendered = await objects.parse(text, self.warnings.append)
        result = rendered
        if self.chart.patches:
            result = await patched(rendered, self.chart.patches, locate(self.helm.settings.kubectl, "KUBECTL"))
        retarget_services(result)
        result = await adjust([without_duplicates(each, self.warnings.append) for each in result])
        return text if result == rendered and not self.warnings else await objects.serialize(result)

    async def _helm(self, arguments: Sequence[str], chart: Path, values: Manifest, kubeconfig: Manifest | None) -> Path:
        folder, release = self.archive.parent, self.desired.id
        (folder / "values.json").write_text(dump_json_as_yaml(values), encoding="utf-8")
        flags = [f"--values={folder / 'values.json'}", f"--namespace={release.namespace}"]
        command = [*arguments, *flags, "--", release.name, str(chart)]
        return await self.helm.run(command, folder, deadline_of(self.desired.options), kubeconfig)


@contextlib.asynccontextmanager
async def chart_run(helm: Helm, charts: ChartCache, desired: Desired) -> AsyncIterator[ChartRun]:
    if (chart := desired.chart) is None:
        raise ValueError(f"the release {desired.id} is to be uninstalled, so it has no chart")
    with scratch() as folder:
        if chart.folder:
            location = Path(await asyncio.to_thread(shutil.copytree, chart.folder.path, folder / "source"))
        else:
            location = await charts.place(chart.as_written, folder)
        yield ChartRun(helm, desired, chart, location)


async def render_manifests(helm: Helm, charts: ChartCache, desired: Desired, kube_version: str = "") -> list[Manifest]:
    """What a first install would apply, with patches and hooks. It needs no cluster. Secrets are not masked."""
    manifests: list[Manifest] = []

    async def collect(rendered: list[Manifest]) -> list[Manifest]:
        manifests.extend(map(objects.without_template_name, rendered))
        return []

    async with chart_run(helm, charts, desired) as run:
        await run.run(["template", *template_flags(desired.options, kube_version)], None, collect)
    return manifests
