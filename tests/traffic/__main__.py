"""`make test-traffic`: fetches the programs, and then runs the tests in a network namespace."""

import subprocess
import sys
import tempfile
from pathlib import Path

from kubebus.stack.programs import conda_program
from kubebus.stack.stack import Stack, StackOptions
from tests.support.argocd import VERSION
from tests.support.upstream_files import UpstreamMissing, upstream_folder
from tests.traffic.network import isolated
from tests.traffic.proxy import traefik_program

if __name__ == "__main__":
    if sys.platform != "linux":
        sys.exit("make test-traffic needs a network namespace, so it runs only on Linux")
    try:
        upstream_folder("crds")
        upstream_folder("gateway-api")
    except UpstreamMissing as error:
        sys.exit(f"error: {error}")
    with tempfile.TemporaryDirectory() as folder:
        Stack(Path(folder), StackOptions()).prepare()
    traefik_program()
    conda_program("argocd", "argocd-cli", VERSION)
    conda_program("redis-server", "redis-server", "8.8.0")
    sys.exit(subprocess.call(isolated("-m", "pytest", "tests/traffic/through_traefik.py", *sys.argv[1:])))
