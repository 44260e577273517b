"""`make test-containers`: builds the images, then runs pytest in namespaces of its own. Arguments go to pytest.

Every process, mount and firewall rule lives in those namespaces, so ending their first process removes them all.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from kubebus.stack.programs import cache_folder
from kubebus_engine import die_with_parent
from tests.containers.programs import install_packages, put_on_path
from tests.support.waiting import eventually

HERE = Path(__file__).parent
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def make_cgroups():
    """Yields a new cgroup in each hierarchy. With v1 it is below ours, so that our limits go on applying."""
    ours = [line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, point, kind, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if kind in ("cgroup", "cgroup2"):
            parent = Path(point + next((path for names, path in ours if names.split(",")[0] in options.split(",")), ""))
            cgroup = parent / f"kubebus-test-{os.getpid()}"
            cgroup.mkdir()
            yield cgroup
            for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in options else ():
                (cgroup / name).write_text((parent / name).read_text())


def remove_cgroup(cgroup):
    """Returns whether it is gone, which takes until its last process has ended."""
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(OSError):
            Path(folder).rmdir()
    return not cgroup.exists()


def run_isolated(*command, namespaces=()):
    """Runs it in PID and mount namespaces and in cgroups of its own, and returns once nothing of it is left."""
    cgroups, tie_to_us = [], die_with_parent()

    def in_child():
        tie_to_us()
        for cgroup in cgroups:
            (cgroup / "cgroup.procs").write_text("0")

    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *namespaces, "tini-static", "--"]
    child = None
    try:
        for cgroup in make_cgroups():
            cgroups.append(cgroup)
        child = subprocess.Popen([*unshare, *command], preexec_fn=in_child, start_new_session=True)
        return child.wait()
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        if child:
            child.kill()
            child.wait()
        eventually(lambda: all(map(remove_cgroup, cgroups)))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def main(pytest_arguments):
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("apt-get"):
        return "make test-containers runs a kubelet and a Docker engine, so it needs root on Debian or Ubuntu"
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    install_packages()
    with FileLock(cache_folder() / ".containers.lock"), tempfile.TemporaryDirectory(prefix="kubebus-") as scratch:
        put_on_path(Path(scratch) / "bin")
        os.environ |= {"TMPDIR": scratch, "OUTER_MOUNTS": str(Path("/proc/self/ns/mnt").readlink())}
        # The build keeps the machine's network, for the packages.
        build = [sys.executable, "-m", "tests.containers.images", os.environ.get("REGISTRY") or "none"]
        if failed := run_isolated(HERE / "enter.sh", "build", *build):
            return failed
        pytest = [sys.executable, "-m", "pytest", "-o", f"testpaths={HERE}", *pytest_arguments]
        return run_isolated(HERE / "enter.sh", "test", *pytest, namespaces=("--net", "--uts", "--ipc", "--cgroup"))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
