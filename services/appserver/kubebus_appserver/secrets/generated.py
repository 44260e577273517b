"""The Secrets that are generated once. They have no owner, because the database is useless without them."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import APPSERVER, DEPLOYMENT, SECRET, new_object, selector
from kubebus_appserver.secrets import keys
from kubebus_appserver.secrets.credentials import SecretFile, text_of, trimmed
from kubebus_runtime import Create, Patch, Reader, Stalled, Waiting, Write


@dataclass(frozen=True)
class Generated:
    suffix: str
    key: str
    complete: Callable[[str, bool], str]


RAILS = Generated("rails-secret", "secrets.yml", keys.complete_rails_secrets)
ROOT_PASSWORD = Generated("initial-root-password", "password", keys.complete_token)
RAILS_FILE = "rails-secrets/secrets.yml"
_FILES = {
    RAILS_FILE: RAILS,
    "gitlab-workhorse/secret": Generated("workhorse-secret", "shared_secret", keys.complete_workhorse_secret),
    "shell/.gitlab_shell_secret": Generated("shell-secret", "secret", keys.complete_token),
}


async def generate_missing(gitlab: GitLab, reader: Reader) -> list[Write]:
    """If another writer gets there first, the write conflicts and the next pass uses what that one wrote."""
    writes: list[Write] = []
    for secret in (*_FILES.values(), ROOT_PASSWORD):
        name = gitlab.name_of(secret.suffix)
        live = await reader.get(SECRET, name)
        present = text_of(live, secret.key) if live else ""
        if secret is RAILS and not trimmed(present) and await reader.get(DEPLOYMENT, gitlab.name_of(APPSERVER)):
            raise Waiting(
                "RailsSecretLost",
                f"the key {secret.key} of Secret {name} is gone, and new keys could not decrypt the database; "
                f"restore it, or delete Deployment {gitlab.name_of(APPSERVER)} to start afresh",
            )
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


def has_placeholders(files: list[SecretFile]) -> bool:
    return any(keys.PLACEHOLDER in text_of(file.secret, file.key) for file in files if file.path == RAILS_FILE)
