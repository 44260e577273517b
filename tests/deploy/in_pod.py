"""in_pod.py FOLDER SCRIPT ARGUMENT...: runs the script with FOLDER where a Pod has its ServiceAccount mounted."""

import runpy
import sys
from pathlib import Path

from kubernetes.aio.config import incluster_config

from kubebus_engine.client import credentials

if __name__ == "__main__":
    _, folder, *sys.argv = sys.argv
    credentials._SERVICE_ACCOUNT = Path(folder)
    incluster_config.SERVICE_TOKEN_FILENAME = f"{folder}/token"
    incluster_config.SERVICE_CERT_FILENAME = f"{folder}/ca.crt"
    runpy.run_path(sys.argv[0], run_name="__main__")
