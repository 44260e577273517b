"""Downloads each chart version once, however many want it."""

import asyncio
import hashlib
import json
import os
import sys
import urllib.parse
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from kubebus_engine.core.errors import NoSuchChart, RepositoryUnavailable, RunFailed, SourceError
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.core.versions import highest, is_range
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.manifests.yaml_load import MAX_BYTES, load_yaml
from kubebus_engine.sources.access import Access, basic_login, split_login, without_credentials
from kubebus_engine.sources.fetch.archives import MAX_UNPACKED_BYTES
from kubebus_engine.sources.fetch.chart_index import Index, read_index
from kubebus_engine.sources.fetch.disk_cache import DiskCache, Kept
from kubebus_engine.sources.fetch.downloads import download
from kubebus_engine.sources.processes import clean_environment, proxy_variables, scratch
from kubebus_engine.sources.sharing import Recent, SharedWork, SlowWork

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
# A run is short, and by default spends a fifth of its CPU on collecting garbage. The limit is a soft one.
_GO_RUNTIME = {"GOGC": "400", "GOMEMLIMIT": "384MiB"}
_INDEXED_VERSIONS = 150_000  # about 40 MiB
# Runs helm with these arguments, in this folder, with these extra variables. Returns the file that holds its output.
RunHelm = Callable[[Sequence[str], Path, Mapping[str, str]], Awaitable[Path]]


class ChartRef(NamedTuple):
    url: str
    name: str
    version: str
    access: Access = Access()

    @property
    def is_oci(self) -> bool:
        return self.url.startswith("oci:")


class _KnownIndex(NamedTuple):
    charts: Index
    etag: str
    digest: bytes


def helm_environment(folder: Path) -> dict[str, str]:
    """Keeps helm's configuration, plugins and caches within `folder`."""
    private = {
        "KUBECONFIG": "kubeconfig",
        "KUBECACHEDIR": "kube-cache",
        "HELM_CACHE_HOME": "cache",
        "HELM_CONFIG_HOME": "",
        "HELM_DATA_HOME": "",
        "HELM_REGISTRY_CONFIG": "registry.json",
    }
    return _GO_RUNTIME | clean_environment(folder) | {name: str(folder / path) for name, path in private.items()}


class ChartCache:
    """`as_user` fetches with the user's own helm logins, where a chart has none."""

    def __init__(
        self, run_helm: RunHelm, max_mib: int, *, patience: float | None = None, as_user: bool = False
    ) -> None:
        self._run_helm, self._as_user = run_helm, as_user
        self._slow = SlowWork(patience)
        self._files: DiskCache[ChartRef] = DiskCache(max_mib)
        self._indexes: LRUCache[tuple[str, Access], _KnownIndex] = LRUCache(_INDEXED_VERSIONS, _size_of)
        self._resolved: Recent[str] = Recent()
        self._shared = SharedWork()

    async def resolve(self, chart: ChartRef, max_age: float = 0) -> str:
        """An exact version as it is, and for a range its highest match."""
        if not is_range(chart.version):
            return chart.version

        async def ask() -> str:
            return await self._slow.run(chart, lambda: self._highest(self._with_login(chart)), _server(chart.url))

        try:
            return await self._resolved.get(chart, max_age, ask)
        except SourceError as error:
            raise _failure(chart, error) from None

    async def place(self, chart: ChartRef, folder: Path, *, again: bool = False) -> Path:
        """Links the archive into `folder`, where it lasts even if the cache drops it. `again` passes the cache by."""
        if again:
            url, _, _, access = self._with_login(chart)
            self._indexes.pop((url, access), None)
        kept = None if again else self._files.get(chart)
        kept = kept or await self._slow.run(("archive", chart), lambda: self._download(chart), _server(chart.url))
        os.link(kept.path, folder / "chart.tgz")
        return folder / "chart.tgz"

    async def values_at(self, url: str) -> bytes:
        async def fetch() -> bytes:
            with scratch() as folder:
                await download(url, folder / "values", max_bytes=MAX_BYTES)
                return (folder / "values").read_bytes()

        return await self._slow.run(url, fetch, _server(url))

    def _with_login(self, chart: ChartRef) -> ChartRef:
        """With its login in `access`, and none in the URL."""
        chart = _without_login(chart)
        if self._as_user and not chart.access.username and (file := _user_file("REPOSITORY", "repositories.yaml")):
            for each in maps_in(dig(load_yaml(read_text(file, str(file)), str(file)), "repositories")):
                if str(each.get("url")).rstrip("/") == chart.url.rstrip("/") and each.get("username"):
                    access = chart.access._replace(username=str(each["username"]), password=str(each.get("password")))
                    return chart._replace(access=access)
        return chart

    async def _download(self, chart: ChartRef) -> Kept:
        """No failure is kept, so a new version is found at once."""
        try:
            with scratch() as folder:
                (pulled := folder / "pulled").mkdir()
                await (self._pull_tag if chart.is_oci else self._pull_entry)(self._with_login(chart), folder, pulled)
                archives = [each for each in pulled.iterdir() if each.suffix != ".prov"]
                if len(archives) != 1:
                    raise RunFailed("helm did not leave one archive")
                kept = Kept(archives[0])
                return self._files.put(chart, kept, kept.path.stat().st_size)
        except SourceError as error:
            raise _failure(chart, error) from None

    async def _pull_tag(self, chart: ChartRef, folder: Path, pulled: Path) -> None:
        """helm takes `v1.2.3` and `1.2.3` for one version, but a registry has only one of the tags."""
        other = chart.version[1:] if chart.version.startswith("v") else f"v{chart.version}"
        try:
            await self._helm(["pull", f"--destination={pulled}"], chart, folder)
        except RunFailed as first:
            if "not found" not in str(first):
                raise
            try:
                await self._helm(["pull", f"--destination={pulled}"], chart._replace(version=other), folder)
            except RunFailed:
                raise first from None

    async def _pull_entry(self, chart: ChartRef, folder: Path, pulled: Path) -> None:
        known = self._indexes.get((chart.url, chart.access))
        if known and chart.version in known.charts.get(chart.name, ()):
            try:
                await self._pull_listed(chart, known.charts, folder, pulled)
                return
            except RunFailed:
                if (await self._index(chart)) is known.charts:  # otherwise the archive may have moved
                    raise
        await self._pull_listed(chart, await self._index(chart), folder, pulled)

    async def _pull_listed(self, chart: ChartRef, index: Index, folder: Path, pulled: Path) -> None:
        """helm is given an index of one entry, because it needs 15 times an index's size to read it."""
        version, access = _listed_version(chart, index), chart.access
        entry = {"apiVersion": "v2", "name": chart.name, "version": version, "urls": [index[chart.name][version]]}
        repository = {
            "name": "source",
            "url": chart.url,
            "username": access.username,
            "password": access.password,
            "insecure_skip_tls_verify": access.insecure,
            "pass_credentials_all": access.pass_credentials,
        }
        (cache := folder / "cache" / "repository").mkdir(parents=True, exist_ok=True)
        (cache / "source-index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": {chart.name: [entry]}}))
        (folder / "repositories.yaml").write_text(dump_json_as_yaml({"repositories": [repository]}), encoding="utf-8")
        await self._helm(["pull", f"--destination={pulled}"], chart._replace(version=version), folder)

    async def _highest(self, chart: ChartRef) -> str:
        if not chart.is_oci:
            return _listed_version(chart, await self._index(chart))
        with scratch() as folder:
            described = await self._helm(["show", "chart"], chart, folder)
            return str(dig(load_yaml(read_text(described, "Chart.yaml")), "version"))

    async def _index(self, chart: ChartRef) -> Index:
        """Asks the repository each time, but reads the index again only if it has changed."""
        key = (chart.url, chart.access)

        async def fetch() -> Index:
            known, parts = self._indexes.get(key), urllib.parse.urlsplit(chart.url)
            url = parts._replace(path=f"{parts.path.rstrip('/')}/index.yaml").geturl()
            with scratch() as folder:
                file = folder / "index.yaml"
                etag = await download(
                    url, file, chart.access, max_bytes=MAX_UNPACKED_BYTES, etag=known.etag if known else ""
                )
                if known is None or etag is not None:
                    known = await asyncio.to_thread(_read_if_changed, file, etag or "", known)
            self._indexes[key] = known
            return known.charts

        return await self._shared.run(key, fetch)

    async def _helm(self, command: list[str], chart: ChartRef, folder: Path) -> Path:
        """Credentials go into files, where no process list shows them."""
        access = chart.access
        flags = [f"--version={chart.version}", *["--verify"] * bool(access.keyring)]
        flags += ["--insecure-skip-tls-verify"] * access.insecure + ["--plain-http"] * access.plain_http
        files = {"ca-file": access.ca, "keyring": access.keyring}
        files |= {"cert-file": access.client_cert.encode(), "key-file": access.client_key.encode()}
        for flag, content in files.items():
            if content:
                (folder / flag).write_bytes(content)
                flags.append(f"--{flag}={folder / flag}")
        (folder / "registry.json").write_text(json.dumps(_registry_config(chart)))
        reference = f"{chart.url.rstrip('/') if chart.is_oci else 'source'}/{chart.name}"
        env = proxy_variables(access)
        if self._as_user and chart.is_oci and not access.username:  # helm also asks Docker's config and its helpers
            env |= {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
            env["HELM_REGISTRY_CONFIG"] = str(_user_file("REGISTRY", "registry/config.json") or folder / "none.json")
        return await self._run_helm([*command, *flags, "--", reference], folder, env)


def _user_file(variable: str, name: str) -> Path | None:
    """Where the user's own helm keeps it."""
    usual = Path.home() / ("Library/Preferences" if sys.platform == "darwin" else ".config")
    home = os.environ.get("HELM_CONFIG_HOME") or Path(os.environ.get("XDG_CONFIG_HOME") or usual, "helm")
    file = Path(os.environ.get(f"HELM_{variable}_CONFIG") or Path(home, name))
    return file.absolute() if file.is_file() else None


def _server(url: str) -> str:
    return urllib.parse.urlsplit(url).netloc.rpartition("@")[2]


def _size_of(known: _KnownIndex) -> int:
    return min(_INDEXED_VERSIONS, 100 + sum(map(len, known.charts.values())))


def _read_if_changed(file: Path, etag: str, known: _KnownIndex | None) -> _KnownIndex:
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").digest()
    return _KnownIndex(known.charts if known and known.digest == digest else read_index(file), etag, digest)


def _listed_version(chart: ChartRef, index: Index) -> str:
    if chart.name not in index:
        raise NoSuchChart("the repository has no chart of that name")
    if version := chart.version if chart.version in index[chart.name] else highest(chart.version, index[chart.name]):
        return version
    raise NoSuchChart("no chart version found that matches")


def _without_login(chart: ChartRef) -> ChartRef:
    url, access = split_login(chart.url, chart.access)
    return chart._replace(url=url, access=access)


def _failure(chart: ChartRef, error: SourceError) -> SourceError:
    url, name, version, access = _without_login(chart)
    kind: type[SourceError] = NoSuchChart if isinstance(error, NoSuchChart) else SourceError
    if isinstance(error, RunFailed | RepositoryUnavailable):
        kind = RepositoryUnavailable
    return kind(f"cannot get {name} {version} from {url}: {without_credentials(str(error), access)}")


def _registry_config(chart: ChartRef) -> Manifest:
    host = urllib.parse.urlsplit(chart.url).netloc
    hosts = [host, "https://index.docker.io/v1/"] if host in _DOCKER_HUB else [host]
    return {"auths": {each: {"auth": basic_login(chart.access)} for each in hosts if chart.access.username}}
