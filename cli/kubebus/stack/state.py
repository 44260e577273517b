"""A stack's folder: its lock, and the ports and credentials that last from one start to the next."""

import json
import random
import secrets
import socket
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from kubebus.errors import CommandError

FORMAT = 1
# Below the range that the kernel gives to outgoing connections, so a port stays free while its process restarts.
_PORTS = range(12_000, 32_000)


def write_private(path: Path, content: str) -> Path:
    """Replaces the file in one step, readable by its owner only."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The temporary name is unique, because `up --detach` and the stack that it starts write the same file at once.
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(8)}")
    try:
        temporary.touch(mode=0o600)
        temporary.write_text(content)
        return temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A port that no other call, in any process, gives out for the next minute. Its server has that long to start."""
    candidates = iter(lambda: random.SystemRandom().choice(_PORTS), None)
    return next(filter(_reserve, candidates))


def _reserve(port: int) -> bool:
    """Leaves a closed connection on the port, in TIME_WAIT.

    Only a socket with SO_REUSEADDR can bind the port then. Servers set that option, and the `bind` here does not.
    """
    with socket.socket() as listener:
        try:
            listener.bind(("127.0.0.1", port))
        except OSError:
            return False
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.listen()
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()  # the end that closes first is the one that waits
    return True


def lock_folder(folder: Path) -> BaseFileLock:
    """Keeps other stacks out of the folder until the lock is released."""
    # Every release takes flock(2) on this file. It is never removed, so that all of them lock the same inode.
    lock = FileLock(folder / "lock", blocking=False, thread_local=False, preserve_lock_file=True)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise CommandError(f"a stack is running in {folder}; stop it with `kubebus down --dir {folder}`") from None
    except OSError as error:
        raise CommandError(f"cannot use the folder {folder}: {error.strerror}") from None
    return lock


class State:
    """The folder's `state.json`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "state.json"
        self._checked: set[str] = set()
        self._data: dict[str, Any] = {"format": FORMAT, "ports": {}, "secrets": {}}
        if self._path.exists():
            try:
                self._data = json.loads(self._path.read_text())
                known = self._data["format"] == FORMAT
            except (ValueError, KeyError, TypeError):
                raise CommandError(f"{self._path} is damaged; remove it to get new ports and credentials") from None
            if not known:
                raise CommandError(f"{self._path} was written by a newer kubebus; upgrade, or use another --dir")

    def port(self, name: str) -> int:
        """The same port as last time, unless something else has taken it since."""
        ports: dict[str, int] = self._data["ports"]
        if name not in self._checked:
            self._checked.add(name)
            if name not in ports or not is_free(ports[name]):
                ports[name] = next(port for port in iter(free_port, None) if port not in ports.values())
                self._save()
        return ports[name]

    def secret(self, name: str) -> str:
        values: dict[str, str] = self._data["secrets"]
        if name not in values:
            values[name] = "k" + secrets.token_hex(24)  # NATS's config would read a leading digit as a number
            self._save()
        return values[name]

    def _save(self) -> None:
        write_private(self._path, json.dumps(self._data, indent=2))
