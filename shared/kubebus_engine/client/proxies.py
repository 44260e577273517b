"""Which proxy leads to a server, by Go's rules. Python's differ: they know no CIDR ranges, for example."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from kubebus_engine.core.errors import InputError

_SCHEMES = ("http", "https", "socks5", "socks5h")
_HOST_AND_PORT = re.compile(r"\[(.+)\]:(\d+)|([^:]+):(\d+)")

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def proxy_for(server: str, proxy_url: str, environment: Mapping[str, str]) -> str:
    """The proxy's URL, or "" for none. A kubeconfig's `proxy_url` beats the environment, NO_PROXY included."""
    if proxy_url:
        return _checked(proxy_url, "proxy-url")

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    url = urlsplit(server)
    name = f"{url.scheme.upper()}_PROXY"
    if not (proxy := variable(name)) or _is_exempt(url, variable("NO_PROXY")):
        return ""
    return _checked(proxy if "://" in proxy else f"http://{proxy}", name)


def _checked(proxy: str, setting: str) -> str:
    try:
        url = urlsplit(proxy)
        if url.scheme in _SCHEMES and url.hostname and url.port != 0:
            return proxy
    except ValueError:
        pass
    raise InputError(f"{setting} must be an http://, https:// or socks5:// URL")


def _is_exempt(server: SplitResult, no_proxy: str) -> bool:
    host = server.hostname or ""
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    port = str(server.port or (443 if server.scheme == "https" else 80))
    return any(_matches(entry.strip(), host, address, port) for entry in no_proxy.lower().split(","))


def _matches(entry: str, host: str, address: _Address | None, port: str) -> bool:
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            return False
    if parts := _HOST_AND_PORT.fullmatch(entry):
        entry, only_port = filter(None, parts.groups())
        if only_port != port:
            return False
    if address:
        return address == _address(entry)
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _address(host: str) -> _Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
