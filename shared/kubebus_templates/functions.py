"""The functions that a template can call, each behind a guard that converts arguments as Go does."""

import inspect
import re
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from gotpl import TemplateExecutionError
from gotpl.runtime.callables import PreparedFunctionRegistry
from gotpl.runtime.results import unwrap_function_result
from gotpl.runtime.values import INVALID, UNTYPED_NIL

from kubebus_templates.builtins import BUILTINS
from kubebus_templates.errors import SafeError
from kubebus_templates.request import Functions
from kubebus_templates.values import kind_name, with_methods

Function = Callable[..., Any]


class FunctionError(TemplateExecutionError):
    """Its message is ours, and safe to show as it is."""


@cache
def function_table(functions: Functions, *, with_resources: bool) -> PreparedFunctionRegistry:
    table = dict(BUILTINS)
    # Imported late: a child that needs only the built-ins starts sooner and stays smaller.
    if functions is not Functions.BUILTIN:
        from kubebus_templates.sprig import SPRIG

        table |= SPRIG
    if functions is Functions.ARGO_CD:
        from kubebus_templates.argo_cd import ARGO_CD

        table |= ARGO_CD
    if with_resources:
        from kubebus_templates.resources import RESOURCE_FUNCTIONS

        table |= RESOURCE_FUNCTIONS
    return PreparedFunctionRegistry({name: _guard(name, function) for name, function in table.items()})


def _guard(name: str, function: Function) -> Function:
    # gotpl checks scalar parameters against their annotations, but not maps.
    parameters = inspect.signature(function).parameters.values()
    wants_map = [str(p.annotation).startswith("dict[") for p in parameters if p.kind is not p.KEYWORD_ONLY]

    @wraps(function)
    def guarded(*given: Any) -> Any:
        try:
            arguments = [_argument(value, wants_map[min(i, len(wants_map) - 1)]) for i, value in enumerate(given)]
            result = unwrap_function_result(function(*arguments))
        except (MemoryError, RecursionError):
            raise
        except SafeError as error:
            raise FunctionError(f"{name}: {error}") from None
        except ZeroDivisionError:
            raise FunctionError(f"{name}: division by zero") from None
        except re.error:
            raise FunctionError(f"{name}: not a valid regular expression") from None
        except Exception:
            kinds = ", ".join(map(kind_name, given))
            raise FunctionError(f"{name}: cannot work with these arguments ({kinds})") from None
        return with_methods(result)

    return guarded


def _argument(value: Any, wants_map: bool) -> Any:
    if value is None or value is UNTYPED_NIL or value is INVALID:
        return {} if wants_map else None
    if wants_map and not isinstance(value, dict):
        raise SafeError(f"expected a map, got {kind_name(value)}")
    return value
