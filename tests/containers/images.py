"""Builds the images, and saves each as an archive that containerd and Docker can load: images.py REGISTRY.

The Dockerfile is built unchanged, with conda-forge's helm and kubectl in place of its downloads. Any other image that
REGISTRY does not supply gets a stand-in under the same name, made from Debian's and conda-forge's packages.
"""

import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubebus.stack.programs import cache_folder
from tests.containers.programs import programs
from tests.deploy.shipped import REPOSITORY, compose_config, run
from tests.support.nats_servers import recent_nats_server
from tests.support.release import FIRST_RELEASE, extract_release

CACHE = cache_folder() / "containers"
RELEASED_SOURCE = CACHE / "released"
SHIPPED = {name: service["image"] for name, service in compose_config()["services"].items()}
CURRENT, RELEASED = SHIPPED["watcher"], "kubebus:released"
RELEASED_NATS = "nats:2.11.9-alpine"
BUSYBOX, PAUSE = "busybox:1.37", "pause:stand-in"
CONTROL_PLANE = Path(__file__).with_name("control-plane.sh")
_TRUSTED = "/etc/ssl/certs/ca-certificates.crt"


def archive(image):
    return CACHE / f"{re.sub('[/:]', '-', image)}.tar"


def qualified(image):
    return f"docker.io/{image}" if "/" in image else f"docker.io/library/{image}"


class Builder:
    def __init__(self, scratch, registry):
        self._scratch = scratch
        self._registry = registry
        # buildah refuses to start without these, and without netavark, which chroot isolation never runs.
        (scratch / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        (scratch / "containers.conf").write_text(f'[engine]\nhelper_binaries_dir = ["{scratch}"]\n')
        (scratch / "netavark").symlink_to(shutil.which("false"))
        (scratch / "registries.conf").write_text('[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n')
        self._env = {
            "CONTAINERS_CONF": str(scratch / "containers.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(scratch / "registries.conf"),
        }

    def buildah(self, command, *arguments, **options):
        storage = [f"--root={CACHE / 'storage'}", f"--runroot={self._scratch / 'run'}", "--storage-driver=overlay"]
        policy = [f"--signature-policy={self._scratch / 'policy.json'}"] * (command in ("build", "pull", "push"))
        return run("buildah", *storage, command, *policy, *arguments, env=self._env, **options).stdout.strip()

    def image_id(self, image):
        listed = self.buildah("images", "--format={{.Name}}:{{.Tag}} {{.ID}}")
        return dict(line.split() for line in listed.splitlines()).get(qualified(image))

    def pull(self, image):
        """Returns whether the registry had it."""
        if self._registry == "none":
            return False
        try:
            pulled = self.buildah(
                "pull", "--retry=0", qualified(image).replace("docker.io", self._registry), timeout=180
            )
        except (AssertionError, subprocess.TimeoutExpired):
            return False
        self.buildah("tag", pulled, qualified(image))
        print(f"{image}: from {self._registry}", flush=True)
        return True

    def build(self, image, context, *flags):
        # The default limits are above what a container may raise its own to.
        limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
        fixed = ["--layers", "--pull=never", "--isolation=chroot", "--format=docker", f"--tag={qualified(image)}"]
        self.buildah("build", *fixed, *limits, *flags, context)

    def save(self, image):
        saved, stamp = archive(image), archive(image).with_suffix(".id")
        if not (saved.exists() and stamp.exists() and stamp.read_text() == self.image_id(image)):
            stamp.unlink(missing_ok=True)
            saved.unlink(missing_ok=True)
            self.buildah("push", qualified(image), f"docker-archive:{saved}:{qualified(image)}")
            stamp.write_text(self.image_id(image))

    def stand_in(self, image, instruction, *files):
        """Busybox, with these programs and the libraries that they load."""
        context = Path(tempfile.mkdtemp(dir=self._scratch))
        root = context / "root"
        for folder, mode in {"bin": 0o755, "lib": 0o755, "tmp": 0o1777, "prometheus": 0o777}.items():
            (root / folder).mkdir(parents=True)
            (root / folder).chmod(mode)
        for file in (programs()["busybox"], *files):
            shutil.copy(file, root / "bin")
            # A Go program may need the loader although ldd calls it static, so the shell's comes along.
            libraries = subprocess.run(["ldd", file, "/bin/sh"], capture_output=True, text=True).stdout
            for name, path in re.findall(r"^\s*(?:(\S+) => )?(/\S+) \(0x", libraries, re.MULTILINE):
                target = root / "lib" / name if name and "/" not in name else root / (name or path).lstrip("/")
                target.parent.mkdir(exist_ok=True)
                shutil.copy(path, target)
        for applet in set(run(programs()["busybox"], "--list").stdout.split()) - {"busybox"}:
            (root / "bin" / applet).symlink_to("busybox")
        (context / "Dockerfile").write_text(f"FROM scratch\nCOPY root /\nENV PATH=/bin\n{instruction}\n")
        self.build(image, context)
        print(f"{image}: a stand-in", flush=True)

    def python(self, image):
        if not self.pull(image) and not self.image_id(image):
            context = Path(tempfile.mkdtemp(dir=self._scratch))
            run(
                *("mmdebstrap", "--variant=apt", "--include=python3,python3-venv,ca-certificates,passwd"),
                '--aptopt=Acquire::Retries "3"',
                '--customize-hook=ln -s /usr/bin/python3 "$1/usr/local/bin/python"',
                *("bookworm", context / "root.tar"),
            )
            path = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
            (context / "Dockerfile").write_text(f"FROM scratch\nADD root.tar /\nENV PATH={path}\n")
            self.build(image, context)
            print(f"{image}: a stand-in", flush=True)

    def kubebus(self, image, source):
        downloads = CACHE / f"downloads-{programs()['helm'].parents[1].name}-{programs()['kubectl'].parents[1].name}"
        if not downloads.exists():
            draft = Path(tempfile.mkdtemp(dir=self._scratch))
            shutil.copy(programs()["kubectl"], draft)
            with tarfile.open(draft / "helm.tar.gz", "w:gz", compresslevel=1, dereference=True) as tar:
                tar.add(programs()["helm"], "linux/helm")
            shutil.move(draft, downloads)
        # pip and uv trust what this machine trusts, during the build only.
        trust = [f"--volume={ssl.get_default_verify_paths().cafile or _TRUSTED}:{_TRUSTED}:ro"]
        for name in ("SSL_CERT_FILE", "PIP_CERT"):
            trust += [f"--env={name}={_TRUSTED}", f"--unsetenv={name}"]
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
        self.build(
            image, source, f"--build-arg=TARGETARCH={architecture}", f"--build-context=downloads={downloads}", *trust
        )
        self.save(image)
        print(f"{image}: built", flush=True)


def build_others(builder):
    found = programs()
    control_plane = [found[name] for name in ("etcd", "kube-apiserver", "kubeadm", "kubectl")]
    k3s = '["control-plane.sh", "127.0.0.1", "/var/lib/rancher/k3s", "/output/kubeconfig"]'
    stand_ins = {
        RELEASED_NATS: ("", found["nats-server"]),
        # Like the real image, it takes the server's flags as well as a whole command.
        SHIPPED["nats"]: (
            """ENTRYPOINT ["sh", "-c", "case $1 in -*) set -- nats-server \\"$@\\";; esac; exec \\"$@\\"", "-"]""",
            recent_nats_server(),
        ),
        SHIPPED["prometheus"]: ('ENTRYPOINT ["prometheus"]', found["prometheus"]),
        SHIPPED["k3s"]: (f"ENTRYPOINT {k3s}", CONTROL_PLANE, *control_plane),
        BUSYBOX: ("",),
    }
    for image, recipe in stand_ins.items():
        if not builder.pull(image):
            builder.stand_in(image, *recipe)
        builder.save(image)
    builder.stand_in(PAUSE, 'ENTRYPOINT ["sleep", "inf"]')
    builder.save(PAUSE)
    archive(SHIPPED["grafana"]).unlink(missing_ok=True)
    if builder.pull(SHIPPED["grafana"]):
        builder.save(SHIPPED["grafana"])


def build_all(registry):
    os.umask(0o022)
    shutil.rmtree(RELEASED_SOURCE, ignore_errors=True)
    extract_release(RELEASED_SOURCE, FIRST_RELEASE)
    sources = {CURRENT: REPOSITORY, RELEASED: RELEASED_SOURCE}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        builder = Builder(Path(scratch), registry)
        builder.buildah("rm", "--all")  # what an interrupted build left
        others = pool.submit(build_others, builder)
        for base in {re.search(r"FROM (\S+)", (each / "Dockerfile").read_text())[1] for each in sources.values()}:
            builder.python(base)
        for image, source in sources.items():
            builder.kubebus(image, source)
        others.result()


if __name__ == "__main__":
    build_all(sys.argv[1])
