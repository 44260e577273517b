"""A private certificate authority for one local cluster."""

import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubebus.stack.state import write_private

_LIFETIME = datetime.timedelta(days=3650)


@dataclass(frozen=True)
class Certificates:
    """`cert` serves 127.0.0.1 and is a client certificate too. `signing_key` signs service account tokens."""

    ca: Path
    cert: Path
    key: Path
    signing_key: Path


def certificates(folder: Path) -> Certificates:
    """Made on first use. The authority's own key is never stored."""
    files = Certificates(*(folder / name for name in ("ca.crt", "server.crt", "server.key", "signing.key")))
    if not files.ca.exists():
        ca_key, key, signing_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        ca = _certificate("kubebus-ca", ca_key, ca_key, x509.BasicConstraints(True, 0), signs_certificates)
        names = x509.SubjectAlternativeName(
            [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
        )
        uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        write_private(files.cert, _certificate("kubebus", key, ca_key, names, uses))
        write_private(files.key, _pem(key))
        write_private(files.signing_key, _pem(signing_key))
        write_private(files.ca, ca)
    return files


def _certificate(
    name: str,
    key: ec.EllipticCurvePrivateKey,
    ca_key: ec.EllipticCurvePrivateKey,
    *extensions: x509.ExtensionType,
) -> str:
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "kubebus-ca")]),
        subject_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),
        not_valid_after=now + _LIFETIME,
    )
    # Python 3.13 and later refuse a chain without key identifiers.
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(
            extension, critical=isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        )
    return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _pem(key: ec.EllipticCurvePrivateKey) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
