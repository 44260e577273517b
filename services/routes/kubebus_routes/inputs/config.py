"""Reads `config.yaml` into layers of templated values, and remembers where each one stands in the file."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from kubebus_engine import InputError, load_yaml

SECTION = "tenantResources"
EVERYONE = "*"
_SECTION_KEYS = ("default", "overrides")

_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Layer:
    """The default or one override. `line` is where its template starts in the file."""

    name: str
    template: str
    line: int
    keeps_lines: bool  # only a literal block (|) has the same lines as the file
    instance_ids: frozenset[str]
    cluster_ids: frozenset[str] = frozenset()

    def applies_to(self, instance_id: str, cluster_id: str) -> bool:
        return bool(self.instance_ids & {EVERYONE, instance_id} or self.cluster_ids & {EVERYONE, cluster_id})

    def error(self, problem: str, template_line: int | None) -> InputError:
        offset = template_line - 1 if template_line and self.keeps_lines else 0
        return InputError(f"{self.name}: {problem}", line=self.line + offset)


def parse_config(text: str) -> tuple[Layer, ...]:
    """The default and then the overrides. Raises InputError with the line at fault."""
    document = load_yaml(text)
    if document is None:
        # An empty file is probably a mistake, and it would flip every delegated tenant.
        raise InputError(f"it is empty; for no values at all, write `{SECTION}: {{}}`", line=1)
    return _Parser(text).layers(document)


class _Parser:
    def __init__(self, text: str) -> None:
        # The engine's loader gives the values and enforces the limits. These nodes only give positions.
        documents = list(yaml.compose_all(text, Loader=yaml.CSafeLoader))
        self._root: yaml.Node = next((node for node in documents if not node.tag.endswith(":null")), documents[0])

    def layers(self, document: Any) -> tuple[Layer, ...]:
        if not isinstance(document, dict):
            raise self._error((), f"it must be a map with the key {SECTION}")
        if SECTION not in document:
            for near in difflib.get_close_matches(SECTION, document, n=1, cutoff=0.85):
                raise self._error((near,), f"looks like a misspelling of {SECTION}")
        self._refuse_repeats((), (SECTION,))
        section = self._map(document.get(SECTION), (SECTION,), _SECTION_KEYS)
        for name in _SECTION_KEYS:
            if name in document and name not in section:
                raise self._error((name,), f"must be indented under {SECTION}")
        layers = [self._layer(section.get("default"), (SECTION, "default"), frozenset({EVERYONE}))]
        for number, item in enumerate(self._list(section.get("overrides"), (SECTION, "overrides"))):
            path = (SECTION, "overrides", number)
            override = self._map(item, path, ("instanceIds", "clusterIds", "values"))
            ids = (self._ids(override.get(name), (*path, name)) for name in ("instanceIds", "clusterIds"))
            layers.append(self._layer(override.get("values"), (*path, "values"), *ids))
        return tuple(layers)

    def _layer(self, template: Any, path: _Path, *ids: frozenset[str]) -> Layer:
        if not isinstance(template, str | None):
            raise self._error(path, f"must be text that holds YAML; write `{path[-1]}: |`")
        node = self._find(path)[1]
        style = node.style if isinstance(node, yaml.ScalarNode) else None
        return Layer(_dotted(path), template or "", _line(node) + (style in ("|", ">")), style == "|", *ids)

    def _ids(self, items: Any, path: _Path) -> frozenset[str]:
        ids: set[str] = set()
        for number, item in enumerate(self._list(items, path)):
            # An unquoted 007 or `no` is an id as it is written.
            text = self._find((*path, number))[1].value if isinstance(item, int | float) else item
            if not (isinstance(text, str) and text):
                raise self._error((*path, number), "must be an id that is not empty")
            if text in ids:
                raise self._error((*path, number), f"repeats the id {text!r}")
            ids.add(text)
        return frozenset(ids)

    def _map(self, value: Any, path: _Path, known: Collection[str]) -> dict[str, Any]:
        if not isinstance(value, dict | None):
            raise self._error(path, "must be a map")
        for name in value or ():
            if name not in known:
                raise self._error((*path, name), f"is not a known key; use {', '.join(known)}")
        self._refuse_repeats(path, known)
        return value or {}

    def _refuse_repeats(self, path: _Path, names: Collection[str]) -> None:
        """YAML would keep only the last, so one forgotten dash would drop an override and flip its tenants."""
        node = self._find(path)[1]
        for name in names if isinstance(node, yaml.MappingNode) else ():
            if sum(key.value == name for key, _ in node.value) > 1:
                raise self._error((*path, name), "is given twice")

    def _list(self, value: Any, path: _Path) -> list[Any]:
        if not isinstance(value, list | None):
            raise self._error(path, "must be a list")
        return value or []

    def _error(self, path: _Path, problem: str) -> InputError:
        return InputError(f"{_dotted(path)} {problem}".strip(), line=_line(self._find(path)[0]))

    def _find(self, path: _Path) -> tuple[yaml.Node, yaml.Node]:
        """The key and the value at `path`, or the nearest ones above it."""
        key = node = self._root
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                key = node = node.value[step]
            elif pair := _entry(node, step):
                key, node = pair
            else:
                break
        return key, node


def _entry(node: yaml.Node, name: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """A map's own entry, or else one that `<<` brings in."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    found = [(key, value) for key, value in reversed(pairs) if key.value == name]
    for merged in (value for key, value in pairs if key.tag.endswith(":merge") and not found):
        sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        found += filter(None, (_entry(source, name) for source in sources))
    return found[0] if found else None


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _dotted(path: _Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
