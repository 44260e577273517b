"""Whether a proxy could use some PEM text, by the rules of OpenShift's router. Pure functions.

Each gives the problem in words that quote nothing from the text, or None.
"""

import contextlib
import itertools
import re
from datetime import datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

NOT_YET_VALID = "has a certificate that is not valid yet"

_BLOCK = re.compile(r"^-----BEGIN ([A-Z0-9 ]+)-----[ \t]*\r?$.*?^-----END \1-----[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_ANY_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----.*?(-----END [A-Z0-9 ]*-----\s*|\Z)", re.DOTALL)
_KEYS = {"PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"}
_CURVES = ("secp256r1", "secp384r1", "secp521r1")
_LEAST_RSA_BITS = 2048
_CLOCK_SKEW = timedelta(minutes=1)
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)


def ca_problem(text: str) -> str | None:
    try:
        blocks = list(_BLOCK.finditer(text))
        if stray := {block[1] for block in blocks} - _KEYS - {"CERTIFICATE", "PUBLIC KEY", "EC PARAMETERS"}:
            return f"has a PEM block of the type {min(stray)}"
        certificates = certificates_in(text)
        if text.count("-----BEGIN CERTIFICATE-----") != len(certificates):
            return "has a certificate that is cut short or indented"
        for each in certificates:
            algorithm = each.signature_hash_algorithm
            if algorithm and algorithm.name in ("md5", "sha1") and each.issuer != each.subject:
                return f"has a certificate that is signed with {algorithm.name.upper()}"
    except _UNREADABLE:
        return "has a certificate that cannot be read"
    return None if certificates else "has no PEM certificate"


# Checking an RSA key takes tens of milliseconds, and a fleet shares a few.
@lru_cache(maxsize=64)
def pair_problem(certificate: str, key: str, *, for_router: bool = True) -> str | None:
    """A Gateway also takes kinds of key that the router does not."""
    if problem := ca_problem(certificate):
        return f"{problem} in tls.crt"
    blocks = [block for block in _BLOCK.finditer(key) if block[1] != "EC PARAMETERS"]
    if not blocks or any(block[1] not in _KEYS for block in blocks):
        return "must have an unencrypted PEM private key in tls.key, and nothing else"
    try:
        private = load_pem_private_key(blocks[0][0].encode(), None)
        if private.public_key() != certificates_in(certificate)[0].public_key():
            return "has a key in tls.key that is not that of the first certificate in tls.crt"
    except _UNREADABLE:
        return "has a key in tls.key that is encrypted or cannot be read"
    if isinstance(private, rsa.RSAPrivateKey):
        return f"has an RSA key of fewer than {_LEAST_RSA_BITS} bits" if private.key_size < _LEAST_RSA_BITS else None
    if isinstance(private, ec.EllipticCurvePrivateKey):
        return None if private.curve.name in _CURVES else f"has a key on the curve {private.curve.name}"
    return "has a key that is neither RSA nor ECDSA" if for_router else None


def date_problem(certificates: list[x509.Certificate], now: datetime) -> str | None:
    """None if any of them is in date, as one in a bundle of CAs is enough."""
    unexpired = [each for each in certificates if now <= each.not_valid_after_utc]
    if not unexpired:
        return "has a certificate that has expired"
    return None if any(each.not_valid_before_utc <= now + _CLOCK_SKEW for each in unexpired) else NOT_YET_VALID


def is_foreign(ca: str, chain: str) -> bool:
    """Whether `chain` has certificates, and none is one of the CAs or is signed by one."""
    try:
        authorities, certificates = certificates_in(ca), certificates_in(chain)
    except _UNREADABLE:
        return False
    for certificate, authority in itertools.product(certificates, authorities):
        with contextlib.suppress(InvalidSignature, *_UNREADABLE):
            if certificate != authority:
                certificate.verify_directly_issued_by(authority)
            return False
    return bool(certificates)


def covers(certificate: x509.Certificate, host: str) -> bool:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, x509.DuplicateExtension, ValueError):
        return False
    return any(
        name.lower() in (host, f"*.{host.partition('.')[2]}") for name in names.get_values_for_type(x509.DNSName)
    )


def without_keys(text: str) -> str:
    return _ANY_KEY.sub("", text)


def certificates_in(text: str) -> list[x509.Certificate]:
    blocks = (block[0] for block in _BLOCK.finditer(text) if block[1] == "CERTIFICATE")
    return [x509.load_pem_x509_certificate(block.encode()) for block in blocks]
