"""The settings in `argocd-cm`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from kubebus_application.inputs.home import config_map_data
from kubebus_application.models import GoModel, naming
from kubebus_application.settings import Settings
from kubebus_engine import HealthScripts, IgnoreRule, InputError, Key, Manifest, Tracking, load_yaml
from kubebus_engine.core.globs import matches
from kubebus_runtime import Reader

_CUSTOMIZATIONS = "resource.customizations"


class KindFilter(GoModel):
    api_groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()

    def is_for(self, server: str) -> bool:
        return _any_matches(self.clusters, server)

    def covers(self, key: Key) -> bool:
        """Kinds are no globs: `*` means all, and anything else one kind."""
        is_listed = not self.kinds or "*" in self.kinds or key.kind in self.kinds
        return is_listed and _any_matches(self.api_groups, key.group)


_ALWAYS_EXCLUDED = [
    KindFilter(api_groups=("events.k8s.io", "metrics.k8s.io")),
    KindFilter(api_groups=("",), kinds=("Event",)),
    KindFilter(api_groups=("coordination.k8s.io",), kinds=("Lease",)),
]


class CompareOptions(GoModel):
    ignore_aggregated_roles: bool = False


class _Ignored(GoModel):
    json_pointers: tuple[str, ...] = ()
    jq_path_expressions: tuple[str, ...] = ()
    managed_fields_managers: tuple[str, ...] = ()


class _Customization(GoModel):
    ignore_differences: str = ""


class GlobalProject(GoModel):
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
    compare_options: CompareOptions

    @property
    def disabled_tools(self) -> frozenset[str]:
        tools = ("helm", "kustomize", "jsonnet")
        return frozenset(name for name in tools if self.data.get(f"{name}.enable", "") not in ("", "true"))

    def items(self, name: str, default: str = "") -> tuple[str, ...]:
        return tuple(self.data.get(name, default).replace(",", " ").split())

    def excludes(self, key: Key, server: str) -> bool:
        included = [each.covers(key) for each in self.inclusions if each.is_for(server)]
        is_excluded = any(each.covers(key) for each in self.exclusions if each.is_for(server))
        return is_excluded or (bool(included) and not any(included))


async def read_config(reader: Reader, settings: Settings) -> Config:
    data = await config_map_data(reader, "argocd-cm", settings)
    with naming("argocd-cm"):
        return _parsed(tuple(data.items()), settings.health_scripts)


@lru_cache(maxsize=2)
def _parsed(items: tuple[tuple[str, str], ...], scripts_folder: str) -> Config:
    data = dict(items)
    tracking = data.get("application.resourceTrackingMethod") or Tracking.ANNOTATION
    if tracking not in list(Tracking):
        raise InputError(f"application.resourceTrackingMethod must be one of {', '.join(Tracking)}")

    def listed(name: str, model: Any) -> Any:
        return _value(list[model], data.get(name, ""), name, [])

    return Config(
        data,
        Tracking(tracking),
        HealthScripts.from_config(data, HealthScripts.from_folder(scripts_folder) if scripts_folder else None),
        tuple(_ignore_rules(data)),
        [*_ALWAYS_EXCLUDED, *listed("resource.exclusions", KindFilter)],
        listed("resource.inclusions", KindFilter),
        listed("globalProjects", GlobalProject),
        _value(CompareOptions, data.get("resource.compareoptions", ""), "resource.compareoptions", {}),
    )


def _value(shape: Any, text: str, name: str, default: Any) -> Any:
    with naming(f"argocd-cm: {name}"):
        return TypeAdapter(shape).validate_python(load_yaml(text, name) or default)


def _ignore_rules(data: Mapping[str, str]) -> Iterator[IgnoreRule]:
    older = _value(dict[str, _Customization | None], data.get(_CUSTOMIZATIONS, ""), _CUSTOMIZATIONS, {})
    texts = {kind: entry.ignore_differences for kind, entry in older.items() if entry}
    for name, text in data.items():
        if (kind := name.removeprefix(f"{_CUSTOMIZATIONS}.ignoreDifferences.")) != name:
            texts["*/*" if kind == "all" else kind.replace("_", "/")] = text
    for kind, text in texts.items():
        group, _, name = kind.rpartition("/")
        if (fields := _value(_Ignored, text, f"ignoreDifferences of {kind}", {})) != _Ignored():
            yield IgnoreRule.parse(fields.model_dump(mode="json", by_alias=True) | {"group": group, "kind": name})


def _any_matches(globs: tuple[str, ...], text: str) -> bool:
    return not globs or any(matches(glob, text, braces=True) for glob in globs)
