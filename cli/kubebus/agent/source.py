"""The files of an app, which may be a git checkout that something else keeps current."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

from kubebus_engine import Client, ConnectionOptions, LocalPaths, RenderContext
from kubebus_engine.sources.local import PathOptions

_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


class Source(LocalPaths):
    """A chart is rendered as the release `name`, for the cluster of `connection`."""

    def __init__(
        self, paths: list[str], options: PathOptions, name: str, namespace: str | None, connection: ConnectionOptions
    ) -> None:
        async def context() -> RenderContext:
            async with Client(connection) as client:
                placed = RenderContext(name, namespace=namespace or client.namespace)
                return replace(placed, **(await client.capabilities())._asdict())

        super().__init__(paths, options, context)

    def revision(self) -> str:
        """The checkout's HEAD, or empty outside one."""
        return self._git("rev-parse", "--verify", "HEAD")

    def repository(self) -> str:
        """The origin as Argo CD writes it in metrics, without any credentials."""
        url = self._git("config", "--get", "remote.origin.url") or Path(self._paths[0]).absolute().as_uri()
        return _CREDENTIALS.sub("", url).lower().removesuffix(".git")

    def _git(self, *arguments: str) -> str:
        path = Path(self._paths[0])
        command = ["git", "-C", str(path if path.is_dir() else path.parent), *arguments]
        try:
            return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
        except (OSError, subprocess.SubprocessError):
            return ""
