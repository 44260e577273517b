"""`driftExclusions`: fields that are somebody else's to change."""

import fnmatch
import re
from collections.abc import Sequence

from kubebus_engine import IgnoreRule, InputError, Manifest, Selector, dig, key_of
from kubebus_helm_template.fields.manifests import DriftExclusion, Target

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


def ignore_rules(manifest: Manifest, namespace: str, exclusions: Sequence[DriftExclusion]) -> tuple[IgnoreRule, ...]:
    """The exclusions that cover this object, in the engine's form. `namespace` is for a manifest that names none."""
    covering = (each for each in exclusions if _is_target(manifest, namespace, each.target))
    return tuple(IgnoreRule("*", "*", json_pointers=each.paths) for each in covering)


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
