"""Gets the real programs that the stack runs, into the user's cache folder."""

import asyncio
import contextlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from kubebus.errors import CommandError

# Program: its conda-forge package and version.
CONDA_FORGE = {
    "etcd": ("etcd", "3.4.16"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kube-controller-manager": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "helm": ("kubernetes-helm", "4.1.3"),  # 4.2.0 ignores a null that removes a subchart's default
    "prometheus": ("prometheus", "2.34.0"),
}
# This very kubebus. With -P, no module in the working folder can take its place.
KUBEBUS = (sys.executable, "-P", "-m", "kubebus")
_COMPOSE = "or use Docker Compose instead: docker compose up"


def cache_folder() -> Path:
    chosen = os.environ.get("KUBEBUS_CACHE_DIR")
    return Path(chosen) if chosen else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubebus"


def program(name: str) -> Path:
    """The pinned build. If that cannot be downloaded, the one on PATH."""
    if name == "nats-server":
        on_path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        return Path(on_path) if on_path else debian_program(name, "usr/sbin/nats-server")
    try:
        return conda_program(name, *CONDA_FORGE[name])
    except CommandError:
        if on_path := shutil.which(name):
            return Path(on_path)
        raise


def conda_program(name: str, package: str, version: str) -> Path:
    def install(prefix: Path) -> None:
        try:
            asyncio.run(_conda_install(f"{package}=={version}", prefix))
        except Exception as error:  # rattler's errors share no base class
            raise CommandError(
                f"cannot get {package} {version} from conda-forge for {platform.system()} {platform.machine()}: "
                f"{str(error).strip()}\nPut {name} on PATH, {_COMPOSE}"
            ) from None

    return cached_install(f"{package}-{version}", "conda-forge", install) / "bin" / name


def debian_program(package: str, path: str) -> Path:
    """Unpacks a Debian package without installing it."""
    advice = f"Put {Path(path).name} on PATH (`apt install {package}` or `brew install {package}`), {_COMPOSE}"

    def install(prefix: Path) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg")):
            raise CommandError(f"{package} is not installed, and this system has no apt to get it from.\n{advice}")
        with tempfile.TemporaryDirectory() as scratch:
            try:
                _apt_download(package, Path(scratch))
                _run(["dpkg", "-x", str(next(Path(scratch).glob("*.deb"))), str(prefix)], Path(scratch))
            except subprocess.CalledProcessError as error:
                raise CommandError(f"cannot get {package} with apt: {error.stderr.strip()}\n{advice}") from None

    return cached_install(f"{package}-debian", "Debian", install) / path


async def _conda_install(spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = cache_folder() / "downloads"
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())


def _apt_download(package: str, scratch: Path) -> None:
    try:
        _run(["apt-get", "download", package], scratch)
    except subprocess.CalledProcessError:
        # The system's package lists are missing or old. Fetching a private copy of them needs no root.
        (scratch / "lists" / "partial").mkdir(parents=True)
        private = ["-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
        _run(["apt-get", *private, "update"], scratch)
        _run(["apt-get", *private, "download", package], scratch)


def _run(command: list[str], folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def cached_install(name: str, source: str, install: Callable[[Path], None]) -> Path:
    """The folder in the cache that holds this package. On first use, `install` fills it."""
    prefix = cache_folder() / name
    done = prefix / ".complete"
    if not done.exists():
        with _locked(cache_folder() / f".{name}.lock"):
            if not done.exists():
                print(f"Fetching {name} from {source} (first use only)", file=sys.stderr, flush=True)
                started = time.monotonic()
                shutil.rmtree(prefix, ignore_errors=True)
                install(prefix)
                done.touch()
                print(f"  done in {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    return prefix


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = FileLock(path, preserve_lock_file=True)
    try:
        lock.acquire()
    except OSError as error:
        raise CommandError(f"cannot write to {path.parent}: {error.strerror}; set KUBEBUS_CACHE_DIR") from None
    try:
        yield
    finally:
        lock.release()
