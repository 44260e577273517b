"""Finds the fields of a resource that the worker does not know. The CRD keeps them, so nothing else would say."""

import difflib
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel


def unknown_fields(parsed: Any, given: Any, path: str) -> Iterator[str]:
    """A sentence for each. `parsed` is what the model made of `given`. Free maps, such as patches, are not checked."""
    if isinstance(parsed, BaseModel) and isinstance(given, dict):
        known = _fields_of(parsed)
        for name, value in given.items():
            if name in known:
                yield from unknown_fields(known[name], value, f"{path}.{name}")
            else:
                yield f"{path}.{name} is not a known field and is ignored; did you mean {path}.{_nearest(name, known)}?"
    elif isinstance(parsed, tuple) and isinstance(given, list):
        for index, (item, value) in enumerate(zip(parsed, given, strict=True)):
            yield from unknown_fields(item, value, f"{path}[{index}]")
    elif isinstance(parsed, dict) and isinstance(given, dict):
        for name, item in parsed.items():
            if isinstance(item, BaseModel):
                yield from unknown_fields(item, given.get(name), f"{path}.{name}")


def _fields_of(model: BaseModel) -> dict[str, Any]:
    return {field.alias or name: getattr(model, name) for name, field in type(model).model_fields.items()}


def _nearest(name: str, known: dict[str, Any]) -> str:
    """The name that is spelt most like it, unless it is spelt right and only belongs one level down."""
    for parent, value in known.items():
        if isinstance(value, BaseModel) and name in _fields_of(value):
            return f"{parent}.{name}"
    return max(known, key=lambda other: difflib.SequenceMatcher(None, str(name)[:100].lower(), other.lower()).ratio())
