"""Where a chart comes from, and the Secrets that open its repository."""

import asyncio
import base64
import hashlib
import json
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

from kubebus_engine import InputError, Manifest, SourceError, dig, key_of, load_yaml
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.fetch.artifacts import Artifact
from kubebus_helm_template.clusters.naming import digest
from kubebus_helm_template.fields.charts import HelmChart
from kubebus_helm_template.fields.common import SecretRef
from kubebus_helm_template.inputs.documents import secret_data
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import SECRET
from kubebus_helm_template.wanted import artifacts
from kubebus_helm_template.wanted.downloads import Downloads

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


@dataclass(frozen=True)
class ChartFolder:
    """`digest` covers only the folder, so a commit elsewhere in the repository upgrades nothing."""

    artifact: Artifact
    path: Path
    name: str
    version: str
    digest: str


async def flux_chart(scope: Scope, source: tuple[str, str, str, str], downloads: Downloads, path: str) -> ChartFolder:
    kind, namespace, name, below = source
    found = await artifacts.find_source(scope, kind, name, namespace) or {}
    artifact = await artifacts.flux_artifact(scope, found, downloads, path)

    def read() -> ChartFolder:
        folder = path_inside(artifact.folder, below or ".")
        if not (file := folder / "Chart.yaml").is_file():
            raise SourceError(f"{key_of(found)} has no {Path(below, file.name)}")
        described = load_yaml(decode_text(file.read_bytes(), file.name), file.name)
        chart, version = (str(dig(described, part, default="")) for part in ("name", "version"))
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        hashes = [
            (each.relative_to(folder).as_posix(), hashlib.sha256(each.read_bytes()).hexdigest()) for each in files
        ]
        return ChartFolder(artifact, folder, chart, version.removeprefix("v"), digest(hashes).hex())

    with artifacts.reading(scope, path):
        return await asyncio.to_thread(read)


async def read_access(scope: Scope, chart: HelmChart, url: str, path: str) -> Access:
    config, place = chart.registry_credentials_config, f"{path}.registryCredentialsConfig"
    username = password = ""
    ca = keyring = b""
    if config.credentials:
        secret = await _secret(scope, config.credentials, f"{place}.credentials")
        try:
            username, password = login_for(secret, url, await scope.word(config.key, f"{place}.key"))
        except LookupError as error:
            raise scope.invalid(f"{place}.credentials", f"{key_of(secret)} {error}") from None
        scope.keep_secret(password, base64.b64encode(f"{username}:{password}".encode()).decode())
    if config.ca:
        ca = await _value(scope, config.ca, "ca.crt", f"{place}.ca")
    if chart.provenance_verification:
        place = f"{path}.provenanceVerification"
        if url.startswith("oci:"):
            raise scope.invalid(place, "works only with http and https repositories")
        keyring = await _value(scope, chart.provenance_verification.keyring_secret_ref, "keyring.gpg", place)
    switches = config.insecure_skip_tls_verify, config.plain_http, chart.options.pass_credentials_all
    return Access(username, password, ca, keyring, *switches)


def login_for(secret: Manifest, url: str, key: str = "") -> tuple[str, str]:
    """Only a name and a password are taken, because a Docker config can also name programs to run."""
    data = secret_data(secret)
    if not key and secret.get("type") != "kubernetes.io/dockerconfigjson" and data.keys() & {"username", "password"}:
        if not (data.get("username") and data.get("password")):
            raise LookupError("must have both a username and a password")
        return _text(data["username"], "username").strip(), _text(data["password"], "password").rstrip("\r\n")
    key = key or (next(iter(data)) if len(data) == 1 else ".dockerconfigjson")
    if key not in data:
        raise LookupError(f"has neither a username and a password, nor the key {key}")
    try:
        for server, entry in dig(json.loads(_text(data[key], key)), "auths", default={}).items():
            if _host(server) == _host(url):
                username, _, password = _text(base64.b64decode(entry.get("auth", "")), key).partition(":")
                username, password = entry.get("username") or username, entry.get("password") or password
                if username and password:
                    return str(username), str(password)
    except (ValueError, AttributeError, TypeError):
        raise LookupError(f"does not hold a Docker config in the key {key}") from None
    raise LookupError(f"has no user and password for {_host(url)}")


def _text(value: bytes, key: str) -> str:
    try:
        return decode_text(value, key)
    except InputError:
        raise LookupError(f"has no UTF-8 text in the key {key}") from None


def _host(address: str) -> str:
    host = urllib.parse.urlsplit(address if "//" in address else f"//{address}").netloc.lower()
    return _DOCKER_HUB[0] if host in _DOCKER_HUB else host


async def _secret(scope: Scope, reference: SecretRef, path: str) -> Manifest:
    name = await scope.word(reference.name, f"{path}.name")
    return await scope.require(SECRET, name, await scope.word(reference.namespace, f"{path}.namespace"))


async def _value(scope: Scope, reference: SecretRef, key: str, path: str) -> bytes:
    secret = await _secret(scope, reference, path)
    if not (value := secret_data(secret).get(key)):
        raise scope.invalid(path, f"{key_of(secret)} has no key {key}")
    return value
