"""The address at which users reach GitLab."""

import re
from dataclasses import dataclass
from typing import Self

from kubebus_runtime import is_dns_label

_URL = re.compile(r"(https?)://([^/]*)(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class ExternalUrl:
    https: bool
    host: str
    port: int
    path: str  # empty, or with a leading slash and no trailing one

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError, which never quotes the text: there may be a password in it."""
        if not (match := _URL.fullmatch(text)):
            raise ValueError("must be like https://gitlab.example.com, with an optional port and path")
        if "?" in text or "#" in text:
            raise ValueError("must have no query or fragment")
        scheme, authority, path = match.groups()
        if "@" in authority:
            raise ValueError("must have no user or password")
        host, colon, port = authority.lower().partition(":")
        if host.startswith("[") or host.rpartition(".")[2].isdigit():
            raise ValueError("must have a host name, because an Ingress cannot match an IP address")
        if len(host) > 253 or not all(map(is_dns_label, host.split("."))):
            raise ValueError("must have a host name of ASCII letters, digits, dashes and dots")
        if colon and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
            raise ValueError("must have a port from 1 to 65535")
        if not re.fullmatch("(/[A-Za-z0-9]+)*/?", path):
            raise ValueError("must have only letters and digits in each part of its path")
        https = scheme.lower() == "https"
        return cls(https, host, int(port or (443 if https else 80)), path.removesuffix("/"))
