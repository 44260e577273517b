"""Hands templates to a few long-lived child processes.

Threads do the waiting, so the pool belongs to no event loop and a cancelled caller leaves no half-read reply.
"""

import asyncio
import json
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kubebus_engine.core.sandboxes import Ended, Sandboxes
from kubebus_templates.errors import LimitExceeded, TemplateError
from kubebus_templates.request import OUT_OF_MEMORY, OUT_OF_TIME, Request

_START = "import sys; sys.path[:] = sys.argv[1:]; from kubebus_templates.child import serve; serve()"

_executor = ThreadPoolExecutor(2, "template")
# A template that passed a limit comes back on every retry. It runs here, so that it delays only others like it.
_runaway_executor = ThreadPoolExecutor(1, "runaway-template")
_runaways: deque[int] = deque(maxlen=1024)
_children = Sandboxes("-c", _START, most_idle=3)


async def run(request: Request) -> str:
    message = json.dumps(request, default=dict).encode() + b"\n"
    fingerprint = hash(request.source)
    loop = asyncio.get_running_loop()
    output = await loop.run_in_executor(_executor, _render_unless_runaway, message, fingerprint)
    if output is None:
        output = await loop.run_in_executor(_runaway_executor, _render, message, fingerprint)
    return output


def _render_unless_runaway(message: bytes, fingerprint: int) -> str | None:
    return None if fingerprint in _runaways else _render(message, fingerprint)


def _render(message: bytes, fingerprint: int) -> str:
    try:
        reply = _children.ask(message)
    except Ended as ended:
        if not ended.is_at_a_limit:
            raise
        reply = {"problem": OUT_OF_TIME if ended.is_out_of_time else OUT_OF_MEMORY, "line": None, "limit": True}
    if "output" in reply:
        with suppress(ValueError):
            _runaways.remove(fingerprint)
        return str(reply["output"])
    if not reply["limit"]:
        raise TemplateError(reply["problem"], reply["line"])
    if fingerprint not in _runaways:
        _runaways.append(fingerprint)
    raise LimitExceeded(reply["problem"], reply["line"])
