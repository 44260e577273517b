import json
import os

import pytest

from kubebus.stack.programs import program
from tests.plan.repositories import URL
from tests.support.git import Repository
from tests.support.services import kubebus


class Planned(Repository):
    def plan(self, *arguments, code=0, **options):
        result = kubebus("plan", "-o", "json", *arguments, cwd=self.folder, **options)
        assert result.returncode == code, result.stderr + result.stdout
        return json.loads(result.stdout)


@pytest.fixture
def gitops(tmp_path):
    repository = Planned(tmp_path / "gitops")
    repository.git("remote", "add", "origin", URL)
    return repository


@pytest.fixture
def renderers(monkeypatch):
    """The pinned ones. It leaves a test out of the fast tier."""
    for name in ("helm", "kubectl"):
        monkeypatch.setenv("PATH", str(program(name).parent), prepend=os.pathsep)
