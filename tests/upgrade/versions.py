"""One version of kubebus, driven only through its command, on a stack folder that another version shares."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

from tests.support.services import log_lines

FIRST_WORKERS = ("applicationset", "routes", "helm-template", "appserver")
WORKERS = (*FIRST_WORKERS, "application")
# The release stamps an Application's status at each poll, which would look like a write that undoes another.
_SETTINGS = {"KUBEBUS_APPLICATION_ALLOW_FILE_URLS": "true", "KUBEBUS_APPLICATION_POLL_SECONDS": "3600"}


class Version:
    def __init__(self, name, python, folder):
        self.name = name
        self.folder = folder
        self._command = [python, "-P", "-m", "kubebus"]
        self._started = 0

    def described(self):
        return json.loads((self.folder / "stack.json").read_text())

    def run(self, *arguments):
        done = subprocess.run(
            [*self._command, *map(str, arguments)], env=self._env(), capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{self.name}: kubebus {arguments[0]}: {done.stdout}{done.stderr}"
        return done.stdout

    @contextlib.contextmanager
    def stack(self):
        """Everything but the workers, so that those of either version can be started and stopped."""
        try:
            self.run("up", "--detach", "--dir", self.folder, "--only=none", "--managed-clusters=1")
            described = self.described()
            yield SimpleNamespace(
                env=described["env"],
                kubeconfig=Path(described["env"]["KUBECONFIG"]),
                managed_kubeconfig=Path(described["managed_kubeconfigs"][0]),
            )
        finally:
            self.run("down", "--dir", self.folder)

    @contextlib.contextmanager
    def services(self, *names):
        """Yields a function that gives the lines which they have logged."""
        self._started += 1
        logs = [self.folder / "logs" / f"{self.name}-{name}-{self._started}.log" for name in names]
        with contextlib.ExitStack() as running:
            for name, log in zip(names, logs, strict=True):
                output = running.enter_context(log.open("w"))
                process = subprocess.Popen([*self._command, "run", name], env=self._env(), stdout=output, stderr=output)
                running.enter_context(process)
                running.callback(process.terminate)
            yield lambda: log_lines(*(SimpleNamespace(log=log) for log in logs))

    def _env(self):
        if not (self.folder / "stack.json").exists():
            return os.environ
        described = self.described()
        path = f"{described['bin']}{os.pathsep}{os.environ['PATH']}"
        return os.environ | described["env"] | _SETTINGS | {"PATH": path}
