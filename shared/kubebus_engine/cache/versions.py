"""Orders resource versions, which is how a restore of etcd shows: the cluster's version goes backwards."""

import contextlib

from kubebus_engine.client.client import Client
from kubebus_engine.client.discovery import ApiResource


def as_number(version: str) -> int:
    """0 for a version that has no order, as those of some aggregated APIs."""
    return int(version) if version.isascii() and version.isdecimal() else 0


def is_older(version: str, than: str) -> bool:
    """Only for two versions of one kind: different kinds may be stored in different etcd clusters."""
    return 0 < as_number(version) < as_number(than)


async def current_version(client: Client, resource: ApiResource, namespace: str) -> str:
    pages = client.pages(resource, namespace, True, {"limit": "1"})
    async with contextlib.aclosing(pages):
        _, version = await anext(pages)
    return version
