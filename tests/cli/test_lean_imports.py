import subprocess
import sys

PROGRAM = """
import sys
from kubebus.lean_imports import import_leanly

import_leanly()
import kubebus_runtime.controller.consumer, kubernetes.aio.client.api_client, kubernetes.aio.config
print(sorted({"requests", "rich"} & sys.modules.keys()))

import kubernetes, rich.console
from kubernetes import watch
print(kubernetes.client.CoreV1Api.__name__, kubernetes.aio.dynamic.DynamicClient.__name__, watch.Watch.__name__)
print(hasattr(kubernetes, "__version__"), hasattr(kubernetes, "nothing"))
"""


def test_unused_libraries_stay_out_of_a_service_and_a_users_worker_can_still_have_them():
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert said.splitlines() == ["[]", "CoreV1Api DynamicClient Watch", "True False"]
