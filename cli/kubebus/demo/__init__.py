"""`kubebus demo`: each worker's packaged example, on a throwaway stack."""

import importlib
import tempfile
import time
from pathlib import Path

from kubebus.blocking import BlockingClient
from kubebus.demo import application
from kubebus.demo.tour import StepFailed, Tour
from kubebus.stack.lifecycle import interrupted_once
from kubebus.stack.stack import Stack, StackOptions
from kubebus.workers import BUILT_IN


def run_demo() -> bool:
    """Returns whether every step happened."""
    with interrupted_once(), tempfile.TemporaryDirectory(prefix="kubebus-demo-") as folder:
        stack = Stack(Path(folder), StackOptions(throwaway=True))
        stack.prepare()
        print("Starting a throwaway stack on loopback", flush=True)
        started = time.monotonic()
        with stack, BlockingClient(stack.kubeconfig) as cluster:
            tour = Tour(stack, cluster)
            tour.show("Start", ", ".join(process.name for process in stack.supervisor.processes), started)
            try:
                for worker in BUILT_IN:
                    walk(worker, tour)
                # It starts last, because it would deploy what the earlier chapters only describe.
                stack.supervisor.start(stack.service("application", application.SETTINGS))
                walk("application", tour)
                walk("plan", tour)
                walk("delivery", tour)
            except StepFailed as error:
                print(f"\n{error}", flush=True)
                return False
    print(f"\nAll {tour.steps} steps happened. For a stack that stays: kubebus up")
    return True


def walk(worker: str, tour: Tour) -> None:
    """Each scenario is the `walk` function of the module that has its name."""
    tour.worker = worker
    importlib.import_module(f"{__name__}.{worker.replace('-', '_')}").walk(tour)
