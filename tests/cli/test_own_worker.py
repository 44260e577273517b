"""Follows docs/own-worker.md in a folder outside the checkout, beside a watcher that is running already."""

import json
import os
import subprocess
import sys
from pathlib import Path

from kubebus_engine import Kind
from tests.support.pages import CHECKOUT, blocks, command_lines
from tests.support.services import fetch
from tests.support.waiting import eventually

GUIDE = CHECKOUT / "docs" / "own-worker.md"
FILES = {"shared_config.py": "python", "proxy.yaml": "yaml"}
SHARED_CONFIG, CONFIG_MAP = Kind("example.com/v1", "SharedConfig"), Kind("v1", "ConfigMap")


def test_the_guide_holds_the_packaged_example():
    for name, language in FILES.items():
        assert blocks(GUIDE, language)[0].text == (CHECKOUT / "examples" / "own-worker" / name).read_text()


def test_the_guide_works(stack, cluster, tmp_path):
    for name, language in FILES.items():
        (tmp_path / name).write_text(blocks(GUIDE, language)[0].text)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(stack.bin), os.environ["PATH"]])
    place = {"cwd": tmp_path, "env": os.environ | stack.env | {"PATH": path, "KUBECACHEDIR": str(tmp_path / "cache")}}

    def shell(line):
        result = subprocess.run(line, shell=True, capture_output=True, text=True, check=False, **place)
        assert result.returncode == 0, f"{line}\n{result.stderr}"
        return result.stdout

    # The tests' own stack stands in for the one that the guide starts and stops.
    render, _up, run, *steps, _down = command_lines(GUIDE)
    assert "namespace: team-blue" in shell(render)
    log = tmp_path / "log"
    with log.open("w") as file, subprocess.Popen(run.split(), stderr=file, **place) as worker:
        try:
            started = json.loads(eventually(lambda: log.read_text().rpartition("\n")[0]).splitlines()[0])
            output = "".join(map(shell, steps))
            assert "url: http://proxy.example.com:3128" in output
            assert "every Namespace with tenant=true" in output
            cluster.patch(CONFIG_MAP, "proxy", "default", {"data": {"url": "changed"}})
            eventually(lambda: cluster.get(CONFIG_MAP, "proxy", "team-green")["data"] == {"url": "changed"})
            assert 'outcome="ready",worker="shared-config"}' in fetch(f"http://{started['http']}/metrics")
            cluster.delete(SHARED_CONFIG, "proxy")
        finally:
            worker.terminate()
    assert worker.returncode == 0
