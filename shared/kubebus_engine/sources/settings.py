"""What holds for every source of one process, and the programs that it runs."""

import asyncio
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kubebus_engine.core.errors import SourceError
from kubebus_engine.manifests.yaml_load import MAX_BYTES
from kubebus_engine.sources.processes import run_process


class Checkout(NamedTuple):
    """A local folder that stands in for a git URL, at `HEAD` and `branches`. Other revisions come from its history."""

    folder: Path
    commit: str = ""  # what they stand for; empty for the files as they are now
    files: Path | None = None  # a copy of those files, which will not change
    branches: tuple[str, ...] | None = None  # by default, the default branch and the one that is checked out


@dataclass(frozen=True)
class SourceSettings:
    helm: str = "helm"
    kubectl: str = "kubectl"  # for its built-in kustomize; without it, `kustomize` is looked for
    git: str = "git"
    allow_file_urls: bool = False
    submodules: bool = True
    checkouts: Mapping[str, Path | Checkout] = field(default_factory=dict)  # by git URL
    command: bool = False  # a user runs it: fetch with their git and helm logins, and look at each repository once
    patience: float | None = None  # after these seconds a fetch goes on alone, and its caller gets StillConnecting
    fetch_program: Callable[[str], Path] | None = None  # gets helm or kubectl, if it is not on PATH
    trusted: bool = False  # the files are the user's own, so renderers may read what the user can
    max_processes: int = 4
    cache_mib: int = 1024
    memory_mib: int = 2048
    seconds: float = 90


class Programs:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._slots = asyncio.Semaphore(settings.max_processes)

    async def locate(self, name: str) -> str:
        """`name` is helm, kubectl or git."""
        if found := shutil.which(program := getattr(self.settings, name)):
            return str(Path(found).absolute())
        if self.settings.fetch_program and name != "git":
            return str(await asyncio.to_thread(self.settings.fetch_program, name))
        raise SourceError(f"this source needs the program {program}, which is not on PATH")

    async def render(self, command: Sequence[str], folder: Path, env: Mapping[str, str], reads: Sequence[Path]) -> Path:
        """Runs a renderer, which may write in `folder` and read `reads`. Returns the file that holds its output."""
        program = Path(command[0]).resolve()
        readable = [*reads, *_certificates(), program, program.parent.parent / "lib"]
        env = {"GOMAXPROCS": "1", **env}  # a render uses one core, and Go's threads for the others only cost time
        return await self._in_turn(command, folder, env, readable=None if self.settings.trusted else readable)

    async def run_untrusted(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], reads: Sequence[Path], home: Path, cwd: Path
    ) -> Path:
        """As `render`, for a program that may run a repository's code. It writes only in `home`, within `folder`."""
        return await self._in_turn(command, folder, env, readable=[*reads, *_certificates()], home=home, cwd=cwd)

    async def fetch(self, command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float = 0) -> Path:
        """Takes no slot, so that a repository that hangs holds up neither the others nor the renderers."""
        seconds = min(seconds or self.settings.seconds, self.settings.seconds)
        return await run_process(command, folder, env, seconds, memory_mib=self.settings.memory_mib, output_mib=1024)

    async def _in_turn(self, command: Sequence[str], folder: Path, env: Mapping[str, str], **confinement: Any) -> Path:
        seconds, memory, output = self.settings.seconds, self.settings.memory_mib, MAX_BYTES // 2**20
        async with self._slots:
            return await run_process(command, folder, env, seconds, memory_mib=memory, output_mib=output, **confinement)


def _certificates() -> list[Path]:
    return [Path(os.environ[name]) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ]
