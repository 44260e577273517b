"""Argo CD's own namespace, which holds its ConfigMaps, Secrets and projects.

The worker is told which one that is. `render` and `plan` are not, and a repository's files may name any namespace or
none. So they take each kind of input from the nearest namespace that has it.
"""

import re
from collections.abc import Iterable

from kubebus_application.models import CONFIG_MAP, InvalidSpec, naming
from kubebus_application.settings import Settings
from kubebus_engine import Key, Kind, Manifest, dig, key_of
from kubebus_engine.core.globs import matches
from kubebus_runtime import Reader

PART_OF_ARGO_CD = "app.kubernetes.io/part-of=argocd"


def has_only_files(reader: Reader) -> bool:
    """Under `render` and `plan`, a project or a cluster that is not found may just be kept somewhere else."""
    return reader.is_preview and not reader.sees_live_cluster


def assumes_setup(reader: Reader) -> bool:
    """Also under `render --diff --expand`, which shows what a set generates whichever controller serves it."""
    return has_only_files(reader) or (reader.is_preview and not reader.may_download)


def places(reader: Reader, settings: Settings) -> list[str]:
    """The namespaces to look in, nearest first. The empty one stands for all."""
    if not has_only_files(reader):
        return [settings.namespace]
    if reader.root.namespace == settings.namespace:
        return [settings.namespace, "default"]  # where a file that names no namespace is put
    return [reader.root.namespace, settings.namespace, ""]


async def get_at_home(reader: Reader, settings: Settings, kind: Kind, name: str) -> Manifest | None:
    for namespace in places(reader, settings):
        if namespace:
            found = await reader.get(kind, name, namespace)
        else:
            anywhere = await reader.list(kind, PART_OF_ARGO_CD if kind == CONFIG_MAP else "", "")
            found = next((each for each in anywhere if key_of(each).name == name), None)
        if found:
            return found
    return None


async def config_map_data(reader: Reader, name: str, settings: Settings) -> dict[str, str]:
    data = dig(await get_at_home(reader, settings, CONFIG_MAP, name), "data", default={})
    if wrong := [key for key, value in data.items() if not isinstance(value, str | None)]:
        raise InvalidSpec(f"{name}: the value of {wrong[0]} must be text; put it in quotes")
    return {key: value or "" for key, value in data.items()}


def names_namespace(patterns: Iterable[str], namespace: str) -> bool:
    """Each pattern is a glob, or a regular expression between slashes."""

    def fits(pattern: str) -> bool:
        if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
            return re.search(pattern[1:-1], namespace) is not None
        return matches(pattern, namespace, braces=True)

    try:
        with naming("a list of source namespaces"):
            return any(map(fits, patterns))
    except re.error as error:
        raise InvalidSpec(f"a list of source namespaces has a malformed regular expression: {error}") from None


async def running(reader: Reader, kind: Kind, selector: str, settings: Settings) -> Key | None:
    """One of Argo CD's workloads that has pods, or is to have some."""
    for workload in await reader.list(kind, selector, settings.namespace):
        if dig(workload, "spec", "replicas", default=1) or dig(workload, "status", "replicas"):
            return key_of(workload)
    return None
