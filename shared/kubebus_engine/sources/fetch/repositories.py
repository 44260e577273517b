"""Where a source's files are: in a git repository, in a chart repository, or in a local folder that stands in."""

import asyncio
import contextlib
import copy
import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kubebus_engine.core.errors import SourceError, UnsupportedSource
from kubebus_engine.core.urls import without_login
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.archives import entries_below, unpack
from kubebus_engine.sources.fetch.charts import ChartCache, ChartRef, helm_environment
from kubebus_engine.sources.fetch.git import Git
from kubebus_engine.sources.fetch.git_access import Remote, checked_remote, repository_id
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.settings import Checkout, Programs
from kubebus_engine.sources.sharing import Recent
from kubebus_engine.sources.spec import Source

# Files that are not committed have a revision that looks like a commit, and ends so.
_UNCOMMITTED = "0" * 10


class Pinned(NamedTuple):
    """Files that will not change."""

    origin: Remote | ChartRef | Path
    revision: str


class Repositories:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._settings = settings = programs.settings
        self.git = Git(programs)
        self.charts = ChartCache(
            self._run_helm, max(1, settings.cache_mib // 4), patience=settings.patience, as_user=settings.command
        )
        self._checkouts = _by_id(settings.checkouts)
        self._fingerprints: Recent[str] = Recent()

    def at(self, checkouts: Mapping[str, Path | Checkout]) -> "Repositories":
        other = copy.copy(self)
        other._checkouts = _by_id(checkouts)
        return other

    async def pin(self, source: Source, revision: str, access: Access, max_age: float) -> Pinned:
        """A look at the repository that is `max_age` seconds old will do."""
        url, max_age = source.repo_url.strip(), math.inf if self._settings.command else max_age
        if source.chart:
            chart = _chart(source, access)
            return Pinned(chart, await self.charts.resolve(chart._replace(version=revision), max_age))
        if checkout := self._checkouts.get(repository_id(url)):
            if local := await self.pin_local(url, revision, max_age):
                return local
            try:
                return await self._pin_history(source, checkout, revision, max_age)
            except SourceError as error:
                if not self._settings.command:
                    raise
                with contextlib.suppress(SourceError):
                    return await self._pin_remote(source, revision, access, max_age)
                raise type(error)(f"{error}, and {without_login(url)} did not give it") from None
        return await self._pin_remote(source, revision, access, max_age)

    async def pin_local(self, url: str, revision: str, max_age: float = math.inf) -> Pinned | None:
        """None unless a checkout stands in for this revision of the repository. It downloads nothing."""
        if not (checkout := self._checkouts.get(repository_id(url))):
            return None
        folder, commit, files, branches = checkout
        mirror = Remote(without_login(url.strip()), Access(), folder)
        if revision not in ("", "HEAD", commit) and not (len(revision) == 40 and revision.endswith(_UNCOMMITTED)):
            if branches is None and (folder / ".git").exists():
                branches = await self.git.current_branches(mirror, max_age)
            # A folder that is no git repository has one state, which stands for every revision.
            if branches is not None and revision.removeprefix("refs/heads/") not in branches:
                return None
        if files:
            return Pinned(files, commit or _UNCOMMITTED.rjust(40, "0"))
        if commit:
            return Pinned(mirror, await self.git.resolve(mirror, commit, max_age))
        return Pinned(folder, await self._fingerprints.get(folder, max_age, lambda: asyncio.to_thread(_stamp, folder)))

    async def root(self, pinned: Pinned, stack: contextlib.AsyncExitStack, *, again: bool = False) -> Path:
        """Its files, which stay until `stack` is closed. With `again`, they are not taken from a cache."""
        origin, revision = pinned
        if isinstance(origin, Path):
            return origin
        if isinstance(origin, Remote):
            if again:
                self.git.forget(origin, revision)
            kept = await self.git.checkout(origin, revision)
            stack.callback(lambda: kept)
            return kept.path
        folder = stack.enter_context(scratch())
        archive = await self.charts.place(origin._replace(version=revision), folder, again=again)
        await asyncio.to_thread(unpack, archive, folder / "unpacked")
        if len(charts := list(folder.glob("unpacked/*/Chart.yaml"))) != 1:
            raise SourceError("the download is not a chart archive")
        return charts[0].parent.resolve()

    async def _pin_remote(self, source: Source, revision: str, access: Access, max_age: float) -> Pinned:
        remote = checked_remote(source.repo_url, access, allow_files=self._settings.allow_file_urls)
        return Pinned(remote, await self.git.resolve(remote, revision, max_age, source.tag_prefix))

    async def _pin_history(self, source: Source, checkout: Checkout, revision: str, max_age: float) -> Pinned:
        if not (checkout.folder / ".git").exists():
            raise SourceError(f"the revision {revision} is pinned, but {checkout.folder} is not a git repository")
        mirror = Remote(without_login(source.repo_url.strip()), Access(), checkout.folder)
        commit = await self.git.resolve(mirror, revision, max_age, source.tag_prefix)
        await self.git.checkout(mirror, commit)  # a shallow clone may lack it
        return Pinned(mirror, commit)

    async def _run_helm(self, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> Path:
        command = [await self._programs.locate("helm"), *arguments]
        return await self._programs.fetch(command, folder, helm_environment(folder) | dict(env))


def _by_id(checkouts: Mapping[str, Path | Checkout]) -> dict[str, Checkout]:
    given = {url: each if isinstance(each, Checkout) else Checkout(Path(each)) for url, each in checkouts.items()}
    return {
        repository_id(url): each._replace(folder=each.folder.resolve(), files=each.files and each.files.resolve())
        for url, each in given.items()
    }


def _chart(source: Source, access: Access) -> ChartRef:
    url = source.repo_url.strip()
    if access.enable_oci or "://" not in url:
        url = f"oci://{url.rpartition('://')[2]}"
    if not source.target_revision:
        raise UnsupportedSource(f"the chart {source.chart} needs a targetRevision: a version or a range")
    passes = access.pass_credentials or bool(source.helm and source.helm.pass_credentials)
    return ChartRef(url, source.chart, "", access._replace(pass_credentials=passes))


def _stamp(root: Path) -> str:
    """Stands in for a commit, for a folder that may have changes that are not committed."""
    if not root.is_dir():
        raise SourceError(f"the checkout {root} is not a folder")
    stats = ((each.path, each.stat(follow_symlinks=False)) for each in entries_below(root))
    marks = [(os.path.relpath(path, root), s.st_size, s.st_ino, s.st_ctime_ns) for path, s in stats]
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:30] + _UNCOMMITTED
