"""The credentials for one repository."""

import base64
import urllib.parse
from collections.abc import Callable
from typing import NamedTuple

from kubebus_engine.core.redaction import MASK


class Access(NamedTuple):
    """Part of every cache key, so content is never lent to someone who could not have fetched it."""

    username: str = ""
    password: str = ""
    ca: bytes = b""
    keyring: bytes = b""
    insecure: bool = False
    plain_http: bool = False
    pass_credentials: bool = False
    bearer_token: str = ""
    ssh_private_key: str = ""
    known_hosts: str = ""
    client_cert: str = ""
    client_key: str = ""
    proxy: str = ""
    no_proxy: str = ""
    enable_oci: bool = False
    force_basic_auth: bool = False
    submodules: bool = True

    def __repr__(self) -> str:
        return "Access(...)"


AccessFor = Callable[[str], Access]


def anonymous(_url: str) -> Access:
    return Access()


def basic_login(access: Access) -> str:
    return base64.b64encode(f"{access.username}:{access.password}".encode()).decode()


def authorization(access: Access) -> str:
    """The value of the HTTP header, or nothing."""
    if access.username or access.password:
        return f"Basic {basic_login(access)}"
    return f"Bearer {access.bearer_token.strip()}" if access.bearer_token else ""


def without_credentials(text: str, access: Access) -> str:
    proxy_login = access.proxy.rpartition("@")[0].rpartition("//")[2]
    for secret in (authorization(access).partition(" ")[2], access.password, access.bearer_token, proxy_login):
        text = text.replace(secret, MASK) if secret else text
    return text


def split_login(url: str, access: Access) -> tuple[str, Access]:
    """Moves a `user:password@` out of an HTTP URL, so that it reaches no argument or message."""
    scheme, _, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    if not login or scheme.lower() not in ("http", "https", "oci"):
        return url, access
    if not authorization(access):
        username, _, password = login.partition(":")
        access = access._replace(username=urllib.parse.unquote(username), password=urllib.parse.unquote(password))
    return f"{scheme}://{host}{slash}{path}", access
