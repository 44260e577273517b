"""A managed cluster's kubeconfig. Whoever wrote it must not get to run commands or read files here."""

import re
from typing import Any

from kubebus_engine import InputError, Manifest, dig, key_of, load_yaml
from kubebus_engine.manifests.files import decode_text
from kubebus_helm_template.inputs.documents import secret_data
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import SECRET, SveltosCluster
from kubebus_runtime import Stalled

_SAFE = {
    "cluster": (
        "server",
        "certificate-authority-data",
        "insecure-skip-tls-verify",
        "tls-server-name",
        "proxy-url",
        "disable-compression",
    ),
    "user": ("token", "client-certificate-data", "client-key-data", "username", "password"),
}
_UNSAFE = ("exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "certificate-authority")


async def read_kubeconfig(scope: Scope, *, allow_unsafe: bool) -> Manifest:
    cluster, name, key = scope.cluster, f"{scope.cluster.id.name}-kubeconfig", "value"
    if cluster.id.type == "Sveltos":
        if refused := SveltosCluster.refusals(cluster.manifest):
            raise Stalled("Unsupported", f"{cluster.id}: {'; '.join(refused)}")
        spec = SveltosCluster.parse(cluster.manifest).spec
        name, key = spec.kubeconfig_name or f"{cluster.id.name}-sveltos-kubeconfig", spec.kubeconfig_key_name
    secret = await scope.require(SECRET, name)
    data = secret_data(secret)
    if (key := key or min(data, default="kubeconfig")) not in data:
        raise Stalled("InvalidKubeconfig", f"{key_of(secret)} has no key {key}")
    try:
        config = rebuilt(data[key], allow_unsafe=allow_unsafe)
    except InputError as error:
        raise Stalled("InvalidKubeconfig", f"{key_of(secret)}, key {key}: {error}") from None
    scope.keep_secret(*(str(value) for name, value in config["users"][0]["user"].items() if name != "username"))
    return config


def rebuilt(content: bytes, *, allow_unsafe: bool = False) -> Manifest:
    """Only the current context, and only the fields that we know."""
    try:
        config = load_yaml(decode_text(content, "the kubeconfig"))
    except InputError:
        raise InputError("it is not a kubeconfig") from None
    context = _named(config, "context", dig(config, "current-context"))
    parts = {}
    for part, safe in _SAFE.items():
        given = _named(config, part, context.get(part)) if part == "cluster" or context.get(part) else {}
        given = {name: value for name, value in given.items() if value and name != "extensions"}
        if unsafe := [name for name in _UNSAFE if name in given and not allow_unsafe]:
            raise InputError(
                f"{unsafe[0]} would run a command or read a file on the worker; embed the credentials, "
                "or set KUBEBUS_HELM_TEMPLATE_ALLOW_UNSAFE_KUBECONFIGS=true"
            )
        if unknown := given.keys() - {*safe, *_UNSAFE}:
            raise InputError(f"the {part} field {min(unknown)[:40]} is not supported")
        parts[part] = given
    # With no server, helm would fall back on the worker's own cluster.
    if not re.match(r"https?://[\w\[]", str(parts["cluster"].get("server"))):
        raise InputError("its cluster has no http or https server")
    parts["cluster"]["server"] = parts["cluster"]["server"].rstrip("/")
    parts["context"] = {"cluster": "managed", "user": "managed"}
    sections = {f"{part}s": [{"name": "managed", part: content}] for part, content in parts.items()}
    return {"apiVersion": "v1", "kind": "Config", "current-context": "managed"} | sections


def _named(config: Any, part: str, name: Any) -> Manifest:
    entries = dig(config, f"{part}s")
    entries = entries if isinstance(entries, list) else []
    chosen = [each for each in entries if dig(each, "name") == name or (not name and len(entries) == 1)]
    if not chosen or not isinstance(found := dig(chosen[0], part, default={}), dict):
        raise InputError(f"it has no current {part}")
    return found
