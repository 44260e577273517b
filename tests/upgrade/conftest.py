"""The last release, installed from git history into an environment of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.release import extract_release


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    return extract_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def released_python(released_source):
    """An interpreter that has the release, with the versions of its own lock file."""
    uv = Path(sys.executable).with_name("uv")
    options = ["--quiet", "--frozen", "--no-dev", "--no-editable", "--compile-bytecode", "--python", sys.executable]
    subprocess.run([uv, "sync", *options], cwd=released_source, check=True)
    return released_source / ".venv" / "bin" / "python"
