"""Which Applications and sets follow which branches. Waking one too many costs only a look at git."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from kubebus_engine import GroupKind, Key, Manifest, key_of
from kubebus_engine.cache import watch
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET, git_generators, sources_of
from kubebus_engine.sources.fetch.git_access import repository_id
from kubebus_webhook.providers import Push

KINDS = (APPLICATION_SET.group_kind, APPLICATION.group_kind)
_VERSION_RANGE = re.compile(r"[*<>=~^|, ]|\.[xX]\b|^v?\d+(\.\d+)?$")
_TEMPLATE = "{{"  # a generator in a matrix may take its URL or revision from the other one


class Source(NamedTuple):
    repository: str  # empty for any
    revision: str
    path: str = ""

    def is_moved_by(self, ref: str, default_branch: str) -> bool:
        if self.revision in ("", "HEAD"):
            return ref == f"refs/heads/{default_branch}" if default_branch else ref.startswith("refs/heads/")
        if ref.startswith("refs/tags/") and _VERSION_RANGE.search(self.revision):
            return True
        names = (f"{prefix}{self.revision}" for prefix in ("", "refs/", "refs/heads/", "refs/tags/"))
        return ref in names or _TEMPLATE in self.revision


class Followers:
    """Fed by a watch of each of KINDS, so that a push needs no request."""

    def __init__(self) -> None:
        self._sources: dict[GroupKind, dict[Key, list[Source]]] = {kind: {} for kind in KINDS}
        self._listed: dict[GroupKind, dict[Key, list[Source]]] = {}

    def take(self, kind: GroupKind, event: watch.WatchEvent) -> None:
        match event:
            case watch.ListStarted():
                self._listed[kind] = {}
            case watch.Listed(objects):
                self._listed[kind] |= {key_of(each): _sources_of(each) for each in objects}
            case watch.ListFinished():
                self._sources[kind] = self._listed.pop(kind)
            case watch.Changed("DELETED", manifest):
                self._sources[kind].pop(key_of(manifest), None)
            case watch.Changed(_, manifest):
                self._sources[kind][key_of(manifest)] = _sources_of(manifest)

    def of(self, push: Push) -> dict[Key, bool]:
        """With whether the push has changed its own folder."""
        repositories = {"", *map(_repository, push.urls)}
        folders = {str(folder) for file in push.files for folder in PurePosixPath(file).parents}
        is_touched: dict[Key, bool] = {}
        for of_kind in self._sources.values():
            for key, sources in of_kind.items():
                for source in (each for each in sources if each.repository in repositories):
                    if any(source.is_moved_by(ref, push.default_branch) for ref in push.refs):
                        is_touched[key] = is_touched.get(key, False) or source.path in folders
        return is_touched


def _sources_of(manifest: Manifest) -> list[Source]:
    spec = manifest.get("spec")
    found = [_source(each, each.get("targetRevision")) for each in sources_of(spec) if not each.get("chart")]
    return found + [_source(each, each.get("revision")) for each in git_generators(spec)]


def _source(block: Manifest, revision: object) -> Source:
    url, path = str(block.get("repoURL")), posixpath.normpath(str(block.get("path") or "."))
    return Source("" if _TEMPLATE in url else _repository(url), str(revision or ""), path)


def _repository(url: str) -> str:
    """Without the port, or the name under which a host offers SSH on port 443."""
    host, _, path = repository_id(url).partition("/")
    return re.sub(r"^(www|ssh|altssh)\.|:\d+$", "", host) + f"/{path}"
