"""A digest of ConfigMaps and Secrets. On a Pod template, it turns each change to them into one rollout."""

import base64
import hashlib
from collections.abc import Iterable

from kubebus_engine import Manifest, dig
from kubebus_engine.core.secrets import is_secret, with_data_only


def config_digest(objects: Iterable[Manifest] = (), keys: Iterable[tuple[Manifest, str]] = ()) -> str:
    """SHA-256 over all the data of `objects`, and over the single values that `keys` name.

    Only kinds, names, keys and values count: not their order, their encoding or any other metadata.
    Whoever sees the digest can test guesses at a weak password, unless a random value is in it too.
    """
    entries = {(*_identity(each), key, value) for each in objects for key, value in mounted_files(each).items()}
    for each, key in keys:
        if (value := mounted_files(each).get(key)) is not None:
            entries.add((*_identity(each), key, value))
    digest = hashlib.sha256()
    for *names, value in sorted(entries):
        for part in (*(name.encode() for name in names), value):
            digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def mounted_files(manifest: Manifest) -> dict[str, bytes]:
    """The files that a Pod would see if it mounted this ConfigMap or Secret."""
    if is_secret(manifest):
        return _decoded(dig(with_data_only(manifest), "data", default={}))
    text = {key: (value or "").encode() for key, value in dig(manifest, "data", default={}).items()}
    return text | _decoded(dig(manifest, "binaryData", default={}))


def _decoded(section: Manifest) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in section.items()}


def _identity(manifest: Manifest) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]
