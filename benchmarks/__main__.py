import argparse
import importlib
import json
import pkgutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench, say
from kubebus.blocking import BlockingClient
from kubebus.stack.lifecycle import interrupted_once
from kubebus.stack.stack import Stack, StackOptions
from tests.support.upstream_files import UpstreamMissing


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="make bench", description="Measures real processes on loopback.")
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--quick", action="store_true", help="one small run, whose figures mean nothing")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of")
    arguments = parser.parse_args()
    runs = 1 if arguments.quick else arguments.runs
    if unknown := set(arguments.suite) - set(names):
        parser.error(f"no suite {', '.join(sorted(unknown))}")
    figures: dict[str, float] = {}
    left_out: list[str] = []
    for name in arguments.suite or names:
        say(f"{name}:")
        started = time.monotonic()
        with (
            tempfile.TemporaryDirectory(prefix="kubebus-bench-") as folder,
            Stack(Path(folder), StackOptions(workers=())) as stack,
            BlockingClient(stack.kubeconfig, manager="bench") as cluster,
        ):
            suite = importlib.import_module(f"{suites.__name__}.{name}")
            try:
                measured = suite.run(Bench(stack, cluster, arguments.quick, runs))
            except UpstreamMissing as error:
                say(f"  left out: {error}")
                left_out.append(name)
                continue
        for figure, value in measured.items():
            # Several suites load a worker, and the figure is the largest of them.
            figures[figure] = round(max(value, figures.get(figure, 0)) if figure == "worker_mib" else value, 3)
            print(f"{figure:<44}{figures[figure]:>12g}", flush=True)
        say(f"  took {time.monotonic() - started:.0f} s")
        if arguments.json:
            arguments.json.write_text(json.dumps(figures, indent=2) + "\n")
    if left_out:
        sys.exit(f"error: not measured, for lack of Argo CD's CRDs: {', '.join(left_out)}")


if __name__ == "__main__":
    with interrupted_once():
        main()
