"""TLS settings that accept the servers that kubectl accepts."""

import contextlib
import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kubebus_engine.core.errors import InputError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# Go's suites for TLS 1.2. Security level 1 admits RSA keys of 1024 bits, as Go does.
_CIPHERS = "@SECLEVEL=1:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES"


@dataclass(frozen=True, slots=True)
class Tls:
    """Certificates and the key are PEM. With no `authority`, the system's are trusted."""

    authority: bytes = b""
    insecure: bool = False
    server_name: str = ""
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)

    def authority_pem(self) -> str:
        """The certificates alone. Bundles have comments between them, which `ssl` refuses unless they are ASCII."""
        return b"\n".join(_CERTIFICATE.findall(self.authority)).decode()

    def ssl_context(self) -> ssl.SSLContext:
        # Not `create_default_context`: from Python 3.13 on it refuses certificates that lack extensions such as the
        # authority key identifier, and many clusters have those.
        context = _NamedServerContext(ssl.PROTOCOL_TLS_CLIENT)
        context.server_name = self.server_name
        context.set_ciphers(_CIPHERS)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # trust need not end at a self-signed root
        context.hostname_checks_common_name = False
        if self.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.authority:
            try:
                context.load_verify_locations(cadata=self.authority_pem())
            except (ssl.SSLError, ValueError, TypeError):
                raise InputError("the certificate authority is not a PEM certificate") from None
        else:
            context.load_default_certs()
        if self.certificate:
            try:
                with _as_file(self.certificate) as certificate, _as_file(self.key) as key:
                    context.load_cert_chain(certificate, key, password="")  # or OpenSSL would prompt for one
            except ssl.SSLError:
                raise InputError("the client certificate and key are not a matching pair of unencrypted PEM") from None
        return context


class _NamedServerContext(ssl.SSLContext):
    """Applies `tls-server-name` to each connection. aiohttp's own option for it is lost through a SOCKS proxy."""

    server_name = ""

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: Any = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` reads keys only from files. On Linux this one is in memory, so a read-only root is no obstacle."""
    with contextlib.ExitStack() as opened:
        file: Any
        if hasattr(os, "memfd_create"):
            file = opened.enter_context(os.fdopen(os.memfd_create("pem"), "wb"))
            path = f"/proc/self/fd/{file.fileno()}"
        else:
            file = opened.enter_context(tempfile.NamedTemporaryFile())
            path = file.name
        file.write(content)
        file.flush()
        yield path
