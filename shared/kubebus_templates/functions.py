"""The functions that a template can call."""

from collections.abc import Callable
from functools import cache
from typing import Any

from kubebus_templates.formats import from_yaml, to_yaml
from kubebus_templates.request import Functions
from kubebus_templates.resources import RESOURCE_FUNCTIONS


@cache
def function_table(functions: Functions, *, with_resources: bool) -> dict[str, Callable[..., Any]]:
    table: dict[str, Callable[..., Any]] = {"eq": _eq, "ne": lambda left, right: not _eq(left, right)}
    if functions is Functions.SPRIG:
        from gotpl.funcs import helm, sprig

        fail = sprig.text_func_map()["fail"]
        table |= helm.function_map(include=max, tpl=max, required=max, fail=fail)
        for name in ("include", "tpl", "required", "lookup", "getHostByName"):
            del table[name]
        table |= {"toYaml": to_yaml, "toYAML": to_yaml, "fromYaml": from_yaml, "fromYAML": from_yaml}
    return table | (RESOURCE_FUNCTIONS if with_resources else {})


def _eq(first: Any, *others: Any) -> bool:
    return first in others
