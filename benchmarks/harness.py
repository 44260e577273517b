"""What a suite works with."""

import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kubebus.blocking import BlockingClient
from kubebus.stack.stack import Stack


@dataclass(frozen=True)
class Bench:
    """A fresh stack with the watcher and no worker. `quick` only tries the suite out, at a small size."""

    stack: Stack
    cluster: BlockingClient
    quick: bool
    runs: int

    def size(self, full: int) -> int:
        return max(3, full // 20) if self.quick else full

    def take_turns(self, contenders: Mapping[str, Callable[[int], float]]) -> dict[str, float]:
        """Each contender's median. It is called with the run's number, and the order rotates."""
        names = list(contenders)
        results: dict[str, list[float]] = {name: [] for name in names}
        for run in range(self.runs):
            for name in names[run % len(names) :] + names[: run % len(names)]:
                results[name].append(contenders[name](run))
                say(f"  run {run + 1}, {name}: {results[name][-1]:.4g}")
        return {name: statistics.median(values) for name, values in results.items()}


def percentile(values: list[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
