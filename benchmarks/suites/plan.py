"""`kubebus plan` on one repository of Applications, half charts and half kustomizations.

Each figure is the wall time of whole processes. The three that render all 200 run at most twice.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Bench
from tests.plan.repositories import URL, app_files, fleet, shared_files
from tests.support.git import Repository, write_files
from tests.support.pages import CHECKOUT

_KUBEBUS = (sys.executable, "-m", "kubebus")
# What a team would write for itself. It takes each side's files from git, and compares the results.
_LOOP = """
set -e
for side in HEAD~ HEAD; do
  mkdir "$1/$side" && git archive "$side" | tar -xC "$1/$side"
  for app in "$1/$side"/apps/*; do
    if [ -f "$app/Chart.yaml" ]; then
      helm template "${app##*/}" "$app" --values "$1/$side/shared/values.yaml"
    else
      kubectl kustomize "$app"
    fi
  done > "$1/$side.yaml"
done
! diff -u "$1/HEAD~.yaml" "$1/HEAD.yaml"
"""


def run(bench: Bench) -> dict[str, float]:
    count = bench.size(200)
    env = os.environ | {"PATH": f"{bench.stack.bin}{os.pathsep}{os.environ['PATH']}"}
    peaks: list[float] = []
    with tempfile.TemporaryDirectory(prefix="kubebus-bench-plan-") as name:
        folder = Path(name)
        few, many = (_repository(folder / str(size), size).folder for size in (count, 10 * count))
        for each in (few, many):
            write_files(each, app_files("chart", "app-0", tag=2)[0])
        before = _repository(folder / "before", count).folder
        (all_edited := _repository(folder / "shared", count)).commit(shared_files("blue"))
        shared = all_edited.folder

        def plan(top: Path, changes: int, *flags: str) -> float:
            seconds, output, peak = _timed([*_KUBEBUS, "plan", "-o", "json", *flags], top, env)
            if len(json.loads(output)["changes"]) != changes:
                raise RuntimeError(f"the plan of {top} does not have {changes} changes")
            peaks.extend([peak] * (top == many))
            return seconds

        def render_both(_: int) -> float:
            command = [*_KUBEBUS, "render", "--workloads", "--repo", f"{URL}=.", "argocd"]
            return sum(_timed(command, top, env)[0] for top in (before, few))

        def loop(_: int) -> float:
            return _timed(["sh", "-c", _LOOP, "sh", tempfile.mkdtemp(dir=folder)], shared, env)[0]

        for package in ("cli", "services", "shared"):  # as an installation does
            compileall.compile_dir(CHECKOUT / package, quiet=2)
        took = bench.take_turns({"one": lambda _: plan(few, 1), "many": lambda _: plan(many, 1)})
        slow = {"full": render_both, "loop": loop, "all": lambda _: plan(shared, count, "--base=HEAD~", "--head=HEAD")}
        took |= replace(bench, runs=min(bench.runs, 2)).take_turns(slow)
    return {
        "plan_seconds": took["one"],
        "plan_vs_full_render": took["full"] / took["one"],
        "plan_all_vs_loop": took["loop"] / took["all"],
        "plan_10x_apps": took["many"] / took["one"],
        "plan_mib": max(peaks),
    }


def _repository(folder: Path, count: int) -> Repository:
    repository = Repository(folder)
    repository.git("remote", "add", "origin", URL)
    repository.commit(fleet(count))
    repository.git("gc", "-q")  # as in a clone
    return repository


def _timed(command: list[str], folder: Path, env: dict[str, str]) -> tuple[float, bytes, float]:
    """Seconds, standard output, and the peak memory in MiB of its largest process."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command[:4])} ended with {process.returncode}")
        output.seek(0)
        return seconds, output.read(), usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
