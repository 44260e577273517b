"""The files of an app, which may be a git checkout that something else keeps current."""

import re
import subprocess
from pathlib import Path

from kubebus_engine import Manifest, read_manifests
from kubebus_engine.manifests.files import fingerprint

_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


class Source:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths

    def read(self) -> list[Manifest]:
        return read_manifests(*self._paths)

    def fingerprint(self) -> list[object]:
        return fingerprint(self._paths)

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
