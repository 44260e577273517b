"""Every private name of gotpl that we use. Its version is pinned, and a test checks each of these."""

import traceback
from datetime import datetime
from typing import Any

from gotpl.compile.compiler import _Compiler
from gotpl.funcs.sprig import _values, dates, defaults
from gotpl.parse.parser import _Parser
from gotpl.runtime import sync_vm

Compiler = _Compiler
Parser = _Parser
NilSlice = _values.NilSlice

GO_BUILTINS = sync_vm._builtin_functions("go")


def load_json(text: str) -> Any:
    """As Go reads JSON: every number is a float. Raises ValueError."""
    return defaults._json_loads(text)


def format_time(moment: datetime, layout: str) -> str:
    """`layout` is Go's, such as 2006-01-02."""
    return dates._go_time_from_datetime(moment, moment.microsecond * 1000).format(layout)


def line_reached(error: BaseException) -> int | None:
    """The template's line at which `error` was raised. gotpl gives a line only to its own errors."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code is sync_vm.render_program_to.__code__ and (location := frame.f_locals.get("location")):
            return int(location.source.encode().count(b"\n", 0, location.position)) + 1
    return None
