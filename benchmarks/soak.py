"""`make soak`: memory while roots keep being made, changed and deleted."""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.measure import rss_mib
from benchmarks.widgets.rig import Rig
from kubebus.blocking import BlockingClient
from kubebus.stack.lifecycle import interrupted_once
from kubebus.stack.stack import Stack, StackOptions
from tests.support.services import metric, passes

_ROOTS = 500
_STEPS_PER_SECOND = 10


async def churn(rig: Rig, steps: range) -> None:
    """Each step makes a root with a new name, changes one, and deletes the oldest."""
    client, started = rig.bench.cluster.client, time.monotonic()
    for done, step in enumerate(steps):
        await client.create(rig.widget(step + _ROOTS, "new"))
        await client.patch(rig.widget(step + _ROOTS // 2, ""), {"spec": {"value": f"changed-{step}"}})
        await client.delete(rig.widget(step, ""))
        await asyncio.sleep(max(0.0, started + (done + 1) / _STEPS_PER_SECOND - time.monotonic()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--minutes", type=int, default=15)
    minutes = parser.parse_args().minutes
    with (
        tempfile.TemporaryDirectory(prefix="kubebus-soak-") as folder,
        Stack(Path(folder), StackOptions(workers=(), watcher=False)) as stack,
        BlockingClient(stack.kubeconfig, manager="bench") as cluster,
    ):
        rig = Rig(Bench(stack, cluster, quick=False, runs=1), "soak", _ROOTS)
        watcher, worker = rig.kubebus()
        rig.drain([watcher, worker])
        processes = [watcher, worker, *stack.processes("nats")]
        pids = [each.pid for each in processes]
        print(f"{'minute':>6}{'passes':>10}{'lists':>8}{'watcher MiB':>14}{'worker MiB':>14}{'NATS MiB':>14}")
        per_minute = 60 * _STEPS_PER_SECOND
        for minute in range(minutes + 1):
            sizes = "".join(f"{rss_mib(each):>14.1f}" for each in processes)
            lists = metric([watcher], "kubebus_api_requests_total", verb="list")
            print(f"{minute:>6}{passes([worker]):>10.0f}{lists:>8.0f}{sizes}", flush=True)
            if minute < minutes:
                cluster.run(churn(rig, range(minute * per_minute, (minute + 1) * per_minute)))
        if pids != [each.pid for each in processes]:
            raise SystemExit("a process was restarted, so these figures mean nothing")


if __name__ == "__main__":
    with interrupted_once():
        main()
