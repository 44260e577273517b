"""A web server and a mail server on loopback, which keep what they are sent."""

import base64
import contextlib
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import trustme


@contextlib.contextmanager
def web_server():
    """Answers with `status`, once `awake` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(), web.status
            web.requests.append(
                SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body, status=status)
            )
            web.awake.wait()
            self.wfile.write(b'HTTP/1.0 %d So\r\n\r\n{"ok": true}' % status)

        do_GET = do_PUT = do_POST

    with _serving(ThreadingHTTPServer, Handler) as port:
        web = SimpleNamespace(url=f"http://127.0.0.1:{port}", requests=[], status=200, awake=threading.Event())
        web.awake.set()
        try:
            yield web
        finally:
            web.awake.set()


@contextlib.contextmanager
def mail_server(*, tls):
    """Each of `mails` is the login, whether the connection was encrypted, and the text."""
    mails, context = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            connection, lines, login = self.request, self.request.makefile("rb"), None
            connection.sendall(b"220 here\r\n")
            while words := lines.readline().split():
                verb, answer = words[0].upper(), b"250 good"
                if verb == b"EHLO":
                    answer = b"250-here\r\n" + b"250-STARTTLS\r\n" * tls + b"250 AUTH PLAIN"
                elif verb == b"STARTTLS":
                    connection.sendall(b"220 go on\r\n")
                    connection = context.wrap_socket(connection, server_side=True)
                    lines = connection.makefile("rb")
                    continue
                elif verb == b"AUTH":
                    login, answer = base64.b64decode(words[2]).decode(), b"235 known"
                elif verb == b"DATA":
                    connection.sendall(b"354 go on\r\n")
                    mails.append((login, connection is not self.request, b"".join(iter(lines.readline, b".\r\n"))))
                elif verb == b"QUIT":
                    answer = b"221 bye"
                connection.sendall(answer + b"\r\n")

    with _serving(socketserver.ThreadingTCPServer, Handler) as port:
        yield SimpleNamespace(port=port, mails=mails)


@contextlib.contextmanager
def _serving(kind, handler):
    with kind(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
