"""What client/session.py relies on in the `kubernetes` package. These fail if a new version behaves otherwise."""

import re
from pathlib import Path

import aiohttp
import pytest

import kubebus_engine
from kubebus_engine.client.session import Route, Session
from kubebus_engine.client.tls import Tls
from tests.connecting.certificates import ALICE, ROOT


@pytest.fixture
async def session(machine):
    tls = Tls(ROOT.pem.encode(), certificate=ALICE.pem.encode(), key=ALICE.key.encode())
    session = Session(Route(machine.api.url, "", tls))
    yield session
    await session.close()


async def test_it_uses_our_connector_and_sends_headers_and_bytes_as_they_are_given(machine, session):
    headers = [("Content-Type", "application/apply-patch+yaml; charset=utf-8")]
    headers += [("Impersonate-Group", "a"), ("Impersonate-Group", "b")]
    response = await session.request("PATCH", machine.api.url, headers, aiohttp.ClientTimeout(), b"a: 1")
    assert (await response.json())["major"] == "1"
    assert machine.api.seen == [{"path": "/", "impersonate-group": "a, b", "body": "a: 1", "certificate": "alice"}]


async def test_it_passes_our_timeout_on(machine, session):
    machine.api.answers.append("hang")
    with pytest.raises(aiohttp.SocketTimeoutError):
        await session.request("GET", machine.api.url, (), aiohttp.ClientTimeout(sock_read=0.01))


def test_no_other_module_of_the_engine_imports_it():
    sources = Path(kubebus_engine.__file__).parent.rglob("*.py")
    importers = [path.name for path in sources if re.search(r"(?m)^\s*(from|import) kubernetes", path.read_text())]
    assert importers == ["session.py"]
