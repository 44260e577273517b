"""Resolves revisions, and checks commits out. Each repository has one shallow clone, shared by all who use it."""

import asyncio
import contextlib
import os
import re
import weakref
from collections.abc import AsyncIterator, Hashable
from dataclasses import dataclass, field
from pathlib import Path

from kubebus_engine.core.errors import RepositoryUnavailable, RunFailed, SourceError
from kubebus_engine.core.versions import highest, is_range
from kubebus_engine.sources.access import Access, without_credentials
from kubebus_engine.sources.fetch.archives import MAX_FILES, MAX_UNPACKED_BYTES, check_links, path_inside
from kubebus_engine.sources.fetch.disk_cache import DiskCache, Kept
from kubebus_engine.sources.fetch.git_access import Remote, checked_remote, git_environment
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.settings import Programs, locate
from kubebus_engine.sources.sharing import Recent, SharedWork

_SHA = re.compile(r"[0-9a-fA-F]{40}")
_SHORT_SHA = re.compile(r"[0-9a-fA-F]{7,39}")
_BLOCK_BYTES = 4096
_MOST_SUBMODULES = 100


@dataclass
class _Refs:
    """One answer of `git ls-remote`, and the revisions that were worked out from it."""

    commits: dict[str, str]
    resolved: dict[str, str] = field(default_factory=dict)


@dataclass
class _Usage:
    """What a checkout and its submodules take up."""

    size: int = 0
    files: int = 0
    submodules: int = 0


class Git:
    def __init__(self, programs: Programs) -> None:
        self._programs, self._settings = programs, programs.settings
        self._refs: Recent[_Refs] = Recent()
        self._clones: DiskCache[Remote] = DiskCache(max(1, self._settings.cache_mib // 4))
        self._checkouts: DiskCache[Hashable] = DiskCache(max(1, self._settings.cache_mib // 2))
        self._locks: weakref.WeakValueDictionary[Remote, asyncio.Lock] = weakref.WeakValueDictionary()
        self._shared = SharedWork()

    async def resolve(self, remote: Remote, revision: str, max_age: float) -> str:
        if _SHA.fullmatch(revision):
            return revision.lower()
        refs = await self._refs.get(remote, max_age, lambda: self._list_refs(remote))
        if revision not in refs.resolved:
            if commit := named_commit(refs.commits, revision):
                refs.resolved[revision] = commit
            elif _SHORT_SHA.fullmatch(revision):
                refs.resolved[revision] = await self._shared.run(
                    (remote, revision), lambda: self._expand(remote, revision)
                )
            else:
                raise SourceError(f"{remote.url} has no branch or tag that matches {revision or 'HEAD'}")
        return refs.resolved[revision]

    async def checkout(self, remote: Remote, commit: str) -> Kept:
        """The commit's files. Callers must not change them."""
        key = (remote, commit)

        async def check_out() -> Kept:
            with scratch() as folder:
                await self._write_files(remote, commit, folder / "files", usage := _Usage())
                await asyncio.to_thread(check_links, folder / "files")
                return self._checkouts.put(key, Kept(folder / "files"), usage.size + _BLOCK_BYTES * usage.files)

        return self._checkouts.get(key) or await self._shared.run(key, check_out)

    def forget(self, remote: Remote, commit: str) -> None:
        self._checkouts.drop((remote, commit))

    async def _list_refs(self, remote: Remote) -> _Refs:
        lines = (await self._git(remote, None, "ls-remote", "--", remote.url)).splitlines()
        listed = {name: sha for sha, _, name in (line.partition("\t") for line in lines) if _SHA.fullmatch(sha)}
        # An annotated tag is listed twice: as itself, and with ^{} as its commit.
        return _Refs({name: listed.get(f"{name}^{{}}", sha) for name, sha in listed.items() if "^" not in name})

    async def _expand(self, remote: Remote, prefix: str) -> str:
        async with self._clone(remote) as clone:
            with contextlib.suppress(SourceError):
                return await self._commit_named(remote, clone, prefix)
            await self._fetch_history(remote, clone)
            return await self._commit_named(remote, clone, prefix)

    async def _write_files(self, remote: Remote, commit: str, folder: Path, usage: _Usage) -> None:
        was_cloned = self._clones.get(remote) is not None
        try:
            submodules = await self._export(remote, commit, folder, usage)
        except RunFailed:
            if not was_cloned:
                raise
            submodules = await self._export(remote, commit, folder, usage)  # the damaged clone is gone now
        urls = await self._submodule_urls(remote, folder) if submodules and self._settings.submodules else {}
        for path in submodules.keys() & urls.keys():
            usage.submodules += 1
            if usage.submodules > _MOST_SUBMODULES:
                raise SourceError(f"there are more than {_MOST_SUBMODULES} submodules")
            await self._write_files(
                submodule_remote(remote, urls[path]), submodules[path], path_inside(folder, path), usage
            )

    async def _export(self, remote: Remote, commit: str, folder: Path, usage: _Usage) -> dict[str, str]:
        """Returns the commit of each submodule, by path."""
        async with self._clone(remote) as clone:
            try:
                await self._git(remote, clone, "fetch", "-q", "--depth=1", "--", remote.url, f"+{commit}:refs/last")
            except RepositoryUnavailable as error:
                if not re.search("shallow|unadvertised|not our ref|object|corrupt|not a git", str(error)):
                    raise
                await self._fetch_history(remote, clone)  # not every server hands out a single commit
                await self._commit_named(remote, clone, commit)
            listing = await self._git(remote, clone, "ls-tree", "-rlz", commit)
            entries = [
                (*about.split(), path) for about, _, path in (e.partition("\t") for e in listing.split("\0") if e)
            ]
            usage.size += sum(int(size) for _, _, _, size, _ in entries if size.isdigit())
            usage.files += len(entries)
            if usage.size > MAX_UNPACKED_BYTES or usage.files > MAX_FILES:
                raise SourceError(
                    f"{remote.url} holds more than {MAX_UNPACKED_BYTES // 2**20} MiB or {MAX_FILES} files"
                )
            folder.mkdir(exist_ok=True)
            await self._git(remote, clone, f"--work-tree={folder}", "read-tree", "--reset", "-u", commit)
        return {path: sha for _, kind, sha, _, path in entries if kind == "commit"}

    async def _submodule_urls(self, remote: Remote, folder: Path) -> dict[str, str]:
        if not (file := path_inside(folder, ".gitmodules")).is_file():
            return {}
        listing = await self._git(remote, None, "config", f"--file={file}", "--no-includes", "--list", "-z")
        values = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
        return {path: values.get(f"{name[:-5]}.url", "") for name, path in values.items() if name.endswith(".path")}

    async def _fetch_history(self, remote: Remote, clone: Path) -> None:
        deepen = ["--unshallow"] * (clone / "shallow").exists()
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        await self._git(remote, clone, "fetch", "-q", "--prune", *deepen, "--", remote.url, *refs)

    async def _commit_named(self, remote: Remote, clone: Path, name: str) -> str:
        try:
            return (await self._git(remote, clone, "rev-parse", "--verify", f"{name}^{{commit}}")).strip()
        except RunFailed:
            raise SourceError(f"{remote.url} has no branch, tag or commit {name}") from None

    @contextlib.asynccontextmanager
    async def _clone(self, remote: Remote) -> AsyncIterator[Path]:
        """A clone returns to the cache only after success, so a killed git leaves no lock or half a pack behind."""
        async with self._locks.setdefault(remote, asyncio.Lock()):
            clone = self._clones.get(remote) or await self._new_clone(remote)
            self._clones.drop(remote)
            yield clone.path
            if (size := await asyncio.to_thread(_disk_usage, clone.path)) < self._settings.cache_mib * 2**20:
                self._clones.put(remote, clone, size)

    async def _new_clone(self, remote: Remote) -> Kept:
        with scratch() as folder:
            await self._git(remote, None, "init", "-q", "--bare", "--template=", str(folder / "clone"))
            return Kept(folder / "clone")

    async def _git(self, remote: Remote, clone: Path | None, *arguments: str) -> str:
        with scratch() as folder:
            # Without a GIT_DIR, git would use the settings of any repository that the workspace lies in.
            env = git_environment(remote, folder) | {"GIT_INDEX_FILE": str(folder / "index")}
            env |= {"GIT_DIR": str(clone)} if clone else {"GIT_CEILING_DIRECTORIES": str(folder)}
            try:
                output = await self._programs.fetch([locate(self._settings.git), *arguments], folder, env)
            except RunFailed as error:
                kind = RepositoryUnavailable if remote.url in arguments else RunFailed
                raise kind(f"cannot read {remote.url}: {_explained(str(error), remote.access)}") from None
            return os.fsdecode(output.read_bytes())


def named_commit(commits: dict[str, str], revision: str) -> str | None:
    """The commit of the default branch, of the highest tag in a range, or of a branch or tag."""
    if revision in ("", "HEAD"):
        return commits.get("HEAD")
    tags = (name.removeprefix("refs/tags/") for name in commits if name.startswith("refs/tags/"))
    if is_range(revision) and (tag := highest(revision, tags)):
        return commits[f"refs/tags/{tag}"]
    names = [prefix + revision for prefix in ("", "refs/", "refs/heads/", "refs/tags/") if prefix + revision in commits]
    if len({commits[name] for name in names}) > 1:
        raise SourceError(f"the revision {revision} is ambiguous; write {' or '.join(names)}")
    return commits[names[0]] if names else None


def submodule_remote(parent: Remote, url: str) -> Remote:
    """The parent's credentials go to the parent's server only."""
    if url.startswith(("./", "../")):
        base, separator = parent.url.rstrip("/"), "/"
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            if step == ".." and (cut := max(base.rfind("/"), base.rfind(":"))) > 0:
                base, separator = base[:cut], base[cut]
        url = base + separator + url
    public = Access(known_hosts=parent.access.known_hosts)
    remote = checked_remote(url, public, allow_files=parent.scheme == "file")
    return remote._replace(access=parent.access) if remote.origin == parent.origin else remote


def _explained(complaint: str, access: Access) -> str:
    if "terminal prompts disabled" in complaint:
        return "it asks for credentials, and none are set for it"
    complaint = complaint.partition("fatal: Could not read from remote repository.")[0] or complaint
    lines = (line.removeprefix("fatal: ").strip() for line in without_credentials(complaint, access).splitlines())
    return " ".join(line for line in lines if line.strip("@"))[:1000]


def _disk_usage(folder: Path) -> int:
    return sum(each.stat().st_size + _BLOCK_BYTES for each in folder.rglob("*"))
