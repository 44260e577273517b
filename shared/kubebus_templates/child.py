"""The process that renders users' templates: a line of JSON in, a line of JSON out.

It ends when its input closes, so it never outlives its parent by more than one template's time.
"""

import json
import os
import resource
import select
import signal
import sys
from contextlib import suppress
from typing import Any

import psutil

from kubebus_templates.errors import LimitExceeded, TemplateError
from kubebus_templates.functions import function_table
from kubebus_templates.interpreter import OutOfTime, execute
from kubebus_templates.request import (
    MAX_CPU_SECONDS,
    MAX_MEMORY,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    Functions,
    Request,
    current_variant,
    untagged,
)

_IDLE_SECONDS = 60
_GRACE_CPU_SECONDS = 0.2


def serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS has no such limit, and a lower one may be in force already.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    process = psutil.Process()
    with suppress(ConnectionError):
        while select.select([sys.stdin], [], [], _IDLE_SECONDS)[0] and (line := sys.stdin.buffer.readline()):
            sys.stdout.buffer.write(json.dumps(_answer(line)).encode() + b"\n")
            sys.stdout.buffer.flush()
            # Exit when large, so that memory left over from one template does not count against the next.
            if process.memory_info().rss > MAX_MEMORY / 2:
                break
    # Skips the interpreter's slow teardown, which the parent would wait for.
    os._exit(0)


def _answer(line: bytes) -> dict[str, Any]:
    try:
        source, data, functions, resources, strict, variant = json.loads(line, object_hook=untagged)
        request = Request(source, data, Functions(functions), resources, strict, variant)
        # Loaded before the timer starts, so that imports do not count against the template.
        function_table(request.functions, with_resources=resources is not None)
        return {"output": _execute_with_time_limit(request)}
    except TemplateError as error:
        return {"problem": error.problem, "line": error.line, "limit": isinstance(error, LimitExceeded)}
    except OutOfTime:
        return {"problem": OUT_OF_TIME, "line": None, "limit": True}
    except MemoryError:
        return {"problem": OUT_OF_MEMORY, "line": None, "limit": True}


def _execute_with_time_limit(request: Request) -> str:
    """The first timer raises, which gives a line number. The second kills, which also stops native code."""
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS + _GRACE_CPU_SECONDS)
    try:
        current_variant.set(request.variant)
        return execute(request)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _interrupt(_signal: int, _frame: object) -> None:
    raise OutOfTime
