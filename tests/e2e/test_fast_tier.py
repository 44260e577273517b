"""What `make test-fast` runs, leaves out and refuses."""

import os
import subprocess
import sys

from tests.support.pages import CHECKOUT

SAMPLES = """
import socket, subprocess, sys

from kubebus.stack.programs import program
from kubebus.stack.supervisor import Supervisor

def test_pure():
    pass

def test_fixture(namespace):
    pass

def test_program():
    program("helm")

def test_server():
    Supervisor().start()

def test_connection():
    with socket.socket() as unused:
        sys.audit("socket.connect", unused, ("packages.invalid", 443))  # the event alone: nothing is dialled

def test_download_in_a_child():
    code = "from kubebus.stack.programs import cached_install; cached_install('x', 'nowhere', lambda to: to.mkdir())"
    subprocess.run([sys.executable, "-c", code], check=True)
"""


def test_it_needs_no_markers_and_allows_no_download(tmp_path):
    (tmp_path / "test_samples.py").write_text(SAMPLES)
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--fast", "-q", "--tb=no", "-rf"]
    env = os.environ | {"PYTHONPATH": str(CHECKOUT), "CI": "true", "KUBEBUS_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    failed = [line.split()[1].partition("::")[2] for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert failed == ["test_connection", "test_download_in_a_child"], done.stdout + done.stderr
    assert "2 failed, 1 passed, 1 deselected, 2 left out" in done.stdout
