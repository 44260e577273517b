"""Argo CD's Secrets for repositories and clusters."""

from typing import NamedTuple

from kubebus_application.models import PREFIX, SECRET
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, dig
from kubebus_runtime import Reader, mounted_files

_TYPE = f"{PREFIX}secret-type"


class Entry(NamedTuple):
    metadata: Manifest
    data: dict[str, str]

    def __repr__(self) -> str:
        return f"Secret {self.metadata['name']}"

    def text(self, name: str) -> str:
        """Without the line break that `kubectl create secret --from-file` leaves."""
        return self.data.get(name, "").strip()

    def is_on(self, name: str) -> bool:
        return self.text(name).lower() in ("true", "t", "1")


class Secrets(NamedTuple):
    repositories: list[Entry]
    credentials: list[Entry]
    clusters: list[Entry]


async def read_secrets(reader: Reader, settings: Settings) -> Secrets:
    found: dict[str, list[Entry]] = {"repository": [], "repo-creds": [], "cluster": []}
    for secret in await reader.list(SECRET, f"{_TYPE} in ({','.join(found)})", settings.namespace):
        data = {name: value.decode(errors="replace") for name, value in mounted_files(secret).items()}
        found[dig(secret, "metadata", "labels", _TYPE)].append(Entry(secret["metadata"], data))
    return Secrets(*found.values())
