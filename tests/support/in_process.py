"""The command's entry point without a new interpreter, for tests that call it many times."""

import contextlib
import io
import os
import subprocess
import sys
from unittest import mock

import pytest

from kubebus.main import main


def kubebus(*arguments, env):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        mock.patch.dict(os.environ, env),
        mock.patch.object(sys, "argv", ["kubebus", *arguments]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return subprocess.CompletedProcess(arguments, stopped.value.code, stdout.getvalue(), stderr.getvalue())
