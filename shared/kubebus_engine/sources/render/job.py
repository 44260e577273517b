"""What every renderer is given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kubebus_engine.core.errors import RunFailed, Warn
from kubebus_engine.core.objects import Key
from kubebus_engine.manifests.files import Document, parse_text, read_text
from kubebus_engine.sources.access import AccessFor, anonymous
from kubebus_engine.sources.fetch.charts import ChartCache
from kubebus_engine.sources.render.lookups import Lookups
from kubebus_engine.sources.render.tree import Tree
from kubebus_engine.sources.settings import Programs
from kubebus_engine.sources.spec import RenderContext


@dataclass(frozen=True)
class Job:
    """`path` is the source's folder, as a real path within `tree`. Nothing outside `tree` and `refs` may be read."""

    programs: Programs
    charts: ChartCache
    tree: Tree
    path: str
    context: RenderContext
    warn: Warn
    access_for: AccessFor = anonymous
    refs: Mapping[str, Tree] = field(default_factory=dict)  # the files of other sources, by `$name`
    url: str = ""  # the source's repository
    fetch_base: Callable[[str, str], Awaitable[Tree]] | None = None  # takes a git URL and a revision
    refresh: bool = False  # download dependencies again
    lookups: Lookups | None = None  # without, helm's `lookup` finds nothing
    repeats: list[list[Document]] = field(default_factory=list)  # further renders, where they may differ
    values: list[object] = field(default_factory=list)  # what those were rendered from
    withheld: dict[Key, str] = field(default_factory=dict)  # objects that a typo may have left out, and why

    @property
    def root(self) -> Path:
        return self.tree.root

    @property
    def folder(self) -> Path:
        return self.root / self.path

    def name_of(self, path: Path) -> str:
        return str(path if self.programs.settings.trusted else path.relative_to(self.root))

    def failure(self, program: str, error: RunFailed) -> RunFailed:
        """Without the cache's folder names, which would make the same error look like another."""
        text = str(error).removeprefix("error: ").partition("\n\nUse --debug flag")[0].replace("copy/", "")
        return type(error)(
            f"{program} failed: {text if self.programs.settings.trusted else text.replace(f'{self.root}/', '')}"
        )

    def parse_output(self, program: str, output: Path) -> list[Document]:
        name = f"the output of {program}"
        return parse_text(read_text(output, name), name, self.warn)
