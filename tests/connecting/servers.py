"""Loopback stand-ins for an API server and for proxies, which record what they are sent."""

import contextlib
import json
import select
import socket
import socketserver
import ssl
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

from tests.connecting.certificates import INTERMEDIATE, ROOT, SERVING

VERSION = {"major": "1", "minor": "34", "gitVersion": "v1.34.3"}


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler, serving=None, chain=()):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.seen = []
        self.closing = threading.Event()
        self._tls = serving and _serving_context(serving, chain)
        self.url = f"{'https' if serving else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError), self._tls.wrap_socket(request, True) if self._tls else request as connection:
            super().finish_request(connection, client_address)

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def _serving_context(serving, chain):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("DEFAULT:@SECLEVEL=1")
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(serving.key + "".join(each.pem for each in (serving, *chain)))
        file.flush()
        context.load_cert_chain(file.name)
    context.load_verify_locations(cadata=ROOT.pem)
    context.verify_mode = ssl.CERT_OPTIONAL
    context.sni_callback = lambda connection, name, _: setattr(connection, "asked_name", name)
    return context


class ApiServer(_Server):
    """`answers` are for the next requests: a status, "hang", or a body. The rest get the version."""

    def __init__(self, serving=SERVING, chain=(INTERMEDIATE,)):
        self.answers = []
        super().__init__(_Api, serving, chain)


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        seen = {"path": self.path.partition("?")[0]}
        for name in map(str.lower, self.headers):
            if name in ("authorization", "traceparent") or name.startswith("impersonate-"):
                seen[name] = ", ".join(self.headers.get_all(name))
        if body := self.rfile.read(int(self.headers.get("Content-Length", 0))):
            seen["body"] = body.decode()
        if "gzip" not in self.headers.get("Accept-Encoding", ""):
            seen["uncompressed"] = True
        if name := getattr(self.connection, "asked_name", None):
            seen["tls-server-name"] = name
        if isinstance(self.connection, ssl.SSLSocket) and (certificate := self.connection.getpeercert()):
            seen["certificate"] = certificate["subject"][0][0][1]
        self.server.seen.append(seen)
        answer = self.server.answers.pop(0) if self.server.answers else VERSION
        if answer == "hang":
            self.server.closing.wait()
            return
        body = json.dumps(answer if isinstance(answer, dict) else {}).encode()
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class Proxy(_Server):
    """Speaks SOCKS5 and HTTP CONNECT. Whatever it is asked for, it connects only to `target`."""

    def __init__(self, target, serving=None):
        self.target = target
        self.refusing = False
        super().__init__(_Tunnel, serving, (INTERMEDIATE,))


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.seen.append(self._socks() if self.rfile.read(1) == b"\x05" else self._connect())
        if self.server.refusing:
            return
        with socket.create_connection(("127.0.0.1", self.server.target.port)) as upstream:
            other = {self.connection: upstream, upstream: self.connection}
            while True:
                for side in select.select(list(other), [], [])[0]:
                    if not (data := side.recv(2**16)):
                        return
                    other[side].sendall(data)

    def _connect(self):
        first, *headers = (line.decode().strip() for line in iter(self.rfile.readline, b"\r\n"))
        login = [line.split(": ")[1] for line in headers if line.lower().startswith("proxy-authorization")]
        self.wfile.write(b"HTTP/1.1 407 Who\r\n\r\n" if self.server.refusing else b"HTTP/1.1 200 OK\r\n\r\n")
        return " ".join(["connect", first.split()[1].rpartition(":")[0], *login])

    def _socks(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        login = []
        if 2 in counted():
            self.wfile.write(b"\x05\x02")
            self.rfile.read(1)
            login = [counted().decode(), counted().decode()]
            self.wfile.write(b"\x01\x00")
        else:
            self.wfile.write(b"\x05\x00")
        host = counted().decode() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(bytes([5, 2 * self.server.refusing, 0, 1, 0, 0, 0, 0, 0, 0]))
        return " ".join(["socks", host, *login])
