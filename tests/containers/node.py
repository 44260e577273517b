"""A cluster of one node, in the network namespace that the tests run in."""

import json
import os
import subprocess
from pathlib import Path

from kubebus.stack.supervisor import Process, answers, listens
from kubebus_engine import Kind, dig
from tests.containers import images
from tests.containers.programs import programs
from tests.deploy.shipped import OWN_NAMESPACE, kubectl, run
from tests.support.waiting import eventually

ADDRESS = "10.244.0.1"
FOLDER = Path("/run/node")
KUBECONFIG = FOLDER / "kubeconfig"
POD = Kind("v1", "Pod")
PATIENCE = 300

_CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "{plugins}"}}
"""
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "type": "bridge",
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": f"{ADDRESS.removesuffix('1')}0/24"},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": f"{FOLDER}/pki/ca.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    # The node shares a machine that it does not manage, and must never discard an image that it cannot pull again.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "0%"},
    "featureGates": {"KubeletInUserNamespace": True},
}
_COREFILE = f"""cluster.local {{
  bind {ADDRESS}
  kubernetes {{
    kubeconfig {KUBECONFIG}
  }}
}}"""


def succeeds(*command):
    return lambda: subprocess.run(command, capture_output=True).returncode == 0


def start_node(supervisor, logs):
    def process(name, *arguments, ready=lambda: True):
        env = {"PATH": os.environ["PATH"]}
        return Process(name, [name, *map(str, arguments)], logs / f"{Path(name).name}.log", ready, env, stop_seconds=0)

    def written(path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
        return path

    run("ip", "link", "add", "cni0", "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{ADDRESS}/24", "dev", "cni0")
    run("ip", "link", "set", "cni0", "up")
    run("ip", "route", "add", "10.96.0.0/12", "dev", "cni0")
    written("/etc/cni/net.d/pods.conf", json.dumps(_NETWORK))
    written("/etc/containerd/config.toml", _CONTAINERD.format(pause=images.PAUSE, plugins=programs()["bridge"].parent))
    kubelet, corefile = written(FOLDER / "kubelet.json", json.dumps(_KUBELET)), written(FOLDER / "Corefile", _COREFILE)
    access = f"--kubeconfig={KUBECONFIG}"

    containerd = process("containerd", ready=succeeds("ctr", "version"))
    serving = succeeds("kubectl", access, f"--cache-dir={FOLDER}/cache", "get", "--raw=/readyz")
    supervisor.start(containerd, process(images.CONTROL_PLANE, ADDRESS, FOLDER, KUBECONFIG, ready=serving))
    for image in (images.PAUSE, images.BUSYBOX, images.SHIPPED["nats"], images.CURRENT):
        load(image)
    alone = [access, "--leader-elect=false", "--secure-port=0"]
    keys = [f"--root-ca-file={FOLDER}/pki/ca.crt", f"--service-account-private-key-file={FOLDER}/pki/sa.key"]
    supervisor.start(
        process("kube-controller-manager", *alone, *keys, "--flex-volume-plugin-dir=/run/volumes"),
        process("kube-scheduler", *alone),
        process("kubelet", access, f"--config={kubelet}", f"--node-ip={ADDRESS}", "--volume-plugin-dir=/run/volumes"),
        process("kube-proxy", access, "--conntrack-max-per-core=0", "--oom-score-adj=0", ready=listens(10256)),
        process("coredns", f"-conf={corefile}"),
    )
    eventually(answers("http://127.0.0.1:10256/healthz"), PATIENCE, every=0.5)
    kubectl(KUBECONFIG, "wait", "node/kubebus-test", "--for=create", f"--timeout={PATIENCE}s")
    kubectl(KUBECONFIG, "wait", "node/kubebus-test", "--for=condition=Ready", f"--timeout={PATIENCE}s")


def load(image):
    run("ctr", "--namespace=k8s.io", "images", "import", images.archive(image))


def wait(check):
    """As `eventually`, at the pace of Pods."""
    return eventually(check, PATIENCE, every=0.5)


def is_ready(pod):
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in dig(pod, "status", "conditions") or ())
    return ready and "deletionTimestamp" not in pod["metadata"]


def describe_trouble():
    """What a person would look at first after a failure."""

    def ask(*arguments):
        command = ["kubectl", f"--kubeconfig={KUBECONFIG}", f"--cache-dir={FOLDER}/cache", "--request-timeout=20s"]
        return subprocess.run(
            [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout

    ours = [f"--namespace={OWN_NAMESPACE}", "--selector=app.kubernetes.io/name", "--prefix", "--tail=25"]
    warnings = ask("get", "events", "-A", "--field-selector=type=Warning", "--sort-by=lastTimestamp").splitlines()[-25:]
    return "\n".join([ask("get", "pods", "-A", "-o", "wide"), *warnings, ask("logs", *ours)])
