"""Which URLs mean this repository, and which folders stand in for others."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kubebus.errors import CommandError
from kubebus.plan.git.clone import Clone
from kubebus.plan.git.trees import export, read_tree
from kubebus_engine.sources.settings import Checkout

THIS_REPOSITORY = "https://this-repository.invalid"  # a clone need not have a remote


def repositories(clone: Clone, pairs: Sequence[str], scratch: Path) -> tuple[list[str], dict[str, Checkout]]:
    """`pairs` are the values of `--repo`."""
    urls, others = [THIS_REPOSITORY, *(url for each in clone.remotes.values() for url in each)], {}
    for pair in pairs:
        url, _, name = pair.rpartition("=")
        if not (url and name):
            raise CommandError("--repo must be URL=DIR, such as https://git.example.com/acme/gitops=.")
        if not (folder := Path(name).expanduser().resolve()).is_dir():
            raise CommandError(f"--repo: {name} is not a folder")
        if folder == clone.top or (name == "." and folder.is_relative_to(clone.top)):
            urls.append(url)
        else:
            others[url] = Checkout(folder, files=_private_copy(folder, scratch) if (folder / ".git").exists() else None)
    return urls, others


def _private_copy(checkout: Path, scratch: Path) -> Path:
    copy = Path(tempfile.mkdtemp(dir=scratch))
    export(read_tree(Clone(checkout), None, scratch), copy, None, lambda *_: None)
    return copy
