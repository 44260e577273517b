import pytest

from tests.connecting.machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    with Machine(tmp_path, monkeypatch) as machine:
        yield machine
