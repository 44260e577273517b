"""A private certificate authority for one local cluster."""

from dataclasses import dataclass
from pathlib import Path

import trustme

from kubebus.stack.state import write_private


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
        authority = trustme.CA(path_length=0, organization_name="kubebus")
        server, signer = (
            authority.issue_cert("127.0.0.1", "localhost", common_name="kubebus", organization_name="kubebus")
            for _ in range(2)
        )
        write_private(files.cert, server.cert_chain_pems[0].bytes().decode())
        write_private(files.key, server.private_key_pem.bytes().decode())
        write_private(files.signing_key, signer.private_key_pem.bytes().decode())
        # Last, because its presence says that the other files are complete.
        write_private(files.ca, authority.cert_pem.bytes().decode())
    return files
