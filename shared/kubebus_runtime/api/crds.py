"""CustomResourceDefinitions made from models.

A model with a FORMAT gives a closed CRD, with all its rules. Any other may declare only some of its
kind's fields, so its CRD checks their types and keeps the rest.
"""

import copy

from kubebus_engine import Kind, Manifest
from kubebus_runtime.api.formats import OPEN, schema_of
from kubebus_runtime.api.models import Resource

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
OURS = "kubebus.dev/crd"  # a label; a CRD without it is never replaced
WHOLE = "whole"  # its value on a CRD that has its kind's whole format
_KEEP = {OPEN: True}
# Deleting a CRD deletes every object of its kind, so no GitOps tool may do that because a file has moved.
_NEVER_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
_READY = '.status.conditions[?(@.type=="Ready")]'


def is_custom(kind: Kind) -> bool:
    """Whether the kind is outside Kubernetes's own API groups."""
    return "." in kind.group and not kind.group.endswith(".k8s.io")


def crd_for(model: type[Resource], *, is_root: bool = True) -> Manifest:
    whole = model.FORMAT
    schema = whole.whole_schema(model) if whole else schema_of(model, closed=False)
    schema["properties"]["status"] = {"type": "object", **_KEEP}
    columns = model.COLUMNS | ({"Ready": f"{_READY}.status", "Reason": f"{_READY}.reason"} if is_root else {})
    crd = stand_in_crd(model.KIND, namespaced=model.NAMESPACED, plural=model.PLURAL, role=WHOLE if whole else "input")
    if whole:
        crd["metadata"]["annotations"] = dict(_NEVER_PRUNED)
    if whole and whole.short_names:
        crd["spec"]["names"]["shortNames"] = list(whole.short_names)
    version = crd["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"] = schema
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
    stored: Manifest = {"schema": {"openAPIV3Schema": {"type": "object", **_KEEP}}}
    stored |= {"subresources": {"status": {}}} if status else {}
    spec = {
        "group": kind.group,
        "names": {"kind": kind.kind, "plural": plural, "singular": kind.kind.lower()},
        "scope": "Namespaced" if namespaced else "Cluster",
        "versions": [
            {"name": each.version, "served": True, "storage": each == kind} | copy.deepcopy(stored) for each in versions
        ],
    }
    return CRD.manifest(f"{plural}.{kind.group}", labels={OURS: role}) | {"spec": spec}


def plural_of(kind: str) -> str:
    """The name of a kind's resource, by the rule that Kubernetes's own kinds follow."""
    word = kind.lower()
    if word == "endpoints":
        return word
    if word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
