"""Where the API server is and how to prove who we are: found as kubectl finds it, and kept up to date.

The modules that read a kubeconfig are slow to import, so they are loaded only when a connection is made.
"""

import asyncio
import base64
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kubebus_engine.client.options import ConnectionOptions, Kubeconfig
from kubebus_engine.client.session import in_cluster_server
from kubebus_engine.core.errors import ConnectionFailed, InputError
from kubebus_engine.core.objects import Manifest

if TYPE_CHECKING:
    from kubebus_engine.client.identity import Identity
    from kubebus_engine.client.kubeconfig import Context
    from kubebus_engine.client.plugins import IssuedCredential

CHECK_FILES_SECONDS = 1.0
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_DEFAULT_KUBECONFIG = "~/.kube/config"

_log = logging.getLogger("kubebus_engine")


class Credentials:
    """Follows rotated tokens and certificates, but never moves to another context or server once it has started."""

    def __init__(self, options: ConnectionOptions) -> None:
        self._options = options
        self._paths = _locate(options.kubeconfig)
        self._files = _Files()
        self._lock = asyncio.Lock()
        self._context: Context | None = None
        self._static: Identity | None = None
        self._issuer: Callable[[], Awaitable[IssuedCredential]] | None = None
        self._identity: Identity | None = None
        self._expires = 0.0
        self._check_files_at = 0.0
        self._failure: tuple[float, ConnectionFailed] | None = None

    @property
    def server(self) -> str:
        return self._static.route.server if self._static else ""

    @property
    def address(self) -> Manifest:
        if self._static is None:
            return {}
        route = self._static.route
        return {
            "server": route.server,
            "proxy-url": route.proxy,
            "certificate-authority-data": base64.b64encode(route.tls.authority).decode(),
            "insecure-skip-tls-verify": route.tls.insecure,
            "tls-server-name": route.tls.server_name,
        }

    @property
    def context(self) -> "Context":
        """The kubeconfig's context, once `current` has read it."""
        assert self._context
        return self._context

    @property
    def namespace(self) -> str:
        return self._context.namespace if self._context else "default"

    async def current(self) -> "Identity":
        asked = time.monotonic()
        if self._identity and asked < self._check_files_at and time.time() < self._expires:
            return self._identity
        async with self._lock:
            # Requests that queued behind a failing plugin share its failure, and do not each run it again.
            if self._failure and self._failure[0] > asked:
                raise ConnectionFailed(str(self._failure[1]))
            try:
                return await self._refresh()
            except ConnectionFailed as error:
                self._failure = time.monotonic(), error
                raise

    def reject(self, identity: "Identity") -> None:
        """The server refused these credentials, so the files are checked and a plugin is asked again."""
        if identity is self._identity:
            self._identity = None

    async def _refresh(self) -> "Identity":
        try:
            if self._static is None:
                self._load()
            elif self._files.changed():
                self._reload()
            assert self._static
            if self._identity is None or time.time() >= self._expires:
                issued = await self._issuer() if self._issuer else None
                self._identity = self._static.with_credential(issued) if issued else self._static
                self._expires = issued.expires if issued else float("inf")
        except (InputError, OSError) as error:
            raise ConnectionFailed(self._explain(error)) from None
        self._check_files_at = time.monotonic() + CHECK_FILES_SECONDS
        return self._identity

    def _reload(self) -> None:
        try:
            self._load()
        except (InputError, OSError) as error:
            # A rotation may be half done, with the certificate written and the key not yet.
            _log.warning("%s; keeping the credentials from before it changed", self._explain(error))

    def _load(self) -> None:
        from kubebus_engine.client.identity import oidc_login, static_identity
        from kubebus_engine.client.plugins import run_plugin

        context = self._read_context()
        static = static_identity(context, self._options, self._files.read)
        if self._static and static.route.server != self.server:
            raise InputError(f"it now names the server {static.route.server}, which takes a restart")
        if (static, context) == (self._static, self._context):
            return
        if not self._static or static.route.tls != self._static.route.tls:
            static.route.tls.ssl_context()  # raises for a certificate that cannot be used
        self._issuer = None
        # As in kubectl, credentials in the file come before those that would have to be issued.
        if context.user.exec and static.lacks_token and not static.route.tls.certificate:
            authority, interactive = static.route.tls.authority, self._options.interactive
            self._issuer = partial(run_plugin, context.user.exec, context.cluster, authority, interactive=interactive)
        elif context.user.auth_provider and static.lacks_token:
            self._issuer = oidc_login(context.user, self._files.read).credential
        self._context, self._static, self._identity = context, static, None

    def _read_context(self) -> "Context":
        from kubebus_engine.client.kubeconfig import Source, choose_context, parse

        given, started = self._options.kubeconfig, self._context
        if started and not started.name:
            return self._service_account()
        sources = [Source(given, Path.cwd())] if isinstance(given, dict) else []
        for path in self._paths:
            with contextlib.suppress(FileNotFoundError):
                sources.append(parse(self._files.read(str(path)), path))
        if context := choose_context(sources, started.name if started else self._options.context):
            return context._replace(namespace=started.namespace) if started else context
        if not _may_use_service_account(given):
            raise InputError("it has no current-context; set one, or pass --context")
        self._paths = []
        return self._service_account()

    def _service_account(self) -> "Context":
        from kubebus_engine.client.kubeconfig import ClusterConfig, Context, UserConfig

        token, authority = _SERVICE_ACCOUNT / "token", _SERVICE_ACCOUNT / "ca.crt"
        cluster = {"server": in_cluster_server(token, authority), "certificate-authority": str(authority)}
        namespace = os.environ.get("POD_NAMESPACE") or (_SERVICE_ACCOUNT / "namespace").read_text().strip()
        user = UserConfig.model_validate({"tokenFile": str(token)})
        return Context("", ClusterConfig.model_validate(cluster), user, namespace)

    def _explain(self, error: InputError | OSError) -> str:
        if isinstance(self._options.kubeconfig, dict):
            source = "the kubeconfig"
        elif self._paths or self._options.context:
            source = f"the kubeconfig {os.pathsep.join(map(str, self._paths)) or _DEFAULT_KUBECONFIG}"
        else:
            source = "the Pod's service account"
        problem = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
        return f"cannot use {source}: {problem}"


class _Files:
    """Reads files, and can tell whether any of them has changed since."""

    def __init__(self) -> None:
        self._versions: dict[str, object] = {}
        self._pipes: dict[str, bytes] = {}

    def read(self, name: str) -> bytes:
        path = Path(name)
        if name in self._pipes:
            return self._pipes[name]
        if path.is_fifo():  # `--kubeconfig <(command)` can be read only once
            return self._pipes.setdefault(name, path.read_bytes())
        self._versions[name] = _version(name)
        return path.read_bytes()

    def changed(self) -> bool:
        before, self._versions = self._versions, {name: _version(name) for name in self._versions}
        return before != self._versions


def _version(name: str) -> object:
    try:
        stat = Path(name).stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _locate(kubeconfig: Kubeconfig) -> list[Path]:
    """The files to merge. There are none for a parsed kubeconfig, or for the Pod's service account."""
    if isinstance(kubeconfig, dict):
        return []
    named = os.fspath(kubeconfig or os.environ.get("KUBECONFIG") or _DEFAULT_KUBECONFIG)
    names = [named] if kubeconfig and Path(named).exists() else filter(None, named.split(os.pathsep))
    paths = [Path(name).expanduser().absolute() for name in names]
    if any(map(_version, map(str, paths))):
        return paths
    if _may_use_service_account(kubeconfig):
        return []
    raise ConnectionFailed(f"no kubeconfig at {named}; set KUBECONFIG, or start a local stack with `kubebus up`")


def _may_use_service_account(kubeconfig: Kubeconfig) -> bool:
    """Never in place of a kubeconfig that was asked for: a mistyped path must not lead to the Pod's own cluster."""
    asked_for = isinstance(kubeconfig, dict) or kubeconfig or os.environ.get("KUBECONFIG")
    return not asked_for and "KUBERNETES_SERVICE_HOST" in os.environ
