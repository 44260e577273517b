"""Writes a commit, or the working tree, into a private folder: what a fresh clone would hold, and nothing else.

Renderers never see the checkout itself. Its `.git` folder and its ignored files may hold the runner's credentials.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kubebus.errors import CommandError
from kubebus.plan.git.clone import Clone, GitFailed

_LINK, _SUBMODULE = "120000", "160000"
_FORBIDDEN_STEPS = frozenset(("", ".", "..", ".git"))


class Entry(NamedTuple):
    mode: str
    blob: str


@dataclass
class Tree:
    """The files of one side, with those of its submodules. `missing` has the commits of those that are not here."""

    files: dict[str, Entry] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    holders: dict[str, Clone] = field(default_factory=dict)  # the repository that has each blob

    def regular_files(self) -> list[str]:
        return [path for path, entry in self.files.items() if entry.mode != _LINK]


def changed_paths(base: Tree, head: Tree) -> set[str]:
    for path, _ in base.missing.items() ^ head.missing.items():
        raise CommandError(
            f"the submodule {path} has changed, and this clone lacks one of its two commits; "
            "run: git submodule update --init --recursive && git submodule foreach --recursive git fetch"
        )
    return {path for path, _ in base.files.items() ^ head.files.items()}


def read_tree(clone: Clone, commit: str | None, scratch: Path) -> Tree:
    """With no commit, the working tree: what `git add --all` would commit."""
    tree = Tree()
    _add(tree, clone, commit, "", scratch)
    return tree


def _add(tree: Tree, clone: Clone, commit: str | None, prefix: str, scratch: Path) -> None:
    holder, name = (clone, commit) if commit else _snapshot(clone, Path(tempfile.mkdtemp(dir=scratch)))
    for line in holder.git("ls-tree", "-r", "-z", "--full-tree", name).split("\0")[:-1]:
        about, _, path = line.partition("\t")
        mode, _, blob = about.split()
        if not _FORBIDDEN_STEPS.isdisjoint(path.lower().split("/")):
            raise CommandError(f"the commit {name} has a file with the name {path!r}, which git does not allow")
        if mode != _SUBMODULE:
            tree.files[prefix + path], tree.holders[blob] = Entry(mode, blob), holder
        elif inner := _submodule(clone, path, blob):
            is_checked_out = commit is None and inner.top == clone.top / path
            _add(tree, inner, None if is_checked_out else blob, f"{prefix}{path}/", scratch)
        else:
            tree.missing[prefix + path] = blob


def _snapshot(clone: Clone, folder: Path) -> tuple[Clone, str]:
    """The working tree as a git tree. It is made with an index and an object store of its own."""
    places = clone.git("rev-parse", "--git-path", "index", "--git-path", "objects")
    index, objects = (clone.top / each for each in places.split("\n"))
    (folder / "objects" / "info").mkdir(parents=True)
    (folder / "objects" / "info" / "alternates").write_bytes(bytes(objects) + b"\n")
    if index.exists():
        shutil.copy2(index, folder / "index")  # with its time, by which git knows the files that it need not read
    private = Clone(
        clone.top, {"GIT_INDEX_FILE": str(folder / "index"), "GIT_OBJECT_DIRECTORY": str(folder / "objects")}
    )
    options = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", f"core.hooksPath={os.devnull}")
    try:
        private.git(*options, "add", "--all")
        return private, private.git(*options, "write-tree")
    except GitFailed as error:
        raise CommandError(f"cannot read the working tree: {error}") from None


def _submodule(clone: Clone, path: str, commit: str) -> Clone | None:
    """The repository that has this commit. One that has been removed from the checkout is still under `.git`."""
    places = [clone.top / path] if (clone.top / path / ".git").exists() else []
    stored = clone.top / clone.git("rev-parse", "--git-path", f"modules/{path}")
    found = [*map(Clone, places), *([Clone(stored, {"GIT_DIR": ".", "GIT_WORK_TREE": "."})] if stored.is_dir() else [])]
    return next((each for each in found if each.ask("cat-file", "-t", commit) == "commit"), None)


def export(tree: Tree, folder: Path, twin: tuple[Tree, Path] | None, look: Callable[[str, bytes], None]) -> None:
    """Files that `twin` has exported already are linked. `look` is shown the blob and the bytes of each other one."""
    root = f"{folder}/"
    for parent in sorted({"", *(path.rpartition("/")[0] for path in tree.files)}):
        os.makedirs(root + parent, exist_ok=True)  # noqa: PTH103 (pathlib would double the time for a large tree)
    wanted: dict[str, list[str]] = {}
    for path, entry in tree.files.items():
        if twin and entry.mode != _LINK and twin[0].files.get(path) == entry:
            os.link(f"{twin[1]}/{path}", root + path)
        else:
            wanted.setdefault(entry.blob, []).append(path)
    links = {}
    for blob, content in _blobs(tree, list(wanted)):
        look(blob, content)
        for path in wanted[blob]:
            if tree.files[path].mode == _LINK:
                links[path] = content
            else:
                with open(root + path, "wb") as file:  # noqa: PTH123
                    file.write(content)
    for path, target in links.items():  # last, so that no file is written through one
        os.symlink(target, root + path)  # noqa: PTH211


def _blobs(tree: Tree, blobs: list[str]) -> Iterator[tuple[str, bytes]]:
    """As they are stored: no filter decrypts or downloads anything."""
    for holder in {tree.holders[each] for each in blobs}:
        with tempfile.TemporaryFile() as names:
            names.write("".join(f"{each}\n" for each in blobs if tree.holders[each] is holder).encode())
            names.seek(0)
            command = ["git", "cat-file", "--batch", "--buffer"]
            with subprocess.Popen(command, cwd=holder.top, env=holder.env, stdin=names, stdout=subprocess.PIPE) as git:
                assert git.stdout
                while header := git.stdout.readline().decode().split():
                    if header[1] != "blob":
                        raise CommandError(f"this clone lacks the git object {header[0]}; run git fsck")
                    yield header[0], git.stdout.read(int(header[2]))
                    git.stdout.read(1)
            if git.returncode:
                raise CommandError("git cannot read this clone's files; run git fsck")
