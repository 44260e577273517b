"""Argo CD's Secrets for repositories and clusters."""

from typing import NamedTuple

from kubebus_application.inputs.home import places
from kubebus_application.models import SECRET, is_true, naming
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, dig
from kubebus_engine.core.argo_cd import SECRET_TYPE
from kubebus_engine.manifests.files import decode_text
from kubebus_runtime import Reader, mounted_files

_TYPES = ("repository", "repo-creds", "cluster")


class Entry(NamedTuple):
    metadata: Manifest
    data: dict[str, bytes]

    def __repr__(self) -> str:
        return f"Secret {self.metadata['name']}"

    def exact(self, name: str) -> str:
        """Decoded only when it is asked for, so that one broken Secret stops only those who use it."""
        with naming(str(self)):
            return decode_text(self.data.get(name, b""), name)

    def text(self, name: str) -> str:
        """Without the line break that `kubectl create secret --from-file` leaves."""
        return self.exact(name).strip()

    def is_on(self, name: str) -> bool:
        return is_true(self.text(name))


class Secrets(NamedTuple):
    repositories: list[Entry]
    credentials: list[Entry]
    clusters: list[Entry]


async def read_secrets(reader: Reader, settings: Settings) -> Secrets:
    nearest: dict[str, list[Entry]] = {}
    for namespace in places(reader, settings):
        found: dict[str, list[Entry]] = {}
        for secret in await reader.list(SECRET, f"{SECRET_TYPE} in ({','.join(_TYPES)})", namespace):
            entry = Entry(secret["metadata"], mounted_files(secret))
            found.setdefault(dig(secret, "metadata", "labels", SECRET_TYPE), []).append(entry)
        nearest = found | nearest
    return Secrets(*(nearest.get(name, []) for name in _TYPES))
