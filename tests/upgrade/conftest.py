"""The last release, installed from git history into an environment of its own."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.pages import CHECKOUT

RELEASE = "ac2b5ae"


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=False)
    assert archive.returncode == 0, f"this clone lacks the commit {RELEASE}; run `git fetch --unshallow`"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def released_python(released_source):
    """An interpreter that has the release, with the versions of its own lock file."""
    uv = Path(sys.executable).with_name("uv")
    options = ["--quiet", "--frozen", "--no-dev", "--no-editable", "--compile-bytecode", "--python", sys.executable]
    subprocess.run([uv, "sync", *options], cwd=released_source, check=True)
    return released_source / ".venv" / "bin" / "python"
