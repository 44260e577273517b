"""CustomResourceDefinitions made from models.

They check types and nothing more: the worker names any other fault in status. Unknown fields are
kept, because other operators read these objects too.
"""

from typing import Any

from kubebus_engine import Kind, Manifest
from kubebus_runtime.api.models import Resource

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
OURS = "kubebus.dev/crd"  # a label; a CRD without it is never replaced
_KEEP = {"x-kubernetes-preserve-unknown-fields": True}
_READY = '.status.conditions[?(@.type=="Ready")]'


def is_custom(kind: Kind) -> bool:
    """Whether the kind is outside Kubernetes's own API groups."""
    return "." in kind.group and not kind.group.endswith(".k8s.io")


def crd_for(model: type[Resource], *, is_root: bool = True) -> Manifest:
    schema = model.model_json_schema()
    fields = {
        name: _structural(field, schema.get("$defs", {}))
        for name, field in schema["properties"].items()
        if name not in ("metadata", "status")
    }
    columns = model.COLUMNS | ({"Ready": f"{_READY}.status", "Reason": f"{_READY}.reason"} if is_root else {})
    crd = stand_in_crd(model.KIND, namespaced=model.NAMESPACED, plural=model.PLURAL, role="input")
    version = crd["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"]["properties"] = fields | {"status": {"type": "object", **_KEEP}}
    if description := schema.get("description"):
        version["schema"]["openAPIV3Schema"]["description"] = description
    version["additionalPrinterColumns"] = [
        *({"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()),
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]
    return crd


def stand_in_crd(
    *versions: Kind,
    namespaced: bool = True,
    plural: str | None = None,
    status: bool = True,
    role: str = "stand-in",
) -> Manifest:
    """The least that lets an API server store another product's kind. The last version is stored."""
    kind = versions[-1]
    plural = plural or plural_of(kind.kind)
    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.kind,
        "metadata": {"name": f"{plural}.{kind.group}", "labels": {OURS: role}},
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.kind, "plural": plural, "singular": kind.kind.lower()},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [
                {
                    "name": version.api_version.rpartition("/")[2],
                    "served": True,
                    "storage": version == kind,
                    "schema": {"openAPIV3Schema": {"type": "object", **_KEEP}},
                    **({"subresources": {"status": {}}} if status else {}),
                }
                for version in versions
            ],
        },
    }


def plural_of(kind: str) -> str:
    """The name of a kind's resource, by the rule that Kubernetes's own kinds follow."""
    word = kind.lower()
    if word == "endpoints":
        return word
    if word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


def _structural(schema: Any, definitions: Manifest) -> Manifest:
    """A JSON schema cut down to what a CRD allows: no references and no unions."""
    schema = schema if isinstance(schema, dict) else {}
    described = {"description": schema["description"]} if "description" in schema else {}
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        others = {key: value for key, value in definitions.items() if key != name}  # ends a recursive model
        return _structural(definitions.get(name), others) | described
    if len(choices) == 1:
        return _structural(choices[0], definitions) | described
    match schema.get("type"):
        case "object" if "properties" in schema:
            fields = {name: _structural(field, definitions) for name, field in schema["properties"].items()}
            return {"type": "object", "properties": fields, **_KEEP, **described}
        case "object" if isinstance(values := schema.get("additionalProperties"), dict) and values:
            return {"type": "object", "additionalProperties": _structural(values, definitions), **described}
        case "object":
            return {"type": "object", **_KEEP, **described}
        case "array":
            return {"type": "array", "items": _structural(schema.get("items"), definitions), **described}
        case str(simple):
            return {"type": simple, **described}
    return {**_KEEP, **described}
