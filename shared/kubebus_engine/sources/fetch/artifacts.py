"""Archives and files that become a folder: at a URL, in an OCI registry, or given as bytes."""

import asyncio
import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Callable, Coroutine, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubebus_engine.core.errors import SourceError
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.archives import unpack, verify_digest
from kubebus_engine.sources.fetch.disk_cache import DiskCache, Kept
from kubebus_engine.sources.fetch.downloads import download
from kubebus_engine.sources.fetch.oci import pull_layers
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.sharing import Recent, SharedWork

MAX_UNPACKED_BYTES = 256 * 2**20
_MAX_STORED_ARCHIVE_BYTES = 20 * 2**20


@dataclass(frozen=True)
class Artifact:
    """A folder that lasts as long as this object does. Equal content has an equal `digest`."""

    kept: Kept
    digest: str

    @property
    def folder(self) -> Path:
        return self.kept.path


class Artifacts:
    """Many callers cost one download. It raises only SourceError."""

    def __init__(self, max_mib: int) -> None:
        self._folders: DiskCache[Hashable] = DiskCache(max_mib)
        self._urls: Recent[Artifact] = Recent(64)
        self._shared = SharedWork()

    async def verified_archive(self, url: str, expected: str) -> Artifact:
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
                name = await asyncio.to_thread(_digest, files)
                return Artifact(await self._folder(name, lambda into, _: asyncio.to_thread(_expand, files, into)), name)

        return await self._urls.get((url, access), max_age, fetch)

    async def _folder(self, key: Hashable, fill: Callable[[Path, Path], Coroutine[Any, Any, None]]) -> Kept:
        async def make() -> Kept:
            with scratch() as spare:
                (folder := spare / "content").mkdir()
                await fill(folder, spare)
                size = await asyncio.to_thread(lambda: sum(each.lstat().st_size for each in folder.rglob("*")))
                return self._folders.put(key, Kept(folder), size)

        return self._folders.get(key) or await self._shared.run(key, make)


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each.read_bytes()).digest() for each in files)).hexdigest()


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
