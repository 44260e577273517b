"""Every name, argument, command, flag, setting, metric, route and field of the release is still there."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.upgrade import interface

# One edit for each kind of promise: a file of the release, the text to replace, and the break that must be found.
DAMAGE = [
    ("kubebus_engine/__init__.py", '    "dig",\n', "", "gone: kubebus_engine.dig"),
    ("kubebus_engine/client.py", "force: bool", "forced: bool", "gone: kubebus_engine.Client.apply(force=)"),
    (
        "kubebus_engine/client.py",
        "if_unchanged: bool = False",
        "if_unchanged: bool",
        "newly required: if_unchanged, by kubebus_engine.Client.delete",
    ),
    ("kubebus/main.py", "stack.up, stack.down", "stack.up", "gone: kubebus down"),
    ("kubebus/commands/stack.py", '"--detach", "-d"', '"--detach"', "gone: kubebus up -d"),
    ("kubebus/ui/server.py", '"/api/tree"', '"/api/trees"', "gone: route /api/tree"),
    ("kubebus_runtime/settings.py", "stop_seconds:", "grace_seconds:", "gone: variable KUBEBUS_STOP_SECONDS"),
    ("kubebus_runtime/metrics.py", '"kind", "outcome"', '"kind", "result"', "gone: metric kubebus_passes{outcome}"),
    ("kubebus_runtime/messages.py", "    pass_id: str\n", "", "gone: message Report.pass_id"),
]


def interface_of(python, **env):
    command = [python, "-P", interface.__file__]
    return json.loads(subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def released(released_python):
    return interface_of(released_python)


def test_this_code_offers_all_that_the_release_did(released):
    assert interface.breaks(released, interface_of(sys.executable)) == []


def test_the_check_finds_each_kind_of_break(released, released_python, tmp_path):
    (installed,) = released_python.parents[1].glob("lib/python*/site-packages")
    for package in {path.partition("/")[0] for path, *_ in DAMAGE}:
        shutil.copytree(installed / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for path, old, new, _ in DAMAGE:
        (tmp_path / path).write_text((tmp_path / path).read_text().replace(old, new))

    found = interface.breaks(released, interface_of(released_python, PYTHONPATH=str(tmp_path)))

    assert {expected for *_, expected in DAMAGE} <= set(found)
