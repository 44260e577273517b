"""Finds the user's Secrets, and says which of their keys become which files in the Pod."""

import string
from dataclasses import dataclass, field

from kubebus_appserver.fields import versions
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import SECRET
from kubebus_engine import InputError, dig, load_yaml
from kubebus_runtime import Manifest, Reader, Stalled, Waiting, mounted_files

POSTGRES_USERNAME = "postgres/username"
REDIS_USERNAME = "redis/username"
REDIS_PASSWORD = "redis/password"
SMTP_USERNAME = "smtp/username"
SMTP_PASSWORD = "smtp/password"

# A username that is absent, or is one of these, is not given to the Pod.
_NO_USERNAME = {POSTGRES_USERNAME: ("",), REDIS_USERNAME: ("", "default")}


@dataclass(frozen=True)
class SecretFile:
    """One key of a Secret, and its path below /etc/gitlab."""

    path: str
    secret: Manifest = field(repr=False)
    key: str

    @property
    def secret_name(self) -> str:
        return str(self.secret["metadata"]["name"])


async def look_up_credentials(gitlab: GitLab, reader: Reader) -> list[SecretFile]:
    """Returns only keys that exist, because a Pod that names a missing key never starts.

    Everything that is missing is named in one message.
    """
    references = _references(gitlab)
    secrets = {name: await reader.get(SECRET, name) for _, name, _ in references}
    if absent := [SECRET.key(name, reader.root.namespace) for name, found in secrets.items() if not found]:
        raise Waiting("SecretMissing", "; ".join(f"{key} does not exist" for key in absent))
    files, lacking = [], []
    for path, name, key in references:
        secret = secrets[name] or {}
        value = trimmed(text_of(secret, key))
        if value in _NO_USERNAME.get(path, ()):
            continue
        if not value:
            lacking.append(f"Secret {name} has no value for the key {key}")
        files.append(SecretFile(path, secret, key))
    if lacking:
        raise Waiting("SecretKeyMissing", "; ".join(lacking))
    for file in files:
        if file.path == REDIS_USERNAME and gitlab.version < versions.REDIS_USERNAME:
            raise Stalled(
                "InvalidSecret",
                f"Secret {file.secret_name} has a Redis username; that needs GitLab {versions.REDIS_USERNAME} or later",
            )
        if file.path.startswith("omniauth/"):
            _check_provider(file)
    return files


def provider_path(index: int) -> str:
    return f"omniauth/{index}/provider"


def ldap_password_path(server: str) -> str:
    return f"ldap/{server}/password"


def _check_provider(file: SecretFile) -> None:
    try:
        is_valid = isinstance(dig(load_yaml(text_of(file.secret, file.key)), "name"), str)
    except InputError:
        is_valid = False  # the parser's message could quote the client secret
    if not is_valid:
        raise Stalled(
            "InvalidSecret", f"the key {file.key} of Secret {file.secret_name} must be a YAML map with a name"
        )


def text_of(secret: Manifest, key: str) -> str:
    """The value of a key, or "" if the Secret lacks it."""
    name = secret["metadata"]["name"]
    try:
        return mounted_files(secret).get(key, b"").decode()
    except UnicodeDecodeError:
        raise Stalled("InvalidSecret", f"the key {key} of Secret {name} is not UTF-8 text") from None
    except (ValueError, TypeError, AttributeError):  # possible only under `render`; an API server refuses it
        raise Stalled("InvalidSecret", f"the data of Secret {name} is not a map of base64 text") from None


def trimmed(text: str) -> str:
    """The value as GitLab reads it from a file: without the ASCII white space around it."""
    return text.strip(string.whitespace)


def _references(gitlab: GitLab) -> list[tuple[str, str, str]]:
    """For each file in the Pod: its path, and the name and key of the Secret that it comes from."""
    spec = gitlab.spec
    postgres, token = spec.postgresql.authentication.basic, spec.repository.authentication.token
    aws = spec.app_config.object_store.provider.aws
    references = [
        (POSTGRES_USERNAME, postgres.name, "username"),
        ("postgres/password", postgres.name, "password"),
        ("gitaly/gitaly_token", token.name, token.key),
        ("objectstorage/access_key_id", aws.access_key_id.name, aws.access_key_id.key),
        ("objectstorage/secret_access_key", aws.access_key_secret.name, aws.access_key_secret.key),
    ]
    if redis := spec.redis.authentication.basic:
        references += [(REDIS_USERNAME, redis.name, "username"), (REDIS_PASSWORD, redis.name, "password")]
    config = spec.app_config
    if config.smtp and config.smtp.authentication:
        login = config.smtp.authentication.basic.name
        references += [(SMTP_USERNAME, login, "username"), (SMTP_PASSWORD, login, "password")]
    for index, provider in enumerate(config.omniauth.providers if config.omniauth else ()):
        references.append((provider_path(index), provider.name, provider.key))
    for name, server in sorted(config.ldap.servers.items()) if config.ldap else ():
        if server.password:
            references.append((ldap_password_path(name), server.password.name, server.password.key))
    return references
