"""Downloads over HTTP, within limits on time and size."""

import ssl
import urllib.parse
import urllib.request
from pathlib import Path

from kubebus_engine.client.tls import Tls
from kubebus_engine.core.errors import InputError, RepositoryUnavailable, SourceError
from kubebus_engine.sources.access import Access, authorization, split_login, without_credentials
from kubebus_engine.sources.processes import proxy_variables

MAX_DOWNLOAD_BYTES = 100 * 2**20
_SECONDS = 90


class Unauthorized(RepositoryUnavailable):
    """`challenge` is the answer's WWW-Authenticate header."""

    def __init__(self, message: str, challenge: str) -> None:
        super().__init__(message, 401)
        self.challenge = challenge


async def download(
    url: str,
    file: Path,
    access: Access = Access(),
    *,
    max_bytes: int = MAX_DOWNLOAD_BYTES,
    etag: str = "",
    accept: str = "",
) -> str | None:
    """Returns the answer's ETag. If the server still has the given `etag`, nothing is written and None is returned."""
    url, access = split_login(url, access)
    shown = url.partition("?")[0]  # a query may hold a token
    if not url.lower().startswith(("http://", "https://")):
        raise SourceError(f"{shown} is not an http or https URL")
    import aiohttp  # slow to load, and most commands download nothing

    # aiohttp drops the Authorization header on a redirect to another origin.
    offered = {"Authorization": authorization(access), "If-None-Match": etag, "Accept": accept}
    headers = {name: value for name, value in offered.items() if value}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session,
            session.get(url, headers=headers, ssl=_tls(access), proxy=_proxy(url, access)) as answer,
        ):
            if etag and answer.status == 304:
                return None
            if answer.status != 200:
                message = f"{shown} answered {answer.status} {answer.reason}"
                if answer.status == 401:
                    raise Unauthorized(message, answer.headers.get("WWW-Authenticate", ""))
                raise RepositoryUnavailable(message, answer.status)
            with file.open("wb") as stream:
                async for chunk in answer.content.iter_any():
                    if max(answer.content_length or 0, stream.tell() + len(chunk)) > max_bytes:
                        raise SourceError(f"{shown} is larger than the limit of {max_bytes // 2**20} MiB")
                    stream.write(chunk)
            return answer.headers.get("ETag", "")
    except TimeoutError:
        raise RepositoryUnavailable(f"{shown} did not answer within {_SECONDS} s") from None
    except (aiohttp.ClientError, OSError, ValueError, InputError) as error:
        cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error).replace(url, shown)
        raise RepositoryUnavailable(f"cannot get {shown}: {without_credentials(cause, access)}") from None


def _tls(access: Access) -> ssl.SSLContext | bool:
    if not (access.ca or access.client_cert):
        return not access.insecure
    return Tls(access.ca, access.insecure, "", access.client_cert.encode(), access.client_key.encode()).ssl_context()


def _proxy(url: str, access: Access) -> str | None:
    """aiohttp's own `trust_env` would also send the passwords in the worker's .netrc."""
    parts = urllib.parse.urlsplit(url)
    proxies = {name.lower().removesuffix("_proxy"): value for name, value in proxy_variables(access).items()}
    is_local = not access.proxy and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if is_local or urllib.request.proxy_bypass_environment(parts.netloc, proxies):  # type: ignore[attr-defined]
        return None
    proxy = proxies.get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None
