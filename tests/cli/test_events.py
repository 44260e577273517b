import json
import os
import signal
import subprocess
import sys

import pytest

from tests.runtime.mirror import CONFIG_MAP
from tests.support import mirrors
from tests.support.in_process import kubebus
from tests.support.mirrors import config_map, mirror
from tests.support.services import wait_until_quiet
from tests.support.waiting import condition, eventually, finished_lines


def test_it_replays_follows_and_filters(stack, cluster, namespace, run_worker, tmp_path):
    mirrors.install(cluster)
    worker = run_worker(mirrors.WORKER, mirrors.ENV)
    condition(cluster, *cluster.apply(mirror(namespace, source="input")), "ConfigMapMissing")
    wait_until_quiet(worker)
    cluster.apply(config_map(namespace, "input", a="1"))
    eventually(lambda: mirrors.copied(cluster, namespace))

    output = tmp_path / "events"
    command = [sys.executable, "-m", "kubebus", "events", "cm/input", "-n", namespace, "-o", "json"]

    def seen():
        return [json.loads(line)["type"] for line in finished_lines(output)]

    with output.open("w") as file, subprocess.Popen(command, stdout=file, env=os.environ | stack.env) as following:
        try:
            eventually(lambda: seen() == ["added"])
            cluster.apply(config_map(namespace, "unrelated"), config_map(namespace, "input", a="2"))
            eventually(lambda: seen() == ["added", "modified"])
            cluster.delete(CONFIG_MAP, "input", namespace)
            eventually(lambda: seen() == ["added", "modified", "deleted"])
        finally:
            following.send_signal(signal.SIGINT)
    assert following.returncode == 0

    def past(*filters):
        result = kubebus("events", "--no-follow", "-n", namespace, *filters, env=stack.env)
        assert result.returncode == 0, result.stderr
        return [line.split()[1:] for line in result.stdout.splitlines()]

    assert past("--type", "deleted") == [["deleted", "ConfigMap", f"{namespace}/input"]]
    assert {kind for _, kind, _ in past("--kind", "mirrors", "--since", "1h")} == {"Mirror"}
    assert past("--since", "0s", "--type", "added") == []


@pytest.mark.parametrize(
    "text", ["yesterday", "", "-5m", "5 m", "1h30", "9" * 400, "99999999h"], ids=lambda text: text[:9]
)
def test_a_bad_duration_is_refused(text):
    result = kubebus("events", f"--since={text}", env={})
    assert result.returncode == 2
    assert "duration" in result.stderr
