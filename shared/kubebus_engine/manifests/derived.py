"""Generated values that also depend on the user's input: a password's salted hash, and a certificate for some hosts.

They differ in each render, so only a look inside tells whether the live one still says what was asked for.
"""

import base64
import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import bcrypt

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

HASH = re.compile(r"\$2[aby]\$(?:0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}")
_PASSWORD_KEY = re.compile("pass|pwd|secret|token|credential", re.IGNORECASE)
_MOST_GUESSES = 20  # each takes about 60 ms


def passwords_in(value: Any, key: str = "") -> Iterator[str]:
    """The values whose keys sound like a password's."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from passwords_in(each, name)
    elif value and not isinstance(value, bool) and _PASSWORD_KEY.search(key):
        yield str(value)


def password_of(hashed: str, guesses: Iterable[str]) -> str | None:
    return next((each for each in list(dict.fromkeys(guesses))[:_MOST_GUESSES] if is_hash_of(each, hashed)), None)


@functools.lru_cache(maxsize=1024)
def is_hash_of(password: str, hashed: str) -> bool:
    with contextlib.suppress(ValueError):
        return bcrypt.checkpw(password.encode(), hashed.encode())
    return False


def pem_in(value: object) -> bytes:
    """The value if it is PEM, plain or in base64, and else nothing."""
    text = value if isinstance(value, str) else ""
    with contextlib.suppress(ValueError):
        return base64.b64decode(text) if text.startswith("LS0tLS1CRUdJTi") else text.encode() * ("-----BEGIN" in text)
    return b""


def certificates_in(value: object) -> list["Certificate"]:
    if b"BEGIN CERTIFICATE" in (pem := pem_in(value)):
        from cryptography import x509  # slow to load

        with contextlib.suppress(ValueError):
            return x509.load_pem_x509_certificates(pem)
    return []


def hosts_in(value: object) -> set[str]:
    extensions = (each for certificate in certificates_in(value) for each in certificate.extensions)
    names = (each.value for each in extensions if each.oid.dotted_string == "2.5.29.17")  # subjectAltName
    return {str(name.value) for each in names for name in each}


def is_issued_by(certificate: "Certificate", issuer: "Certificate") -> bool:
    from cryptography.exceptions import InvalidSignature

    with contextlib.suppress(ValueError, TypeError, InvalidSignature):
        certificate.verify_directly_issued_by(issuer)
        return True
    return False
