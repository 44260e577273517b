"""Git repositories, and servers for them on loopback."""

import asyncio
import base64
import contextlib
import os
import shlex
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncssh

from kubebus.stack.programs import debian_program
from kubebus_engine import dump_yaml

_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}


def write_files(folder, files):
    """Each value is text, a list of manifests, or None to remove the file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(content if isinstance(content, str) else "---\n".join(map(dump_yaml, content)))
    return folder


class Repository:
    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder, self.url = folder, folder.as_uri()
        self.git("init", "-q", "--initial-branch=main")

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.folder, env=os.environ | _ENV, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files):
        write_files(self.folder, files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")


@contextlib.contextmanager
def over_http(root, login=""):
    """Serves the repositories below `root` with git's own backend. Gives the URL, and a list of the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self.wfile.write(b"HTTP/1.0 401 Who\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            requests.append(body)
            path, _, query = self.path.partition("?")
            env = {"GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path, "QUERY_STRING": query}
            env |= {"REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers["Content-Type"] or ""}
            env |= {"GIT_PROTOCOL": self.headers["Git-Protocol"] or ""}
            answer = subprocess.run(
                ["git", "http-backend"], input=body, env=os.environ | env, capture_output=True
            ).stdout
            status = b"404 No" if answer.startswith(b"Status: 404") else b"200 OK"
            self.wfile.write(b"HTTP/1.0 " + status + b"\r\n" + answer)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def ssh_folder():
    """The folder that holds OpenSSH's client."""
    return os.path.dirname(shutil.which("ssh") or debian_program("openssh-client", "usr/bin/ssh"))  # noqa: PTH120


@contextlib.asynccontextmanager
async def over_ssh(root):
    """Gives the URL, the client's private key, and the server's line for known_hosts."""
    host_key, client_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))

    async def upload_pack(session):
        path = root / shlex.split(session.command)[-1].lstrip("/")
        git = await asyncio.create_subprocess_exec("git", "upload-pack", path, stdin=-1, stdout=-1)
        await session.redirect(stdin=git.stdin, stdout=git.stdout, send_eof=False)
        status = await git.wait()
        await session.stdout.drain()
        session.exit(status)
        await session.wait_closed()  # only this awaits the clean-up that `redirect` leaves behind

    authorized = asyncssh.import_authorized_keys(client_key.export_public_key().decode())
    options = {"server_host_keys": [host_key], "authorized_client_keys": authorized, "encoding": None}
    async with asyncssh.listen("127.0.0.1", 0, process_factory=upload_pack, **options) as server:
        known = f"[127.0.0.1]:{server.get_port()} {host_key.export_public_key().decode()}"
        yield f"ssh://git@127.0.0.1:{server.get_port()}", client_key.export_private_key().decode(), known
