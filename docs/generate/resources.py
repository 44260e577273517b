"""docs/resources/: the fields of each kind whose CRD a worker brings, from that CRD and its model."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from docs.generate.markdown import page, prose, table
from kubebus.workers import built_in_workers
from kubebus_engine import Manifest
from kubebus_runtime import Resource, Worker

_FIELDS_FOR_A_HEADING = 8


class _Field(NamedTuple):
    path: str
    type: str
    default: str
    meaning: str


def pages() -> dict[str, str]:
    return {f"resources/{worker.name}.md": _page(worker) for worker in built_in_workers()}


def _page(worker: Worker) -> str:
    blocks = [
        f"[The worker's page](../{worker.name}.md) has an example and the status, and\n"
        f"[its inputs](../inputs/{worker.name}.md) include labels and annotations. Under our CRDs, `kubectl explain`\n"
        "has these descriptions too. A field is *required* only where its parent is given."
    ]
    described: dict[str, str] = {}
    for model in (*(root.model for root in worker.roots), *worker.inputs):
        if model.FORMAT:
            blocks += _kind(model, described)
    return page(f"The {worker.name} worker's resources", "the worker's models", blocks)


def _kind(model: type[Resource], described: dict[str, str]) -> Iterator[str]:
    scope = "namespaced" if model.NAMESPACED else "cluster-scoped"
    yield f"## {model.KIND.kind}"
    yield f"{prose(model.__doc__ or '')} It is {scope}, and its `apiVersion` is `{model.KIND.api_version}`."
    spec = model.FORMAT.whole_schema(model)["properties"]["spec"]
    if same := described.get(repr(spec["properties"])):
        yield f"It has the same fields as {same}."
        return
    described[repr(spec["properties"])] = f"a {model.KIND.kind}'s `spec`"
    fields = _Walk(model, described).below(spec, "spec")
    parts = {name: list(each) for name, each in groupby(fields, key=lambda field: field.path.split(".")[1])}
    large = {name: each for name, each in parts.items() if len(each) >= _FIELDS_FOR_A_HEADING}
    yield _table("spec", [field for name, each in parts.items() if name not in large for field in each])
    for name, (top, *others) in large.items():
        yield f"### spec.{name.removesuffix('[]')}"
        yield " ".join(filter(None, [top.meaning, "It is required." if top.default == "required" else ""]))
        yield _table(top.path, others)


def _table(parent: str, fields: list[_Field]) -> str:
    """An object that says nothing of its own is left out: the paths of its fields show it."""
    shown = [each for each in fields if each.type != "object" or each.meaning or each.default]
    rows = [(f"`{each.path.removeprefix(f'{parent}.').removesuffix('[]')}`", *each[1:]) for each in shown]
    return table((f"In `{parent}`", "Type", "Default", "Meaning"), rows)


class _Walk:
    """`described` names each large part that the page has shown, so that a part which recurs is shown once."""

    def __init__(self, model: type[Resource], described: dict[str, str]) -> None:
        self._classes, self._described = model.classified(), described
        whole = model.model_json_schema()
        self._defaults = dict(_defaults(whole, whole.get("$defs", {})))

    def below(self, parent: Manifest, place: str) -> Iterator[_Field]:
        for name, schema in parent.get("properties", {}).items():
            path, item = f"{place}.{name}{'[]' if 'items' in schema else ''}", schema.get("items", schema)
            plain = path.replace("[]", "")
            default = _shown(schema.get("default", self._defaults.get(plain)))
            default = default or ("required" if name in parent.get("required", ()) else "")
            field = _Field(path, _type(schema), default, prose(schema.get("description", "")))
            entry = self._classes.entry_for(plain)
            if entry and entry.verdict != "honoured" and not entry.only:
                lead = "**Not supported:**" if entry.verdict == "refused" else "No effect here:"
                yield field._replace(meaning=f"{lead} {prose(entry.why)}.")
                continue
            notes = [field.meaning]
            if entry and entry.why:
                refused = f"{_choices(entry.only)} is not supported: " if entry.only else ""
                notes.append(_sentence(refused + prose(entry.why)))
            if isinstance(values := item.get("additionalProperties"), dict) and "properties" in values:
                item, path = values, f"{path}.*"
            same = self._described.get(key := repr(item.get("properties")))
            yield field._replace(meaning=" ".join(filter(None, [*notes, same and f"It has the fields of {same}."])))
            if not same:
                fields = list(self.below(item, path))
                if len(fields) >= _FIELDS_FOR_A_HEADING:
                    self._described[key] = f"`{plain}`"
                yield from fields


def _defaults(schema: Manifest, definitions: Manifest, path: str = "") -> Iterator[tuple[str, Any]]:
    """From the model's own schema, because a CRD has only those defaults that the API server fills in."""
    if "default" in schema:
        yield path, schema["default"]
    for name, each in (*schema.get("properties", {}).items(), ("*", schema.get("additionalProperties"))):
        if isinstance(each, dict):
            yield from _defaults(each, definitions, f"{path}.{name}".lstrip("."))
    for each in (
        schema.get("items"),
        definitions.get(schema.get("$ref", "").rpartition("/")[2]),
        *schema.get("anyOf", ()),
    ):
        if each:
            yield from _defaults(each, definitions, path)


def _type(schema: Manifest) -> str:
    if "enum" in schema:
        return _choices(schema["enum"])
    if "items" in schema:
        return "list" if "properties" in schema["items"] else f"list of {_type(schema['items'])}"
    if schema.get("type") == "object" and "properties" not in schema:
        return "map"
    return schema.get("type", "integer or string" if "x-kubernetes-int-or-string" in schema else "any")


def _choices(values: list[str]) -> str:
    *others, last = (f"`{each}`" for each in values)
    return f"{', '.join(others)} or {last}" if others else last


def _shown(default: Any) -> str:
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
