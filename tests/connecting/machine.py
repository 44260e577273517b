"""A user's machine: a home folder, kubeconfigs, and servers to connect to, for both kubectl and kubebus."""

import base64
import contextlib
import json
import os
import subprocess

from kubebus.stack.programs import program
from kubebus_engine import Client, ConnectionFailed, ConnectionOptions
from tests.connecting.certificates import ROOT
from tests.connecting.servers import ApiServer

V1 = "client.authentication.k8s.io/v1"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Machine(contextlib.ExitStack):
    def __init__(self, home, monkeypatch):
        super().__init__()
        self._kubectl = program("kubectl")  # before HOME changes, which would hide the cache
        self.home = home
        self.setenv = monkeypatch.setenv
        self.servers = {}
        self.api = self.serve("api", ApiServer())
        for name in list(os.environ):
            if name.upper().endswith("_PROXY") or name == "KUBECONFIG":
                monkeypatch.delenv(name)
        self.setenv("HOME", str(home))
        # Where kubectl goes when a kubeconfig leads nowhere, in place of localhost:8080.
        self.setenv("KUBERNETES_MASTER", self.enter_context(ApiServer(serving=None)).url)
        (home / "elsewhere").mkdir()
        monkeypatch.chdir(home / "elsewhere")

    def serve(self, name, server):
        self.servers[name] = self.enter_context(server)
        return server

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def config(self, user=None, cluster=None, name="main"):
        """A field of None removes the default."""
        cluster = {"server": self.api.url, "certificate-authority-data": encoded(ROOT.pem)} | (cluster or {})
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": "t"} if user is None else user}],
        }

    def use(self, user=None, cluster=None):
        return self.write(".kube/config", self.config(user, cluster))

    def plugin(self, script="", status=None, **fields):
        """A user whose plugin runs the script and then prints this status."""
        answer = {"apiVersion": fields.get("apiVersion", V1), "kind": "ExecCredential"}
        answer["status"] = {"token": "issued"} if status is None else status
        path = self.write(".kube/bin/plugin", f"#!/bin/sh\n{script}\ncat <<EOF\n{json.dumps(answer)}\nEOF\n")
        (self.home / path).chmod(0o755)
        return {"exec": {"apiVersion": V1, "command": "./bin/plugin", "interactiveMode": "Never"} | fields}

    def take_seen(self):
        """The first thing that each server was sent since the last call."""
        seen = {name: server.seen[0] for name, server in self.servers.items() if server.seen}
        for server in self.servers.values():
            server.seen.clear()
        return seen

    def kubectl(self, *flags):
        """What kubectl sent, or None if it failed or reached none of our servers."""
        done = subprocess.run(
            [self._kubectl, "version", *flags], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        self.kubectl_said = done.stderr
        seen = self.take_seen()
        return seen if done.returncode == 0 and seen else None

    async def kubebus(self, **options):
        """What we sent, or the error's text."""
        try:
            async with Client(ConnectionOptions(**options)) as client:
                await client.version()
        except ConnectionFailed as error:
            return str(error)
        return self.take_seen()

    async def both_send(self, *flags, **options):
        theirs = self.kubectl(*flags)
        assert theirs, self.kubectl_said
        assert await self.kubebus(**options) == theirs
        return theirs

    async def both_refuse(self, *flags, **options):
        assert self.kubectl(*flags) is None
        problem = await self.kubebus(**options)
        assert isinstance(problem, str), problem
        assert not self.api.seen
        return problem
