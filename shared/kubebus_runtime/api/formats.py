"""A kind's whole format: the model's fields, and those that the worker has no need to read.

One schema comes of the two. It gives the kind's CRD, and the names against which a misspelt field is found.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from kubebus_engine import Kind, Manifest
from kubebus_runtime.api.coverage import ANY_KEY, Entry, Fields, expanded, honoured

OPEN = "x-kubernetes-preserve-unknown-fields"
_RULES = ("enum", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern")


@dataclass(frozen=True)
class Format:
    """Set as a Resource's FORMAT, it closes the kind: a field that it and the model both lack is a mistake.

    `entries` classify fields. One that the model declares is honoured, unless an entry says otherwise.
    `schema` adds OpenAPI keywords at paths such as `spec.{a,b}`, for fields and rules that the model lacks.
    A path passes through lists; one that ends in `[]` means each item.
    `required` are paths that the CRD requires, though the worker can do without them.
    `annotations` are those that users set on the kind. A near miss of one is a mistake too.
    With `checked_by_worker`, `parse` accepts what is refused, and the worker asks for `refusals` itself.
    """

    entries: Sequence[Entry] = ()
    schema: Sequence[tuple[str, Mapping[str, Any]]] = field(default=(), repr=False)
    required: Sequence[str] = ()
    short_names: Sequence[str] = ()
    annotations: Sequence[str] = ()
    checked_by_worker: bool = False

    def fields(self, kind: Kind, model: type[BaseModel]) -> Fields:
        listed = Fields(kind, *self.entries)
        declared = [path for path in leaves(schema_of(model, closed=True)) if listed.entry_for(path) is None]
        return Fields(kind, honoured(*declared), *self.entries, known=leaves(self.whole_schema(model)))

    def whole_schema(self, model: type[BaseModel]) -> Manifest:
        schema = schema_of(model, closed=True)
        for paths, keywords in self.schema:
            for path in expanded([paths]):
                node = _at(schema, path)
                node.update(copy.deepcopy(keywords))
                if "x-kubernetes-int-or-string" in node:
                    node.pop(OPEN, None)
        for path in expanded(self.required):
            parent, _, name = path.rpartition(".")
            node = _at(schema, parent)
            node = node.get("items", node)
            node["required"] = sorted({*node.get("required", ()), name})
        return schema


def cel_rules(messages: Mapping[str, str]) -> Manifest:
    """Keywords for a Format's `schema`, from each CEL rule and what to say when it is broken."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in messages.items()]}


def schema_of(model: type[BaseModel], *, closed: bool) -> Manifest:
    """A resource's fields but metadata and status. Unless it is closed, it checks types, and keeps unknown fields."""
    whole = model.model_json_schema()
    own = {name: each for name, each in whole["properties"].items() if name not in ("metadata", "status")}
    return _structural(whole | {"properties": own, "required": []}, whole.get("$defs", {}), closed)


def leaves(schema: Manifest, prefix: str = "") -> Iterator[str]:
    """The path of each field that has no fields of its own."""
    for name, each in _below(schema).items():
        yield from leaves(each, f"{prefix}{name}.") if _below(each) else [f"{prefix}{name}"]


def _below(schema: Manifest) -> Mapping[str, Manifest]:
    schema = schema.get("items", schema)
    values = schema.get("additionalProperties")
    return {ANY_KEY: values} if isinstance(values, dict) and _below(values) else schema.get("properties", {})


def _at(schema: Manifest, path: str) -> Manifest:
    """Makes what is missing on the way, as objects."""
    for step in path.removesuffix("[]").split("."):
        schema = schema.get("items", schema).setdefault("properties", {}).setdefault(step, {"type": "object"})
    found: Manifest = schema["items"] if path.endswith("[]") else schema
    return found


def _structural(schema: Any, definitions: Manifest, closed: bool) -> Manifest:
    """A JSON schema cut down to what a CRD allows: no references and no unions."""
    schema = schema if isinstance(schema, dict) else {}
    kept = {name: schema[name] for name in ("description", *(_RULES if closed else ())) if name in schema}
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {key: value for key, value in definitions.items() if key != name}  # ends a recursive model
        return _structural(definitions.get(name), others, closed) | kept
    if len(choices) == 1:
        return _structural(choices[0], definitions, closed) | kept
    match schema.get("type"):
        case "object" if "properties" in schema:
            fields = {name: _structural(each, definitions, closed) for name, each in schema["properties"].items()}
            required = {"required": sorted(schema["required"])} if schema.get("required") else {}
            return {"type": "object", "properties": fields, **(required if closed else {OPEN: True}), **kept}
        case "object" if values := _values_of(schema):
            return {"type": "object", "additionalProperties": _structural(values, definitions, closed), **kept}
        case "object":
            return {"type": "object", OPEN: True, **kept}
        case "array":
            return {"type": "array", "items": _structural(schema.get("items"), definitions, closed), **kept}
        case str(simple):
            return {"type": simple, **kept}
    return {OPEN: True, **kept}


def _values_of(schema: Manifest) -> Manifest | None:
    values = schema.get("additionalProperties")
    return values if isinstance(values, dict) else None
