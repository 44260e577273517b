"""Certificates as old cluster installers made them: without key identifiers or key usage."""

import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Issued(NamedTuple):
    certificate: x509.Certificate
    private_key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key(self):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return self.private_key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def issue(name, issuer=None, *, hosts=(), authority=False, private_key=None, days=1):
    private_key = private_key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=private_key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.now(UTC) - timedelta(days=2),
        not_valid_after=datetime.now(UTC) + timedelta(days=days),
    )
    if authority:
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
    if hosts:
        names = [x509.IPAddress(ipaddress.ip_address(h)) if h[0].isdigit() else x509.DNSName(h) for h in hosts]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return Issued(builder.sign(issuer.private_key if issuer else private_key, hashes.SHA256()), private_key)


ROOT = issue("root", authority=True)
INTERMEDIATE = issue("intermediate", ROOT, authority=True)
STRANGER = issue("stranger", authority=True)
SERVING = issue("api", INTERMEDIATE, hosts=("127.0.0.1", "0.0.0.0", "api.cluster.test"))
ALICE, BOB = issue("alice", ROOT), issue("bob", ROOT)
