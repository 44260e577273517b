"""The programs of a node, of a Docker engine and of the image builds."""

import functools
import os
import subprocess

from kubebus.stack.programs import CONDA_FORGE, conda_program, debian_program, program
from tests.deploy.shipped import run, tool

KUBERNETES = CONDA_FORGE["kube-apiserver"][1]
# Installed with apt. None of them starts a service.
INSTALLED = ("iptables", "conntrack", "iproute2", "mmdebstrap", "curl", "libdevmapper1.02.1", "libseccomp2")
# Only unpacked into the cache, because installing Docker or containerd would start them.
_UNPACKED = {
    "docker.io": ("usr/sbin/dockerd", "usr/sbin/docker-proxy", "usr/bin/docker"),
    "containerd": ("usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr"),
    "runc": ("usr/sbin/runc",),
    "tini": ("usr/bin/tini-static",),
    "busybox-static": ("bin/busybox",),
    "containernetworking-plugins": ("usr/lib/cni/bridge",),
}
_CONDA_FORGE = {
    ("kubernetes-node", KUBERNETES): ("kubelet", "kube-proxy", "kubeadm"),
    ("kubernetes-server", KUBERNETES): ("kube-scheduler",),
    ("coredns", "1.8.4"): ("coredns",),
    ("buildah", "1.43.0"): ("buildah",),
}
_APT = ["apt-get", "--option=Acquire::Retries=3", "--option=DPkg::Lock::Timeout=120"]


def install_packages():
    known = subprocess.run(["dpkg-query", "--show", "--showformat=${Status}\n", *INSTALLED], capture_output=True)
    if known.stdout.count(b"ok installed") < len(INSTALLED):
        print(f"Installing {', '.join(INSTALLED)}", flush=True)
        run(*_APT, "update")
        run(*_APT, "install", "--yes", "--no-install-recommends", *INSTALLED, env={"DEBIAN_FRONTEND": "noninteractive"})


@functools.cache
def programs():
    """Each program's path, by name. The first call fetches what the cache lacks."""
    paths = [debian_program(package, path) for package, paths in _UNPACKED.items() for path in paths]
    paths += [conda_program(name, *package) for package, names in _CONDA_FORGE.items() for name in names]
    found = {path.name: path for path in paths} | {name: program(name) for name in (*CONDA_FORGE, "nats-server")}
    return found | {"docker-compose": tool("docker-compose")}


def put_on_path(folder):
    folder.mkdir()
    for name, path in programs().items():
        (folder / name).symlink_to(path)
    os.environ["PATH"] = os.pathsep.join([str(folder), os.environ["PATH"], "/usr/sbin", "/sbin"])
