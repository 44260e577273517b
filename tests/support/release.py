"""The last release, from git history."""

import io
import subprocess
import tarfile

from tests.support.pages import CHECKOUT

RELEASE = "ac2b5ae"


def extract_release(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=False)
    assert archive.returncode == 0, f"this clone lacks the commit {RELEASE}; run `git fetch --unshallow`"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder
