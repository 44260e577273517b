"""From the gitops config to one tenant's Helm values."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubebus_engine import InputError, dig, load_yaml
from kubebus_routes.inputs.config import Layer, parse_config
from kubebus_routes.models import CONFIG_MAP, Tenant
from kubebus_runtime import Reader, Stalled
from kubebus_templates import TemplateError, render_isolated

CONFIG_KEY = "config.yaml"
SWITCH = "centralIngressEnabled"
CHART_MANAGES_SECRETS = "centralIngressManageSecrets"

_MOST_LINES_TO_ALIGN = 2000
_KIND_OF_VALUE = {str: "text", int: "a number", float: "a number", list: "a list", dict: "a map"}

Fields = Mapping[str, str | bool]


@dataclass(frozen=True)
class Values:
    merged: dict[str, Any]

    @property
    def delegated(self) -> bool:
        return self.merged.get(SWITCH) is True

    @property
    def chart_manages_secrets(self) -> bool:
        return self.merged.get(CHART_MANAGES_SECRETS) is True

    @property
    def mode(self) -> str:
        return "delegated" if self.delegated else "direct"


class GitopsConfig:
    """The ConfigMap is read on every pass. Only the work of checking an unchanged text is saved."""

    def __init__(self, name: str, namespace: str, cluster_id: str) -> None:
        self._key = CONFIG_MAP.key(name, namespace)
        self._cluster_id = cluster_id
        self._checked: tuple[str, tuple[Layer, ...]] | None = None

    async def values_for(self, tenant: Tenant, reader: Reader) -> Values:
        text = dig(await reader.require(CONFIG_MAP, self._key.name, self._key.namespace), "data", CONFIG_KEY)
        if not isinstance(text, str):
            raise Stalled("InvalidConfig", f"{self._key} has no text under the key {CONFIG_KEY}")
        fields = tenant.template_fields(self._cluster_id)
        try:
            layers = await self._layers(text, fields)
        except InputError as error:
            raise self._stalled("InvalidConfig", error) from None
        try:
            return await resolve(layers, fields)
        except InputError as error:
            raise self._stalled("InvalidValues", error) from None

    async def _layers(self, text: str, fields: Fields) -> tuple[Layer, ...]:
        if self._checked is None or self._checked[0] != text:
            layers = parse_config(text)
            made_up_tenant = {name: "example" if isinstance(value, str) else False for name, value in fields.items()}
            for layer in layers:
                await _evaluate(layer, made_up_tenant)
            self._checked = text, layers
        return self._checked[1]

    def _stalled(self, reason: str, error: InputError) -> Stalled:
        line = f" line {error.line}" if error.line else ""
        return Stalled(reason, f"{self._key}, {CONFIG_KEY}{line}: {error.problem}")


async def resolve(layers: Sequence[Layer], fields: Fields) -> Values:
    """Raises InputError with the line at fault."""
    merged: dict[str, Any] = {}
    set_by: dict[str, Layer] = {}
    for layer in layers:
        if layer.applies_to(str(fields["ID"]), str(fields["ClusterID"])):
            values = await _evaluate(layer, fields)
            merged = merge(merged, values)
            set_by |= dict.fromkeys(values, layer)
    for switch in (SWITCH, CHART_MANAGES_SECRETS):
        # Helm takes any text that is not empty as true, even "false", so we and the chart would disagree.
        if not isinstance(value := merged.get(switch), bool | None):
            problem = f"{switch} must be true or false without quotes, but it is {_KIND_OF_VALUE[type(value)]}"
            raise set_by[switch].error(problem, _line_of_key(set_by[switch].template, switch))
    return Values(merged)


def merge(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """As Helm coalesces tables: maps merge, null removes what is there, and anything else replaces."""
    merged = dict(base)
    for name, value in override.items():
        if value is None and name in base:
            del merged[name]
        elif isinstance(value, dict) and isinstance(base.get(name), dict):
            merged[name] = merge(base[name], value)
        else:
            merged[name] = value
    return merged


async def _evaluate(layer: Layer, fields: Fields) -> dict[str, Any]:
    try:
        text = await render_isolated(layer.template, fields)
    except TemplateError as error:
        raise layer.error(error.problem, error.line) from None
    try:
        values = load_yaml(text)
    except InputError as error:
        # The part in brackets gives a line of the rendered text, not of the template, so it is left out.
        problem = error.problem.partition(" (while ")[0]
        raise layer.error(problem, _template_line(layer.template, text, error.line or 1)) from None
    if not isinstance(values, dict | None):
        raise layer.error(f"must hold a map of values, but it holds {_KIND_OF_VALUE.get(type(values), 'a boolean')}", 1)
    return values or {}


def _template_line(template: str, rendered: str, line: int) -> int:
    """The template's line that gave this line of its output, as near as comparing the two can tell."""
    before, after = template.splitlines(), rendered.splitlines()
    if len(before) != len(after) and max(len(before), len(after)) <= _MOST_LINES_TO_ALIGN:
        for _, start, end, output_start, output_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
            if output_start < line <= output_end:
                return max(1, min(start + line - output_start, end))
    return max(1, min(line, len(before)))


def _line_of_key(template: str, key: str) -> int | None:
    lines = enumerate(template.splitlines(), 1)
    return max((number for number, line in lines if line.lstrip("\"'").startswith(key)), default=None)
