"""Finds the certificates of the private CAs that every Pod is to trust."""

from typing import NamedTuple

from cryptography import x509

from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import CONFIG_MAP, SECRET
from kubebus_runtime import Manifest, Reader, Stalled, Waiting, mounted_files


class Authority(NamedTuple):
    source: Manifest  # a Secret or a ConfigMap
    key: str


async def look_up_authorities(gitlab: GitLab, reader: Reader) -> list[Authority]:
    authorities = []
    for given in gitlab.spec.certificates.authorities:
        for kind, reference in ((SECRET, given.secret), (CONFIG_MAP, given.config_map)):
            if reference is None:
                continue
            source, place = await reader.require(kind, reference.name), f"{kind.kind} {reference.name}"
            if not (pem := mounted_files(source).get(reference.key)):
                raise Waiting(f"{kind.kind}KeyMissing", f"{place} has no value for the key {reference.key}")
            if problem := _problem_with(pem):
                raise Stalled("InvalidCertificate", f"the key {reference.key} of {place} {problem}")
            authorities.append(Authority(source, reference.key))
    return authorities


def _problem_with(pem: bytes) -> str | None:
    try:
        count = len(x509.load_pem_x509_certificates(pem))
    except ValueError:
        return "must hold one PEM certificate"
    if count > 1:
        return f"holds {count} certificates, and some of GitLab's programs read only one; give each a key of its own"
    return "must hold one PEM certificate, and no private key" if pem.count(b"-----BEGIN") > 1 else None
