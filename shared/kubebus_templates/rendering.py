"""Renders with `gotpl`, mended where it differs from Go."""

from functools import lru_cache
from typing import Any

import gotpl

_BUDGET = gotpl.ExecutionBudget(
    max_output_chars=4 * 2**20, max_iterations=100_000, max_template_depth=100, max_function_calls=200_000
)


class TemplateError(Exception):
    """A template that does not parse, or that fails on this data."""


def render(source: str, data: Any) -> str:
    """With Go's built-in functions only. A missing key is an error."""
    if "{{" not in source:
        return source
    try:
        return _compile(source).render(data)
    except gotpl.TemplateError as error:
        raise TemplateError(str(error)) from None


@lru_cache(maxsize=512)
def _compile(source: str) -> gotpl.Template:
    return gotpl.Template(source, functions={"eq": _eq}, missing_key="error", budget=_BUDGET)


def _eq(first: Any, *others: Any) -> bool:
    # gotpl raises on nil, where Go gives false.
    if not others:
        raise ValueError("missing argument for comparison")
    for other in others:
        if first is not None and other is not None and type(first) is not type(other):
            raise ValueError("incompatible types for comparison")
        if first == other:
            return True
    return False
