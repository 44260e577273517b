"""Runs the shipped NATS Pods as local processes, and works out the environment that a service's Pod would have.

Only what a container runtime would provide is exchanged: addresses become loopback ports, mount
points become folders, and the image's programs become the local ones.
"""

import base64
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from kubebus.stack.state import free_port
from kubebus.stack.supervisor import Process, answers
from kubebus_engine import dig
from tests.deploy.shipped import OWN_NAMESPACE, dockerfile_stages, of_kind, tool

_ENTRYPOINT = json.loads(dict(dockerfile_stages()[""])["ENTRYPOINT"])


@dataclass
class Container:
    name: str
    command: list[str]
    env: dict[str, str]
    ready: tuple[int, str]  # a port and a path
    mounts: dict[str, dict[str, str]]  # the files in each folder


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
    # Clustered NATS has a script for a probe, which asks this first.
    probe = spec["readinessProbe"].get("httpGet") or {"port": "monitor", "path": "/healthz"}
    (port,) = (each["containerPort"] for each in spec["ports"] if each["name"] == probe["port"])
    return Container(
        name, [*spec.get("command", _ENTRYPOINT), *spec.get("args", ())], env, (port, probe["path"]), mounts
    )


class Host:
    """Where containers run. `aliases` maps a DNS name to the container that answers it."""

    def __init__(self, folder, aliases=None):
        self.folder = folder
        self._aliases = aliases or {}
        self._ports = {}
        self._names = set(self._aliases)

    def address(self, name, port):
        self._names.add(name)
        return f"127.0.0.1:{self._ports.setdefault((self._aliases.get(name, name), int(port)), free_port())}"

    def process(self, container):
        root = self.folder / container.name
        places = {point: root / point.lstrip("/") for point in container.mounts}

        def local(text):
            points = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
            text = re.sub(rf"(?<![\w/])({points})\b", lambda match: str(places[match[1]]), text)
            text = re.sub(r"(?:0\.0\.0\.0|^):(\d{4})\b", lambda match: self.address(container.name, match[1]), text)
            names = "|".join(map(re.escape, self._names | {container.name}))
            return re.sub(rf"(?<![\w.-])({names}):(\d{{4}})\b", lambda match: self.address(*match.groups()), text)

        for point, files in container.mounts.items():
            places[point].mkdir(parents=True, exist_ok=True)
            for file, text in files.items():
                (places[point] / file).write_text(local(text) if file.endswith(".conf") else text)
        path = os.pathsep.join([str(Path(sys.executable).parent), str(tool("nats-server").parent)])
        port, probe = container.ready
        return Process(
            container.name,
            [shutil.which(container.command[0], path=path), *map(local, container.command[1:])],
            root / "log",
            answers(f"http://{self.address(container.name, port)}{probe}"),
            {key: local(value) for key, value in container.env.items()},
        )


def pod_host(folder):
    peers = {f"kubebus-nats-{number}.kubebus-nats-peers": f"kubebus-nats-{number}" for number in range(3)}
    return Host(folder, {"kubebus-nats": "kubebus-nats-0", **peers})


def nats_servers(host, objects):
    (workload,) = of_kind(objects, "StatefulSet")
    return [host.process(from_pod(workload, objects, number)) for number in range(workload["spec"]["replicas"])]


def secret(name, values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": OWN_NAMESPACE}, "data": data}
