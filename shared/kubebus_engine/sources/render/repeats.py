"""Renders a chart again if it can generate values, so that the comparison finds each of them."""

import asyncio
import contextlib
import io
import struct
import tarfile
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path

from kubebus_engine.manifests.files import Document
from kubebus_engine.manifests.generated import further_renders, volatile_calls
from kubebus_engine.manifests.yaml_load import MAX_BYTES
from kubebus_engine.sources.fetch.archives import entries_below

# A time zone that is 400 days, an hour, a minute and a second ahead, so that a date differs in every part.
_AHEAD = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4) + struct.pack(">l2B", 34_563_661, 0, 0) + b"FAR\0"
_DEEPEST_ARCHIVE = 8


async def repeated(
    render: Callable[[Mapping[str, str]], Awaitable[list[Document]]], inputs: Iterable[Path], folder: Path
) -> list[list[Document]]:
    """Call it after the first render. `render` takes further variables, and `inputs` hold the templates and values."""
    next_second = int(time.time()) + 1
    text = await asyncio.to_thread(lambda: "\n".join(each for path in inputs for each in _templates_in(path)))
    if not (calls := await asyncio.to_thread(volatile_calls, text)):
        return []
    env = {}
    if calls & {"now", "ago"}:
        await asyncio.sleep(next_second - time.time())
        if "toDate" not in text.replace("mustToDate", "toDate"):  # it would read a fixed date in that zone
            (folder / "zone").write_bytes(_AHEAD)
            env["TZ"] = str(folder / "zone")
    return [await render(env) for _ in range(further_renders(text))]


def _templates_in(path: Path) -> Iterator[str]:
    for file in (Path(each.path) for each in entries_below(path)) if path.is_dir() else [path]:
        if file.is_file() and file.stat().st_size < MAX_BYTES:
            yield from _templates(file.name, file.read_bytes(), _DEEPEST_ARCHIVE)


def _templates(name: str, content: bytes, depth: int) -> Iterator[str]:
    if name.endswith(".tgz") and depth:
        with (
            contextlib.suppress(tarfile.TarError, EOFError, zlib.error),
            tarfile.open(fileobj=io.BytesIO(content)) as tar,
        ):
            for member in tar:
                if member.isfile() and member.size < MAX_BYTES and (stream := tar.extractfile(member)):
                    yield from _templates(member.name, stream.read(), depth - 1)
    elif b"{{" in content and not name.endswith((".md", "NOTES.txt")):
        yield content.decode("latin-1")
