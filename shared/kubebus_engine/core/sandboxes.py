"""Long-lived child processes that run users' scripts and templates, so that the kernel can end a runaway one."""

import atexit
import contextlib
import json
import signal
import socket
import subprocess
import sys
from queue import Empty, Full, LifoQueue
from typing import Any

# Limits count processor time, so a busy machine fails nothing. This only catches a child that is not running at all.
_SILENT_SECONDS = 120
# Native code cannot be interrupted, so the kernel ends it; and it crashes when it is refused memory.
_AT_A_LIMIT = (signal.SIGPROF, signal.SIGABRT, signal.SIGSEGV)


class Ended(ChildProcessError):
    """The process has ended without an answer."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the process that runs it ended with status {status}")
        self.is_at_a_limit, self.is_out_of_time = -status in _AT_A_LIMIT, -status == signal.SIGPROF


class Sandboxes:
    """Python runs `arguments`, with our `sys.path` as further ones. The program ends when its input closes."""

    def __init__(self, *arguments: str, most_idle: int) -> None:
        self._arguments = arguments
        self._idle: LifoQueue[_Child] = LifoQueue(most_idle)
        atexit.register(self._close_idle)

    def ask(self, request: bytes) -> Any:
        """The line of JSON that the program answers with. It blocks, and may be called from several threads."""
        while True:
            try:
                child, is_new = self._idle.get_nowait(), False
            except Empty:
                child, is_new = _Child([sys.executable, "-I", *self._arguments, *sys.path]), True
            try:
                answer = child.ask(request)
            except (OSError, ValueError):
                # One that was idle may have exited or been killed meanwhile, so the request gets another.
                if -(status := child.close()) in _AT_A_LIMIT or is_new:
                    raise Ended(status) from None
            else:
                try:
                    self._idle.put_nowait(child)
                except Full:
                    child.close()
                return answer

    def _close_idle(self) -> None:
        while not self._idle.empty():
            self._idle.get_nowait().close()


class _Child:
    def __init__(self, command: list[str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_SILENT_SECONDS)
        with theirs:  # In UTC, because every replica and `kubebus render` must agree on a date. Ctrl-C is for us only.
            ends = theirs.fileno()
            self._process = subprocess.Popen(
                command, stdin=ends, stdout=ends, stderr=subprocess.DEVNULL, env={"TZ": "UTC"}, start_new_session=True
            )

    def ask(self, request: bytes) -> Any:
        self._socket.sendall(request)
        with self._socket.makefile("rb") as answers:
            return json.loads(answers.readline())

    def close(self) -> int:
        self._socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(1)
        self._process.kill()
        return self._process.wait()
