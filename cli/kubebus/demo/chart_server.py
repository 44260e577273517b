"""A helm repository on loopback, for the demo, the tests and the benchmarks."""

import base64
import io
import ssl
import tarfile
import threading
from collections import Counter
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from kubebus_engine import Manifest, dump_yaml, load_yaml

SIGNPOST = Path(__file__).with_name("signpost")


def package(name: str, version: str, files: Mapping[str, str] | None = None) -> bytes:
    """The signpost chart under this name and version, with `files` added or replaced."""
    content = {each.relative_to(SIGNPOST).as_posix(): each.read_text() for each in SIGNPOST.rglob("*.yaml")}
    content["Chart.yaml"] = dump_yaml(load_yaml(content["Chart.yaml"]) | {"name": name, "version": version})
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in (content | dict(files or {})).items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


class ChartServer:
    """`with ChartServer() as charts`, then `charts.publish("1.0.0")`. `login` is `user:password`."""

    def __init__(self, *, login: str | None = None, tls: ssl.SSLContext | None = None, host: str = "127.0.0.1") -> None:
        self.files: dict[str, bytes] = {}
        self.requests: Counter[str] = Counter()
        self._entries: dict[str, list[Manifest]] = {}
        self._server = ThreadingHTTPServer((host, 0), _handler(self, login))
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def publish(self, *versions: str, name: str = "signpost", files: Mapping[str, str] | None = None) -> None:
        for version in versions:
            archive = f"{name}-{version}.tgz"
            self.files[archive] = package(name, version, files)
            entry = {"apiVersion": "v2", "name": name, "version": version, "urls": [archive]}
            self._entries.setdefault(name, []).append(entry)
        self.files["index.yaml"] = dump_yaml({"apiVersion": "v1", "entries": self._entries}).encode()


def _handler(charts: ChartServer, login: str | None) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = self.path.lstrip("/")
            charts.requests[name] += 1
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self.send_error(401)
            elif (content := charts.files.get(name)) is None:
                self.send_error(404)
            else:
                self.send_response(200)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler
