"""GitLab's own keys: how each is made, and what an existing one must look like.

Each `complete_*` takes the present value, which may be empty, and returns it with whatever it lacks.
It raises ValueError for a value that GitLab could not use.
"""

import base64
import re
import secrets
import string
from collections.abc import Callable
from functools import partial
from typing import cast

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kubebus_appserver.secrets.credentials import trimmed
from kubebus_engine import InputError, dig, load_yaml

PLACEHOLDER = "generated-in-the-cluster"
_WORKHORSE_PLACEHOLDER = base64.b64encode(PLACEHOLDER.ljust(32).encode()).decode()
_TAG = "tag:yaml.org,2002:"


def _letters_and_digits(length: int) -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


def _rsa_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return key.private_bytes(*pem).decode()


# Every version gets all of these. If one is missing, Rails generates it at start-up and cannot save it.
_RAILS_KEYS: dict[str, Callable[[], str | list[str]]] = {
    "secret_key_base": partial(secrets.token_hex, 64),
    "otp_key_base": partial(secrets.token_hex, 64),
    "db_key_base": partial(secrets.token_hex, 64),
    "encrypted_settings_key_base": partial(secrets.token_hex, 64),
    "openid_connect_signing_key": _rsa_key,
    "ci_jwt_signing_key": _rsa_key,
    "active_record_encryption_primary_key": lambda: [_letters_and_digits(32)],
    "active_record_encryption_deterministic_key": lambda: [_letters_and_digits(32)],
    "active_record_encryption_key_derivation_salt": partial(_letters_and_digits, 32),
}


def complete_token(present: str, placeholder: bool) -> str:
    if trimmed(present):
        return present
    return PLACEHOLDER if placeholder else _letters_and_digits(64)


def complete_workhorse_secret(present: str, placeholder: bool) -> str:
    if not trimmed(present):
        return _WORKHORSE_PLACEHOLDER if placeholder else base64.b64encode(secrets.token_bytes(32)).decode()
    if not re.fullmatch("[A-Za-z0-9+/]{43}=", trimmed(present)):
        raise ValueError("must be the base64 of exactly 32 bytes")
    return present


def complete_rails_secrets(present: str, placeholder: bool) -> str:
    text = present if trimmed(present) else "production:"
    try:
        loaded = load_yaml(text)
        existing = dig(loaded, "production", default={})
        if not (isinstance(loaded, dict) and "production" in loaded and isinstance(existing, dict)):
            raise ValueError("must have its keys in a map called production")
        missing = [name for name in _RAILS_KEYS if existing.get(name) in (None, "", [])]
        added = {name: PLACEHOLDER if placeholder else _RAILS_KEYS[name]() for name in missing}
        return _with_keys(text, added) if added else present
    except (InputError, yaml.YAMLError):
        raise ValueError("is not valid YAML") from None  # the parser's message could quote a secret


def _with_keys(text: str, added: dict[str, str | list[str]]) -> str:
    """Edits the syntax tree to keep how each value is spelt, because Ruby reads some scalars differently."""
    document = cast(yaml.MappingNode, yaml.compose(text, yaml.SafeLoader))
    for index, (name, section) in enumerate(document.value):
        if name.value == "production":
            kept = [pair for pair in section.value if pair[0].value not in added] if section.id == "mapping" else []
            new = [(yaml.ScalarNode(f"{_TAG}str", key), _node(value)) for key, value in added.items()]
            document.value[index] = name, yaml.MappingNode(f"{_TAG}map", kept + new)
    document.flow_style = False
    return str(yaml.serialize(document, Dumper=yaml.SafeDumper, allow_unicode=True, width=2**20))


def _node(value: str | list[str]) -> yaml.Node:
    if isinstance(value, list):
        return yaml.SequenceNode(f"{_TAG}seq", [_node(item) for item in value])
    return yaml.ScalarNode(f"{_TAG}str", value, style="|" if "\n" in value else '"')
