"""One chart, downloaded and ready for helm to install, upgrade or render with a profile's values and patches."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kubebus_engine import Manifest, dig, load_yaml
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.manifests.duplicates import retarget_services, without_duplicates
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.manifests.generated import further_renders
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.processes import scratch
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.crds import unpack_chart, unpack_whole, unpack_without_templates
from kubebus_helm_template.helm.flags import deadline_of, template_flags
from kubebus_helm_template.helm.helm import Helm
from kubebus_helm_template.helm.post_render import post_renderer
from kubebus_helm_template.wanted.desired import Chart, Desired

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
            location = await asyncio.to_thread(unpack_chart, self.archive, Path(tempfile.mkdtemp(dir=folder)))
            _require_own_dependencies(location)
        try:
            async with post_renderer(folder, partial(self._transform, adjust)) as flag:
                await self._helm([*arguments, flag], location, self.chart.values, kubeconfig)
        except RunFailed as error:
            # helm cannot hand every valid manifest to a post-renderer: one whose annotations are an alias, for one.
            if must_adjust or self.chart.patches or _CANNOT_POST_RENDER not in str(error):
                raise
            await self._helm(arguments, location, self.chart.values, kubeconfig)

    async def rendered(
        self, arguments: Sequence[str], kubeconfig: Manifest | None = None, *, turn: int = 0
    ) -> list[Manifest]:
        """The objects of a template or a dry run, hooks included. A later `turn` takes another rendering's patches."""
        manifests: list[Manifest] = []

        async def collect(rendered: list[Manifest]) -> list[Manifest]:
            manifests.extend(rendered)
            return []

        patches = (self.chart.patches, *self.chart.other_patches)
        chart = replace(self.chart, patches=patches[min(turn, len(patches) - 1)])
        await replace(self, chart=chart, warnings=[]).run(arguments, kubeconfig, collect, must_adjust=not kubeconfig)
        return manifests

    async def repeats(self, arguments: Sequence[str], kubeconfig: Manifest | None = None) -> list[list[Manifest]]:
        """Further renderings, if they may differ from the first."""

        def scan() -> int:
            with scratch() as folder:
                files = filter(Path.is_file, unpack_whole(self.archive, folder).rglob("*"))
                return max((further_renders(each.read_text(encoding="latin-1")) for each in files), default=0)

        for_patches = len(self.chart.other_patches) if self.chart.steady_patches != self.chart.patches else 0
        count = max(for_patches, further_renders(str(self.chart.values)), await asyncio.to_thread(scan))
        return [await self.rendered(arguments, kubeconfig, turn=turn + 1) for turn in range(count)]

    async def crds(self, kube_version: str, values: Manifest) -> list[Manifest]:
        """Those of the chart, and of the subcharts that these values enable."""
        chart = await asyncio.to_thread(unpack_without_templates, self.archive, self.archive.parent / "crds")
        if self.desired.options.dependency_update:
            _require_own_dependencies(chart)
        flags = template_flags(self.desired.options, Capabilities(kube_version))
        arguments = ["template", "--include-crds", "--skip-schema-validation", *flags]
        output = await self._helm(arguments, chart, values, None)
        text = output.read_text(encoding="utf-8")
        return await objects.parse(text[text.find("---") :])  # a dependency update reports its progress first

    async def _transform(self, adjust: Adjust, text: str) -> str:
        """A chart that needs no change reaches the cluster exactly as it was written."""
        rendered = await objects.parse(text, self.warnings.append)
        result = await self.helm.sources.patched(rendered, self.chart.patches)
        retarget_services(result)
        result = await adjust([without_duplicates(each, self.warnings.append) for each in result])
        return text if result == rendered and not self.warnings else await objects.serialize(result)

    async def _helm(self, arguments: Sequence[str], chart: Path, values: Manifest, kubeconfig: Manifest | None) -> Path:
        folder, release = self.archive.parent, self.desired.id
        (folder / "values.json").write_text(dump_json_as_yaml(values), encoding="utf-8")
        flags = [f"--values={folder / 'values.json'}", f"--namespace={release.namespace}"]
        command = [*arguments, *flags, "--", release.name, str(chart)]
        return await self.helm.run(command, folder, deadline_of(self.desired.options), kubeconfig)


def _require_own_dependencies(chart: Path) -> None:
    """helm would pack any folder of the worker's that a `file://` dependency names."""
    for file in filter(Path.is_file, (chart / "Chart.yaml", chart / "requirements.yaml")):
        for each in dig(load_yaml(decode_text(file.read_bytes(), file.name)), "dependencies", default=()):
            if (url := str(dig(each, "repository"))).startswith("file://"):
                path_inside(chart, url.removeprefix("file://"))


@contextlib.asynccontextmanager
async def chart_run(helm: Helm, desired: Desired) -> AsyncIterator[ChartRun]:
    if (chart := desired.chart) is None:
        raise ValueError(f"the release {desired.id} is to be uninstalled, so it has no chart")
    with scratch() as folder:
        if chart.folder:
            location = Path(await asyncio.to_thread(shutil.copytree, chart.folder.path, folder / "source"))
        else:
            location = await helm.sources.charts.place(chart.as_written, folder)
        yield ChartRun(helm, desired, chart, location)
