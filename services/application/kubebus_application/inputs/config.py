"""The settings in `argocd-cm`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from kubebus_application.models import CONFIG_MAP, naming
from kubebus_application.settings import Settings
from kubebus_engine import HealthScripts, IgnoreRule, InputError, Key, Manifest, Tracking, dig, load_yaml, matches
from kubebus_runtime import Model, Reader

_CUSTOMIZATIONS = "resource.customizations"


class KindFilter(Model):
    api_groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()

    def is_for(self, server: str) -> bool:
        return _any_matches(self.clusters, server)

    def covers(self, key: Key) -> bool:
        return _any_matches(self.api_groups, key.group) and _any_matches(self.kinds, key.kind)


class GlobalProject(Model):
    project_name: str
    label_selector: Manifest = {}


@dataclass(frozen=True)
class Config:
    data: Mapping[str, str]
    tracking: Tracking
    health: HealthScripts
    ignore: tuple[IgnoreRule, ...]
    exclusions: list[KindFilter]
    inclusions: list[KindFilter]
    global_projects: list[GlobalProject]

    def excludes(self, key: Key, server: str) -> bool:
        included = [each.covers(key) for each in self.inclusions if each.is_for(server)]
        is_excluded = any(each.covers(key) for each in self.exclusions if each.is_for(server))
        return is_excluded or (bool(included) and not any(included))


async def read_config(reader: Reader, settings: Settings) -> Config:
    data = await config_map_data(reader, "argocd-cm", settings)
    with naming("argocd-cm"):
        return _parsed(tuple(data.items()), settings.health_scripts)


async def config_map_data(reader: Reader, name: str, settings: Settings) -> dict[str, str]:
    return dict(dig(await reader.get(CONFIG_MAP, name, settings.namespace), "data", default={}))


@lru_cache(maxsize=2)
def _parsed(items: tuple[tuple[str, str], ...], scripts_folder: str) -> Config:
    data = dict(items)
    tracking = data.get("application.resourceTrackingMethod") or Tracking.ANNOTATION
    if tracking not in list(Tracking):
        raise InputError(f"application.resourceTrackingMethod must be one of {', '.join(Tracking)}")

    def listed(name: str, model: Any) -> Any:
        return TypeAdapter(list[model]).validate_python(load_yaml(data.get(name, ""), name) or [])

    return Config(
        data,
        Tracking(tracking),
        HealthScripts.from_config(data, HealthScripts.from_folder(scripts_folder) if scripts_folder else None),
        tuple(_ignore_rules(data)),
        listed("resource.exclusions", KindFilter),
        listed("resource.inclusions", KindFilter),
        listed("globalProjects", GlobalProject),
    )


def _ignore_rules(data: Mapping[str, str]) -> Iterator[IgnoreRule]:
    older = load_yaml(data.get(_CUSTOMIZATIONS, ""), _CUSTOMIZATIONS) or {}
    texts = {str(kind): dig(entry, "ignoreDifferences") for kind, entry in older.items()}
    for name, text in data.items():
        if (kind := name.removeprefix(f"{_CUSTOMIZATIONS}.ignoreDifferences.")) != name:
            texts["*/*" if kind == "all" else kind.replace("_", "/")] = text
    for kind, text in texts.items():
        group, _, name = kind.rpartition("/")
        if fields := load_yaml(str(text or ""), f"ignoreDifferences of {kind}"):
            yield IgnoreRule.parse(fields | {"group": group, "kind": name} if isinstance(fields, dict) else fields)


def _any_matches(globs: tuple[str, ...], text: str) -> bool:
    return not globs or any(matches(glob, text, braces=True) for glob in globs)
