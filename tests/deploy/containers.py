"""Runs the shipped containers as local processes, each with its own command, environment and files.

Only what a container runtime would provide is exchanged: addresses become loopback ports, mount
points become folders, and the image's programs become the local ones.
"""

import base64
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from kubebus.stack.state import free_port
from kubebus.stack.supervisor import Process, answers
from kubebus_engine import dig
from tests.deploy.shipped import OWN_NAMESPACE, dockerfile_stages, kubectl, of_kind, tool

_ENTRYPOINT = json.loads(dict(dockerfile_stages()[""])["ENTRYPOINT"])


@dataclass
class Container:
    name: str
    command: list[str]
    env: dict[str, str]
    ready: tuple[int, str] | None  # a port and a path
    mounts: dict[str, dict[str, str] | str | Path] = field(default_factory=dict)  # files, a volume's name, or a file


def from_pod(workload, objects, ordinal=0):
    """`objects` holds the ConfigMaps and Secrets that it may name."""
    pod = workload["spec"]["template"]["spec"]
    (spec,) = pod["containers"]
    name = workload["metadata"]["name"] + (f"-{ordinal}" if workload["kind"] == "StatefulSet" else "")

    def data(kind, wanted):
        (found,) = (each["data"] for each in of_kind(objects, kind) if each["metadata"]["name"] == wanted)
        return {key: base64.b64decode(value).decode() for key, value in found.items()} if kind == "Secret" else found

    env = {}
    for source in spec.get("envFrom", ()):
        env |= data("ConfigMap", source["configMapRef"]["name"])
    for each in spec["env"]:
        if secret := dig(each, "valueFrom", "secretKeyRef"):
            env[each["name"]] = data("Secret", secret["name"])[secret["key"]]
        elif path := dig(each, "valueFrom", "fieldRef", "fieldPath"):
            env[each["name"]] = {"metadata.name": name, "metadata.namespace": workload["metadata"]["namespace"]}[path]
        else:
            env[each["name"]] = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], each["value"])
    mounts = {}
    for mount in spec["volumeMounts"]:
        (volume,) = (each for each in pod["volumes"] if each["name"] == mount["name"])
        if "configMap" in volume:
            mounts[mount["mountPath"]] = data("ConfigMap", volume["configMap"]["name"])
        else:
            mounts[mount["mountPath"]] = data("Secret", volume["secret"]["secretName"]) if "secret" in volume else {}
    probe = spec["readinessProbe"]["httpGet"]
    (port,) = (each["containerPort"] for each in spec["ports"] if each["name"] == probe["port"])
    return Container(
        name, [*spec.get("command", _ENTRYPOINT), *spec.get("args", ())], env, (port, probe["path"]), mounts
    )


def from_compose(name, service, ready=None, entrypoint=_ENTRYPOINT):
    mounts = {
        each["target"]: Path(each["source"]) if each["type"] == "bind" else each["source"]
        for each in service["volumes"]
    }
    command = [*(service.get("entrypoint") or entrypoint), *service["command"]]
    return Container(name, command, service.get("environment", {}), ready, mounts)


class Host:
    """Where containers run. `aliases` maps a DNS name to the container that answers it."""

    def __init__(self, folder, aliases=None):
        self.folder = folder
        self._aliases = aliases or {}
        self._ports = {}
        self._names = set(self._aliases)

    def address(self, name, port):
        self._names.add(name)
        unused = next(each for each in iter(free_port, None) if each not in self._ports.values())
        return f"127.0.0.1:{self._ports.setdefault((self._aliases.get(name, name), int(port)), unused)}"

    def publish(self, name, port, local_port):
        """Makes something that is running already answer to a container's name."""
        self._names.add(name)
        self._ports[name, port] = local_port

    def volume(self, name):
        folder = self.folder / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def process(self, container, env=None, name=None):
        root = self.folder / container.name
        places = {
            point: self.volume(source) if isinstance(source, str) else root / point.lstrip("/")
            for point, source in container.mounts.items()
        }

        def local(text):
            points = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
            text = re.sub(rf"(?<![\w/])({points})\b", lambda match: str(places[match[1]]), text)
            text = re.sub(r"(?:0\.0\.0\.0|^):(\d{4})\b", lambda match: self.address(container.name, match[1]), text)
            names = "|".join(map(re.escape, self._names | {container.name}))
            return re.sub(rf"(?<![\w.-])({names}):(\d{{4}})\b", lambda match: self.address(*match.groups()), text)

        for point, source in container.mounts.items():
            if isinstance(source, Path):
                places[point].parent.mkdir(parents=True, exist_ok=True)
                places[point].write_text(local(source.read_text()))
            elif isinstance(source, dict):
                places[point].mkdir(parents=True, exist_ok=True)
                for file, text in source.items():
                    (places[point] / file).write_text(local(text) if file.endswith(".conf") else text)
        (root / "tmp").mkdir(parents=True, exist_ok=True)
        programs = [
            Path(sys.executable).parent,
            *(tool(each).parent for each in ("helm", "kubectl", "nats-server", "prometheus")),
        ]
        path = os.pathsep.join([*map(str, programs), os.defpath])
        image = {"PATH": path, "HOME": str(root / "tmp"), "TMPDIR": str(root / "tmp")}
        url = f"http://{self.address(container.name, container.ready[0])}" if container.ready else None
        return Process(
            name or container.name,
            [shutil.which(container.command[0], path=path), *map(local, container.command[1:])],
            root / "log",
            answers(url + container.ready[1]) if url else lambda: True,
            image | {key: local(value) for key, value in container.env.items()} | (env or {}),
            metrics_url=f"{url}/metrics" if container.command[0] == "kubebus" else None,
        )


def pod_host(folder):
    peers = {f"kubebus-nats-{number}.kubebus-nats-peers": f"kubebus-nats-{number}" for number in range(3)}
    return Host(folder, {"kubebus-nats": "kubebus-nats-0", **peers})


def nats_servers(host, objects):
    (workload,) = of_kind(objects, "StatefulSet")
    return [host.process(from_pod(workload, objects, number)) for number in range(workload["spec"]["replicas"])]


def service_pods(host, objects, plane, only=None):
    """A process for each Deployment, which has no credentials but its own ServiceAccount's token."""
    server = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": plane.server().rpartition(":")[2]}
    processes = []
    for workload in of_kind(objects, "Deployment"):
        service = workload["metadata"]["labels"]["app.kubernetes.io/component"]
        if only is None or service in only:
            account = workload["spec"]["template"]["spec"]["serviceAccountName"]
            mount = host.volume(account)
            (mount / "token").write_text(
                kubectl(plane.kubeconfig(), "create", "token", account, "-n", OWN_NAMESPACE).stdout.strip()
            )
            (mount / "namespace").write_text(OWN_NAMESPACE)
            shutil.copy(plane.certificates.ca, mount / "ca.crt")
            process = host.process(from_pod(workload, objects), server, service)
            process.command = [sys.executable, "-P", Path(__file__).with_name("in_pod.py"), mount, *process.command]
            processes.append(process)
    return processes


def secret(name, values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": OWN_NAMESPACE}, "data": data}
