"""Widgets in a namespace of their own, and each contender limited to that namespace."""

import asyncio
import os
import sys
import time
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.measure import at_once, changes, cpu_seconds, latencies
from benchmarks.widgets.with_kubebus import Widget, worker
from kubebus.crds import install_crds
from kubebus.stack.supervisor import Process
from kubebus_engine import Kind, Manifest, dig

CONFIG_MAP = Kind("v1", "ConfigMap")
_IMPORTABLE = {"PYTHONPATH": str(Path(__file__).parents[2])}


class Rig:
    def __init__(self, bench: Bench, namespace: str, count: int, wait: float = 0) -> None:
        self.bench = bench
        self.namespace = namespace
        self.count = count
        self.cpu_ms: dict[Process, float] = {}
        self._client = bench.cluster.client
        bench.cluster.run(install_crds(self._client, worker.crds()))
        bench.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        bench.cluster.run(at_once(self._client.create, (self.widget(number, "first", wait) for number in range(count))))

    def widget(self, number: int, value: str, wait: float = 0) -> Manifest:
        metadata = {"name": f"widget-{number}", "namespace": self.namespace}
        spec = {"value": value} | ({"wait": wait} if wait else {})
        return {"apiVersion": Widget.KIND.api_version, "kind": "Widget", "metadata": metadata, "spec": spec}

    def service(self, name: str, **env: str) -> Process:
        own = {"KUBEBUS_INSTALLATION": self.namespace, "KUBEBUS_WATCH_NAMESPACES": self.namespace}
        target = "benchmarks.widgets.with_kubebus:worker" if name == "worker" else name
        return self.bench.stack.service(target, _IMPORTABLE | own | env)

    def kubebus(self, replicas: int = 1) -> list[Process]:
        return [self.service("watcher"), *(self.service("worker") for _ in range(replicas))]

    def kopf(self) -> list[Process]:
        flags = ["--standalone", "--quiet", f"--namespace={self.namespace}", "--module=benchmarks.widgets.with_kopf"]
        return [self._python("kopf", "kopf", "run", *flags)]

    def bare(self) -> list[Process]:
        return [self._python("bare", "benchmarks.widgets.bare", self.namespace)]

    def reading(self) -> list[Process]:
        return [self._python("reading", "benchmarks.widgets.bare", self.namespace, "--reading")]

    def paced(self, rate: float) -> list[Process]:
        return [self._python("paced", "benchmarks.widgets.bare", self.namespace, "--reading", f"--rate={rate}")]

    def drain(self, processes: list[Process]) -> float:
        """Starts them, and returns Widgets a second from the first ConfigMap to the last status.

        That leaves start-up out, as does `cpu_ms`: what each process spent on one Widget meanwhile.
        """
        supervisor = self.bench.stack.supervisor

        def cpu() -> dict[Process, float]:
            return {each: cpu_seconds([each]) for each in supervisor.processes if each.popen}

        async def measure() -> float:
            done = set()
            async with changes(self._client, Widget.KIND, self.namespace) as next_widget:
                async with changes(self._client, CONFIG_MAP, self.namespace) as next_config_map:
                    starting = asyncio.create_task(asyncio.to_thread(supervisor.start, *processes))
                    await next_config_map()
                started, before = time.perf_counter(), cpu()
                while len(done) < self.count:
                    widget = await next_widget()
                    if dig(widget, "status", "conditions", default=[{}])[0].get("status") == "True":
                        done.add(widget["metadata"]["name"])
                seconds, after = time.perf_counter() - started, cpu()
            await starting
            self.cpu_ms = {each: (after[each] - spent) * 1000 / self.count for each, spent in before.items()}
            return self.count / seconds

        return self.bench.cluster.run(measure())

    def latencies(self, samples: int) -> list[float]:
        async def change(number: int, marker: str) -> None:
            widget = self.widget(number * 7919 % self.count, marker)
            await self._client.patch(widget, {"spec": {"value": marker}})

        return self.bench.cluster.run(latencies(self._client, CONFIG_MAP, self.namespace, change, samples))

    def _python(self, name: str, module: str, *arguments: str) -> Process:
        stack = self.bench.stack
        command = [sys.executable, "-m", module, *arguments]
        env = os.environ | stack.env | _IMPORTABLE
        return Process(name, command, stack.folder / "logs" / f"{name}.log", lambda: True, env, stop_seconds=2)
