"""A clone with nothing beside it gets upstream's files itself, or says what it lacks."""

import functools
import hashlib
import http.server
import threading

import pytest

from kubebus.stack import programs
from tests.support import fast, upstream_files
from tests.support.upstream_files import UpstreamMissing, pinned, upstream_folder

TEXT = b"kind: CustomResourceDefinition\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one pinned file, as a server on loopback has it."""
    file = tmp_path / "served" / "team" / "repo" / "abc" / "config" / "theirs.yaml"
    file.parent.mkdir(parents=True)
    file.write_bytes(TEXT)
    pins = tmp_path / "pins.yaml"
    pins.write_text(f"team/repo/abc:\n  crds/ours.yaml: [config/theirs.yaml, {hashlib.sha256(TEXT).hexdigest()}]")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        places = {"SERVER": f"http://127.0.0.1:{server.server_port}", "PINS": pins, "BESIDE": tmp_path / "beside"}
        for name, value in places.items():
            monkeypatch.setattr(upstream_files, name, value)
        # Each call is as a new process's first.
        monkeypatch.setattr(upstream_files, "_folder_or_problem", upstream_files._folder_or_problem.__wrapped__)
        monkeypatch.setattr(programs, "cached_install", fast.REAL_INSTALL)  # this download is from loopback
        monkeypatch.setenv("KUBEBUS_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield file
        server.shutdown()


def test_a_file_is_fetched_once(served):
    assert (upstream_folder("crds") / "ours.yaml").read_bytes() == TEXT
    served.unlink()
    assert (upstream_folder("crds") / "ours.yaml").read_bytes() == TEXT


def test_what_is_lacking_is_named_with_the_place_where_it_is_then_found(served, tmp_path):
    served.unlink()
    with pytest.raises(UpstreamMissing, match=r"cannot fetch \S+/team/repo/abc/config/theirs.yaml: .*404.*beside/crds"):
        upstream_folder("crds")
    (tmp_path / "beside" / "crds").mkdir(parents=True)
    assert upstream_folder("crds") == tmp_path / "beside" / "crds"


def test_other_content_is_refused_and_not_kept(served):
    served.write_bytes(b"kind: Other\n")
    with pytest.raises(ValueError, match="does not have the sha256"):
        upstream_folder("crds")
    served.write_bytes(TEXT)
    assert (upstream_folder("crds") / "ours.yaml").read_bytes() == TEXT


@pytest.mark.parametrize("name", ["crds", "gateway-api", "health"])
def test_the_files_in_use_are_the_pinned_ones(name):
    folder = upstream_folder(name)
    found = {file.relative_to(folder): hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.rglob("*.yaml")}
    assert {path: found.get(path) for path in pinned(name)} == {path: pin[1] for path, pin in pinned(name).items()}
