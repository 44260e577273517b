"""Releases, from git history."""

import io
import subprocess
import tarfile

from tests.support.pages import CHECKOUT

FIRST_RELEASE, RELEASE = "ac2b5ae", "9dc35ed"


def extract_release(folder, commit):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=False)
    assert archive.returncode == 0, f"this clone lacks the commit {commit}; run `git fetch --unshallow`"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder
