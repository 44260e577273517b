"""What holds for every source of one process, and the programs that it runs."""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubebus_engine.core.errors import SourceError
from kubebus_engine.manifests.yaml_load import MAX_BYTES
from kubebus_engine.sources.processes import run_process


@dataclass(frozen=True)
class SourceSettings:
    helm: str = "helm"
    kubectl: str = "kubectl"  # for its built-in kustomize; without it, `kustomize` is looked for
    git: str = "git"
    allow_file_urls: bool = False
    submodules: bool = True
    checkouts: Mapping[str, Path] = field(default_factory=dict)  # folders that stand in for git URLs
    offline: bool = False  # no git URL but those in `checkouts`
    trusted: bool = False  # the files are the user's own, so renderers may read what the user can
    max_processes: int = 4
    cache_mib: int = 1024
    memory_mib: int = 2048
    seconds: float = 90


class Programs:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._slots = asyncio.Semaphore(settings.max_processes)

    async def render(self, command: Sequence[str], folder: Path, env: Mapping[str, str], reads: Sequence[Path]) -> Path:
        """Runs a renderer, which may write in `folder` and read `reads`. Returns the file that holds its output."""
        program = Path(command[0]).resolve()
        certificates = [Path(os.environ[name]) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ]
        readable = [*reads, *certificates, program, program.parent.parent / "lib"]
        async with self._slots:
            return await run_process(
                command,
                folder,
                env,
                self.settings.seconds,
                memory_mib=self.settings.memory_mib,
                output_mib=MAX_BYTES // 2**20,
                readable=None if self.settings.trusted else readable,
            )

    async def fetch(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Path:
        """Takes no slot, so that a repository that hangs holds up neither the others nor the renderers."""
        return await run_process(
            command, folder, env, self.settings.seconds, memory_mib=self.settings.memory_mib, output_mib=1024
        )


def locate(program: str) -> str:
    if (found := shutil.which(program)) is None:
        raise SourceError(f"this source needs the program {program}, which is not on PATH")
    return str(Path(found).absolute())
