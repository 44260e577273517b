"""What a profile needs from outside the management cluster: Flux artifacts, URLs, and what kustomize makes of them."""

import asyncio
import gzip
import hashlib
import tarfile
import urllib.parse
import zlib
from collections.abc import Callable, Coroutine, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from kubebus_engine import (
    Access,
    DiskCache,
    Kept,
    Manifest,
    Recent,
    RenderContext,
    SharedWork,
    SourceError,
    Sources,
    SourceSettings,
    can_confine_files,
    download,
    pull_layers,
    scratch,
    unpack,
    verify_digest,
)
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.helm.helm import locate
from kubebus_helm_template.helm.patches import patched
from kubebus_helm_template.settings import Settings

MAX_UNPACKED_BYTES = 256 * 2**20
_MAX_STORED_ARCHIVE_BYTES = 20 * 2**20
_CACHED_OBJECTS = 2000


@dataclass(frozen=True)
class Artifact:
    """A folder that lasts as long as this object does. Equal content has an equal `digest`."""

    kept: Kept
    digest: str

    @property
    def folder(self) -> Path:
        return self.kept.path


class Downloads:
    """The caches of one replica, so that a fleet costs one download and one build. It raises only SourceError."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folders: DiskCache[Hashable] = DiskCache(settings.chart_cache_mib)
        self._urls: Recent[Artifact] = Recent(64)
        self._built: LRUCache[bytes, list[Manifest]] = LRUCache(
            _CACHED_OBJECTS, lambda objects: min(_CACHED_OBJECTS, 1 + len(objects))
        )
        self._shared = SharedWork()
        self._sources = Sources(SourceSettings(kubectl=settings.kubectl, max_processes=settings.max_processes))

    async def flux_artifact(self, url: str, expected: str) -> Artifact:
        if host := self._settings.source_controller:
            url = urllib.parse.urlsplit(url)._replace(netloc=host).geturl()

        async def fill(folder: Path, spare: Path) -> None:
            await download(url, spare / "archive")
            await asyncio.to_thread(verify_digest, spare / "archive", expected)
            await asyncio.to_thread(unpack, spare / "archive", folder, max_bytes=MAX_UNPACKED_BYTES)

        return Artifact(await self._folder((url, expected), fill), expected)

    async def stored_archive(self, archive: bytes) -> Artifact:
        async def fill(folder: Path, _: Path) -> None:
            await asyncio.to_thread(unpack, archive, folder, max_bytes=_MAX_STORED_ARCHIVE_BYTES)

        name = hashlib.sha256(archive).hexdigest()
        return Artifact(await self._folder(name, fill), name)

    async def url(self, url: str, access: Access, max_age: float) -> Artifact:
        """Archives are unpacked over each other, and any other download becomes a YAML file."""

        async def fetch() -> Artifact:
            with scratch() as spare:
                files = [spare / "download"]
                if url.startswith("oci:"):
                    files = await pull_layers(url, spare, access)
                else:
                    await download(url, files[0], access)
                name = await asyncio.to_thread(content_digest, files, spare)
                return Artifact(await self._folder(name, lambda into, _: asyncio.to_thread(_expand, files, into)), name)

        return await self._urls.get((url, access), max_age, fetch)

    async def kustomize(self, artifact: Artifact, path: str, components: Sequence[str]) -> list[Manifest]:
        """An overlay may read anything in the artifact, where the kernel can keep it from reading more."""
        options = "--load-restrictor=LoadRestrictionsNone" if can_confine_files() else ""
        context = RenderContext(kustomize_options=options, remote_bases=False)
        block = {"path": path or ".", "kustomize": {"components": list(components)}}

        async def build() -> list[Manifest]:
            return list((await self._sources.render_folder(artifact.folder, block, context)).manifests)

        return await self._objects([artifact.digest, block], build)

    async def patched(self, objects: list[Manifest], patches: list[Manifest]) -> list[Manifest]:
        if not (objects and patches):
            return objects
        kubectl = locate(self._settings.kubectl, "KUBECTL")
        return await self._objects([objects, patches], lambda: patched(objects, patches, kubectl, in_order=True))

    async def _objects(self, inputs: object, make: Callable[[], Coroutine[Any, Any, list[Manifest]]]) -> list[Manifest]:
        key = digest(inputs)
        if (objects := self._built.get(key)) is None:
            objects = self._built[key] = await self._shared.run(key, make)
        return objects

    async def _folder(self, key: Hashable, fill: Callable[[Path, Path], Coroutine[Any, Any, None]]) -> Kept:
        async def make() -> Kept:
            with scratch() as spare:
                (folder := spare / "content").mkdir()
                await fill(folder, spare)
                size = await asyncio.to_thread(lambda: sum(each.lstat().st_size for each in folder.rglob("*")))
                return self._folders.put(key, Kept(folder), size)

        return self._folders.get(key) or await self._shared.run(key, make)


def content_digest(files: Sequence[Path], root: Path) -> str:
    return digest(
        [(each.relative_to(root).as_posix(), hashlib.sha256(each.read_bytes()).hexdigest()) for each in files]
    ).hex()


def _expand(files: Sequence[Path], folder: Path) -> None:
    for index, file in enumerate(files):
        content = file.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            try:
                with gzip.open(file) as stream:
                    content = stream.read(MAX_UNPACKED_BYTES + 1)
            except (OSError, EOFError, zlib.error):
                raise SourceError("the download is not a whole gzip file") from None
        if len(content) > MAX_UNPACKED_BYTES:
            raise SourceError(f"the download holds more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        # Zeros alone count as an empty archive, and would read as "remove everything".
        if not content.strip(b"\0 \r\n"):
            raise SourceError("the download is empty")
        if tarfile.is_tarfile(file):
            unpack(content, folder, max_bytes=MAX_UNPACKED_BYTES)
        else:
            (folder / f"download-{index + 1}.yaml").write_bytes(content)
