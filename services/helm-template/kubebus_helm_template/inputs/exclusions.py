"""`driftExclusions`: fields that are somebody else's to change."""

import copy
import fnmatch
import re
from collections.abc import Sequence
from typing import Any

from kubebus_engine import InputError, Manifest, Selector, dig, key_of
from kubebus_helm_template.models import DriftExclusion, Target

_PARTS = ("group", "version", "kind", "namespace", "name")
# The part of kustomize's regular expressions that cannot take long to match.
_PATTERN = re.compile(r"(?:[-\w:|]|\.\*?)*", re.ASCII)


def check_exclusion(exclusion: DriftExclusion) -> None:
    for path in exclusion.paths:
        if not path.startswith("/"):
            raise InputError(f"{path!r} must be a JSON pointer, such as /spec/replicas")
    for part in _PARTS:
        if not _PATTERN.fullmatch(getattr(exclusion.target, part)):
            raise InputError(f"target.{part} may use no more of a regular expression than . and .* and |")
    Selector.parse(exclusion.target.label_selector)
    Selector.parse(exclusion.target.annotation_selector)


def excluded_paths(manifest: Manifest, namespace: str, exclusions: Sequence[DriftExclusion]) -> list[str]:
    """`namespace` is the release's, for a manifest that names none."""
    return [path for each in exclusions if _is_target(manifest, namespace, each.target) for path in each.paths]


def without(manifest: Manifest, pointers: Sequence[str]) -> Manifest:
    result = copy.deepcopy(manifest)
    for pointer in pointers:
        _remove(result, [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]])
    return result


def _remove(value: Any, steps: list[str]) -> None:
    step: Any = steps[0]
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        step = int(step)
    elif not (isinstance(value, dict) and step in value):
        return
    if steps[1:]:
        _remove(value[step], steps[1:])
    else:
        del value[step]


def _is_target(manifest: Manifest, namespace: str, target: Target) -> bool:
    key, version = key_of(manifest), str(manifest.get("apiVersion")).rpartition("/")[2]
    actual = (key.group, version, key.kind, key.namespace or namespace, key.name)
    return (
        all(_matches(getattr(target, part), text) for part, text in zip(_PARTS, actual, strict=True))
        and Selector.parse(target.label_selector).matches(dig(manifest, "metadata", "labels", default={}))
        and Selector.parse(target.annotation_selector).matches(dig(manifest, "metadata", "annotations", default={}))
    )


def _matches(pattern: str, text: str) -> bool:
    globs = pattern.replace(".*", "*").replace(".", "?").split("|")
    return not pattern or any(fnmatch.fnmatchcase(text, glob) for glob in globs)
