"""Downloads each chart version once, however many clusters want it."""

import asyncio
import json
import os
from collections import OrderedDict
from pathlib import Path

from kubebus_engine import RunFailed, dump_json_as_yaml, scratch, workspace
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.helm.helm import Helm
from kubebus_helm_template.inputs.repository import Source, registry_config

_DOWNLOAD_SECONDS = 90


class Charts:
    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._files: OrderedDict[Source, Path] = OrderedDict()
        self._downloads: dict[Source, asyncio.Task[str | None]] = {}

    async def place(self, source: Source, folder: Path) -> Path:
        """Links the archive into `folder`, where it lasts even if the cache drops it."""
        while source not in self._files:
            if source not in self._downloads:
                self._downloads[source] = asyncio.create_task(self._download(source))
            if problem := await asyncio.shield(self._downloads[source]):
                raise RunFailed(f"cannot get {source.name} {source.version} from {source.url}: {problem}")
        self._files.move_to_end(source)
        os.link(self._files[source], folder / "chart.tgz")
        self._trim()
        return folder / "chart.tgz"

    async def _download(self, source: Source) -> str | None:
        """Returns what went wrong. Neither a failure nor an index is kept, so a new version is found at once."""
        try:
            with scratch() as folder:
                archive = await self._pull(source, folder)
                self._files[source] = archive.rename(workspace() / f"{digest(source).hex()}.tgz")
        except RunFailed as error:
            return str(error)
        finally:
            del self._downloads[source]
        return None

    async def _pull(self, source: Source, folder: Path) -> Path:
        # Credentials go into helm's own files, where no process list shows them.
        access, destination = source.access, folder / "pulled"
        destination.mkdir()
        flags = [f"--version={source.version}", f"--destination={destination}"]
        if access.ca:
            (folder / "ca.crt").write_bytes(access.ca)
            flags.append(f"--ca-file={folder / 'ca.crt'}")
        if access.keyring:
            (folder / "keyring.gpg").write_bytes(access.keyring)
            flags += ["--verify", f"--keyring={folder / 'keyring.gpg'}"]
        flags += ["--insecure-skip-tls-verify"] * access.insecure + ["--plain-http"] * access.plain_http
        if source.is_oci:
            (folder / "registry.json").write_text(json.dumps(registry_config(source)))
            reference = f"{source.url}/{source.name}"
        else:
            await self._fetch_index(source, folder)
            reference = f"source/{source.name}"
        await self._helm.run(["pull", *flags, "--", reference], folder, _DOWNLOAD_SECONDS)
        archives = [each for each in destination.iterdir() if each.suffix != ".prov"]
        if len(archives) != 1:
            raise RunFailed("helm did not leave one archive")
        return archives[0]

    async def _fetch_index(self, source: Source, folder: Path) -> None:
        access = source.access
        entry = {
            "name": "source",
            "url": source.url,
            "username": access.username,
            "password": access.password,
            "caFile": str(folder / "ca.crt") if access.ca else "",
            "insecure_skip_tls_verify": access.insecure,
            "pass_credentials_all": access.pass_credentials,
        }
        (folder / "repositories.yaml").write_text(dump_json_as_yaml({"repositories": [entry]}), encoding="utf-8")
        try:
            await self._helm.run(["repo", "update"], folder, _DOWNLOAD_SECONDS)
        except RunFailed as error:
            # helm gives the cause on its standard output, indented.
            said = (folder / "stdout").read_text(errors="replace") if (folder / "stdout").exists() else ""
            causes = [line.strip() for line in said.splitlines() if line.startswith("\t")]
            raise RunFailed(" ".join(causes) or str(error)) from None

    def _trim(self) -> None:
        excess = sum(each.stat().st_size for each in self._files.values()) - self._helm.settings.chart_cache_mib * 2**20
        while excess > 0 and len(self._files) > 1:
            _, oldest = self._files.popitem(last=False)
            excess -= oldest.stat().st_size
            oldest.unlink()
