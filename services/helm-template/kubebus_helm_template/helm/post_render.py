"""Lets the worker see and change what helm has rendered, before helm applies any of it.

helm 4 takes a post-renderer only as a plugin. Ours is `relay`, which signals through two named pipes. So the work
happens in the worker, with its open connection to the cluster, and a chart is rendered only once.
"""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from kubebus_helm_template.helm import relay

Transform = Callable[[str], Awaitable[str]]


@contextlib.asynccontextmanager
async def post_renderer(folder: Path, transform: Transform) -> AsyncIterator[str]:
    """Gives the flag for one helm run in `folder`. An error in `transform` stops helm, and is raised in its place."""
    (folder / "plugins").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder / "plugins") as name, contextlib.ExitStack() as pipes:
        home = Path(name)
        _write_plugin(home)
        paths = (home / "asked", home / "answered")
        for path in paths:
            os.mkfifo(path, 0o600)
        asked, answered = (pipes.enter_context(path.open("r+b", 0)).fileno() for path in paths)
        server = asyncio.create_task(_answer(asked, answered, home / "manifests.yaml", transform))
        try:
            yield "--post-renderer=kubebus"
        except Exception:
            if server.done():
                server.result()
            raise
        finally:
            server.cancel()
            await asyncio.gather(server, return_exceptions=True)


async def _answer(asked: int, answered: int, manifests: Path, transform: Transform) -> None:
    loop, question = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(asked, question.set)
    try:
        await question.wait()
    finally:
        loop.remove_reader(asked)
    verdict = b"n"
    try:
        result = await transform(manifests.read_bytes().decode())
        # helm refuses an empty answer, although a chart may well have no templates.
        manifests.write_bytes(result.encode() if result.strip() else b"---\n")
        verdict = b"y"
    finally:
        os.write(answered, verdict)


def _write_plugin(home: Path) -> None:
    command = {"command": sys.executable, "args": ["-I", "-S", relay.__file__, str(home)]}
    plugin = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": "kubebus",
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [command]},
    }
    (home / "plugin.yaml").write_text(json.dumps(plugin))
