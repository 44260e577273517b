"""The files of one revision, and which of them a render depends on."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from kubebus_engine.core.errors import SourceError
from kubebus_engine.sources.fetch.archives import entries_below
from kubebus_engine.sources.fetch.git_access import repository_id

T = TypeVar("T")
EVERYTHING = "."
_MOST_LINKS = 40


@dataclass(frozen=True)
class Reads:
    """For each repository, the files and folders that a render reads or looks for. `.` is all of it."""

    paths: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, found: Iterable[tuple[str, Iterable[str]]]) -> "Reads":
        paths: dict[str, frozenset[str]] = {}
        for url, each in found:
            paths[repository_id(url)] = paths.get(repository_id(url), frozenset()).union(each)
        return cls(paths)

    def touches(self, url: str, changed: Iterable[str]) -> bool:
        """Whether a change to these files, relative to the repository's top, may change the render."""
        paths = [f"{each}/" for each in self.paths.get(repository_id(url), ())]
        return any(
            path == "./" or name.startswith(path) or path.startswith(name)
            for name in (f"{each}/" for each in changed)
            for path in paths
        )


class Tree:
    """Paths are relative to `root`, a real path. What it learns is remembered, so the files must not change."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._known: dict[Hashable, Any] = {}

    def once(self, find: Callable[["Tree", str], T], path: str) -> T:
        """Many Applications share a base, which is then read once."""
        if (find, path) not in self._known:
            self._known[find, path] = find(self, path)
        result: T = self._known[find, path]
        return result

    def resolve(self, path: str, start: str = "") -> tuple[str, list[str]]:
        """The real path, and the links on the way there."""
        if path.startswith("/") and self.root.parent != self.root:
            raise SourceError(f"the path {path!r} must be relative")
        done = [] if path.startswith("/") else [part for part in start.split("/") if part not in ("", ".")]
        waiting, links = path.split("/")[::-1], list[str]()
        while waiting:
            if (part := waiting.pop()) == "..":
                if not done:
                    raise SourceError(f"the path {path} leads outside the repository")
                done.pop()
            elif part not in ("", "."):
                if not (target := self.once(_link_target, here := "/".join([*done, part]))):
                    done.append(part)
                    continue
                links.append(here)
                if len(links) > _MOST_LINKS or (target[0] == "/" and self.root.parent != self.root):
                    raise SourceError(f"the link {here} leads outside the repository")
                done = [] if target[0] == "/" else done
                waiting += target.split("/")[::-1]
        return "/".join(done) or EVERYTHING, links

    def digest(self, paths: Iterable[str]) -> str:
        return hashlib.sha256(repr([(each, self.once(_digest, each)) for each in sorted(paths)]).encode()).hexdigest()

    def copy(self, paths: Iterable[str], into: Path) -> None:
        """A private copy of only these paths."""
        for path in sorted(paths, key=lambda each: PurePosixPath(each).parts):
            source, target = self.root / path, into / path
            if os.path.lexists(source) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir() and not source.is_symlink():
                    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
                else:
                    shutil.copyfile(source, target, follow_symlinks=False)


@dataclass
class Inputs:
    """What one render takes from one tree. It is worked out from the files, with no program and no download."""

    tree: Tree
    paths: set[str] = field(default_factory=set)  # with all that is below them; they need not exist
    listed: set[str] = field(default_factory=set)  # what it looks at, but whose content does not reach the renderer
    bad_links: list[str] = field(default_factory=list)
    remote: list[str] = field(default_factory=list)  # what it fetches that may change while the files do not

    def add(self, path: str, start: str = "") -> str:
        """Adds a file or folder, and whatever its links lead to. Returns its real path."""
        real = self.reach(path, start)
        if real not in self.paths:
            self.paths.add(real)
            for link in self.tree.once(_links_below, real):
                try:
                    self.add(link)
                except SourceError:
                    self.bad_links.append(link)
        return real

    def reach(self, path: str, start: str = "") -> str:
        """Adds only the links on the way."""
        real, links = self.tree.resolve(path, start)
        self.paths.update(links)
        return real

    def look_for(self, path: str, start: str = "") -> str | None:
        """As `add`, for a guess: one that leads outside is left for the renderer to refuse."""
        with contextlib.suppress(SourceError, ValueError):
            return self.add(path, start)
        return None

    def require_good_links(self) -> None:
        if self.bad_links:
            raise SourceError(f"the link {min(self.bad_links)} leads outside the repository")


def _link_target(tree: Tree, path: str) -> str:
    try:
        return os.readlink(f"{tree.root}/{path}")  # noqa: PTH115
    except OSError:
        return ""


def _links_below(tree: Tree, path: str) -> list[str]:
    found = entries_below(f"{tree.root}/{path}")
    return [os.path.relpath(each.path, tree.root) for each in found if each.is_symlink()]


def _digest(tree: Tree, path: str) -> object:
    if target := tree.once(_link_target, path):
        return target
    if (file := tree.root / path).is_dir():
        return tree.digest(os.path.relpath(each.path, tree.root) for each in entries_below(file))
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
