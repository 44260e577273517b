"""The user's clone: its remotes, its default branch, and the commit at which a change starts."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from kubebus.errors import CommandError

_USUAL_DEFAULTS = ("main", "master", "trunk")
# A git hook sets these, and they would point a submodule's git at the outer repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class Clone:
    def __init__(self, top: Path, env: Mapping[str, str] | None = None) -> None:
        self.top = top
        inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        self.env = inherited | {"GIT_OPTIONAL_LOCKS": "0", **(env or {})}

    @classmethod
    def around(cls, path: Path) -> "Clone":
        folder = next(each for each in (path.absolute(), *path.absolute().parents) if each.is_dir())
        try:
            return cls(Path(cls(folder).git("rev-parse", "--show-toplevel")))
        except GitFailed as error:
            raise CommandError(f"{folder} is not in a git checkout ({error}); run kubebus plan inside one") from None

    def git(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.top, env=self.env, capture_output=True, stdin=subprocess.DEVNULL
            )
        except FileNotFoundError:
            raise CommandError("kubebus plan needs git, which is not on PATH") from None
        if done.returncode:
            raise GitFailed(" ".join(os.fsdecode(done.stderr).split()).removeprefix("fatal: "))
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str) -> str:
        """Empty if git says no."""
        try:
            return self.git(*arguments)
        except GitFailed:
            return ""

    @cached_property
    def remotes(self) -> dict[str, list[str]]:
        """Each remote's URLs, both as written and as `insteadOf` rewrites them. `origin` comes first."""
        found: dict[str, list[str]] = {}
        for line in self.ask("config", "--get-regexp", r"^remote\..*\.(push)?url$").splitlines():
            name, _, url = line.partition(" ")
            found.setdefault(name.removeprefix("remote.").rpartition(".")[0], []).append(url)
        for line in self.ask("remote", "-v").splitlines():
            name, _, rest = line.partition("\t")
            found.setdefault(name, []).append(rest.rpartition(" (")[0])
        return {name: list(dict.fromkeys(found[name])) for name in sorted(found, key=lambda each: each != "origin")}

    @cached_property
    def _refs(self) -> dict[str, str]:
        """Each branch, with the one that it stands for, if any."""
        lines = self.git("for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes").splitlines()
        return dict(line.partition(" ")[::2] for line in lines)

    def default_branch(self) -> str | None:
        """Its full ref. The remote's comes before the local one, because that is what the clusters follow."""
        prefixes = [*(f"refs/remotes/{name}/" for name in self.remotes), "refs/heads/"]
        stated = [self._refs.get(f"{prefix}HEAD", "") for prefix in prefixes]
        names = (os.environ.get("CI_DEFAULT_BRANCH"), *_USUAL_DEFAULTS)
        usual = [f"{prefix}{name}" for name in names if name for prefix in prefixes]
        only = list(self._refs) if len(self._refs) == 1 else []  # and so nothing has been fetched
        return next((ref for ref in (*stated, *usual, *only) if ref in self._refs), None)

    def branch_name(self, revision: str) -> str | None:
        """`main` for `main`, `origin/main` and their full refs. None for what is no branch."""
        prefixes = ("refs/heads/", *(f"refs/remotes/{name}/" for name in self.remotes))
        for ref in (revision, f"refs/heads/{revision}", f"refs/remotes/{revision}", *(p + revision for p in prefixes)):
            if ref in self._refs and revision != "HEAD":
                ref = self._refs[ref] or ref
                return next((ref.removeprefix(each) for each in prefixes if ref.startswith(each)), None)
        return None

    def commit(self, revision: str) -> str:
        """As with `git switch`, a branch that only a remote has needs no prefix."""
        for name in (revision, *(f"refs/remotes/{remote}/{revision}" for remote in self.remotes)):
            if found := self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
                return found
        if revision == "HEAD":
            raise CommandError("this repository has no commit to compare with; commit first, or use kubebus render")
        raise CommandError(f"there is no revision {revision} in this clone{self._how_to_fetch()}")

    def merge_base(self, base: str | None, head: str) -> str:
        """With no `base`, the default branch is taken."""
        commit = self.commit(head)
        if (base := base or self.default_branch()) is None:
            fetch = self._how_to_fetch()
            raise CommandError(
                f"the default branch is not in this clone; name it with --base{fetch.replace(';', ', or')}"
            )
        if found := self.ask("merge-base", self.commit(base), commit):
            return found
        raise CommandError(f"{base} and {head} have no commit in common in this clone{self._how_to_fetch()}")

    def _how_to_fetch(self) -> str:
        if not self.remotes:
            return ""
        remote, is_shallow = next(iter(self.remotes)), self.ask("rev-parse", "--is-shallow-repository") == "true"
        command = ["git", "fetch", *["--unshallow"] * is_shallow, remote, f"+refs/heads/*:refs/remotes/{remote}/*"]
        return f"; fetch {'the history that this shallow clone lacks' if is_shallow else 'it'}: {shlex.join(command)}"


class GitFailed(CommandError):
    """Its text is git's own."""
