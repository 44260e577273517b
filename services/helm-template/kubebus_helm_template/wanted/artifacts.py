"""Finds the files that a reference names: in a Flux source, at a URL, or in an archive that the cluster stores."""

import base64
import contextlib
from collections.abc import Iterator

from kubebus_engine import InputError, Manifest, SourceError, UnknownKind, dig, key_of
from kubebus_engine.core.errors import RepositoryUnavailable
from kubebus_engine.core.urls import without_login
from kubebus_engine.manifests.files import decode_text
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.artifacts import Artifact
from kubebus_helm_template.fields.manifests import ManifestRef, RemoteUrl
from kubebus_helm_template.inputs import fields
from kubebus_helm_template.inputs.documents import require_profile_type, secret_data
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import SECRET
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_runtime import Condition, Halt, Kind, Waiting

_FLUX_API = "source.toolkit.fluxcd.io/v1"
_ARCHIVE_KEY = "kustomize.tar.gz"


@contextlib.contextmanager
def reading(scope: Scope, path: str) -> Iterator[None]:
    """A server that is down is asked again. Anything else needs an edit."""
    try:
        yield
    except RepositoryUnavailable as error:
        raise Halt(Condition.failed("SourceUnavailable", f"{path}: {scope.redact(str(error))}")) from None
    except (SourceError, InputError) as error:
        raise scope.invalid(path, str(error), "InvalidSource") from None


async def find_source(scope: Scope, kind: str, name: str, namespace: str, *, optional: bool = False) -> Manifest | None:
    api_version = _FLUX_API if kind in fields.FLUX_KINDS else "v1"
    try:
        return await scope.fetch(Kind(api_version, kind), name, namespace, optional=optional)
    except UnknownKind:
        raise Waiting("ReferenceMissing", f"{kind} {name} does not exist: the cluster has no {_FLUX_API}") from None


async def source_of(scope: Scope, entry: ManifestRef, path: str) -> Manifest | None:
    name = await scope.place(entry.name, f"{path}.name")
    namespace = await scope.place(entry.namespace, f"{path}.namespace")
    return await find_source(scope, entry.kind, name, namespace, optional=entry.optional)


async def flux_artifact(scope: Scope, source: Manifest, downloads: Downloads, path: str) -> Artifact:
    url, digest = (str(dig(source, "status", "artifact", field, default="")) for field in ("url", "digest"))
    if not url:
        raise Waiting("SourceNotReady", f"{path}: {key_of(source)} has no artifact yet")
    try:
        return await downloads.flux_artifact(url, digest)
    except SourceError as error:
        # A bad download may be a passing fault of the server, and nothing would tell us that it has passed.
        raise Halt(Condition.failed("SourceUnavailable", f"{path} ({key_of(source)}): {error}")) from None


async def stored_artifact(scope: Scope, source: Manifest, downloads: Downloads, path: str) -> Artifact:
    place = f"{path} ({key_of(source)})"
    if source["kind"] == "Secret":
        require_profile_type(scope, source, path)
        archive = secret_data(source).get(_ARCHIVE_KEY)
    else:
        archive = base64.b64decode(dig(source, "binaryData", _ARCHIVE_KEY, default=""))
    if not archive:
        raise scope.invalid(place, f"has no key {_ARCHIVE_KEY}")
    with reading(scope, place):
        return await downloads.sources.artifacts.stored_archive(archive)


async def remote_artifact(
    scope: Scope, remote: RemoteUrl, downloads: Downloads, path: str, *, optional: bool
) -> Artifact | None:
    """None if it is optional and the server says that there is no such thing."""
    with reading(scope, f"{path}.remoteURL.interval"):
        interval = fields.seconds(remote.interval)
    scope.refetch_after = min(interval, scope.refetch_after or interval)
    access = await _access(scope, remote, f"{path}.remoteURL.secretRef")
    try:
        return await downloads.sources.artifacts.url(remote.url, access, interval)
    except SourceError as error:
        if optional and isinstance(error, RepositoryUnavailable) and error.status == 404:
            scope.absent_references.append(shown_url(remote.url))
            return None
        raise Halt(Condition.failed("SourceUnavailable", f"{path}: {scope.redact(str(error))}")) from None


def shown_url(url: str) -> str:
    """Without a login or a query, which may hold a token."""
    return without_login(url).partition("?")[0]


async def _access(scope: Scope, remote: RemoteUrl, path: str) -> Access:
    access = Access(insecure=remote.insecure_skip_tls_verify, plain_http=remote.plain_http)
    if remote.secret_ref is None:
        return access
    name = await scope.place(remote.secret_ref.name, f"{path}.name")
    secret = await scope.require(SECRET, name, await scope.place(remote.secret_ref.namespace, f"{path}.namespace"))
    require_profile_type(scope, secret, path)
    data = secret_data(secret)
    with reading(scope, path):
        token, username, password = (
            decode_text(data.get(key, b""), f"{key_of(secret)}, key {key}").strip()
            for key in ("token", "username", "password")
        )
    access = access._replace(ca=data.get("caFile", b""))
    return access._replace(bearer_token=token) if token else access._replace(username=username, password=password)
