"""The Secrets that are generated once. They have no owner, because the database is useless without them."""

import asyncio
import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import SECRET, new_object, selector
from kubebus_appserver.secrets import keys
from kubebus_appserver.secrets.credentials import SecretFile, text_of, trimmed
from kubebus_runtime import Create, Patch, Reader, Stalled, Write


@dataclass(frozen=True)
class Generated:
    suffix: str
    key: str
    complete: Callable[[str, bool], str]


RAILS = Generated("rails-secret", "secrets.yml", keys.complete_rails_secrets)
ROOT_PASSWORD = Generated("initial-root-password", "password", keys.complete_token)
RAILS_FILE = "rails-secrets/secrets.yml"
SHELL_FILE = "shell/.gitlab_shell_secret"
_FILES = {
    RAILS_FILE: RAILS,
    "gitlab-workhorse/secret": Generated("workhorse-secret", "shared_secret", keys.complete_workhorse_secret),
    SHELL_FILE: Generated("shell-secret", "secret", keys.complete_token),
}
_ALL = (*_FILES.values(), ROOT_PASSWORD)


async def missing_generated(gitlab: GitLab, reader: Reader) -> list[Generated]:
    """Those that do not exist, or have no value."""
    missing = []
    for secret in _ALL:
        live = await reader.get(SECRET, gitlab.name_of(secret.suffix))
        if not (live and trimmed(text_of(live, secret.key))):
            missing.append(secret)
    return missing


async def generate_missing(gitlab: GitLab, reader: Reader) -> list[Write]:
    """If another writer gets there first, the write conflicts and the next pass uses what that one wrote."""
    writes: list[Write] = []
    for secret in _ALL:
        name = gitlab.name_of(secret.suffix)
        live = await reader.get(SECRET, name)
        present = text_of(live, secret.key) if live else ""
        try:
            value = await asyncio.to_thread(secret.complete, present, reader.offline)  # RSA keys are slow to make
        except ValueError as error:
            raise Stalled("InvalidSecret", f"the key {secret.key} of Secret {name} {error}") from None
        if value != present:
            data = {secret.key: base64.b64encode(value.encode()).decode()}
            new = new_object(SECRET, name, selector(gitlab), type="Opaque", data=data)
            writes.append(Patch(live, {"data": data}) if live else Create(new))
    return writes


async def look_up_generated(gitlab: GitLab, reader: Reader) -> list[SecretFile]:
    return [
        SecretFile(path, await reader.require(SECRET, gitlab.name_of(secret.suffix)), secret.key)
        for path, secret in _FILES.items()
    ]


def has_placeholders(files: Sequence[SecretFile]) -> bool:
    return any(keys.PLACEHOLDER in text_of(file.secret, file.key) for file in files if file.path == RAILS_FILE)
