"""Debian's docker-registry on loopback."""

import contextlib
import subprocess

import bcrypt

from kubebus.demo.chart_server import package
from kubebus.stack.programs import debian_program, program
from kubebus.stack.state import free_port
from kubebus.stack.supervisor import Process, Supervisor, listens
from kubebus_engine import dump_yaml

USER, PASSWORD = "chart-reader", "correct:horse battery"


@contextlib.contextmanager
def running_registry(folder, pki=None):
    """Without `pki` it speaks plain HTTP."""
    port = free_port()
    (folder / "users").write_bytes(f"{USER}:".encode() + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)))
    tls = {"tls": {"certificate": str(pki.cert), "key": str(pki.key)}} if pki else {}
    config = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": f"127.0.0.1:{port}"} | tls,
        "auth": {"htpasswd": {"realm": "charts", "path": str(folder / "users")}},
    }
    (folder / "config.yaml").write_text(dump_yaml(config))
    command = [debian_program("docker-registry", "usr/bin/docker-registry"), "serve", folder / "config.yaml"]
    url = f"oci://127.0.0.1:{port}/charts"
    with contextlib.closing(Supervisor()) as supervisor:
        supervisor.start(Process("registry", command, folder / "log", listens(port)))
        flags = [f"--username={USER}", f"--password={PASSWORD}", f"--ca-file={pki.ca}" if pki else "--plain-http"]
        for version in ("1.0.0", "v1.2.3"):
            (folder / "chart.tgz").write_bytes(package("signpost", version))
            push = [program("helm"), "push", folder / "chart.tgz", url, *flags]
            subprocess.run(push, env={"HOME": str(folder)}, check=True)
        yield url
