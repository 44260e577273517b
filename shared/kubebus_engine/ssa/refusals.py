"""Reads which fields the API server objects to, from its answer to an invalid write."""

import re
from typing import NamedTuple

from kubebus_engine.core.errors import ApiError
from kubebus_engine.core.fields import Path

INVALID = 422
_INDEX = re.compile(r"\[[^\]]*\]")
# A violated `oneOf` in a CRD's schema names its field only in the message.
_ONE_OF = re.compile(r'"(\S+)" must validate one and only one schema')


class Cause(NamedTuple):
    """`names` is the field's path without list indexes, which count items of an object that we never see."""

    names: tuple[str, ...]
    message: str


def causes_of(refusal: ApiError) -> list[Cause]:
    """Empty unless the object was refused as invalid."""
    if "duplicate nodePort" in str(refusal):
        # The port allocator runs before validation, and answers with an internal error that names no field.
        return [Cause(("spec", "ports", "nodePort"), "Duplicate value")]
    causes = []
    for cause in (refusal.details.get("causes") or ()) if refusal.status == INVALID else ():
        message = cause.get("message") or ""
        if field := (found[1] if (found := _ONE_OF.search(message)) else cause.get("field")):
            causes.append(Cause(tuple(_INDEX.sub("", field).split(".")), message))
    return causes


def names_of(path: Path) -> tuple[str, ...]:
    """A path of managedFields in the form of `Cause.names`."""
    return tuple(step[2:] for step in path if step.startswith("f:"))
