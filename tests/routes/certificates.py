"""Real certificates for tests."""

from typing import NamedTuple

import trustme

PUBLIC_CA, SERVICE_CA = trustme.CA(), trustme.CA()


class Pair(NamedTuple):
    certificate: str
    key: str


def pair(*names, ca=PUBLIC_CA, **options):
    leaf = ca.issue_cert(*(names or ["*.example.com"]), **options)
    return Pair(b"".join(each.bytes() for each in leaf.cert_chain_pems).decode(), leaf.private_key_pem.bytes().decode())


def ca_text(ca=None):
    return (ca or trustme.CA()).cert_pem.bytes().decode()
