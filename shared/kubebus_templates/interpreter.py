"""Runs a template on gotpl, and words its errors so that they quote no value."""

import re
from functools import lru_cache

import gotpl

from kubebus_templates.errors import LimitExceeded, TemplateError
from kubebus_templates.functions import function_table
from kubebus_templates.request import (
    MAX_DEPTH,
    MAX_ITERATIONS,
    MAX_OUTPUT,
    MAX_SOURCE,
    MIB,
    Functions,
    Request,
)
from kubebus_templates.resources import current_resources

_BUDGET = gotpl.ExecutionBudget(
    max_output_chars=MAX_OUTPUT, max_iterations=MAX_ITERATIONS, max_template_depth=MAX_DEPTH
)


class OutOfTime(BaseException):
    """Raised by a timer. Not an Exception, which functions such as `toJson` swallow."""


def execute(request: Request) -> str:
    """May edit the request's data and resources."""
    if len(request.source) > MAX_SOURCE:
        raise LimitExceeded(f"the template is larger than the limit of {MAX_SOURCE // MIB} MiB")
    token = current_resources.set(request.resources or {})
    try:
        return _compile(request.source, request.functions, request.resources is not None).render(request.data)
    except gotpl.TemplateError as error:
        raise TemplateError(
            re.sub(r'^template:[^ ]* (\S+ executing "\w+": )?', "", str(error)), getattr(error, "line", None)
        ) from None
    finally:
        current_resources.reset(token)


@lru_cache(maxsize=512)
def _compile(source: str, functions: Functions, with_resources: bool) -> gotpl.Template:
    table = function_table(functions, with_resources=with_resources)
    return gotpl.Template(source, functions=table, missing_key="error", budget=_BUDGET)
