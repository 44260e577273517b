"""Downloads the layers of an artifact in an OCI registry."""

import json
import re
import urllib.parse
import urllib.request
from pathlib import Path

from kubebus_engine.core.errors import SourceError
from kubebus_engine.core.objects import dig
from kubebus_engine.sources.access import Access, split_login
from kubebus_engine.sources.fetch.archives import verify_digest
from kubebus_engine.sources.fetch.downloads import MAX_DOWNLOAD_BYTES, Unauthorized, download

_REFERENCE = re.compile(
    r"oci://(?P<host>[^/]+)/(?P<name>[\w./-]+)(:(?P<tag>[\w.-]+))?(@(?P<digest>\w+:\w+))?", re.ASCII
)
_MANIFEST_TYPES = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
_MAX_JSON_BYTES = 4 * 2**20


async def pull_layers(url: str, folder: Path, access: Access = Access()) -> list[Path]:
    """Saves each layer of `oci://host/name[:tag][@digest]` in `folder`, checked against its digest."""
    url, access = split_login(url, access)
    if (reference := _REFERENCE.fullmatch(url)) is None:
        raise SourceError(f"{url} must be written as oci://host/name:tag")
    host = "registry-1.docker.io" if reference["host"] == "docker.io" else reference["host"]
    base = f"{'http' if access.plain_http else 'https'}://{host}/v2/{reference['name']}"
    address, file = f"{base}/manifests/{reference['digest'] or reference['tag'] or 'latest'}", folder / "manifest"
    try:
        await download(address, file, access, max_bytes=_MAX_JSON_BYTES, accept=_MANIFEST_TYPES)
    except Unauthorized as refusal:
        access = await _with_token(refusal, access, folder / "token")
        await download(address, file, access, max_bytes=_MAX_JSON_BYTES, accept=_MANIFEST_TYPES)
    if reference["digest"]:
        verify_digest(file, reference["digest"])
    if not (digests := [str(dig(each, "digest")) for each in dig(_json_in(file), "layers", default=())]):
        raise SourceError(f"{url} has no layers")
    layers, bytes_left = [], MAX_DOWNLOAD_BYTES
    for index, digest in enumerate(digests):
        layers.append(layer := folder / f"layer-{index}")
        await download(f"{base}/blobs/{urllib.parse.quote(digest, safe=':')}", layer, access, max_bytes=bytes_left)
        verify_digest(layer, digest)
        bytes_left -= layer.stat().st_size
    return layers


async def _with_token(refusal: Unauthorized, access: Access, file: Path) -> Access:
    """Most registries want a token even from an anonymous client. The refusal says where to get one."""
    scheme, _, rest = refusal.challenge.partition(" ")
    asked = urllib.request.parse_keqv_list(urllib.request.parse_http_list(rest)) if scheme.lower() == "bearer" else {}
    if not (realm := asked.get("realm", "")).startswith(("https://", "http://") if access.plain_http else "https://"):
        raise refusal
    query = urllib.parse.urlencode({name: text for name, text in asked.items() if name in ("service", "scope")})
    await download(f"{realm}?{query}", file, access, max_bytes=_MAX_JSON_BYTES)
    answer = _json_in(file)
    return access._replace(
        username="", password="", bearer_token=str(dig(answer, "token") or dig(answer, "access_token"))
    )


def _json_in(file: Path) -> object:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise SourceError("the registry's answer is not JSON") from None
