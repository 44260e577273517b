"""Releases from git history, each installed into an environment of its own."""

import functools
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.release import extract_release


@pytest.fixture(scope="session")
def source_of(tmp_path_factory):
    return functools.cache(lambda commit: extract_release(tmp_path_factory.mktemp(commit), commit))


@pytest.fixture(scope="session")
def python_of(source_of):
    """An interpreter that has the release, with the versions of its own lock file."""

    def install(commit):
        uv = Path(sys.executable).with_name("uv")
        options = ["--quiet", "--frozen", "--no-dev", "--no-editable", "--compile-bytecode", "--python", sys.executable]
        subprocess.run([uv, "sync", *options], cwd=source_of(commit), check=True)
        return source_of(commit) / ".venv" / "bin" / "python"

    return functools.cache(install)
