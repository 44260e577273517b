"""Makes Argo CD's Secrets for repositories and clusters, and finds those that exist."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

from kubebus.errors import CommandError
from kubebus_engine import Client, ConnectionOptions, Kind, Manifest, Selector, dig
from kubebus_engine.client.credentials import Credentials
from kubebus_engine.core.argo_cd import SECRET_TYPE
from kubebus_engine.manifests.files import decode_text
from kubebus_runtime import mounted_files

SECRET = Kind("v1", "Secret")


class Registered(NamedTuple):
    secret: Manifest

    def text(self, key: str) -> str:
        return decode_text(mounted_files(self.secret).get(key, b""), key).strip()


async def registered(client: Client, kind: str, namespace: str) -> list[Registered]:
    return list(map(Registered, await client.list(SECRET, namespace, selector=Selector.of({SECRET_TYPE: kind}))))


def secret_for(
    kind: str, namespace: str, identity: str, data: Mapping[str, str], labels: Mapping[str, str] | None = None
) -> Manifest:
    name = f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"
    encoded = {key: _base64(value.encode()) for key, value in data.items() if value}
    return SECRET.manifest(name, namespace, labels={**(labels or {}), SECRET_TYPE: kind}) | {"data": encoded}


async def store(client: Client, secret: Manifest, earlier: Registered | None) -> None:
    """An earlier one keeps its name, labels and annotations, which sets may select by."""
    if earlier is None:
        await client.create(secret)
        return
    labels = dig(earlier.secret, "metadata", "labels") | secret["metadata"]["labels"]
    await client.replace(secret | {"metadata": earlier.secret["metadata"] | {"labels": labels}})


async def login_of(options: ConnectionOptions) -> tuple[str, str]:
    """The server of a kubeconfig's context, and its login as the `config` of a cluster's Secret."""
    credentials = Credentials(options)
    identity = await credentials.current()
    user, tls = credentials.context.user, identity.route.tls
    if user.auth_provider or user.as_user:
        problem = "impersonates" if user.as_user else "logs in with an auth-provider, whose tokens soon expire"
        raise CommandError(f"the context {options.context} {problem}; use one with a service account's token")
    files = {"caData": tls.authority} | ({} if user.exec else {"certData": tls.certificate, "keyData": tls.key})
    given = {name: _base64(content) for name, content in files.items() if content}
    config: Manifest = {
        "tlsClientConfig": given | {"insecure": tls.insecure, "serverName": tls.server_name},
        "proxyUrl": credentials.context.cluster.proxy_url,
    }
    if plugin := user.exec:
        environment = {each.name: each.value for each in plugin.env}
        command = {"apiVersion": plugin.api_version, "command": plugin.command, "args": plugin.args, "env": environment}
        config["execProviderConfig"] = command
    elif user.username:
        config |= {"username": user.username, "password": user.password}
    else:
        config["bearerToken"] = dict(identity.headers).get("Authorization", "").removeprefix("Bearer ")
    return identity.route.server, json.dumps({name: value for name, value in config.items() if value})


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
