"""What a scenario has to work with: the cluster, the examples, and steps that are checked and timed."""

import time
from collections.abc import Callable
from importlib.resources import files

from rich.console import Console
from rich.text import Text

from kubebus.blocking import BlockingClient, wait_for
from kubebus.stack.stack import Stack
from kubebus_engine import EngineError, Manifest
from kubebus_engine.manifests.files import parse_documents

_STEP_SECONDS = 60


class StepFailed(Exception):
    pass


def example(name: str) -> list[Manifest]:
    text = (files("kubebus") / "examples" / name).read_text(encoding="utf-8")
    return [document.manifest for document in parse_documents(text, name)]


class Tour:
    def __init__(self, stack: Stack, cluster: BlockingClient) -> None:
        self.stack = stack
        self.cluster = cluster
        self.worker = ""
        self.steps = 0
        self._console = Console(highlight=False, soft_wrap=True)

    def chapter(self, summary: str) -> None:
        self._console.print(Text.assemble("\n", (self.worker, "bold"), f": {summary}"))

    def remark(self, text: str) -> None:
        self._console.print(Text(f"       {text}", "dim"))

    def step(self, title: str, act: Callable[[], object], observe: Callable[[], str | None]) -> None:
        """Calls `act`, then polls `observe` until it returns a description of the result."""
        started = time.monotonic()
        try:
            act()
            seen = wait_for(observe, _STEP_SECONDS, every=0.01)
            problem = f"it did not happen within {_STEP_SECONDS} s"
        except EngineError as error:
            seen, problem = None, str(error)
        if seen is None:
            self._console.print(Text.assemble(("  FAIL ", "bold red"), title))
            worker = "applicationset" if self.worker == "delivery" else self.worker
            logs = [f"The end of {each.name}'s log:\n{each.log_tail()}" for each in self.stack.processes(worker)]
            raise StepFailed("\n".join([f"{title}: {problem}", *logs]))
        self.show(title, seen, started)

    def show(self, title: str, seen: str, started: float) -> None:
        self.steps += 1
        elapsed = (f" ({time.monotonic() - started:.2f} s)", "dim")
        self._console.print(Text.assemble(("  ok   ", "green"), title, elapsed))
        for line in seen.splitlines():
            self._console.print(Text(f"       {line}", "cyan"))
