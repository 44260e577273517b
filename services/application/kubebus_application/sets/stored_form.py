"""An Application as Argo CD stores it, after a trip through Go's types.

Go reads a field's name in any letter case, passes over fields that it does not know, and leaves out zero values.
Storing the same means that a takeover, and the way back, rewrite no Application.
"""

from typing import Any

from kubebus_application.coverage import APPLICATION
from kubebus_engine import Manifest

_Shape = dict[str, "_Shape"]
# By the end of their path: fields that Go keeps even when they are zero.
_ALWAYS_KEPT = (
    *(f"automated.{name}" for name in ("enabled", "prune", "selfHeal", "allowEmpty")),
    *("repoURL", "revisionHistoryLimit", "backoff.factor", "replicas.count", "ignoreDifferences.kind"),
    *(f"{variables}.{name}" for variables in ("extVars", "tlas") for name in ("name", "value")),
    *("valuesObject", "plugin", "env.name", "env.value", "parameters.string", "parameters.map", "parameters.array"),
)


def _shape() -> _Shape:
    top: _Shape = {"metadata": {name: {} for name in ("name", "labels", "annotations", "finalizers")}}
    for path in (path for entry in APPLICATION.entries for path in entry.names):
        node = top
        for step in path.split("."):
            node = node.setdefault(step, {})
    return top


_APPLICATION = _shape()


def stored_form(application: Manifest) -> Manifest:
    return dict(_through_go(application, _APPLICATION, ""))


def normalized(spec: Manifest) -> Manifest:
    """Without the blocks that say nothing. Argo CD looks for those only in a single source."""
    spec = {name: value for name, value in spec.items() if (name, value) != ("syncPolicy", {})}
    if isinstance(source := spec.get("source"), dict) and not spec.get("sources"):
        spec["source"] = {name: value for name, value in source.items() if value != {} or name == "plugin"}
    return spec | {"project": spec.get("project") or "default"}


def _through_go(value: Any, shape: _Shape, path: str) -> Any:
    if shape and isinstance(value, list):
        return [_through_go(each, shape, path) for each in value]
    if not (shape and isinstance(value, dict)):
        return value
    names, found = {name.lower(): name for name in shape}, {}
    for given in sorted(value, key=str):  # of two spellings, Go keeps the one that sorts last
        if (name := names.get(str(given).lower())) and value[given] is not None:
            found[name] = _through_go(value[given], shape[name], f"{path}.{name}")
    return {name: each for name, each in found.items() if each or _is_kept(each, shape[name], f"{path}.{name}")}


def _is_kept(zero: Any, shape: _Shape, path: str) -> bool:
    is_empty_block = bool(shape) and zero == {} and not path.endswith(".jsonnet")
    return is_empty_block or path.endswith(_ALWAYS_KEPT)
