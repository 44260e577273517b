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
from kubebus_engine.core.versions import highest, is_range, is_version
from kubebus_engine.sources.access import Access, authorization, without_credentials
from kubebus_engine.sources.fetch.archives import MAX_FILES, MAX_UNPACKED_BYTES, check_links, path_inside
from kubebus_engine.sources.fetch.disk_cache import DiskCache, Kept
from kubebus_engine.sources.fetch.git_access import Remote, checked_remote, git_environment, user_environment
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.settings import Programs
from kubebus_engine.sources.sharing import Recent, SlowWork

_SHA = re.compile(r"[0-9a-fA-F]{40}")
_SHORT_SHA = re.compile(r"[0-9a-fA-F]{7,39}")
_BLOCK_BYTES = 4096
_MOST_SUBMODULES = 100
_LOOKUP_SECONDS = 20


@dataclass
class _Refs:
    """One answer of `git ls-remote`, and the revisions that were worked out from it."""

    commits: dict[str, str]
    symbolic: dict[str, str]
    resolved: dict[tuple[str, str], str] = field(default_factory=dict)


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
        self._slow = SlowWork(self._settings.patience)

    async def resolve(self, remote: Remote, revision: str, max_age: float, tag_prefix: str = "") -> str:
        if _SHA.fullmatch(revision):
            return revision.lower()
        refs, key = await self._recent_refs(remote, max_age), (tag_prefix, revision)
        if key not in refs.resolved:
            if commit := named_commit(refs.commits, revision, tag_prefix):
                refs.resolved[key] = commit
            elif _SHORT_SHA.fullmatch(revision):
                refs.resolved[key] = await self._slow.run(
                    (remote, key), lambda: self._expand(remote, revision), remote.server
                )
            else:
                wanted = f"{revision or 'HEAD'}{f' after {tag_prefix}' * bool(tag_prefix)}"
                raise SourceError(f"{remote.mirror or remote.url} has no branch or tag that matches {wanted}")
        return refs.resolved[key]

    async def current_branches(self, mirror: Remote, max_age: float) -> tuple[str, ...]:
        """Of a local repository: the default branch, and the one that is checked out."""
        refs = await self._recent_refs(mirror, max_age)
        guess = "master" if "refs/heads/master" in refs.commits and "refs/heads/main" not in refs.commits else "main"
        default = refs.symbolic.get("refs/remotes/origin/HEAD", guess).removeprefix("refs/remotes/origin/")
        return default, refs.symbolic.get("HEAD", default).removeprefix("refs/heads/")

    async def list_files(self, root: Path, pathspec: str) -> list[str]:
        """What `git ls-files` would list in a clone, which leaves out the files of submodules."""
        async with self._clone(local := Remote("file:///", Access())) as empty:
            listing = await self._git(local, empty, f"--work-tree={root}", "ls-files", "-zo", "--", pathspec)
        submodules = tuple(f"{path}/" for path in await self._submodule_urls(local, root))
        return [name for name in listing.split("\0") if name and not name.startswith(submodules)]

    async def checkout(self, remote: Remote, commit: str) -> Kept:
        """The commit's files. Callers must not change them."""
        key = (remote, commit)

        async def check_out() -> Kept:
            with scratch() as folder:
                await self._write_files(remote, commit, folder / "files", usage := _Usage())
                await asyncio.to_thread(check_links, folder / "files")
                return self._checkouts.put(key, Kept(folder / "files"), usage.size + _BLOCK_BYTES * usage.files)

        return self._checkouts.get(key) or await self._slow.run(key, check_out, remote.server)

    def forget(self, remote: Remote, commit: str) -> None:
        self._checkouts.drop((remote, commit))

    async def _recent_refs(self, remote: Remote, max_age: float) -> _Refs:
        return await self._refs.get(
            remote, max_age, lambda: self._slow.run(remote, lambda: self._list_refs(remote), remote.server)
        )

    async def _list_refs(self, remote: Remote) -> _Refs:
        listing = await self._git(remote, None, "ls-remote", "--symref", "--", remote.address, seconds=_LOOKUP_SECONDS)
        lines = [line.partition("\t")[::2] for line in listing.splitlines()]
        listed = {name: sha for sha, name in lines if _SHA.fullmatch(sha)}
        if remote.mirror:  # a branch counts as it was last fetched, not as it has been changed here
            listed |= {name.replace("remotes/origin/", "heads/", 1): sha for name, sha in sorted(listed.items())}
        # An annotated tag is listed twice: as itself, and with ^{} as its commit.
        commits = {name: listed.get(f"{name}^{{}}", sha) for name, sha in listed.items() if "^" not in name}
        return _Refs(commits, {name: target[5:] for target, name in lines if target.startswith("ref: ")})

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
        is_wanted = submodules and self._settings.submodules and remote.access.submodules
        urls = await self._submodule_urls(remote, folder) if is_wanted else {}
        for path in submodules.keys() & urls.keys():
            usage.submodules += 1
            if usage.submodules > _MOST_SUBMODULES:
                raise SourceError(f"there are more than {_MOST_SUBMODULES} submodules")
            await self._write_files(
                related_remote(remote, urls[path]), submodules[path], path_inside(folder, path), usage
            )

    async def _export(self, remote: Remote, commit: str, folder: Path, usage: _Usage) -> dict[str, str]:
        """Returns the commit of each submodule, by path."""
        async with self._clone(remote) as clone:
            try:
                await self._git(remote, clone, "fetch", "-q", "--depth=1", "--", remote.address, f"+{commit}:refs/last")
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
        await self._git(remote, clone, "fetch", "-q", "--prune", *deepen, "--", remote.address, *refs)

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

    async def _git(self, remote: Remote, clone: Path | None, *arguments: str, seconds: float = 0) -> str:
        is_remote, access = remote.address in arguments, remote.access
        has_login = authorization(access) or access.ssh_private_key or access.client_cert
        as_user = self._settings.command and is_remote and not (has_login or remote.mirror)
        with scratch() as folder:
            env = user_environment() if as_user else git_environment(remote, folder)
            # Without a GIT_DIR, git would use the settings of any repository that the workspace lies in.
            env |= {"GIT_DIR": str(clone)} if clone else {"GIT_CEILING_DIRECTORIES": str(folder)}
            env |= {"GIT_INDEX_FILE": str(folder / "index")}
            try:
                command = [await self._programs.locate("git"), *arguments]
                output = await self._programs.fetch(command, folder, env, seconds)
            except RunFailed as error:
                kind = RepositoryUnavailable if is_remote else RunFailed
                raise kind(f"cannot read {remote.url}: {_explained(str(error), remote.access)}") from None
            return os.fsdecode(output.read_bytes())


def named_commit(commits: dict[str, str], revision: str, tag_prefix: str = "") -> str | None:
    """The commit of the default branch, of the highest tag in a range, or of a branch or tag."""
    if revision in ("", "HEAD"):
        return commits.get("HEAD")
    start = f"refs/tags/{tag_prefix}"
    tags = (name.removeprefix(start) for name in commits if name.startswith(start))
    if is_range(revision) and (tag := highest(revision, tags)):
        return commits[start + tag]
    revision = tag_prefix + revision if is_version(revision) else revision
    names = [prefix + revision for prefix in ("", "refs/", "refs/heads/", "refs/tags/") if prefix + revision in commits]
    if len({commits[name] for name in names}) > 1:
        raise SourceError(f"the revision {revision} is ambiguous; write {' or '.join(names)}")
    return commits[names[0]] if names else None


def related_remote(parent: Remote, url: str) -> Remote:
    """For a submodule or a remote base. The parent's credentials go to the parent's server only."""
    if url.startswith(("./", "../")):
        base, separator = parent.url.rstrip("/"), "/"
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            if step == ".." and (cut := max(base.rfind("/"), base.rfind(":"))) > 0:
                base, separator = base[:cut], base[cut]
        url = base + separator + url
    public = Access(known_hosts=parent.access.known_hosts)
    remote = checked_remote(url, public, allow_files=parent.scheme == "file" and not parent.mirror)
    return remote._replace(access=parent.access) if remote.origin == parent.origin else remote


def _explained(complaint: str, access: Access) -> str:
    if "terminal prompts disabled" in complaint:
        return "it asks for credentials, and none are set for it"
    complaint = complaint.partition("fatal: Could not read from remote repository.")[0] or complaint
    lines = (line.removeprefix("fatal: ").strip() for line in without_credentials(complaint, access).splitlines())
    return " ".join(line for line in lines if line.strip("@"))[:1000]


def _disk_usage(folder: Path) -> int:
    return sum(each.stat().st_size + _BLOCK_BYTES for each in folder.rglob("*"))
