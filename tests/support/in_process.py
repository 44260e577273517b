"""The command's entry point without a new interpreter, which saves about a second of imports on each call."""

import contextlib
import functools
import io
import logging
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest
import structlog
import typer

from kubebus.main import main

_BUILT_ONCE = functools.cache(typer.main.get_command)


def kubebus(*arguments, env=None, input=None, cwd=None):
    """Gives what `subprocess.run` would. Call it from the main thread, outside any event loop."""
    command = ["kubebus", *map(str, arguments)]
    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
    stdin.write(input or "")
    stdin.seek(0)
    with (
        mock.patch.dict(os.environ, {name: str(value) for name, value in (env or {}).items()}),
        mock.patch.multiple(sys, argv=command, path=list(sys.path), stdin=stdin, stdout=stdout, stderr=stderr),
        mock.patch.object(logging.root, "handlers", []),  # pytest's own would keep warnings off standard error
        mock.patch.object(typer.main, "get_command", _BUILT_ONCE),
        contextlib.chdir(cwd or "."),
        _process_settings_restored(),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    output = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
    return subprocess.CompletedProcess(command, stopped.value.code, *output)


@contextlib.contextmanager
def _process_settings_restored():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    logs = structlog.get_config()
    try:
        yield
    finally:
        structlog.configure(**logs)
        for number, handler in handlers.items():
            signal.signal(number, handler)
