import subprocess
import sys

PROGRAM = """
import importlib, pkgutil, sys, kubebus_engine
for module in pkgutil.walk_packages(kubebus_engine.__path__, "kubebus_engine."):
    importlib.import_module(module.name)
print(*{name.partition(".")[0] for name in sys.modules})
"""


def test_the_engine_loads_no_bus_no_exporter_and_no_other_package_of_ours():
    loaded = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("kubebus", "nats", "prometheus"))] == ["kubebus_engine"]
