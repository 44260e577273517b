"""Runs a template on gotpl, and rewrites its errors so that they quote no value."""

import re
from functools import lru_cache

import gotpl
from gotpl.compile.instructions import Program
from gotpl.runtime.sync_vm import render_program

from kubebus_templates.compiler import compile_program
from kubebus_templates.errors import LimitExceeded, TemplateError
from kubebus_templates.functions import FunctionError, function_table
from kubebus_templates.gotpl_adapter import line_reached
from kubebus_templates.request import (
    MAX_DEPTH,
    MAX_ITERATIONS,
    MAX_OUTPUT,
    MAX_SOURCE,
    MIB,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    Functions,
    Request,
    current_resources,
)
from kubebus_templates.values import FIELDS, METHODS

_BUDGET = gotpl.ExecutionBudget(MAX_OUTPUT, MAX_ITERATIONS, MAX_DEPTH)
_SANDBOX = gotpl.SandboxPolicy(allow_attributes=FIELDS, allow_methods=METHODS)
_LIMITS = {
    "output": f"the output is larger than the limit of {MAX_OUTPUT // MIB} MiB",
    "iteration": f"the template loops more than the limit of {MAX_ITERATIONS:,} times",
    "template-depth": f"templates call each other deeper than the limit of {MAX_DEPTH:,} levels",
}
# gotpl's messages that quote a value, or that speak of Python.
_REWORDINGS = (
    (r"^template:\d+:\d+: ", ""),
    (r"^(bad number syntax|unrecognized character).*", r"\1"),
    (r"^can't use \S+ to iterate", "cannot use a number to iterate"),
    (r"^missing key or attribute", "map has no entry for key"),
    (r"^(?:attribute|method|property) (.*) is not allowed", r"cannot read \1 from something that is not a map"),
    (r"^function '(\w+)' failed: (argument \d+) to \w+:", r"\1: \2:"),
    (r"^(function '\w+' failed).*", r"\1"),
    (r"(?<=got |over)( ?)(NoneType|_UntypedNil)$", r"\1nil"),
    (r"(?<=got |over|ted )( ?)str\b", r"\1string"),
    (r"(?<=got )dict$", "map"),
)


class OutOfTime(BaseException):
    """Raised by a timer. Not an Exception, which functions such as `merge` swallow."""


def execute(request: Request) -> str:
    """May edit the request's data and resources."""
    if len(request.source) > MAX_SOURCE:
        raise LimitExceeded(f"the template is larger than the limit of {MAX_SOURCE // MIB} MiB")
    token = current_resources.set(request.resources or {})
    try:
        return _run(request)
    except (Exception, OutOfTime) as error:
        failure = _translate(error)
    finally:
        current_resources.reset(token)
    # Raised out here, so that it does not carry gotpl's exception and the values in it.
    raise failure


def _run(request: Request) -> str:
    with_resources = request.resources is not None
    output = render_program(
        _compile(request.source, request.functions, with_resources),
        request.data,
        functions=function_table(request.functions, with_resources=with_resources),
        missing_key="error" if request.strict else "default",
        budget=_BUDGET,
        sandbox=_SANDBOX,
    )
    # Bytes from b64dec that are not UTF-8 travel as surrogates. To replace them would alter a key or a password.
    if not output.isascii() and re.search("[\ud800-\udfff]", output):
        raise TemplateError("the output holds bytes that are not UTF-8 text; pass them through b64enc")
    return output


@lru_cache(maxsize=128)
def _compile(source: str, functions: Functions, with_resources: bool) -> Program:
    return compile_program(source, function_table(functions, with_resources=with_resources))


def _translate(error: BaseException) -> TemplateError:
    line = getattr(error, "line", None) or line_reached(error)
    cause = error.__cause__ or error
    if isinstance(cause, OutOfTime):
        return LimitExceeded(OUT_OF_TIME, line)
    if isinstance(cause, MemoryError):
        return LimitExceeded(OUT_OF_MEMORY, line)
    if isinstance(cause, RecursionError):
        return TemplateError("a value contains itself, or is nested too deeply", line)
    if isinstance(error, gotpl.BudgetExceededError):
        return LimitExceeded(_LIMITS[error.message.split()[0]], line)
    if isinstance(error, TemplateError):
        return error
    if isinstance(error, FunctionError):
        return TemplateError(error.message, line)
    if not isinstance(error, gotpl.TemplateError):
        return TemplateError(f"the template cannot be rendered ({type(error).__name__})", line)
    problem = getattr(error, "message", str(error))
    for pattern, replacement in _REWORDINGS:
        problem = re.sub(pattern, replacement, problem, flags=re.DOTALL)
    return TemplateError(problem, line)
