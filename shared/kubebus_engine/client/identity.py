"""Turns a kubeconfig's context into what is sent: the server's address, TLS settings and headers."""

import base64
import binascii
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote, urlsplit

from kubebus_engine.client.kubeconfig import ClusterConfig, Context, UserConfig
from kubebus_engine.client.oidc import OidcLogin
from kubebus_engine.client.options import ConnectionOptions
from kubebus_engine.client.plugins import IssuedCredential
from kubebus_engine.client.proxies import proxy_for
from kubebus_engine.client.session import Route
from kubebus_engine.client.tls import Tls
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.urls import without_login
from kubebus_engine.manifests.files import decode_text

ReadFile = Callable[[str], bytes]
Headers = tuple[tuple[str, str], ...]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_PLAIN_IN_HEADER_NAMES = "!#$&'*+^`|"


@dataclass(frozen=True, slots=True)
class Identity:
    route: Route
    headers: Headers = field(repr=False)

    def __post_init__(self) -> None:
        for name, value in self.headers:
            if _CONTROL_CHARACTER.search(value):
                raise InputError(f"the value for the header {name} has a line break or another control character")

    @property
    def lacks_token(self) -> bool:
        """Whether there is no token or password, though one could be sent safely."""
        return self.route.server.startswith("https:") and "Authorization" not in dict(self.headers)

    def with_credential(self, issued: IssuedCredential) -> "Identity":
        tls = self.route.tls
        if issued.certificate:
            tls = replace(tls, certificate=issued.certificate, key=issued.key)
        bearer = (("Authorization", f"Bearer {issued.token}"),) if issued.token else ()
        return Identity(replace(self.route, tls=tls), self.headers + bearer)


def static_identity(context: Context, options: ConnectionOptions, read: ReadFile) -> Identity:
    """All but what a plugin or a provider issues."""
    cluster, user = context.cluster, context.user
    server, login = _server(cluster.server)
    headers, tls = _impersonation(user, options), Tls()
    if cluster.disable_compression:
        headers += (("Accept-Encoding", "identity"),)
    # As in kubectl, a user's credentials are never sent over plain HTTP.
    if server.startswith("https:"):
        tls = _tls(cluster, user, read)
        login = login or _authorization(user, read)
    if login:
        headers += (("Authorization", login),)
    return Identity(Route(server, proxy_for(server, cluster.proxy_url, os.environ), tls), headers)


def oidc_login(user: UserConfig, read: ReadFile) -> OidcLogin:
    assert user.auth_provider
    if (name := user.auth_provider.name) != "oidc":
        raise InputError(f"kubectl no longer has the auth-provider {name!r}; use its credential plugin (exec)")
    config, field = user.auth_provider.config, "idp-certificate-authority"
    return OidcLogin(config, _pem(field, config.get(field) or "", config.get(f"{field}-data") or "", read))


def _server(address: str) -> tuple[str, str]:
    """The URL that paths are added to, and the Authorization header for a user name and password inside it."""
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError
    except ValueError:
        raise InputError("the cluster's server is not an http:// or https:// URL") from None
    login = _basic(unquote(url.username), unquote(url.password or "")) if url.username else ""
    return without_login(f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"), login


def _tls(cluster: ClusterConfig, user: UserConfig, read: ReadFile) -> Tls:
    authority = _pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data, read)
    if authority and cluster.insecure_skip_tls_verify:
        raise InputError("the cluster has both a certificate authority and insecure-skip-tls-verify; remove one")
    certificate = _pem("client-certificate", user.client_certificate, user.client_certificate_data, read)
    key = _pem("client-key", user.client_key, user.client_key_data, read) if certificate else b""
    if certificate and not key:
        raise InputError("the user has a client certificate, but no client-key")
    return Tls(authority, cluster.insecure_skip_tls_verify, cluster.tls_server_name, certificate, key)


def _pem(name: str, path: str, data: str, read: ReadFile) -> bytes:
    if path and data:
        raise InputError(f"both {name} and {name}-data are set; remove one")
    if path:
        if not (content := read(path)):
            raise InputError(f"the {name} {path} is empty")
        return content
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except (binascii.Error, ValueError):
        raise InputError(f"{name}-data is not base64") from None


def _authorization(user: UserConfig, read: ReadFile) -> str:
    if user.exec and user.auth_provider:
        raise InputError("the user has both exec and auth-provider; remove one")
    if (user.token or user.token_file) and (user.username or user.password):
        raise InputError("the user has both a token and a username or password; remove one")
    token = user.token.strip()
    if user.token_file:  # it beats `token`, which is the fallback
        try:
            token = decode_text(read(user.token_file), "the token file").strip() or token
        except OSError:
            if not token:
                raise
        if not token:
            raise InputError(f"the token file {user.token_file} is empty")
    if token:
        return f"Bearer {token}"
    return _basic(user.username, user.password) if user.username else ""


def _basic(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"


def _impersonation(user: UserConfig, options: ConnectionOptions) -> Headers:
    """Each flag replaces its own field of the kubeconfig, and leaves the others."""
    name, uid = options.as_user or user.as_user, options.as_uid or user.as_uid
    headers = [("Impersonate-Uid", uid)] if uid else []
    headers += [("Impersonate-Group", group) for group in options.as_groups or user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe=_PLAIN_IN_HEADER_NAMES)}", value) for value in values]
    if headers and not name:
        raise InputError("groups, a UID or extra fields can be impersonated only with a user; add --as")
    return (("Impersonate-User", name), *headers) if name else ()
