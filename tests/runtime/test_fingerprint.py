import importlib
import sys

import pytest

from kubebus_runtime import Root, Worker
from tests.runtime.mirror import Mirror


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A worker whose `reconcile` lives one folder down from the rest of its code."""
    folder = tmp_path / "nested_worker"
    (folder / "reconcile").mkdir(parents=True)
    (folder / "__init__.py").write_text("")
    (folder / "reconcile" / "__init__.py").write_text("async def reconcile(root, reader):\n    return []\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield folder
    for name in ("nested_worker", "nested_worker.reconcile"):
        del sys.modules[name]


@pytest.mark.parametrize("file", ["models.py", "reconcile/plan.py", "templates/config.tmpl"])
def test_a_change_anywhere_in_the_package_changes_the_fingerprint(package, file):
    (package / file).parent.mkdir(exist_ok=True)
    (package / file).write_text("one = 1\n")
    worker = Worker("nested", [Root(Mirror, importlib.import_module("nested_worker.reconcile").reconcile)])
    before = worker.fingerprint("")
    assert worker.fingerprint("") == before

    (package / file).write_text("one = 2\n")

    assert worker.fingerprint("") != before
