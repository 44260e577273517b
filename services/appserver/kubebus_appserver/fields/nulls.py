"""Recovers the nulls of a Pod template patch, which remove fields, from kubectl's record of what was applied.

Client-side `kubectl apply` never stores a null. Without this, the same file would mean one thing there, and
another with `--server-side` or `kubebus render`.
"""

import json
from typing import Any

from kubebus_engine import dig
from kubebus_engine.core.annotations import LAST_APPLIED

_PATCHES = [("spec", "podTemplate"), *(("spec", part, "podTemplate") for part in ("appServer", "sidekiq", "shell"))]


def with_applied_nulls(manifest: Any) -> Any:
    try:
        applied = json.loads(dig(manifest, "metadata", "annotations", LAST_APPLIED, default="{}"))
    except (ValueError, TypeError):
        return manifest
    for path in _PATCHES:
        if patch := dig(applied, *path):
            for step in reversed(path):
                patch = {step: patch}
            manifest = _restored(manifest, patch)
    return manifest


def _restored(stored: Any, applied: Any) -> Any:
    """Adds the nulls of `applied` to `stored`. A stored value wins, because it may have been edited since."""
    if isinstance(stored, dict) and isinstance(applied, dict):
        nulls = {name: None for name, value in applied.items() if value is None}
        return nulls | {name: _restored(value, applied.get(name)) for name, value in stored.items()}
    if isinstance(stored, list) and isinstance(applied, list):
        return [next((given for given in applied if _without_nulls(given) == item), item) for item in stored]
    return stored


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
