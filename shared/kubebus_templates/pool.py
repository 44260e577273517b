"""Hands templates to a few long-lived child processes.

Threads do the waiting, so the pool belongs to no event loop and a cancelled caller leaves no half-read reply.
"""

import asyncio
import atexit
import json
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from kubebus_templates.errors import LimitExceeded, TemplateError
from kubebus_templates.request import OUT_OF_MEMORY, OUT_OF_TIME, Request

# Limits count processor time, so a busy machine fails nothing. This only catches a child that is not running at all.
_SILENT_SECONDS = 120
_START = "import sys; sys.path[:] = sys.argv[1:]; from kubebus_templates.child import serve; serve()"
# Native code cannot be interrupted, so the kernel ends it; and it crashes when it is refused memory.
_FATAL_SIGNALS: dict[int, str] = {
    signal.SIGPROF: OUT_OF_TIME,
    signal.SIGABRT: OUT_OF_MEMORY,
    signal.SIGSEGV: OUT_OF_MEMORY,
}

_executor = ThreadPoolExecutor(2, "template")
# A template that passed a limit comes back on every retry. It runs here, so that it delays only others like it.
_runaway_executor = ThreadPoolExecutor(1, "runaway-template")
_runaways: deque[int] = deque(maxlen=1024)
_idle: list["_Child"] = []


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
    reply = _ask_any_child(message)
    if "output" in reply:
        with suppress(ValueError):
            _runaways.remove(fingerprint)
        return str(reply["output"])
    if not reply["limit"]:
        raise TemplateError(reply["problem"], reply["line"])
    if fingerprint not in _runaways:
        _runaways.append(fingerprint)
    raise LimitExceeded(reply["problem"], reply["line"])


def _ask_any_child(message: bytes) -> dict[str, Any]:
    while True:
        try:
            child, fresh = _idle.pop(), False
        except IndexError:
            child, fresh = _Child(), True
        if reply := child.ask(message):
            _idle.append(child)
            return reply
        status = child.close()
        if problem := _FATAL_SIGNALS.get(-status):
            return {"problem": problem, "line": None, "limit": True}
        # A reused child may have exited because it was idle or large, so the template gets another.
        if fresh:
            raise ChildProcessError(f"the process that renders templates ended with status {status}")


class _Child:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_SILENT_SECONDS)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-c", _START, *sys.path],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                # Every replica and `kubebus render` must agree on a date.
                env={"TZ": "UTC"},
                start_new_session=True,
            )

    def ask(self, message: bytes) -> dict[str, Any] | None:
        """The reply, or None if the child is gone."""
        try:
            self._socket.sendall(message)
            with self._socket.makefile("rb") as replies:
                reply: dict[str, Any] = json.loads(replies.readline())
        except (OSError, ValueError):
            return None
        return reply

    def close(self) -> int:
        self._socket.close()
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(1)
        self._process.kill()
        return self._process.wait()


@atexit.register
def _close_idle_children() -> None:
    while _idle:
        _idle.pop().close()
