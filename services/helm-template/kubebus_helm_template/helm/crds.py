"""The CRDs in a chart's `crds` folders, which helm installs but never upgrades."""

import asyncio
import shutil
from pathlib import Path

from kubebus_engine import ApplyOptions, Cluster, EngineError, Manifest, dig, key_of
from kubebus_engine.client.protocol import read_live
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.sources.fetch.archives import unpack
from kubebus_engine.ssa.apply import apply_object
from kubebus_helm_template.inputs import fields
from kubebus_runtime import CRD

_POLL_SECONDS = 0.2


def unpack_chart(archive: Path, folder: Path) -> Path:
    """Returns the chart's own folder. A chart from a Flux source is a folder already, and is copied."""
    if archive.is_dir():
        return Path(shutil.copytree(archive, folder / "chart"))
    unpack(archive, folder)
    if (found := next(folder.glob("*/Chart.yaml"), None)) is None:
        raise RunFailed("the download is not a chart archive")
    return found.parent


def unpack_whole(archive: Path, folder: Path) -> Path:
    """With its subcharts unpacked too."""
    chart = unpack_chart(archive, folder)
    while packed := next(chart.glob("**/charts/*.tgz"), None):
        unpack_chart(packed, packed.with_suffix(".unpacked")).rename(packed.with_suffix(".chart"))
        shutil.rmtree(packed.with_suffix(".unpacked"))
        packed.unlink()
    return chart


def unpack_without_templates(archive: Path, folder: Path) -> Path:
    """helm can then pick the enabled CRDs, whatever the templates need."""
    chart = unpack_whole(archive, folder)
    for each in list(chart.rglob("Chart.yaml")):
        shutil.rmtree(each.with_name("templates"), ignore_errors=True)
    return chart


async def apply_crds(client: Cluster, crds: list[Manifest], timeout: str) -> None:
    """Returns once the API server serves them."""
    for crd in crds:
        await apply_object(client, crd, await read_live(client, crd), ApplyOptions(validate=False))
    await wait_until_established(client, crds, timeout)


async def wait_until_established(client: Cluster, crds: list[Manifest], timeout: str) -> None:
    try:
        async with asyncio.timeout(fields.seconds(timeout)):
            for crd in (each for each in crds if each["kind"] == CRD.kind):
                while (live := await client.get(CRD, key_of(crd).name)) and not _is_established(live):
                    await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise EngineError(f"{key_of(crd)} was not established within {timeout}") from None


def _is_established(crd: Manifest) -> bool:
    true = {each["type"] for each in dig(crd, "status", "conditions", default=()) if each["status"] == "True"}
    return true >= {"Established", "NamesAccepted"}
