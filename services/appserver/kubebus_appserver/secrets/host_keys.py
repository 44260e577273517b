"""gitlab-shell's SSH host keys. Clients remember them, so they are generated once and have no owner."""

import asyncio
import base64
import re

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import SECRET, SHELL, new_object, selector
from kubebus_appserver.secrets.credentials import SecretFile, text_of, trimmed
from kubebus_appserver.secrets.keys import PLACEHOLDER
from kubebus_runtime import Create, Reader, Waiting, Write

FOLDER = "ssh"
_TYPES = ("ecdsa", "ed25519", "rsa")
_KEY_FILE = re.compile(r"ssh_host_\w+_key(\.pub)?")


def generated_name(gitlab: GitLab) -> str | None:
    """None if SSH is off, or the user brings the keys."""
    shell = gitlab.spec.shell
    return gitlab.name_of("shell-host-keys") if shell and not shell.host_keys else None


async def generate_host_keys(gitlab: GitLab, reader: Reader) -> list[Write]:
    if (name := generated_name(gitlab)) is None or await reader.get(SECRET, name):
        return []
    data = {}
    for key_type in _TYPES:
        pair = [PLACEHOLDER.encode()] * 2 if reader.offline else await asyncio.to_thread(key_pair, key_type)
        for suffix, content in zip(("", ".pub"), pair, strict=True):
            data[f"ssh_host_{key_type}_key{suffix}"] = base64.b64encode(content).decode()
    return [Create(new_object(SECRET, name, selector(gitlab, SHELL), type="Opaque", data=data))]


async def look_up_host_keys(gitlab: GitLab, reader: Reader) -> list[SecretFile]:
    """A Pod with no key would make up its own, and a different one each time."""
    if (shell := gitlab.spec.shell) is None:
        return []
    name = shell.host_keys.name if shell.host_keys else str(generated_name(gitlab))
    secret = await reader.require(SECRET, name)
    keys = [
        key for key in sorted(secret.get("data") or ()) if _KEY_FILE.fullmatch(key) and trimmed(text_of(secret, key))
    ]
    if all(key.endswith(".pub") for key in keys):
        raise Waiting("SecretKeyMissing", f"Secret {name} has no private key, such as ssh_host_ed25519_key")
    return [SecretFile(f"{FOLDER}/{key}", secret, key) for key in keys]


def key_pair(key_type: str) -> list[bytes]:
    """The private and the public key, as ssh-keygen writes them."""
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
    if key_type == "rsa":
        key = rsa.generate_private_key(public_exponent=65537, key_size=3072)
    elif key_type == "ecdsa":
        key = ec.generate_private_key(ec.SECP256R1())
    else:
        key = ed25519.Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    return [key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()), public + b"\n"]
