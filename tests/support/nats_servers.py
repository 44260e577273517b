"""Real NATS servers on loopback, alone or as a cluster."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from kubebus.stack.programs import cache_folder, program
from kubebus.stack.state import free_port, write_private
from kubebus.stack.supervisor import Process, listens

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def recent_nats_server():
    """A server of 2.12 or later, as the manifests ship. If the local one is older, Debian unstable's is unpacked."""
    local = program("nats-server")
    version = re.findall(r"\d+", subprocess.check_output([local, "--version"], text=True))
    if tuple(map(int, version[:2])) >= (2, 12):
        return local
    cached = cache_folder() / "nats-server-debian-unstable" / "nats-server"
    cached.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cached.with_suffix(".lock")):
        if not cached.exists():
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                _unpack_from_unstable("nats-server", Path(scratch))
                Path(scratch, "usr/sbin/nats-server").rename(cached)
    return cached


def _unpack_from_unstable(package, folder):
    """With package lists of its own, so that it needs no root and changes nothing on the system."""
    assert shutil.which("apt-get") and _KEYRING.exists(), (
        "put a nats-server of 2.12 or later on PATH, or install debian-archive-keyring"
    )
    (folder / "sources.list").write_text(f"deb [signed-by={_KEYRING}] http://deb.debian.org/debian sid main\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    places = {"State::Lists": "lists", "Cache": ".", "Etc::SourceList": "sources.list", "Etc::SourceParts": "none"}
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={folder / place}" for name, place in places.items())]
    for command in ([*apt, "update"], [*apt, "download", package]):
        subprocess.run(command, cwd=folder, check=True)
    subprocess.run(["dpkg", "-x", *folder.glob("*.deb"), folder], check=True)


def nats_servers(folder, count=1, binary=None, jetstream=None, **settings):
    """Processes for a Supervisor, and their addresses. Each keeps its data in `store`, beside its log."""
    ports, peers = ([free_port() for _ in range(count)] for _ in range(2))
    servers = []
    for port, peer in zip(ports, peers, strict=True):
        own = folder / f"nats-{port}"
        config = {"server_name": own.name, "listen": f"127.0.0.1:{port}", **settings}
        config["jetstream"] = {"store_dir": str(own / "store"), **(jetstream or {})}
        if count > 1:
            routes = [f"nats://127.0.0.1:{each}" for each in peers if each != peer]
            config["cluster"] = {"name": "test", "listen": f"127.0.0.1:{peer}", "routes": routes}
        path = write_private(own / "nats.conf", json.dumps(config, indent=1))
        servers.append(Process(own.name, [binary or program("nats-server"), "-c", path], own / "log", listens(port)))
    return servers, [f"127.0.0.1:{port}" for port in ports]
